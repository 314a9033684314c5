//! Decoding single values of a document through its index.

use std::{borrow::Cow, ops::Range};

use super::{
    Document, Json,
    index::{self, ENCODED_KEY, Entry, Index},
};
use crate::feel::{
    Context, List, Number, Text, Value,
    value::{Escapes, distinct_fields, unescape},
};

/// What we wrote ourselves may wrap the deepest value in a few more levels.
pub(super) const MAX_STORED_DEPTH: usize = 250;

impl Document {
    /// Text that cannot be indexed, which takes 4 GiB or more levels than evaluation lets through, reads as null.
    #[inline]
    fn index(&self) -> &Index {
        let unreadable = |_| Index { root: Entry::default(), entries: Vec::new(), has_line_breaks: false };
        self.index.get_or_init(|| index::build(&self.text, MAX_STORED_DEPTH).unwrap_or_else(unreadable))
    }

    #[inline]
    pub(super) fn slice(&self, entry: &Entry) -> &str {
        &self.text()[entry.start as usize..entry.end as usize]
    }

    fn key(&self, entry: &Entry) -> Cow<'_, str> {
        let start = entry.key_start as usize;
        match entry.key_length {
            ENCODED_KEY => unescape(&self.text()[start..index::string_end(&self.text, start)], Escapes::Json).into(),
            length => self.text()[start..start + usize::from(length)].into(),
        }
    }

    #[inline]
    fn has_key(&self, entry: &Entry, name: &str) -> bool {
        if entry.key_length == ENCODED_KEY {
            return self.key(entry) == name;
        }
        // Keys are short and mostly differ early, where a loop beats a call to `memcmp`.
        usize::from(entry.key_length) == name.len()
            && self.text[entry.key_start as usize..].iter().zip(name.as_bytes()).all(|(a, b)| a == b)
    }
}

impl Json {
    /// The value. An object or array is not decoded until its parts are read.
    pub fn value(&self) -> Value {
        self.decode(self.entry, self.place())
    }

    /// One field of an object. Of two fields with one name, the later counts.
    #[inline]
    pub fn field(&self, name: &str) -> Option<Value> {
        let (document, index) = (&*self.document, self.document.index());
        let place = index.entries.get(self.entry as usize).unwrap_or(&index.root);
        if document.text.get(place.start as usize) != Some(&b'{') {
            return None;
        }
        let fields = &index.entries[place.first_child as usize..][..place.children as usize];
        let at = fields.iter().rposition(|field| document.has_key(field, name))?;
        Some(self.decode(place.first_child + at as u32, &fields[at]))
    }

    /// The fields of an object, undecoded, in document order. Empty for any other value.
    pub fn fields(&self) -> Vec<(Text, Json)> {
        self.map_fields(|at, _| self.part(at).detached())
    }

    pub(crate) fn entries(&self) -> Vec<(Text, Value)> {
        self.map_fields(|at, entry| self.decode(at, entry))
    }

    fn map_fields<T>(&self, read: impl Fn(u32, &Entry) -> T) -> Vec<(Text, T)> {
        let entries = &self.document.index().entries;
        let children = if self.is_object() { self.children() } else { 0..0 };
        let all = children.map(|at| {
            let entry = &entries[at as usize];
            (Text::from(self.document.key(entry)), read(at, entry))
        });
        distinct_fields(all)
    }

    /// The count of items or fields.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.place().children as usize
    }

    pub(crate) fn depth(&self) -> usize {
        self.place().depth.into()
    }

    #[inline]
    pub(crate) fn item(&self, position: usize) -> Option<Value> {
        let at = self.children().nth(position)?;
        Some(self.decode(at, &self.document.index().entries[at as usize]))
    }

    #[inline]
    pub(super) fn place(&self) -> &Entry {
        let index = self.document.index();
        index.entries.get(self.entry as usize).unwrap_or(&index.root)
    }

    #[inline]
    fn children(&self) -> Range<u32> {
        let place = self.place();
        place.first_child..place.first_child + place.children
    }

    #[inline]
    fn part(&self, entry: u32) -> Self {
        Self { document: self.document.clone(), entry }
    }

    #[inline]
    fn decode(&self, at: u32, entry: &Entry) -> Value {
        let text = self.document.slice(entry);
        match text.as_bytes().first() {
            Some(b'"') if entry.escaped => Value::text(&unescape(&text[1..text.len() - 1], Escapes::Json)),
            Some(b'"') => Value::text(&text[1..text.len() - 1]),
            Some(b'{') => Value::Context(Context::from_json(self.part(at))),
            Some(b'[') => Value::List(List::from_json(self.part(at))),
            Some(b't') => Value::Bool(true),
            Some(b'f') => Value::Bool(false),
            Some(b'n') | None => Value::Null,
            Some(_) => Number::parse(text).map_or(Value::Null, Value::Number),
        }
    }
}
