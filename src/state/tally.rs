use crate::Millis;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
    pub queued_jobs: u64,
    /// The log of sent messages: the serial number of its newest entry, and its size.
    pub last_sent: u64,
    pub sent: u64,
    pub sent_bytes: u64,
    pub scheduler_paused: bool,
}

impl Totals {
    pub fn next_pack(&mut self) -> u64 {
        self.packs += 1;
        self.packs
    }

    pub fn next_id(&mut self) -> u64 {
        self.ids += 1;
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
    /// Those of the buffered messages that wait for a tag to be freed.
    pub blocked: u64,
    /// The timers of the newest version's start events.
    pub start_timers: Vec<u64>,
}

impl Tally {
    pub fn count_running(&mut self, version: u32, change: i64) {
        let count = self.running.entry(version).or_default();
        *count = count.saturating_add_signed(change);
        if *count == 0 {
            self.running.remove(&version);
        }
    }
}
