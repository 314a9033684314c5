//! The tables of a file, and the keys of its rows. Keys are plain bytes, which redb compares fastest.

use crate::store::{Counters, Entry, FORMAT, Index, Key, ordered};
use redb::{Database, Error, ReadableDatabase, ReadableTable, Table, TableDefinition, TableError, WriteTransaction};
use smallvec::SmallVec;

/// Holds `format`.
const STAMPS: TableDefinition<&str, u64> = TableDefinition::new("stamps");
/// Records, entries of indexes, counters and [`LAST_COMMIT`], as far as they have been swept in from the log.
pub const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
/// The changes of each commit in pieces, by the round of the sweep and their place in it.
pub const LOG: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("log");
/// Runs of entries, by the number of the last: a row for each entry would cost as much as its instance.
pub const JOURNAL: TableDefinition<u64, &[u8]> = TableDefinition::new("journal");

pub type RowKey = SmallVec<u8, 32>;

/// The row with the number and the digest of the last commit.
pub const LAST_COMMIT: &[u8] = b"last";

/// Ends a name within a key; UTF-8 never has it.
const END: u8 = 0xFF;

/// Absent in a new file.
pub fn format(database: &Database) -> Result<Option<u64>, Error> {
    match database.begin_read()?.open_table(STAMPS) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        stamps => Ok(stamps?.get("format")?.map(|format| format.value())),
    }
}

pub fn create(transaction: &WriteTransaction) -> Result<(), Error> {
    transaction.open_table(STAMPS)?.insert("format", u64::from(FORMAT))?;
    transaction.open_table(ROWS)?;
    transaction.open_table(LOG)?;
    transaction.open_table(JOURNAL)?;
    Ok(())
}

/// `None` deletes.
pub fn set_row(rows: &mut Table<&[u8], &[u8]>, key: &[u8], value: Option<&[u8]>) -> Result<(), Error> {
    match value {
        Some(value) => rows.insert(key, value)?,
        None => rows.remove(key)?,
    };
    Ok(())
}

/// The name's length comes before it, so that ids that follow each other share a page.
pub fn record_key(Key { space, name }: &Key) -> RowKey {
    join(&[b"r", space.name().as_bytes(), &[END, name.len().min(u8::MAX.into()) as u8], name.as_bytes()])
}

pub fn index_prefix(index: &Index) -> RowKey {
    let (kind, name) = match index {
        Index::Tag(tag) => (b"t", tag.as_str()),
        Index::Schedule => (b"s", ""),
        Index::Holds => (b"h", ""),
        Index::Private(name) => (b"p", name.as_str()),
    };
    join(&[kind, name.as_bytes(), &[END]])
}

pub fn entry_key(prefix: &[u8], entry: Entry) -> RowKey {
    join(&[prefix, &ordered::encode(entry)])
}

/// With an empty name, it is the prefix of the group.
pub fn counter_key(group: Counters, name: &str) -> RowKey {
    join(&[b"c", group.name().as_bytes(), &[END], name.as_bytes()])
}

/// A key above all that begin with the prefix of an index or a group, and below all others that follow.
pub fn past(prefix: &[u8]) -> RowKey {
    join(&[prefix, &[END]])
}

fn join(parts: &[&[u8]]) -> RowKey {
    let mut key = RowKey::new();
    parts.iter().for_each(|part| key.extend(*part));
    key
}

pub fn damaged(what: &str) -> Error {
    Error::Corrupted(format!("a row of the {what} cannot be read"))
}
