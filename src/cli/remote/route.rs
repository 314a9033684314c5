//! Spells the addresses of the API.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

/// A path with its query.
#[derive(Clone)]
pub struct Route(String);

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Route {
    /// Each part is one segment of the path, whatever it holds.
    pub fn new(parts: &[&str]) -> Self {
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        Self(parts.iter().map(|part| format!("/{}", utf8_percent_encode(part, ESCAPED))).collect())
    }

    /// Adds the parameter, unless its value is `None`.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        let pair = serde_urlencoded::to_string([(name, value)]).unwrap_or_default();
        if !pair.is_empty() {
            self.0.push(if self.0.contains('?') { '&' } else { '?' });
            self.0.push_str(&pair);
        }
        self
    }
}
