//! Where each part of a commit goes: to the log, or straight to its place.

use super::{
    layout::{self, JOURNAL, LAST_COMMIT, ROWS, RowKey, damaged},
    recent::Change,
    snapshot::Snapshot,
};
use crate::store::{Index, IndexChange, Writes, fence::Stamp};
use bytes::Bytes;
use redb::{Error, ReadableTable, WriteTransaction};
use serde::Serialize;

/// A record of this size has its pages to itself, so the log could spare it nothing.
const LARGE_BYTES: usize = 4096;
const JOURNAL_RUN: usize = 64;

/// Gives what it has logged.
pub fn apply(
    transaction: &WriteTransaction,
    before: &Snapshot,
    stamp: Stamp,
    writes: &Writes,
) -> Result<Vec<Change>, Error> {
    let mut changes = vec![Change::Set(LAST_COMMIT.into(), Some(encode(&(stamp.number, stamp.digest))?))];
    let mut in_place: Vec<(RowKey, Option<&[u8]>)> = Vec::new();
    for (key, value) in &writes.records {
        let key = layout::record_key(key);
        match value {
            Some(value) if value.len() >= LARGE_BYTES => {
                changes.push(Change::Overtaken(key.clone()));
                in_place.push((key, Some(value)));
            }
            _ => changes.push(Change::Set(key, value.clone())),
        }
    }
    for IndexChange { index, add, remove } in &writes.indexes {
        let prefix = layout::index_prefix(index);
        let entries = add.iter().map(|entry| (entry, Some(&[][..]))).chain(remove.iter().map(|entry| (entry, None)));
        let rows = entries.map(|(entry, value)| (layout::entry_key(&prefix, *entry), value));
        match index {
            Index::Tag(_) => changes.extend(rows.map(|(key, value)| Change::Set(key, value.map(|_| Bytes::new())))),
            // Queues are worked off from their heads, where each reader would have to step over the logged removals.
            _ => in_place.extend(rows),
        }
    }
    for (group, name, amount) in &writes.counts {
        let key = layout::counter_key(*group, name);
        let sum = before.numbers::<i64>(&key)? + amount;
        changes.push(Change::Set(key, Some(encode(&sum)?)));
    }
    // The sweep may write an older value of a large record, so it goes first.
    before.recent.log(transaction, &mut changes)?;

    let mut rows = transaction.open_table(ROWS)?;
    for (key, value) in in_place {
        layout::set_row(&mut rows, &key, value)?;
    }
    extend_journal(transaction, writes)?;
    Ok(changes)
}

fn extend_journal(transaction: &WriteTransaction, writes: &Writes) -> Result<(), Error> {
    let mut journal = transaction.open_table(JOURNAL)?;
    for run in writes.journal.chunks(JOURNAL_RUN) {
        journal.insert(run[run.len() - 1].number, &*encode(run)?)?;
    }
    while journal.first()?.is_some_and(|(last, _)| last.value() < writes.journal_floor) {
        journal.pop_first()?;
    }
    Ok(())
}

fn encode(value: &(impl Serialize + ?Sized)) -> Result<Bytes, Error> {
    postcard::to_vec(value).map(Bytes::from).map_err(|_| damaged("commit"))
}
