//! How every key, and every member of an index, is spelt. The scripts know the fields of `lease`.

use crate::store::{Counters, Entry, Index, Space, ordered};
use smallvec::SmallVec;
use std::io::Write;

/// The braces make the rest of a key irrelevant to its hash slot.
pub fn prefix(namespace: &str, partition: u32) -> String {
    format!("{{{namespace}:{partition}}}:")
}

/// A key, without the partition's prefix.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Instance(&'a str),
    /// The records of any space but the instances'.
    Records(Space),
    Index(&'a Index),
    Counters(Counters),
    Journal,
    /// Holds the fence and the format too. It has no Redis expiry, so no `volatile-` policy can evict it.
    Lease,
    /// The living workers, by when they count as gone. Only the first partition has it.
    Workers,
    /// The same for the labels of those that hold no lease.
    Standbys,
    /// Never exists.
    Nothing,
}

impl<'a> Name<'a> {
    pub fn parts(self) -> [&'a str; 2] {
        match self {
            Self::Instance(id) => ["instance:", id],
            Self::Records(space) => [space.name(), ""],
            Self::Index(Index::Tag(tag)) => ["tag:", tag],
            Self::Index(Index::Private(name)) => ["index:", name],
            Self::Index(Index::Schedule) => ["schedule", ""],
            Self::Index(Index::Holds) => ["holds", ""],
            Self::Counters(group) => [group.name(), ""],
            Self::Journal => ["journal", ""],
            Self::Lease => ["lease", ""],
            Self::Workers => ["workers", ""],
            Self::Standbys => ["standbys", ""],
            Self::Nothing => ["nothing", ""],
        }
    }

    /// What `TYPE` says of it while it exists.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Instance(_) => "string",
            Self::Records(_) | Self::Counters(_) | Self::Lease => "hash",
            Self::Index(Index::Tag(_)) => "set",
            Self::Index(_) | Self::Workers | Self::Standbys => "zset",
            Self::Journal => "stream",
            Self::Nothing => "none",
        }
    }
}

/// The spaces that are each one hash.
pub fn hashed_spaces() -> impl Iterator<Item = Space> {
    Space::ALL.iter().copied().filter(|space| *space != Space::Instance)
}

/// The fields of a journal entry, in order.
pub const JOURNAL_FIELDS: [&str; 4] = ["id", "name", "outcome", "evidence"];

/// The score that goes with [`member`] in a sorted set. A private index is ordered by its members alone.
pub fn score(index: &Index, entry: Entry) -> u64 {
    if matches!(index, Index::Private(_)) { 0 } else { entry.0 }
}

pub fn member(index: &Index, entry: Entry) -> SmallVec<u8, 64> {
    let label = match index {
        Index::Tag(_) => return itoa::Buffer::new().format(entry.0).as_bytes().into(),
        Index::Private(_) => return ordered::encode(entry).as_slice().into(),
        Index::Schedule => "timer=",
        Index::Holds => "hold=",
    };
    let mut member = Vec::with_capacity(64);
    for (label, number) in [(label, entry.1), (" instance=", entry.2)] {
        // Padded, since equal scores are ordered as text. The rare longer number sorts last by its `x`.
        let _ = match number {
            ..1_000_000_000_000 => write!(member, "{label}{number:012}"),
            _ => write!(member, "{label}x{number:020}"),
        };
    }
    member.into()
}

pub fn tag_entry(member: &[u8]) -> Option<Entry> {
    Some(Entry(str::from_utf8(member).ok()?.parse().ok()?, 0, 0))
}

/// An entry of `schedule` or `holds`.
pub fn scored_entry(member: &[u8], score: f64) -> Option<Entry> {
    let number = |field: &str| field.split_once('=')?.1.trim_start_matches('x').parse().ok();
    let (id, instance) = str::from_utf8(member).ok()?.split_once(' ')?;
    Some(Entry(score as u64, number(id)?, number(instance)?))
}
