//! Decoding single values of a document through its index.

use std::{borrow::Cow, collections::HashMap, ops::Range, sync::Arc};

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

/// In a wider object a field is found by its hash, so that no payload can make every look-up slow.
pub(crate) const MAX_SCANNED_FIELDS: usize = 256;

/// For each wide object, by where it starts, the position of each field.
pub(super) type WideObjects = HashMap<u32, HashMap<Text, usize>>;

impl Document {
    #[cold]
    fn wide_objects(&self) -> &WideObjects {
        let Index { root, entries, .. } = self.index();
        let is_wide =
            |entry: &&Entry| entry.children as usize > MAX_SCANNED_FIELDS && self.slice(entry).starts_with('{');
        let positions = |object: &Entry| {
            let fields = &entries[object.first_child as usize..][..object.children as usize];
            (object.start, fields.iter().map(|field| Text::from(self.key(field))).zip(0..).collect())
        };
        self.wide_objects
            .get_or_init(|| Box::new(entries.iter().chain([root]).filter(is_wide).map(positions).collect()))
    }

    /// Stored text that was damaged, and so cannot be indexed, reads as null.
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
            // An escape spells a byte in at most six, so a much longer key need not be decoded.
            let start = entry.key_start as usize;
            let reach = self.text.len().min(start + 6 * name.len() + 1);
            return index::string_end(&self.text[..reach], start) < reach && self.key(entry) == name;
        }
        // Keys are short and mostly differ early, where a loop beats a call to `memcmp`.
        usize::from(entry.key_length) == name.len()
            && self.text[entry.key_start as usize..].iter().zip(name.as_bytes()).all(|(a, b)| a == b)
    }
}

impl Json {
    /// The value. An object or array is not decoded until its parts are read.
    pub fn value(&self) -> Value {
        match self.outline() {
            Some(_) => Value::List(List::from_json(self.clone())),
            None => self.decode(self.entry, self.place()),
        }
    }

    /// One field of an object. Of two fields with one name, the later counts.
    #[inline]
    pub fn field(&self, name: &str) -> Option<Value> {
        self.field_at(self.entry, name)
    }

    /// One field of the item at this position, without a view of the item.
    #[inline]
    pub(crate) fn item_field(&self, position: usize, name: &str) -> Option<Value> {
        self.field_at(self.children().nth(position)?, name)
    }

    fn field_at(&self, entry: u32, name: &str) -> Option<Value> {
        let (document, index) = (&*self.document, self.document.index());
        let place = index.entries.get(entry as usize).unwrap_or(&index.root);
        if document.text.get(place.start as usize) != Some(&b'{') {
            return None;
        }
        let fields = &index.entries[place.first_child as usize..][..place.children as usize];
        let at = match fields.len() {
            ..=MAX_SCANNED_FIELDS => fields.iter().rposition(|field| document.has_key(field, name))?,
            _ => *document.wide_objects().get(&place.start)?.get(name)?,
        };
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
        self.outline().map_or_else(|| self.place().children, |outline| outline.width) as usize
    }

    pub(crate) fn depth(&self) -> usize {
        self.outline().map_or_else(|| self.place().depth, |outline| outline.depth).into()
    }

    #[inline]
    pub(crate) fn item(&self, position: usize) -> Option<Value> {
        let at = self.children().nth(position)?;
        Some(self.decode(at, &self.document.index().entries[at as usize]))
    }

    /// The place in the index, the entry and the text of each item.
    #[inline(always)]
    fn raw_items(&self) -> impl Iterator<Item = (u32, &Entry, &[u8])> {
        let (children, text) = (self.children(), &self.document.text[..]);
        let entries = &self.document.index().entries[children.start as usize..children.end as usize];
        children.zip(entries).map(move |(at, entry)| (at, entry, &text[entry.start as usize..entry.end as usize]))
    }

    /// Decodes each item for `visit`, until that gives None.
    #[inline(always)]
    pub(crate) fn try_each(&self, mut visit: impl FnMut(&Value) -> Option<()>) -> Option<()> {
        let mut item = Value::from(0i64);
        for (at, entry, text) in self.raw_items() {
            // A number that replaces a number drops no whole value.
            match (Number::parse_small(text), &mut item) {
                (Some(number), Value::Number(place)) => *place = number,
                _ => item = self.decode(at, entry),
            }
            visit(&item)?;
        }
        Some(())
    }

    /// Whether an item is this text. Only an item with escapes is decoded.
    #[inline]
    pub(crate) fn has_text(&self, wanted: &str) -> bool {
        self.raw_items().any(|(at, entry, text)| match text {
            _ if entry.escaped => self.decode(at, entry).as_str() == Some(wanted),
            [b'"', text @ .., _] => text == wanted.as_bytes(),
            _ => false,
        })
    }

    /// Makes `view`, if it is part of the same document, the object at this position. Gives whether it did.
    #[inline]
    pub(crate) fn move_to_item(&self, position: usize, view: &mut Self) -> bool {
        let Some(at) = self.children().nth(position).filter(|_| Arc::ptr_eq(&self.document, &view.document)) else {
            return false;
        };
        let is_object = self.document.text[self.document.index().entries[at as usize].start as usize] == b'{';
        if is_object {
            view.entry = at;
        }
        is_object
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

    #[inline(always)]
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
            Some(_) => match Number::parse_small(text.as_bytes()) {
                Some(number) => Value::Number(number),
                None => Number::parse(text).map_or(Value::Null, Value::Number),
            },
        }
    }
}
