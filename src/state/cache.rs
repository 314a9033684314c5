use super::window::Window;
use crate::store::{Entry, Index, Key};
use bytes::Bytes;
use foldhash::HashMap;

/// What a map spends on an item beyond the item's own bytes.
const OVERHEAD: usize = 128;

/// Committed state, as far as it is known. Two generations bound it: when the young one is full, the old one is
/// dropped. That happens only between batches, so a batch keeps all that it has read.
#[derive(Default)]
pub struct Cache {
    young: Generation,
    old: Generation,
}

#[derive(Default)]
struct Generation {
    /// `None` says that the record is known not to exist.
    records: HashMap<Key, Option<Bytes>>,
    windows: HashMap<Index, Window>,
    /// All that was put in; replacing an item does not lower it.
    bytes: usize,
}

impl Cache {
    pub(super) fn record(&self, key: &Key) -> Option<&Option<Bytes>> {
        self.young.records.get(key).or_else(|| self.old.records.get(key))
    }

    pub(super) fn set_record(&mut self, key: Key, value: Option<Bytes>) {
        self.young.bytes += OVERHEAD + value.as_ref().map_or(0, Bytes::len);
        self.young.records.insert(key, value);
    }

    pub(super) fn window(&mut self, index: &Index) -> Option<&mut Window> {
        self.young.windows.get_mut(index).or_else(|| self.old.windows.get_mut(index))
    }

    pub(super) fn add_page(&mut self, index: &Index, page: Window) {
        self.young.bytes += OVERHEAD + page.bytes();
        match self.window(index) {
            Some(window) => window.absorb(page),
            None => drop(self.young.windows.insert(index.clone(), page)),
        }
    }

    /// Adds or removes an entry where its index is known, and tells whether that changed anything.
    pub(super) fn set_entry(&mut self, index: &Index, entry: Entry, present: bool) -> bool {
        self.young.bytes += size_of::<Entry>();
        self.window(index).is_some_and(|window| window.set(entry, present))
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        if self.young.bytes > bytes / 2 {
            // The old maps are reused, so that they need not grow again.
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.records.clear();
            self.young.windows.clear();
            self.young.bytes = 0;
            if self.old.bytes > bytes {
                self.old = Generation::default();
            }
        }
    }
}
