//! Reads and changes of records and indexes that become one commit.
//!
//! A read that the cache cannot answer costs a round trip. A batch may make a few of those. After that it is only a
//! rehearsal: it notes what it lacks and goes on as if that did not exist. Then all that it lacked is fetched at once
//! and the batch is run again, so that reads which nobody could foresee cost no round trip for each message.

mod fetching;
mod sifting;

pub use sifting::CROWD;

use super::{Cache, LARGE_BYTES};
use crate::{
    feel::Text,
    store::{Counters, Entry, Fault, Glance, Index, IndexChange, JournalEntry, Key, Page, Reader, Reads, Writes},
};
use bytes::Bytes;
use fetching::may_be_large;
use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, de::DeserializeOwned};
use smallvec::SmallVec;
use std::collections::BTreeMap;

type Hasher = foldhash::fast::RandomState;

/// The fewest entries that are asked for at a time.
const PAGE: usize = 1024;
/// The most entries of one index that stay cached.
const WINDOW: usize = 8 * PAGE;
/// A read of this many records is worth a round trip of its own.
const WORTH_A_TRIP: usize = 64;

/// Large records are compared in blocks of this size, and padded by at most so much.
const BLOCK: usize = 1024;
const MAX_PADDING: usize = 4096;

/// How many small round trips a transaction makes before it turns into a rehearsal.
#[derive(Debug, Clone, Copy)]
pub enum Patience {
    Trips(u32),
    Endless,
}

pub struct Transaction<'a> {
    pub(super) cache: &'a mut Cache,
    reader: &'a mut dyn Reader,
    patience: Patience,
    lacking_records: IndexSet<Key, Hasher>,
    lacking_pages: IndexSet<Page, Hasher>,
    /// Reads do not fail one by one: after a fault they find nothing, and the transaction fails at its end.
    fault: Option<Fault>,
    records: IndexMap<Key, Option<Bytes>, Hasher>,
    /// See [`Writes::unchanged`].
    unchanged: BTreeMap<Key, usize>,
    /// Additions (`true`) and removals, in order. They are made in the cache's windows at once.
    indexes: IndexMap<Index, SmallVec<(Entry, bool), 1>, Hasher>,
    /// What those changes did to the cache, by position in `indexes`.
    undo: Vec<(usize, Entry, bool)>,
    counts: BTreeMap<(Counters, Text), i64>,
    /// Records are encoded here, so that each is allocated once and at its size.
    scratch: Vec<u8>,
}

impl<'a> Transaction<'a> {
    pub fn new(cache: &'a mut Cache, reader: &'a mut dyn Reader, patience: Patience) -> Self {
        cache.shortlists.keep();
        cache.floors.keep();
        Self {
            cache,
            reader,
            patience,
            lacking_records: IndexSet::default(),
            lacking_pages: IndexSet::default(),
            fault: None,
            records: IndexMap::default(),
            unchanged: BTreeMap::new(),
            indexes: IndexMap::default(),
            undo: Vec::new(),
            counts: BTreeMap::new(),
            scratch: Vec::new(),
        }
    }

    /// Committed journal entries whose number is at most `from`, newest first.
    pub fn journal(&mut self, from: u64, limit: usize) -> Vec<JournalEntry> {
        self.reader.journal(from, limit).map_err(|fault| self.fault = Some(fault)).unwrap_or_default()
    }

    /// See [`Reader::glance`]. A tag that is at hand, or that this transaction has changed, is read as any index is.
    pub fn glance(&mut self, tag: &Text, after: u64, limit: usize) -> Glance {
        let index = Index::Tag(tag.clone());
        if self.indexes.contains_key(&index) || self.cache.window(&index).is_some() {
            return Glance::cut(self.entries(&index, Some(Entry(after, 0, 0)), limit), after, limit);
        }
        let glance = self.reader.glance(tag, after, limit);
        self.unless_failed(glance).unwrap_or(Glance::Page(Vec::new()))
    }

    /// Those of `instances` that are in a tag's committed set.
    pub fn carrying(&mut self, tag: &Text, instances: &[u64]) -> Vec<u64> {
        let found = self.reader.carrying(tag, instances);
        self.unless_failed(found).unwrap_or_default()
    }

    /// Committed counters.
    pub fn counters(&mut self, group: Counters) -> Vec<(Text, i64)> {
        self.reader.counters(group).map_err(|fault| self.fault = Some(fault)).unwrap_or_default()
    }

    pub fn bytes(&mut self, key: &Key) -> Option<Bytes> {
        if let Some(known) = self.records.get(key).or_else(|| self.cache.record(key)) {
            return known.clone();
        }
        self.preload([key.clone()]);
        self.cache.record(key)?.clone()
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &Key) -> Option<T> {
        let decoded = postcard::from_bytes_exact(&self.bytes(key)?);
        self.unless_damaged(key, decoded)
    }

    /// For records that change rarely, and that operators may want to read.
    pub fn get_json<T: DeserializeOwned>(&mut self, key: &Key) -> Option<T> {
        let decoded = serde_json::from_slice(&self.bytes(key)?);
        self.unless_damaged(key, decoded)
    }

    /// As [`Self::get_json`], for a record that only damage can have removed.
    pub fn require_json<T: DeserializeOwned>(&mut self, key: &Key) -> Option<T> {
        let found = self.get_json(key).ok_or("it is missing");
        self.unless_damaged(key, found)
    }

    pub fn set(&mut self, key: Key, value: Option<Bytes>) {
        self.unchanged.remove(&key);
        self.cache.has_large_records |= may_be_large(&key) && value.as_ref().is_some_and(|it| it.len() >= LARGE_BYTES);
        self.records.insert(key, value);
    }

    /// Sets a large JSON record, so that the store can leave alone the front that has not changed.
    pub(super) fn overwrite(&mut self, key: Key, json: &[u8]) {
        let (mut json, mut unchanged) = (json.to_vec(), None);
        if let Some(Some(old)) = self.cache.record(&key).filter(|_| !self.records.contains_key(&key))
            && old.len() <= json.len() + MAX_PADDING
        {
            // Writing in place cannot shorten a record, but JSON may end in spaces.
            json.resize(json.len().max(old.len()), b' ');
            let blocks = old.as_chunks::<BLOCK>().0.iter().zip(json.as_chunks::<BLOCK>().0);
            let front = blocks.take_while(|(a, b)| a == b).count() * BLOCK;
            if front > 0 && old[front..] != json[front..] {
                unchanged = Some((key.clone(), front));
            }
        }
        self.set(key, Some(json.into()));
        self.unchanged.extend(unchanged);
    }

    /// Reads a record again, past the cache. Only a reader beside the writer can find it changed.
    pub(super) fn reread(&mut self, key: &Key) -> Option<Bytes> {
        self.fetch(Reads { records: vec![key.clone()], pages: Vec::new() });
        self.bytes(key)
    }

    pub fn put<T: Serialize + ?Sized>(&mut self, key: Key, value: &T) {
        self.scratch.clear();
        let encoded = postcard::to_extend(value, &mut self.scratch);
        if self.unless_damaged(&key, encoded).is_some() {
            self.set(key, Some(Bytes::copy_from_slice(&self.scratch)));
        }
    }

    pub fn put_json<T: Serialize>(&mut self, key: Key, value: &T) {
        let encoded = self.unless_damaged(&key, serde_json::to_vec(value));
        self.set(key, encoded.map(Bytes::from));
    }

    pub fn delete(&mut self, key: Key) {
        self.set(key, None);
    }

    pub fn unless_damaged<T>(&mut self, key: &Key, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        let damaged =
            |error| Fault::Unusable(format!("the stored record {} {} is damaged: {error}", key.space, key.name));
        result.map_err(|error| self.fault.get_or_insert_with(|| damaged(error))).ok()
    }

    /// Makes a fault that arose elsewhere this transaction's own.
    pub fn unless_failed<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.fault.get_or_insert(fault)).ok()
    }

    /// Up to `limit` entries that follow `after`.
    pub fn entries(&mut self, index: &Index, after: Option<Entry>, limit: usize) -> Vec<Entry> {
        let mut found = Vec::new();
        loop {
            let from = found.last().copied().or(after);
            let wanted = limit - found.len();
            let Err(start) = self.cache.window(index).map_or(Err(from), |known| known.read(from, wanted, &mut found))
            else {
                return found;
            };
            let page = Page { index: index.clone(), after: start, limit: wanted.clamp(PAGE, WINDOW) };
            if self.fault.is_some() {
                return found;
            } else if start.is_some() || self.may_travel() {
                self.fetch(Reads { records: Vec::new(), pages: vec![page] });
            } else {
                self.lacking_pages.insert(page);
                return found;
            }
        }
    }

    pub fn first(&mut self, index: &Index) -> Option<Entry> {
        self.entries(index, None, 1).pop()
    }

    /// Adds an entry that is not there. Adding and then removing it writes nothing.
    pub fn add(&mut self, index: Index, entry: Entry) {
        self.set_entry(index, entry, true);
    }

    /// Removes an entry that is there.
    pub fn remove(&mut self, index: Index, entry: Entry) {
        self.set_entry(index, entry, false);
    }

    pub fn count(&mut self, group: Counters, name: impl Into<Text>, amount: i64) {
        *self.counts.entry((group, name.into())).or_default() += amount;
    }

    /// Whether something was lacking, so that nothing done since can be trusted.
    pub fn is_rehearsal(&self) -> bool {
        !self.lacking_records.is_empty() || !self.lacking_pages.is_empty()
    }

    /// From here on, every read is answered.
    pub fn insist(&mut self) {
        self.patience = Patience::Endless;
    }

    pub fn check(&self) -> Result<(), Fault> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Drops all changes, and brings what was lacking into the cache.
    pub fn roll_back(mut self) -> Result<(), Fault> {
        for (position, entry, present) in std::mem::take(&mut self.undo).into_iter().rev() {
            if let Some((index, _)) = self.indexes.get_index(position) {
                self.cache.set_entry(index, entry, !present);
            }
        }
        self.cache.shortlists.roll_back();
        self.cache.floors.roll_back();
        self.indexes.clear();
        self.records.clear();
        let records = std::mem::take(&mut self.lacking_records).into_iter().collect();
        let pages: Vec<Page> = std::mem::take(&mut self.lacking_pages).into_iter().collect();
        self.fetch_with(records, pages.clone());
        self.follow(pages.iter().map(|page| (&page.index, page.after, WORTH_A_TRIP)));
        self.check()
    }

    /// Turns the changes into a commit, which the cache takes to have happened.
    pub fn finish(self) -> Result<Writes, Fault> {
        self.check()?;
        let mut writes = Writes { unchanged: self.unchanged, ..Writes::default() };
        for (key, value) in self.records {
            // A record that came and went within the batch, or did not change, needs no write.
            if self.cache.record(&key) != Some(&value) {
                self.cache.set_record(key.clone(), value.clone());
                writes.records.push((key, value));
            }
        }
        for (index, mut changes) in self.indexes {
            if !matches!(index, Index::Tag(_))
                && let Some(window) = self.cache.window(&index)
            {
                window.shorten(WINDOW);
            }
            changes.sort_by_key(|(entry, _)| *entry);
            let mut net = IndexChange { index, add: Vec::new(), remove: Vec::new() };
            for same in changes.chunk_by(|a, b| a.0 == b.0) {
                match (same[0], same[same.len() - 1].1) {
                    ((entry, true), true) => net.add.push(entry),
                    ((entry, false), false) => net.remove.push(entry),
                    _ => {}
                }
            }
            if !net.add.is_empty() || !net.remove.is_empty() {
                writes.indexes.push(net);
            }
        }
        writes.counts = self.counts.into_iter().map(|((group, name), n)| (group, name, n)).collect();
        Ok(writes)
    }

    /// [`Self::add`] or [`Self::remove`].
    pub fn set_entry(&mut self, index: Index, entry: Entry, present: bool) {
        self.cache.floors.set_entry(&index, entry, present);
        let changed_cache = self.cache.set_entry(&index, entry, present);
        let slot = self.indexes.entry(index);
        if changed_cache {
            self.undo.push((slot.index(), entry, present));
        }
        slot.or_default().push((entry, present));
    }
}
