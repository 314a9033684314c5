//! The newest changes, which are in a log and in memory, and not yet among the rows.
//!
//! Messages reach instances, tags and marks in no order, so each change would rewrite a page of its own. A commit
//! appends them to the log instead. It also sweeps the next stretch of earlier changes into the rows, in the order of
//! their keys, so that neighbours share a page and no commit has to do it all. When the sweep has gone round, the log
//! from before that round is dropped.

use super::layout::{LOG, ROWS, RowKey, damaged, set_row};
use bytes::Bytes;
use redb::{Error, ReadTransaction, ReadableTable, WriteTransaction};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Bound};

/// A round ends before this much has been logged in it. More would share more pages, but memory holds about half of
/// it, and a start reads up to twice as much.
const ROUND_WEIGHT: usize = 64 << 20;
/// What a change takes in memory beyond its value.
const CHANGE_WEIGHT: usize = 160;
/// With its key, a piece of the log fills a page of 64 KiB. The last piece of each commit is shorter.
const PIECE_BYTES: usize = 65_000;

/// An entry of the log.
#[derive(Serialize, Deserialize)]
pub enum Change {
    /// `None` deletes.
    Set(RowKey, Option<Bytes>),
    /// The row was written in place, so what the log had for it no longer holds.
    Overtaken(RowKey),
    /// The sweep has come up to this key, or to the end.
    Swept(Option<RowKey>),
}

#[derive(Default)]
pub struct Recent {
    pub changes: BTreeMap<RowKey, Option<Bytes>>,
    /// The last key that this round has swept.
    cursor: Option<RowKey>,
    /// What has been logged in this round.
    weight: usize,
}

impl Recent {
    pub fn load(transaction: &ReadTransaction) -> Result<Self, Error> {
        let (mut recent, mut pieces) = (Self::default(), Vec::new());
        for piece in transaction.open_table(LOG)?.range(..)? {
            let piece = piece?.1;
            pieces.extend_from_slice(piece.value());
            if piece.value().len() < PIECE_BYTES {
                recent.take_in(postcard::from_bytes_exact(&pieces).map_err(|_| damaged("log"))?);
                pieces.clear();
            }
        }
        Ok(recent)
    }

    /// Sweeps as far as `changes` oblige to, and logs both. Once that is committed, [`Self::take_in`] must follow.
    pub fn log(&self, transaction: &WriteTransaction, changes: &mut Vec<Change>) -> Result<(), Error> {
        let added: usize = changes.iter().map(Change::weight).sum();
        let left = ROUND_WEIGHT.saturating_sub(self.weight).max(added);
        let count = (self.changes.len() as u64 * added as u64).div_ceil(left as u64);
        let reached = self.sweep(transaction, count as usize)?;

        let mut log = transaction.open_table(LOG)?;
        let (mut round, mut place) = log.last()?.map_or((0, 0), |(key, _)| key.value());
        if reached.is_none() {
            log.retain_in(..(round, 0), |_, _| false)?;
            (round, place) = (round + 1, 0);
        }
        changes.insert(0, Change::Swept(reached));
        let mut bytes = Vec::with_capacity(added);
        postcard::to_extend(changes, &mut bytes).map_err(|_| damaged("log"))?;
        let (full, last) = bytes.as_chunks::<PIECE_BYTES>();
        for (piece, place) in full.iter().map(|piece| piece.as_slice()).chain([last]).zip(place + 1..) {
            log.insert((round, place), piece)?;
        }
        Ok(())
    }

    pub fn take_in(&mut self, changes: Vec<Change>) {
        for change in changes {
            self.weight += change.weight();
            match change {
                Change::Set(key, value) => drop(self.changes.insert(key, value)),
                Change::Overtaken(key) => drop(self.changes.remove(&key)),
                Change::Swept(reached) => {
                    let swept = (self.past_cursor(), reached.clone().map_or(Bound::Unbounded, Bound::Included));
                    self.changes.extract_if(swept, |_, _| true).for_each(drop);
                    self.weight = if reached.is_some() { self.weight } else { 0 };
                    self.cursor = reached;
                }
            }
        }
    }

    /// Writes the next `count` changes to the rows. Gives the key of the last, unless that ends the round.
    fn sweep(&self, transaction: &WriteTransaction, count: usize) -> Result<Option<RowKey>, Error> {
        let mut rows = transaction.open_table(ROWS)?;
        let (mut ahead, mut reached) = (self.changes.range((self.past_cursor(), Bound::Unbounded)), None);
        for (key, value) in ahead.by_ref().take(count) {
            set_row(&mut rows, key, value.as_deref())?;
            reached = Some(key);
        }
        Ok(ahead.next().and(reached).cloned())
    }

    fn past_cursor(&self) -> Bound<RowKey> {
        self.cursor.clone().map_or(Bound::Unbounded, Bound::Excluded)
    }
}

impl Change {
    fn weight(&self) -> usize {
        match self {
            Self::Set(key, value) => CHANGE_WEIGHT + key.len() + value.as_ref().map_or(0, Bytes::len),
            Self::Overtaken(_) | Self::Swept(_) => CHANGE_WEIGHT,
        }
    }
}
