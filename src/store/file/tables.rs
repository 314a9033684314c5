//! The layout of a file. Keys are plain bytes, which redb compares fastest.

use super::marks::{self, Recent};
use crate::{
    feel::Text,
    store::{
        Counters, Entry, FORMAT, Fault, Found, Glance, Index, IndexChange, JournalEntry, Key, Reads, Space, Visit,
        Writes, fence::Stamp, ordered,
    },
};
use bytes::Bytes;
use redb::{
    Database, Error, ReadOnlyTable, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, TableError,
    WriteTransaction,
};

/// `format`, the `commit` and `digest` of the last commit, and how far the marks are `folded`.
pub const STAMPS: TableDefinition<&str, u64> = TableDefinition::new("stamps");
/// By [`record_key`].
const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
/// [`index_prefix`], then the entry.
const ENTRIES: TableDefinition<&[u8], ()> = TableDefinition::new("entries");
/// By group and name.
const COUNTERS: TableDefinition<(&str, &str), i64> = TableDefinition::new("counters");
/// Runs of entries, by the number of the last: a row for each entry would cost as much as its instance.
const JOURNAL: TableDefinition<u64, &[u8]> = TableDefinition::new("journal");

const JOURNAL_RUN: usize = 64;
const SCAN_PIECE: usize = 2000;

/// Absent in a new file.
pub fn format(database: &Database) -> Result<Option<u64>, Error> {
    match database.begin_read()?.open_table(STAMPS) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        stamps => Ok(stamps?.get("format")?.map(|format| format.value())),
    }
}

pub fn create(transaction: &WriteTransaction) -> Result<(), Error> {
    transaction.open_table(STAMPS)?.insert("format", u64::from(FORMAT))?;
    // Opening a table makes it, and this opens them all.
    apply(transaction, Stamp::default(), &Writes::default())
}

pub fn last_commit(transaction: &ReadTransaction) -> Result<Stamp, Error> {
    let stamps = transaction.open_table(STAMPS)?;
    let stamp = |name| stamps.get(name).map(|found| found.map_or(0, |found| found.value()));
    Ok(Stamp { number: stamp("commit")?, digest: stamp("digest")? })
}

pub fn apply(transaction: &WriteTransaction, stamp: Stamp, writes: &Writes) -> Result<(), Error> {
    let mut stamps = transaction.open_table(STAMPS)?;
    stamps.insert("commit", stamp.number)?;
    stamps.insert("digest", stamp.digest)?;
    drop(stamps);

    set_records(transaction, writes.records.iter().filter(|(key, _)| key.space != Space::Mark))?;
    marks::append(transaction, writes)?;

    let mut entries = transaction.open_table(ENTRIES)?;
    for IndexChange { index, add, remove } in &writes.indexes {
        let prefix = index_prefix(index);
        for entry in add {
            entries.insert(&*[&prefix[..], &ordered::encode(*entry)].concat(), ())?;
        }
        for entry in remove {
            entries.remove(&*[&prefix[..], &ordered::encode(*entry)].concat())?;
        }
    }

    let mut counters = transaction.open_table(COUNTERS)?;
    for (group, name, amount) in &writes.counts {
        let key = (group.name(), name.as_str());
        let sum = counters.get(key)?.map_or(0, |sum| sum.value());
        counters.insert(key, sum + amount)?;
    }

    let mut journal = transaction.open_table(JOURNAL)?;
    for run in writes.journal.chunks(JOURNAL_RUN) {
        let bytes = postcard::to_stdvec(run).map_err(|_| damaged("journal"))?;
        journal.insert(run[run.len() - 1].number, &*bytes)?;
    }
    while journal.first()?.is_some_and(|(last, _)| last.value() < writes.journal_floor) {
        journal.pop_first()?;
    }
    Ok(())
}

pub fn set_records<'a>(
    transaction: &WriteTransaction,
    changes: impl Iterator<Item = &'a (Key, Option<Bytes>)>,
) -> Result<(), Error> {
    let mut records = transaction.open_table(RECORDS)?;
    for (key, value) in changes {
        match value {
            Some(value) => records.insert(&*record_key(key), &**value)?,
            None => records.remove(&*record_key(key))?,
        };
    }
    Ok(())
}

pub fn read(transaction: &ReadTransaction, recent: &Recent, reads: &Reads) -> Result<Found, Error> {
    let (records, entries) = (transaction.open_table(RECORDS)?, transaction.open_table(ENTRIES)?);
    let record = |key| match recent.get(key) {
        Some(value) => Ok(value.clone()),
        None => Ok(records.get(&*record_key(key))?.map(|value| Bytes::copy_from_slice(value.value()))),
    };
    Ok(Found {
        records: reads.records.iter().map(record).collect::<Result<_, Error>>()?,
        pages: reads
            .pages
            .iter()
            .map(|page| read_page(&entries, &page.index, page.bounds()))
            .collect::<Result<_, _>>()?,
    })
}

pub fn glance(transaction: &ReadTransaction, tag: &Text, after: u64, limit: usize) -> Result<Glance, Error> {
    let bounds = (Some(Entry(after, 0, 0)), limit);
    Ok(Glance::cut(read_page(&transaction.open_table(ENTRIES)?, &Index::Tag(tag.clone()), bounds)?, after, limit))
}

fn read_page(
    entries: &ReadOnlyTable<&[u8], ()>,
    index: &Index,
    (after, limit): (Option<Entry>, usize),
) -> Result<Vec<Entry>, Error> {
    let prefix = index_prefix(index);
    let start = [&prefix[..], &after.map(ordered::encode).unwrap_or_default(), &[0]].concat();
    let mut found = Vec::new();
    for row in entries.range(&*start..)?.take(limit) {
        let key = row?.0;
        let Some(entry) = key.value().strip_prefix(&*prefix) else { break };
        found.push(ordered::decode(entry).ok_or_else(|| damaged("index"))?);
    }
    Ok(found)
}

pub fn counters(transaction: &ReadTransaction, group: Counters) -> Result<Vec<(Text, i64)>, Error> {
    let mut found = Vec::new();
    for row in transaction.open_table(COUNTERS)?.range((group.name(), "")..)? {
        let (key, sum) = row?;
        match key.value() {
            (of, name) if of == group.name() => found.push((name.into(), sum.value())),
            _ => break,
        }
    }
    Ok(found)
}

pub fn journal(transaction: &ReadTransaction, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Error> {
    let journal = transaction.open_table(JOURNAL)?;
    let mut found = Vec::new();
    for row in journal.range(from..)?.take(1).chain(journal.range(..from)?.rev()) {
        if found.len() == limit {
            break;
        }
        let run: Vec<JournalEntry> = postcard::from_bytes(row?.1.value()).map_err(|_| damaged("journal"))?;
        let room = limit - found.len();
        found.extend(run.into_iter().rev().filter(|entry| entry.number <= from).take(room));
    }
    Ok(found)
}

/// The marks must have been folded. The inner result is the visitor's.
pub fn scan(transaction: &ReadTransaction, visit: Visit) -> Result<Result<(), Fault>, Error> {
    let (records, entries) = (transaction.open_table(RECORDS)?, transaction.open_table(ENTRIES)?);
    let (mut records, mut entries) = (records.range(..)?, entries.range(..)?);
    loop {
        let mut piece = Writes::default();
        for row in records.by_ref().take(SCAN_PIECE) {
            let (key, value) = row?;
            let key = parse_record_key(key.value()).ok_or_else(|| damaged("record"))?;
            piece.records.push((key, Some(Bytes::copy_from_slice(value.value()))));
        }
        for row in entries.by_ref().take(SCAN_PIECE) {
            let (index, entry) = parse_entry_key(row?.0.value()).ok_or_else(|| damaged("index"))?;
            match piece.indexes.last_mut() {
                Some(change) if change.index == index => change.add.push(entry),
                _ => piece.indexes.push(IndexChange { index, add: vec![entry], remove: Vec::new() }),
            }
        }
        if piece.records.is_empty() && piece.indexes.is_empty() {
            return Ok(Ok(()));
        }
        if let Err(fault) = visit(piece) {
            return Ok(Err(fault));
        }
    }
}

/// Ends a name within a key; UTF-8 never has it.
const END: u8 = 0xFF;

/// The name's length comes before it, so that ids that follow each other share a page.
fn record_key(Key { space, name }: &Key) -> Vec<u8> {
    [space.name().as_bytes(), &[END, name.len().min(u8::MAX.into()) as u8], name.as_bytes()].concat()
}

fn parse_record_key(key: &[u8]) -> Option<Key> {
    let (space, rest) = split_name(key)?;
    Some(Key::new(Space::parse(space)?, str::from_utf8(rest.get(1..)?).ok()?))
}

fn index_prefix(index: &Index) -> Vec<u8> {
    let (kind, name) = match index {
        Index::Tag(tag) => (b"t", tag.as_str()),
        Index::Schedule => (b"s", ""),
        Index::Holds => (b"h", ""),
        Index::Private(name) => (b"p", name.as_str()),
    };
    [kind, name.as_bytes(), &[END]].concat()
}

fn parse_entry_key(key: &[u8]) -> Option<(Index, Entry)> {
    let (name, entry) = split_name(key)?;
    let index = match name.split_at_checked(1)? {
        ("t", tag) => Index::Tag(tag.into()),
        ("s", "") => Index::Schedule,
        ("h", "") => Index::Holds,
        ("p", name) => Index::Private(name.into()),
        _ => return None,
    };
    Some((index, ordered::decode(entry)?))
}

fn split_name(key: &[u8]) -> Option<(&str, &[u8])> {
    let end = memchr::memchr(END, key)?;
    Some((str::from_utf8(&key[..end]).ok()?, &key[end + 1..]))
}

pub fn damaged(what: &str) -> Error {
    Error::Corrupted(format!("a {what} row cannot be read"))
}
