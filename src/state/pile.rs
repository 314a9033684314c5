use super::Transaction;
use crate::store::{Entry, Index};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A set of entries that is worked off in order. It lives in memory, and moves to an index only if a slice ends first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pile {
    #[serde(skip)]
    fresh: BTreeSet<Entry>,
    /// Whether the index may hold entries.
    spilled: bool,
}

impl Pile {
    pub fn push(&mut self, entry: Entry) {
        self.fresh.insert(entry);
    }

    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty() && !self.spilled
    }

    pub fn is_spilled(&self) -> bool {
        self.spilled
    }

    pub fn peek(&mut self, store: &mut Transaction, index: &Index) -> Option<Entry> {
        let stored = if self.spilled { store.first(index) } else { None };
        self.spilled = stored.is_some();
        stored.into_iter().chain(self.fresh.first().copied()).min()
    }

    pub fn pop(&mut self, store: &mut Transaction, index: &Index) -> Option<Entry> {
        let entry = self.peek(store, index)?;
        self.fresh.remove(&entry);
        if self.spilled && store.first(index) == Some(entry) {
            store.remove(index.clone(), entry);
        }
        Some(entry)
    }

    /// Some of the entries that come next, for reading ahead.
    pub fn upcoming(&self, store: &mut Transaction, index: &Index, count: usize) -> Vec<Entry> {
        let mut entries = if self.spilled { store.entries(index, None, count) } else { Vec::new() };
        entries.extend(self.fresh.iter().take(count));
        entries
    }

    /// Must be the last that a transaction does to `index`, since an entry may be there already.
    pub fn spill(&mut self, store: &mut Transaction, index: &Index) {
        for entry in std::mem::take(&mut self.fresh) {
            store.add(index.clone(), entry);
            self.spilled = true;
        }
    }
}
