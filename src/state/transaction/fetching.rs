//! Brings records and pages of indexes into the cache, many to a round trip.

use super::{PAGE, Patience, Transaction, WORTH_A_TRIP};
use crate::{
    engine::InstanceId,
    state::{TURN_BYTES, names, window::Window},
    store::{Entry, Index, Key, Page, Reads, Space},
};
use bytes::Bytes;

/// The first of several reads ahead, where records may be large. Each further one is up to eight times as long.
const SAMPLE: usize = 32;

impl Transaction<'_> {
    /// Reads ahead those of `keys` that are not at hand.
    pub fn preload(&mut self, keys: impl IntoIterator<Item = Key>) {
        let records = self.unknown(keys);
        if records.len() >= WORTH_A_TRIP || (!records.is_empty() && self.may_travel()) {
            self.read_ahead(records);
        } else {
            self.lacking_records.extend(records);
        }
    }

    /// Reads records and the heads of indexes, then what the first entries of each refer to: as a rule, two round trips.
    /// Gives the instances among that, in order.
    pub fn foresee(&mut self, keys: impl IntoIterator<Item = Key>, heads: &[(Index, usize)]) -> Vec<InstanceId> {
        let records = self.unknown(keys);
        let unknown = heads.iter().filter(|(index, _)| self.cache.window(index).is_none());
        let pages = unknown.map(|(index, _)| Page { index: index.clone(), after: None, limit: PAGE }).collect();
        self.fetch_with(records, pages);
        self.follow(heads.iter().map(|(index, limit)| (index, None, *limit)))
    }

    fn unknown(&self, keys: impl IntoIterator<Item = Key>) -> Vec<Key> {
        keys.into_iter().filter(|key| self.cache.record(key).is_none() && !self.records.contains_key(key)).collect()
    }

    pub(super) fn may_travel(&mut self) -> bool {
        match &mut self.patience {
            Patience::Endless => true,
            Patience::Trips(0) => false,
            Patience::Trips(left) => {
                *left -= 1;
                true
            }
        }
    }

    pub(super) fn follow<'i>(
        &mut self,
        stretches: impl Iterator<Item = (&'i Index, Option<Entry>, usize)>,
    ) -> Vec<InstanceId> {
        let (mut keys, mut entries, mut instances) = (Vec::new(), Vec::new(), Vec::new());
        for (index, after, limit) in stretches {
            if self.cache.window(index).is_some_and(|window| window.read(after, limit, &mut entries).is_err()) {
                // A long index that is worked off from its head has used up its window.
                entries = self.entries(index, after, limit);
            }
            for entry in entries.drain(..) {
                instances.extend(names::instance_in(index, entry));
                keys.extend(names::referent(index, entry));
            }
        }
        let records = self.unknown(keys);
        self.read_ahead(records);
        instances
    }

    pub(super) fn fetch_with(&mut self, mut records: Vec<Key>, pages: Vec<Page>) {
        let uncertain = records.extract_if(.., |key| self.cache.has_large_records && may_be_large(key)).collect();
        self.fetch(Reads { records, pages });
        self.read_ahead(uncertain);
    }

    /// Reads records from the front, until they come to as much as one turn takes. Sizes are known only afterwards, so
    /// a store that has large records is sampled first. Any other needs one round trip.
    fn read_ahead(&mut self, mut keys: Vec<Key>) {
        let (mut count, mut room) = (if self.cache.has_large_records { SAMPLE } else { usize::MAX }, TURN_BYTES);
        while !keys.is_empty() && count > 0 {
            let rest = keys.split_off(count.min(keys.len()));
            let bytes = self.fetch(Reads { records: std::mem::replace(&mut keys, rest), pages: Vec::new() });
            room = room.saturating_sub(bytes);
            count = count.saturating_mul(8).min(room / (bytes / count + 1));
        }
    }

    /// Gives the bytes of the records.
    pub(super) fn fetch(&mut self, reads: Reads) -> usize {
        if self.fault.is_some() || (reads.records.is_empty() && reads.pages.is_empty()) {
            return 0;
        }
        let found = self.reader.read(&reads);
        let Some(found) = self.unless_failed(found) else { return 0 };
        let bytes = found.records.iter().flatten().map(Bytes::len).sum();
        for (key, value) in reads.records.into_iter().zip(found.records) {
            self.cache.set_record(key, value);
        }
        for (page, entries) in reads.pages.iter().zip(found.pages) {
            let mut window = Window::new(page, entries);
            if let Some((position, _, changes)) = self.indexes.get_full(&page.index) {
                let made = changes.iter().filter(|(entry, present)| window.set(*entry, *present));
                self.undo.extend(made.map(|(entry, present)| (position, *entry, *present)));
            }
            self.cache.add_page(&page.index, window);
        }
        bytes
    }
}

/// Whether the record holds users' data, and is one of many that a batch may read.
pub(super) fn may_be_large(key: &Key) -> bool {
    matches!(key.space, Space::Instance | Space::Buffered | Space::Dead)
}
