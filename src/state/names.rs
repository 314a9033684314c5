//! Spells the name of every record and private index of the core.

use crate::{
    engine::InstanceId,
    message::Reason,
    store::{Entry, Index, Key, Space},
};
use compact_str::{CompactString, format_compact};

pub fn instance(id: InstanceId) -> Key {
    Key::numbered(Space::Instance, id)
}

/// One segment of a large instance's log.
pub fn instance_log(id: InstanceId, segment: u64) -> Key {
    Key::new(Space::InstanceLog, format_compact!("{id}:{segment}"))
}

pub fn totals() -> Key {
    Key::new(Space::Meta, "totals")
}

/// How many deployments there have been.
pub fn catalog() -> Key {
    Key::new(Space::Meta, "catalog")
}

/// They are numbered from 1.
pub fn deployment(number: usize) -> Key {
    Key::new(Space::Meta, format_compact!("deployment:{number}"))
}

pub fn agenda() -> Key {
    Key::new(Space::Meta, "agenda")
}

pub fn start_timer(timer: u64) -> Key {
    Key::new(Space::Meta, format_compact!("start-timer:{timer}"))
}

pub fn tally(process: &str) -> Key {
    Key::new(Space::Meta, format_compact!("tally:{process}"))
}

pub fn file(digest: &str) -> Key {
    Key::new(Space::File, digest)
}

pub fn marks(id: &str) -> Key {
    Key::new(Space::Mark, id)
}

/// The ids whose marks one commit wrote.
pub fn mark_pack(number: u64) -> Key {
    Key::new(Space::Queue, format_compact!("marks:{number}"))
}

/// Thrown messages that a slice left over.
pub fn thrown_pack(number: u64) -> Key {
    Key::new(Space::Queue, format_compact!("thrown:{number}"))
}

pub fn buffered(number: u64) -> Key {
    Key::numbered(Space::Buffered, number)
}

pub fn dead(number: u64) -> Key {
    Key::numbered(Space::Dead, number)
}

pub fn queued_job(job: u64) -> Key {
    Key::new(Space::Queue, format_compact!("job:{job}"))
}

/// The value of a large variable of queued jobs.
pub fn job_variable(digest: u128) -> Key {
    Key::new(Space::Queue, format_compact!("variable:{digest:x}"))
}

/// How many queued jobs have that value.
pub fn job_variable_users(digest: u128) -> Key {
    Key::new(Space::Queue, format_compact!("variable-users:{digest:x}"))
}

pub fn sent(serial: u64) -> Key {
    Key::new(Space::Queue, format_compact!("sent:{serial}"))
}

/// The tags of some finished instances.
pub fn ended_pack(number: u64) -> Key {
    Key::new(Space::Queue, format_compact!("ended:{number}"))
}

/// Which messages some journal entries are about, that are not their first.
pub fn sequel_pack(number: u64) -> Key {
    Key::new(Space::Queue, format_compact!("sequels:{number}"))
}

/// `Entry(lapses at, pack, count of marks)`.
pub const MARK_PACKS: Index = private("mark-packs");
/// `Entry(expires at, message, 0)`, one for each buffered message.
pub const EXPIRY: Index = private("expiry");
/// `Entry(ended at, instance, 2 × position of the version + 1 if terminated)`.
pub const FINISHED: Index = private("finished");
/// `Entry(message, bytes, position of the reason)`.
pub const DEAD: Index = private("dead-list");
/// `Entry(job, instance, 0)` for the jobs that wait in the store.
pub const JOBS: Index = private("jobs");
/// `Entry(serial, bytes, address)` for the log of sent messages.
pub const SENT: Index = private("sent");
pub const AGENDA_RECEIVERS: Index = private("agenda:receivers");
pub const AGENDA_STIRRED: Index = private("agenda:stirred");
pub const AGENDA_FREED: Index = private("agenda:freed");

const fn private(name: &'static str) -> Index {
    Index::Private(CompactString::const_new(name))
}

/// As [`DEAD`], for one reason.
pub fn dead_of(reason: Reason) -> Index {
    Index::Private(format_compact!("dead-list:{reason}"))
}

/// As [`JOBS`], for one type.
pub fn jobs_of(job_type: &str) -> Index {
    Index::Private(format_compact!("jobs:{job_type}"))
}

/// As [`SENT`], for one address.
pub fn sent_to(address: u64) -> Index {
    Index::Private(format_compact!("sent:{address:x}"))
}

/// `Entry(wait, instance, 0)` for the waits at an address.
pub fn waits(address: u64) -> Index {
    Index::Private(format_compact!("waits:{address:x}"))
}

/// `Entry(instance, wait, 0)` for the waits at an address that leaves out their many tags.
pub fn wide_waits(address: u64) -> Index {
    Index::Private(format_compact!("wide:{address:x}"))
}

/// `Entry(message, 0, 0)` for the buffered messages at an address.
pub fn early(address: u64) -> Index {
    Index::Private(format_compact!("early:{address:x}"))
}

/// `Entry(message, 0, 0)` for the messages that outlive their TTL because this instance is suspended.
pub fn parked(instance: InstanceId) -> Index {
    Index::Private(format_compact!("parked:{instance}"))
}

/// The record that whoever reads this entry will want next.
pub fn referent(index: &Index, entry: Entry) -> Option<Key> {
    match index {
        Index::Private(name) if name.starts_with("early:") => Some(buffered(entry.0)),
        _ => instance_in(index, entry).map(instance),
    }
}

/// The instance of an entry that a message can be addressed to.
pub fn instance_in(index: &Index, entry: Entry) -> Option<InstanceId> {
    match index {
        Index::Tag(_) => Some(entry.0),
        Index::Private(name) if name.starts_with("waits:") => Some(entry.1),
        _ => None,
    }
}
