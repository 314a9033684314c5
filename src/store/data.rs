//! The shapes of stored data.

use crate::{feel::Text, message::named};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

named! {
    /// A family of records. In Redis an instance is the string `instance:<id>`, and each other space is one hash.
    Space {
        Instance = "instance",
        InstanceLog = "instance-logs",
        Meta = "meta",
        File = "files",
        Mark = "marks",
        Buffered = "buffered",
        Dead = "dead",
        Queue = "queues",
        Roster = "rosters",
        Runtime = "runtime",
    }
}

/// Names a record.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub space: Space,
    pub name: Text,
}

impl Key {
    pub fn new(space: Space, name: impl Into<Text>) -> Self {
        Self { space, name: name.into() }
    }

    pub fn numbered(space: Space, number: u64) -> Self {
        Self::new(space, itoa::Buffer::new().format(number))
    }
}

/// Names an ordered set of entries. One without entries takes no room.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Index {
    /// The public set `tag:<tag>`. Its entries are `Entry(instance, 0, 0)`, and a [`Page`] of it is all of it.
    Tag(Text),
    /// The public sorted set `schedule`, of `Entry(due, timer, instance)`; the score is `due`, so below 2^53.
    /// A timer is in it at most once, and is removed with the `due` that it has; so is a hold in `holds`.
    Schedule,
    /// The public sorted set `holds`, of `Entry(since, hold, instance)`; the score is `since`, so below 2^53.
    Holds,
    /// Any other; the name is ours, never a user's text alone.
    Private(Text),
}

/// Ordered by its first number, then the second, then the third.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Entry(pub u64, pub u64, pub u64);

/// Asks for the first `limit` entries of an index that come after `after`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Page {
    pub index: Index,
    pub after: Option<Entry>,
    pub limit: usize,
}

impl Page {
    /// `after` and `limit`, which a tag does not heed.
    pub(super) fn bounds(&self) -> (Option<Entry>, usize) {
        match self.index {
            Index::Tag(_) => (None, usize::MAX),
            _ => (self.after, self.limit),
        }
    }
}

/// What a store can tell of a tag without reading a large one whole.
#[derive(Debug, PartialEq)]
pub enum Glance {
    /// The instances that were asked for, oldest first.
    Page(Vec<u64>),
    /// It is large, and the store keeps it in no order.
    Unordered { size: usize },
}

impl Glance {
    /// `entries` ascend.
    pub fn cut(entries: impl IntoIterator<Item = Entry>, after: u64, limit: usize) -> Self {
        Self::Page(entries.into_iter().map(|entry| entry.0).filter(|id| *id > after).take(limit).collect())
    }
}

#[derive(Debug, Default)]
pub struct Reads {
    pub records: Vec<Key>,
    pub pages: Vec<Page>,
}

/// The answers to [`Reads`], place by place. Entries ascend.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub records: Vec<Option<Bytes>>,
    pub pages: Vec<Vec<Entry>>,
}

named! {
    /// A group of counters; in Redis, a hash.
    Counters {
        Stats = "stats",
        Elements = "element-stats",
    }
}

#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct JournalEntry {
    /// Increasing from 1. In Redis the entry's stream id is `<number>-0`.
    pub number: u64,
    pub id: Text,
    pub name: Text,
    pub outcome: crate::message::Outcome,
    /// JSON: the reason, and what each filter said.
    pub evidence: Bytes,
}

/// What changes in one index. No entry is in both lists.
#[derive(Debug, Clone, Hash)]
pub struct IndexChange {
    pub index: Index,
    pub add: Vec<Entry>,
    pub remove: Vec<Entry>,
}

/// One commit. Each record and each index appears at most once.
#[derive(Debug, Default, Clone, Hash)]
pub struct Writes {
    /// `None` deletes.
    pub records: Vec<(Key, Option<Bytes>)>,
    /// For some of the instances in `records`: how many bytes at the front are as they were. None of these records is
    /// shorter than it was, so a store may write only the rest, in place.
    pub unchanged: BTreeMap<Key, usize>,
    pub indexes: Vec<IndexChange>,
    /// Amounts to add.
    pub counts: Vec<(Counters, Text, i64)>,
    pub journal: Vec<JournalEntry>,
    /// Journal entries with a lower number may be dropped.
    pub journal_floor: u64,
}
