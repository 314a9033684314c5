use super::{Cache, Patience, Seat, Stream, Transaction, names};
use crate::{
    Millis,
    store::{Fault, Reader},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A partition's sequence numbers and sizes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// The last id given to an instance.
    pub instances: u64,
    /// The last id given to a wait, timer, job or hold.
    pub ids: u64,
    /// The last number given to a pack. It has its own sequence, so that batching shows in no id.
    pub packs: u64,
    /// The last journal entry. A message's internal id is the number of its first entry.
    pub messages: u64,
    /// The last serial number of something to publish.
    pub outgoing: u64,
    /// All that was in the inbox at this moment has been applied. Marks and TTLs lapse by it, not by the clock.
    pub horizon: Millis,
    pub in_buffer: u64,
    pub buffer_bytes: u64,
    pub dead: u64,
    pub dead_bytes: u64,
    /// The finished instances that are kept, and all that have ever ended.
    pub finished: u64,
    pub ended: u64,
    /// How many journal entries were not a message's first, ever, and the oldest pack that still lists some.
    pub sequels: u64,
    pub first_sequel_pack: u64,
    pub queued_jobs: u64,
    /// The log of sent messages: the serial number of its newest entry, and its size.
    pub last_sent: u64,
    pub sent: u64,
    pub sent_bytes: u64,
    pub scheduler_paused: bool,
    /// Whether a large instance or message has ever been stored. If not, no batch can read too much at once.
    pub has_large_records: bool,
    /// The positions of the events that have ever had a wait in [`names::wide_waits`]. No other looks there.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub wide_events: BTreeSet<u32>,
    pub seat: Seat,
    /// Ids up to this one were given before the count of partitions last changed, so they name no partition.
    pub inherited: u64,
    /// The most partitions that there were before. Their inboxes may still get messages.
    pub most_partitions: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resizing: Option<Resizing>,
    /// During a change of the count: the partitions whose counts this one has added to its own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub heir_of: BTreeSet<u32>,
    /// By the other partition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub streams: BTreeMap<u32, Stream>,
    /// The leader's: the partitions that wait to hear that all which came by some time is forwarded.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub asked_by: BTreeMap<u32, Millis>,
    /// Another partition's: when it asked that, until it has the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<Millis>,
}

/// A change of the count of partitions that has begun.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Resizing {
    pub to: u32,
    /// Whether all is where it belongs, so that the partitions which go may be erased.
    pub is_moved: bool,
}

impl Totals {
    /// Makes the numbers that this partition gives from now on higher than any that `other` has given.
    pub fn rise_above(&mut self, other: &Self) {
        self.instances = self.instances.max(other.instances);
        self.ids = self.ids.max(other.ids);
        self.messages = self.messages.max(other.messages);
        let serials = other.streams.values().map(|stream| stream.sent);
        self.inherited =
            serials.chain([other.inherited, self.instances, self.ids, self.messages]).fold(self.inherited, u64::max);
    }

    /// Ends a change of the count. `leader` has risen above all partitions.
    pub fn reseat(&mut self, seat: Seat, leader: &Self) {
        self.rise_above(leader);
        (self.seat, self.most_partitions) = (seat, leader.most_partitions.max(leader.seat.count));
        (self.resizing, self.heir_of, self.streams, self.asked_by, self.asked_at) = Default::default();
    }

    /// `None` before a partition's first commit.
    pub fn read(reader: &mut dyn Reader) -> Result<Option<Self>, Fault> {
        let mut cache = Cache::default();
        let mut store = Transaction::new(&mut cache, reader, Patience::Endless);
        let totals = store.get_json(&names::totals());
        store.check().map(|()| totals)
    }

    pub fn stream(&mut self, other: u32) -> &mut Stream {
        self.streams.entry(other).or_insert_with(|| Stream::above(self.inherited))
    }

    pub fn next_pack(&mut self) -> u64 {
        self.packs += 1;
        self.packs
    }

    pub fn next_id(&mut self) -> u64 {
        self.ids = self.seat.id_after(self.ids);
        self.ids
    }
}

/// The sizes of one process, which spare looking where there is nothing to find.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Running instances by version; never zero.
    pub running: BTreeMap<u32, u64>,
    pub suspended: u64,
    pub buffered: u64,
    /// The same by a byte of the name's hash, which bounds the map even where names are computed; never zero.
    pub buffered_by_name: BTreeMap<u8, u64>,
    /// Those of the buffered messages that wait for a tag to be freed.
    pub blocked: u64,
    /// The timers of the newest version's start events.
    pub start_timers: Vec<u64>,
}

impl Tally {
    pub fn count_running(&mut self, version: u32, change: i64) {
        count(&mut self.running, version, change);
    }

    pub fn count_buffered(&mut self, name: &str, change: i64) {
        self.buffered = self.buffered.saturating_add_signed(change);
        count(&mut self.buffered_by_name, name_byte(name), change);
    }

    /// If not, no buffered message has this name.
    pub fn may_hold(&self, name: &str) -> bool {
        self.buffered_by_name.contains_key(&name_byte(name))
    }
}

fn name_byte(name: &str) -> u8 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u8
}

fn count<K: Ord + Copy>(counts: &mut BTreeMap<K, u64>, key: K, change: i64) {
    let count = counts.entry(key).or_default();
    *count = count.saturating_add_signed(change);
    if *count == 0 {
        counts.remove(&key);
    }
}
