//! Lists and contexts: either built from values, or a view of JSON that is decoded as it is read.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::Value;
use crate::feel::{Json, Text, json::MAX_SCANNED_FIELDS};

/// The size of a value with shared parts counted each time. It is kept with the value so that limits cost nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub bytes: u64,
    pub depth: usize,
}

impl Size {
    pub(crate) fn around<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        parts.into_iter().fold(Self { bytes: 0, depth: 1 }, Self::holding)
    }

    #[inline]
    fn holding(self, part: &Value) -> Self {
        let inner = part.size();
        let bytes = self.bytes.saturating_add(inner.bytes).saturating_add(size_of::<Value>() as u64);
        Self { bytes, depth: self.depth.max(inner.depth + 1) }
    }

    fn of_json(json: &Json) -> Self {
        Self { bytes: json.as_str().len() as u64, depth: json.depth() }
    }
}

/// An immutable list.
#[derive(Clone)]
pub struct List(Arc<Items>);

#[derive(Clone)]
enum Items {
    Built(Vec<Value>, Size),
    Json(Json, OnceLock<Vec<Value>>),
}

impl List {
    pub(crate) fn new(items: Vec<Value>) -> Self {
        let size = Size::around(&items);
        Self(Arc::new(Items::Built(items, size)))
    }

    pub(crate) fn from_json(json: Json) -> Self {
        Self(Arc::new(Items::Json(json, OnceLock::new())))
    }

    pub fn as_slice(&self) -> &[Value] {
        match &*self.0 {
            Items::Built(items, _) => items,
            Items::Json(_, decoded) => decoded.get_or_init(|| self.iter().collect()),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &*self.0 {
            Items::Built(items, _) => items.len(),
            Items::Json(json, _) => json.width(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> Option<Value> {
        match &*self.0 {
            Items::Built(items, _) => items.get(at).cloned(),
            Items::Json(json, _) => json.item(at),
        }
    }

    /// Puts an item into `place`. From one JSON object to the next, that touches no reference count.
    #[inline]
    pub(crate) fn load(&self, at: usize, place: &mut Value) {
        if let (Items::Json(list, _), Value::Context(Context(Fields::Json(view)))) = (&*self.0, &mut *place)
            && list.move_to_item(at, view)
        {
            return;
        }
        *place = self.get(at).unwrap_or_default();
    }

    /// Decodes one item at a time.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(|at| self.get(at).unwrap_or_default())
    }

    /// Shows each item to `visit`, until that gives None. Unlike `as_slice`, it keeps nothing that it decodes.
    #[inline(always)]
    pub(crate) fn try_each(&self, visit: impl FnMut(&Value) -> Option<()>) -> Option<()> {
        match &*self.0 {
            Items::Built(items, _) => items.iter().try_for_each(visit),
            Items::Json(json, _) => json.try_each(visit),
        }
    }

    /// Appends in place if nobody else holds the list. Gives the count of items that it had to copy.
    pub(crate) fn push(&mut self, item: Value) -> usize {
        if let Some(Items::Built(items, size)) = Arc::get_mut(&mut self.0) {
            *size = size.holding(&item);
            items.push(item);
            return 0;
        }
        *self = Self::new(self.iter().chain([item]).collect());
        self.len()
    }

    pub(crate) fn json(&self) -> Option<&Json> {
        match &*self.0 {
            Items::Built(..) => None,
            Items::Json(json, _) => Some(json),
        }
    }

    pub(super) fn size(&self) -> Size {
        match &*self.0 {
            Items::Built(_, size) => *size,
            Items::Json(json, _) => Size::of_json(json),
        }
    }
}

/// Named values in a fixed order, each name once.
#[derive(Clone)]
pub struct Context(Fields);

#[derive(Clone)]
enum Fields {
    Built(Arc<(Vec<(Text, Value)>, Size)>),
    Json(Json),
}

/// Keeps the first place and the last value of each name.
pub(crate) fn distinct_fields<T>(all: impl Iterator<Item = (Text, T)>) -> Vec<(Text, T)> {
    const FEW: usize = 16;
    let mut all = all.fuse();
    let mut fields: Vec<(Text, T)> = Vec::with_capacity(all.size_hint().0.min(FEW));
    for (name, value) in all.by_ref().take(FEW) {
        match fields.iter_mut().find(|(earlier, _)| *earlier == name) {
            Some(field) => field.1 = value,
            None => fields.push((name, value)),
        }
    }
    match all.next() {
        None => fields,
        next => fields.into_iter().chain(next).chain(all).collect::<IndexMap<_, _>>().into_iter().collect(),
    }
}

impl Context {
    /// The names must differ.
    pub(crate) fn new(fields: Vec<(Text, Value)>) -> Self {
        let mut size = Size::around(fields.iter().map(|(_, value)| value));
        size.bytes = size.bytes.saturating_add(fields.iter().map(|(name, _)| name.len() as u64).sum());
        Self(Fields::Built(Arc::new((fields, size))))
    }

    #[inline]
    pub(crate) fn from_json(json: Json) -> Self {
        Self(Fields::Json(json))
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<Value> {
        match &self.0 {
            Fields::Built(built) => built.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone()),
            Fields::Json(json) => json.field(name),
        }
    }

    pub fn entries(&self) -> Vec<(Text, Value)> {
        match &self.0 {
            Fields::Built(built) => built.0.clone(),
            Fields::Json(json) => json.entries(),
        }
    }

    /// How many fields a look-up may have to pass.
    #[inline]
    pub(crate) fn search_length(&self) -> usize {
        match &self.0 {
            Fields::Built(built) => built.0.len(),
            Fields::Json(json) => json.width().min(MAX_SCANNED_FIELDS),
        }
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        match &self.0 {
            Fields::Built(built) => built.0.len(),
            Fields::Json(json) => json.width(),
        }
    }

    pub(super) fn sorted_entries(&self) -> Vec<(Text, Value)> {
        let mut entries = self.entries();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    pub(super) fn json(&self) -> Option<&Json> {
        match &self.0 {
            Fields::Built(_) => None,
            Fields::Json(json) => Some(json),
        }
    }

    pub(super) fn size(&self) -> Size {
        match &self.0 {
            Fields::Built(built) => built.1,
            Fields::Json(json) => Size::of_json(json),
        }
    }
}
