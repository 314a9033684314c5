//! The newest duplicate marks. Their names are the senders' ids, often random, so that among the records each would
//! rewrite a page of its own. A commit appends them to a log instead, which is folded into the records now and then.

use super::tables::{STAMPS, damaged, set_records};
use crate::{
    feel::Text,
    store::{Key, Space, Writes},
};
use bytes::Bytes;
use redb::{Error, ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};

/// A row for each commit, by the count of all changes that were ever logged, its own included.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("recent-marks");
/// The stamp that holds that count as of the last fold.
const FOLDED: &str = "folded";
/// A longer log shares more pages, but its fold holds up one commit for longer.
const LONGEST: u64 = 32_768;

/// The log as a map, brought up to date by whoever reads. `None` is a deletion.
#[derive(Default)]
pub struct Recent {
    changes: foldhash::HashMap<Text, Option<Bytes>>,
    folded: u64,
    through: u64,
}

impl Recent {
    /// `transaction` must not be older than the last one given.
    pub fn catch_up(&mut self, transaction: &ReadTransaction) -> Result<(), Error> {
        let folded = folded(&transaction.open_table(STAMPS)?)?;
        if folded != self.folded {
            self.changes.clear();
            self.folded = folded;
        }
        self.take_in(&transaction.open_table(LOG)?)
    }

    /// What overrides the stored record, if anything does.
    pub fn get(&self, key: &Key) -> Option<&Option<Bytes>> {
        (key.space == Space::Mark).then(|| self.changes.get(&key.name))?
    }

    fn take_in(&mut self, log: &impl ReadableTable<u64, &'static [u8]>) -> Result<(), Error> {
        for row in log.range(self.through + 1..)? {
            let (count, row) = row?;
            let changes: Vec<(Text, Option<Bytes>)> = postcard::from_bytes(row.value()).map_err(|_| damaged("mark"))?;
            self.changes.extend(changes);
            self.through = count.value();
        }
        Ok(())
    }
}

pub fn append(transaction: &WriteTransaction, writes: &Writes) -> Result<(), Error> {
    let marks = writes.records.iter().filter(|(key, _)| key.space == Space::Mark);
    let changes: Vec<_> = marks.map(|(key, value)| (&key.name, value)).collect();
    let mut log = transaction.open_table(LOG)?;
    if changes.is_empty() {
        return Ok(());
    }
    let folded = folded(&transaction.open_table(STAMPS)?)?;
    let count = log.last()?.map_or(folded, |(count, _)| count.value()) + changes.len() as u64;
    log.insert(count, &*postcard::to_stdvec(&changes).map_err(|_| damaged("mark"))?)?;
    drop(log);
    if count - folded > LONGEST { fold(transaction) } else { Ok(()) }
}

/// Empties the log into the records.
pub fn fold(transaction: &WriteTransaction) -> Result<(), Error> {
    let (mut log, mut recent) = (transaction.open_table(LOG)?, Recent::default());
    recent.take_in(&log)?;
    if recent.changes.is_empty() {
        return Ok(());
    }
    while log.pop_first()?.is_some() {}
    transaction.open_table(STAMPS)?.insert(FOLDED, recent.through)?;
    let mut records: Vec<_> =
        recent.changes.into_iter().map(|(name, value)| (Key::new(Space::Mark, name), value)).collect();
    // So that each page is finished with before the cache lets it go.
    records.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    set_records(transaction, records.iter())
}

fn folded(stamps: &impl ReadableTable<&'static str, u64>) -> Result<u64, Error> {
    Ok(stamps.get(FOLDED)?.map_or(0, |count| count.value()))
}
