//! A file as of its last commit: the rows, under the recent changes.

use super::{
    layout::{self, JOURNAL, LAST_COMMIT, ROWS, RowKey, damaged},
    recent::{Change, Recent},
};
use crate::{
    feel::Text,
    store::{Counters, Entry, Found, Index, JournalEntry, Page, Reads, fence::Stamp, ordered},
};
use bytes::Bytes;
use redb::{Database, Error, ReadOnlyTable, ReadableDatabase, ReadableTable};
use serde::de::DeserializeOwned;
use std::ops::Bound;

pub struct Snapshot {
    pub recent: Recent,
    rows: ReadOnlyTable<&'static [u8], &'static [u8]>,
    journal: ReadOnlyTable<u64, &'static [u8]>,
}

impl Snapshot {
    pub fn load(database: &Database) -> Result<Self, Error> {
        let transaction = database.begin_read()?;
        let (rows, journal) = (transaction.open_table(ROWS)?, transaction.open_table(JOURNAL)?);
        Ok(Self { recent: Recent::load(&transaction)?, rows, journal })
    }

    /// Moves on to the commit that has just logged `changes`.
    pub fn advance(&mut self, database: &Database, changes: Vec<Change>) -> Result<(), Error> {
        let transaction = database.begin_read()?;
        (self.rows, self.journal) = (transaction.open_table(ROWS)?, transaction.open_table(JOURNAL)?);
        self.recent.take_in(changes);
        Ok(())
    }

    pub fn last_commit(&self) -> Result<Stamp, Error> {
        self.numbers(LAST_COMMIT).map(|(number, digest)| Stamp { number, digest })
    }

    /// A counter or a stamp. One that is missing is zero.
    pub fn numbers<T: DeserializeOwned + Default>(&self, key: &[u8]) -> Result<T, Error> {
        self.row(key)?.map_or(Ok(T::default()), |row| postcard::from_bytes_exact(&row).map_err(|_| damaged("counters")))
    }

    pub fn read(&self, reads: &Reads) -> Result<Found, Error> {
        let records = reads.records.iter().map(|key| self.row(&layout::record_key(key)));
        let pages = reads.pages.iter().map(|page: &Page| self.entries(&page.index, page.bounds()));
        Ok(Found { records: records.collect::<Result<_, _>>()?, pages: pages.collect::<Result<_, _>>()? })
    }

    pub fn entries(&self, index: &Index, (after, limit): (Option<Entry>, usize)) -> Result<Vec<Entry>, Error> {
        let prefix = layout::index_prefix(index);
        let start = after.map(|after| layout::entry_key(&prefix, after));
        let start = start.as_deref().map_or(Bound::Included(&prefix[..]), Bound::Excluded);
        let keys = self.keys(start, &layout::past(&prefix), limit)?;
        keys.iter().map(|key| ordered::decode(&key[prefix.len()..]).ok_or_else(|| damaged("indexes"))).collect()
    }

    pub fn counters(&self, group: Counters) -> Result<Vec<(Text, i64)>, Error> {
        let prefix = layout::counter_key(group, "");
        let keys = self.keys(Bound::Included(&prefix), &layout::past(&prefix), usize::MAX)?;
        keys.iter().map(|key| Ok((Text::from_utf8_lossy(&key[prefix.len()..]), self.numbers(key)?))).collect()
    }

    pub fn journal(&self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Error> {
        let mut found = Vec::new();
        for row in self.journal.range(from..)?.take(1).chain(self.journal.range(..from)?.rev()) {
            if found.len() == limit {
                break;
            }
            let run: Vec<JournalEntry> = postcard::from_bytes_exact(row?.1.value()).map_err(|_| damaged("journal"))?;
            let room = limit - found.len();
            found.extend(run.into_iter().rev().filter(|entry| entry.number <= from).take(room));
        }
        Ok(found)
    }

    fn row(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        match self.recent.changes.get(key) {
            Some(value) => Ok(value.clone()),
            None => Ok(self.rows.get(key)?.map(|value| Bytes::copy_from_slice(value.value()))),
        }
    }

    /// The first `limit` keys from `start` on that are below `end`.
    fn keys(&self, start: Bound<&[u8]>, end: &[u8], limit: usize) -> Result<Vec<RowKey>, Error> {
        let range = (start, Bound::Excluded(end));
        let mut recent = self.recent.changes.range::<[u8], _>(range).peekable();
        let mut stored = self.rows.range(range)?.map(|row| row.map(|(key, _)| RowKey::from(key.value())));
        let (mut found, mut next) = (Vec::new(), stored.next().transpose()?);
        while found.len() < limit {
            match recent.next_if(|(key, _)| next.as_ref().is_none_or(|next| *key <= next)) {
                Some((key, value)) => {
                    found.extend(value.is_some().then(|| key.clone()));
                    if next.as_ref() == Some(key) {
                        next = stored.next().transpose()?;
                    }
                }
                None if next.is_none() => break,
                None => found.extend(std::mem::replace(&mut next, stored.next().transpose()?)),
            }
        }
        Ok(found)
    }
}
