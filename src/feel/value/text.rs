//! Text values, and the escapes of string literals.

use std::{fmt, ops::Deref, sync::Arc};

use crate::feel::Text;

/// Immutable text that is cheap to clone: inline if short, shared if long.
#[derive(Clone)]
pub struct SharedText(Repr);

#[derive(Clone)]
enum Repr {
    Inline(Text),
    Shared(Arc<str>),
}

impl SharedText {
    #[inline]
    pub fn new(text: &str) -> Self {
        Self(if text.len() <= size_of::<Text>() { Repr::Inline(text.into()) } else { Repr::Shared(text.into()) })
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Repr::Inline(text) => text,
            Repr::Shared(text) => text,
        }
    }

    #[inline]
    pub(crate) fn joined(a: &str, b: &str) -> Self {
        if a.len() + b.len() > size_of::<Text>() {
            return Self::new(&[a, b].concat());
        }
        let mut text = Text::new(a);
        text.push_str(b);
        Self(Repr::Inline(text))
    }
}

impl Deref for SharedText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for SharedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

/// Whose escapes a string literal uses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escapes {
    Json,
    Feel,
}

/// Decodes the inside of a string literal. An unknown escape stays as it is, so FEEL's `"\b\d+"` is a pattern.
pub(crate) fn unescape(mut text: &str, escapes: Escapes) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        let (decoded, length) = decode_escape(escape, escapes).unwrap_or(('\\', 0));
        out.push_str(plain);
        out.push(decoded);
        text = &escape[length..];
    }
    out + text
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
fn decode_escape(escape: &str, escapes: Escapes) -> Option<(char, usize)> {
    let hex = |from: usize, digits: usize| {
        let digits = escape.get(from..from + digits).filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, 16).ok()
    };
    let character = |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    Some(match escape.chars().next()? {
        '/' | 'b' | 'f' if escapes == Escapes::Feel => return None,
        same @ ('"' | '\'' | '\\' | '/') => (same, 1),
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'b' => ('\u{8}', 1),
        'f' => ('\u{c}', 1),
        'U' => [6, 5].into_iter().find_map(|digits| Some((character(hex(1, digits)?), 1 + digits)))?,
        'u' => match (hex(1, 4)?, escape.get(5..7), hex(7, 4)) {
            (high @ 0xd800..0xdc00, Some("\\u"), Some(low @ 0xdc00..0xe000)) => {
                (character(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)), 11)
            }
            (code, ..) => (character(code), 5),
        },
        _ => return None,
    })
}
