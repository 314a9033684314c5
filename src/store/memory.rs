//! A store that forgets everything when the process ends: for scenarios, tests and the simulation.

use super::{
    Counters, Entry, Fault, Found, Index, JournalEntry, Key, Owner, Page, Reader, Reads, Store, Writes,
    fence::{Admission, Fence, Stamp},
};
use crate::{Millis, feel::Text, lock};
use bytes::Bytes;
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

/// A handle: clones share one store.
#[derive(Debug, Clone, Default)]
pub struct Memory(Arc<Mutex<Shared>>);

#[derive(Debug, Default)]
struct Shared {
    contents: Contents,
    fence: Fence,
    now: Millis,
}

/// Everything that a partition holds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contents {
    pub records: BTreeMap<Key, Bytes>,
    /// One set for all, since most indexes have one entry, and a set of its own would take ten times the room.
    pub indexes: BTreeSet<(Index, Entry)>,
    pub counters: BTreeMap<(Counters, Text), i64>,
    /// Oldest first.
    pub journal: VecDeque<JournalEntry>,
}

impl Memory {
    /// Applies `writes` with no lease, and without counting a commit.
    pub fn apply(&self, writes: &Writes) {
        self.shared().contents.apply(writes);
    }

    /// Sets the clock by which leases lapse. It starts at 0 and never moves by itself.
    pub fn set_time(&self, now: Millis) {
        self.shared().now = now;
    }

    /// A copy of all that is stored.
    pub fn contents(&self) -> Contents {
        self.shared().contents.clone()
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.0)
    }
}

impl Contents {
    fn apply(&mut self, writes: &Writes) {
        for (key, value) in &writes.records {
            debug_assert!(writes.unchanged.get(key).is_none_or(|&front| {
                let records = self.records.get(key).zip(value.as_ref());
                records.is_some_and(|(old, new)| old[..front] == new[..front] && old.len() <= new.len())
            }));
            match value {
                Some(value) => self.records.insert(key.clone(), value.clone()),
                None => self.records.remove(key),
            };
        }
        for change in &writes.indexes {
            self.indexes.extend(change.add.iter().map(|entry| (change.index.clone(), *entry)));
            for entry in &change.remove {
                self.indexes.remove(&(change.index.clone(), *entry));
            }
        }
        for (group, name, amount) in &writes.counts {
            *self.counters.entry((*group, name.clone())).or_default() += amount;
        }
        for entry in &writes.journal {
            let newest = self.journal.back().map_or(0, |newest| newest.number);
            debug_assert!(entry.number > newest, "journal entry {} comes after {newest}", entry.number);
            self.journal.push_back(entry.clone());
        }
        let stale = self.journal.partition_point(|entry| entry.number < writes.journal_floor);
        self.journal.drain(..stale);
    }

    fn page(&self, page: &Page) -> Vec<Entry> {
        let (after, limit) = page.bounds();
        self.entries(&page.index, after).take(limit).collect()
    }

    pub fn entries(&self, index: &Index, after: Option<Entry>) -> impl Iterator<Item = Entry> {
        let first = self.indexes.range((index.clone(), after.unwrap_or_default())..);
        first.take_while(move |(of, _)| of == index).map(|(_, entry)| *entry).filter(move |entry| Some(*entry) != after)
    }
}

impl Reader for Memory {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        let contents = &self.shared().contents;
        Ok(Found {
            records: reads.records.iter().map(|key| contents.records.get(key).cloned()).collect(),
            pages: reads.pages.iter().map(|page| contents.page(page)).collect(),
        })
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        let counters = &self.shared().contents.counters;
        Ok(counters.iter().filter(|((of, _), _)| *of == group).map(|((_, name), sum)| (name.clone(), *sum)).collect())
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        let journal = &self.shared().contents.journal;
        let end = journal.partition_point(|entry| entry.number <= from);
        Ok(journal.range(..end).rev().take(limit).cloned().collect())
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        let shared = self.shared();
        Ok(shared.fence.holder(shared.now).cloned())
    }
}

impl Store for Memory {
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault> {
        let shared = &mut *self.shared();
        Ok(shared.fence.lease(owner, term, shared.now))
    }

    fn release(&mut self, owner: &Owner) -> Result<(), Fault> {
        self.shared().fence.release(owner);
        Ok(())
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        let stamp = Stamp::of(number, writes);
        let mut shared = self.shared();
        if shared.fence.admit(owner, stamp)? == Admission::Apply {
            shared.contents.apply(writes);
            shared.fence.last = stamp;
        }
        Ok(())
    }
}
