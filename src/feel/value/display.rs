//! Values as FEEL text.

use std::fmt::{self, Display};

use super::Value;
use crate::feel::json::quote;

impl Value {
    /// What `string()` gives: text as it is, temporal values as ISO 8601, anything else as FEEL.
    pub fn to_plain_text(&self) -> String {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Date(date) => date.to_string(),
            Self::Time(time) => time.to_string(),
            Self::DateTime(moment) => moment.to_string(),
            Self::DaysAndTime(duration) => duration.to_string(),
            Self::YearsAndMonths(duration) => duration.to_string(),
            other => other.to_string(),
        }
    }

    /// The type and the start of the value, for messages: `text "150"`.
    pub fn describe(&self) -> String {
        const SHOWN_BYTES: usize = 60;
        // A large value is not even written, so that a message costs the same whatever the payload.
        const WRITTEN_BYTES: u64 = 1024;
        let text = match self {
            Self::Null => return "null".into(),
            Self::Text(text) => Self::text(&text[..text.floor_char_boundary(2 * SHOWN_BYTES)]).to_string(),
            _ if self.size().bytes > WRITTEN_BYTES => return format!("a large {}", self.type_name()),
            _ => self.to_string(),
        };
        let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
        format!("{} {shown}{}", self.type_name(), if shown.len() < text.len() { "…" } else { "" })
    }
}

fn write_quoted(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let mut literal = String::with_capacity(text.len() + 2);
    quote(&mut literal, text);
    f.write_str(&literal)
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write_quoted(f, text),
            Self::List(list) => {
                f.write_str("[")?;
                for (at, item) in list.iter().enumerate() {
                    write!(f, "{}{item}", if at > 0 { ", " } else { "" })?;
                }
                f.write_str("]")
            }
            Self::Context(context) => {
                f.write_str("{")?;
                for (at, (name, value)) in context.entries().iter().enumerate() {
                    f.write_str(if at > 0 { ", " } else { "" })?;
                    let plain = name.starts_with(char::is_alphabetic)
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    if plain { f.write_str(name) } else { write_quoted(f, name) }?;
                    write!(f, ": {value}")?;
                }
                f.write_str("}")
            }
            Self::Range(range) => match range.comparison {
                Some(comparison) => write!(f, "({} {})", comparison.symbol(), range.bound()),
                None => {
                    let open = if range.start.included { '[' } else { '(' };
                    let close = if range.end.included { ']' } else { ')' };
                    write!(f, "{open}{}..{}{close}", range.start.value, range.end.value)
                }
            },
            Self::Function(function) => function.fmt(f),
            temporal => write!(f, "@\"{}\"", temporal.to_plain_text()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
