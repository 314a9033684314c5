//! The addresses of views.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::fmt::Display;

pub const HOME: &str = crate::http::PAGES;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// `path` with a query of those `fields` that have a value.
pub fn with(path: &str, fields: &[(&str, &str)]) -> String {
    let given: Vec<_> = fields.iter().filter(|(_, value)| !value.is_empty()).collect();
    match serde_urlencoded::to_string(given).unwrap_or_default() {
        query if query.is_empty() => path.into(),
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}

pub fn instance(id: impl Display) -> String {
    format!("/ui/instances/{id}")
}

pub fn message(number: u64) -> String {
    format!("/ui/messages/{number}")
}

pub fn process(id: &str) -> String {
    format!("/ui/processes/{}", utf8_percent_encode(id, RESERVED))
}

pub fn search(text: &str) -> String {
    with("/ui/search", &[("q", text)])
}

/// Where to go after a form. What a request names is followed only if it is a page of ours.
pub fn local(address: &str) -> &str {
    if address.starts_with(HOME) && address.bytes().all(|byte| byte.is_ascii_graphic()) { address } else { HOME }
}
