//! JSON text that is checked once, kept verbatim, and decoded only where it is read.

mod index;
mod read;
mod write;

use std::{
    fmt,
    sync::{Arc, LazyLock, OnceLock},
};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::value::RawValue;

use super::{
    Text, Value,
    limits::{LimitError, MAX_JSON_DEPTH, MAX_VALUE_DEPTH},
};
use index::Index;
pub(crate) use read::MAX_SCANNED_FIELDS;
pub(crate) use write::{quote, value as write_value};

/// One valid JSON value, on one line. Clones share the text and its index.
#[derive(Clone)]
pub struct Json {
    document: Arc<Document>,
    /// The value's place in the document's index, or `ROOT`.
    entry: u32,
}

const ROOT: u32 = u32::MAX;

struct Document {
    /// Always UTF-8. Valid JSON on one line, unless a store damaged it.
    text: Bytes,
    /// Filled by the check of text from outside, and on the first read of text that we wrote.
    index: OnceLock<Index>,
    wide_objects: OnceLock<Box<read::WideObjects>>,
    /// Known for a list that was made by appending, so that the next append need not index it.
    outline: Option<Outline>,
}

#[derive(Clone, Copy)]
struct Outline {
    width: u32,
    depth: u8,
}

/// Why some bytes are not acceptable JSON.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line}, column {column}")]
pub struct JsonError {
    pub message: String,
    pub line: usize,
    pub column: usize,
    limit: bool,
}

impl JsonError {
    /// Whether the text is refused for its size or nesting, and not for its syntax.
    pub fn is_limit(&self) -> bool {
        self.limit
    }

    fn syntax(message: &str, text: &[u8], at: usize) -> Self {
        Self { limit: false, ..Self::limit(message.into(), text, at) }
    }

    fn limit(message: String, text: &[u8], at: usize) -> Self {
        let before = String::from_utf8_lossy(&text[..at]);
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self { message, line: before.matches('\n').count() + 1, column, limit: true }
    }
}

impl Json {
    /// Checks and indexes the bytes in one pass. They are kept without a copy unless they span several lines.
    pub fn parse(bytes: Bytes) -> Result<Self, JsonError> {
        Self::parse_within(bytes, MAX_JSON_DEPTH)
    }

    fn parse_within(mut bytes: Bytes, max_depth: usize) -> Result<Self, JsonError> {
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes = bytes.slice(3..);
        }
        bytes.truncate(bytes.trim_ascii_end().len());
        let text = std::str::from_utf8(&bytes)
            .map_err(|error| JsonError::syntax("the text is not UTF-8", &bytes, error.valid_up_to()))?;
        let index = index::build(&bytes, max_depth)?;
        if index.has_line_breaks || index.root.start > 0 {
            return Ok(Self::from_valid(index::compact(text)));
        }
        Ok(Self::new(bytes, index.into()))
    }

    fn from_valid(text: String) -> Self {
        Self::new(text.into(), OnceLock::new())
    }

    /// The text must be UTF-8.
    fn new(text: Bytes, index: OnceLock<Index>) -> Self {
        Self::of(Document { text, index, wide_objects: OnceLock::new(), outline: None })
    }

    fn of(document: Document) -> Self {
        Self { document: Arc::new(document), entry: ROOT }
    }

    /// Dates, times and durations become ISO 8601 text. A list or context that came from JSON keeps its text.
    pub fn from_value(value: &Value) -> Self {
        if let Some(json) = value.as_json() {
            return json.detached();
        }
        let mut text = String::with_capacity(64);
        write::value(&mut text, value, false);
        Self::from_valid(text)
    }

    /// Refuses a value that was wrapped so often, by one evaluation after another, that it could not be read again.
    pub fn within_depth(self) -> Result<Self, LimitError> {
        let text = self.as_str().as_bytes();
        let could_be_deep = match self.outline() {
            Some(outline) => usize::from(outline.depth) > MAX_VALUE_DEPTH,
            None => memchr::memchr2_iter(b'[', b'{', text).nth(MAX_VALUE_DEPTH).is_some(),
        };
        if could_be_deep {
            let index = index::build(text, MAX_VALUE_DEPTH).map_err(|_| LimitError::Depth)?;
            // Whoever reads the value next would build the same.
            if self.entry == ROOT {
                _ = self.document.index.set(index);
            }
        }
        Ok(self)
    }

    /// Text that we wrote ourselves: it is neither copied nor read until it is used. `None` if it is not UTF-8.
    pub fn stored(text: Bytes) -> Option<Self> {
        std::str::from_utf8(&text).ok()?;
        Some(Self::new(text, OnceLock::new()))
    }

    pub fn list(items: impl IntoIterator<Item = Json>) -> Self {
        let mut text = String::with_capacity(128);
        write::list(&mut text, items, |out, json| out.push_str(json.as_str()));
        Self::from_valid(text)
    }

    /// This list with one more item. `None` if it is empty, or the item would not read back as it is, as a date would not.
    pub(crate) fn appended(&self, item: &Value) -> Option<Self> {
        let is_plain = match item {
            Value::Null | Value::Bool(_) | Value::Text(_) => true,
            Value::Number(number) => !number.is_wide(),
            _ => item.as_json().is_some(),
        };
        let front = self.as_str().strip_suffix(']').filter(|_| is_plain && self.width() > 0)?;
        let mut last = String::new();
        write::value(&mut last, item, false);
        let depth = self.depth().max(1 + item.as_json().map_or(0, Self::depth));
        let outline = Some(Outline { width: self.width() as u32 + 1, depth: depth as u8 });
        let (text, (index, wide_objects)) = ([front, ",", &last, "]"].concat().into(), Default::default());
        Some(Self::of(Document { text, index, wide_objects, outline }))
    }

    #[inline]
    fn outline(&self) -> Option<Outline> {
        self.document.outline.filter(|_| self.entry == ROOT)
    }

    pub fn null() -> Self {
        // Shared, since every arriving message has it until its body is read.
        static NULL: LazyLock<Json> = LazyLock::new(|| Json::from_valid("null".into()));
        NULL.clone()
    }

    pub fn empty_object() -> Self {
        Self::from_valid("{}".into())
    }

    /// An object with these fields, in this order.
    pub fn object(fields: impl IntoIterator<Item = (Text, Json)>) -> Self {
        let mut text = String::with_capacity(128);
        write::object(&mut text, fields, |out, json| out.push_str(json.as_str()));
        Self::from_valid(text)
    }

    pub fn as_str(&self) -> &str {
        match self.entry {
            ROOT => self.document.text(),
            _ => self.document.slice(self.place()),
        }
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// A part that may outlive its document: a small part of a large one is copied, so as not to keep it all alive.
    fn detached(&self) -> Self {
        const SMALL_DOCUMENT: usize = 2048;
        let whole = self.document.text.len();
        if whole <= SMALL_DOCUMENT || self.as_str().len() * 2 >= whole {
            return self.clone();
        }
        Self::from_valid(self.as_str().into())
    }
}

impl Document {
    #[inline]
    fn text(&self) -> &str {
        // SAFETY: a document is made only from a `String` or from bytes that passed `from_utf8`, and never changes.
        unsafe { std::str::from_utf8_unchecked(&self.text) }
    }
}

/// Equality of the text.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Raw JSON in `serde_json`, and a string in binary formats.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_str(self.as_str());
        }
        // Checked, since stored text may have been damaged.
        serde_json::from_str::<&RawValue>(self.as_str()).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: String = match deserializer.is_human_readable() {
            true => Box::<str>::from(Box::<RawValue>::deserialize(deserializer)?).into(),
            false => String::deserialize(deserializer)?,
        };
        Self::parse_within(text.into(), read::MAX_STORED_DEPTH).map_err(D::Error::custom)
    }
}
