//! The newest dead messages, kept so that they can be listed and retried without touching the broker's queue.

use crate::{
    Millis,
    message::{Message, Reason, Rejection},
    state::{State, names},
    store::{Counters, Entry},
};
use compact_str::format_compact;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The most bytes of bodies that stay listed.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Dead {
    pub number: u64,
    pub at: Millis,
    pub rejection: Rejection,
    pub message: Arc<Message>,
}

impl Dead {
    pub fn load(state: &mut State, number: u64) -> Option<Self> {
        state.store.get(&names::dead(number))
    }

    /// Lists it, in the place of the oldest if there are `limit` already.
    pub fn list(&self, state: &mut State, limit: u64) {
        state.store.put(names::dead(self.number), self);
        set_listed(state, self.entry(), true);
        while state.totals.dead > limit || state.totals.dead_bytes > MOST_BYTES {
            let Some(oldest) = state.store.first(&names::DEAD) else { break };
            set_listed(state, oldest, false);
        }
    }

    pub fn unlist(&self, state: &mut State) {
        set_listed(state, self.entry(), false);
    }

    fn entry(&self) -> Entry {
        Entry(self.number, self.message.body().len() as u64, self.rejection.reason as u64)
    }
}

/// The name, in [`Counters::Elements`], of how many are listed for a reason.
pub fn counter(reason: Reason) -> crate::feel::Text {
    format_compact!("dead/{reason}")
}

fn set_listed(state: &mut State, entry: Entry, listed: bool) {
    let reason = Reason::ALL.get(entry.2 as usize).ok_or("it is listed with no known reason");
    let Some(&reason) = state.store.unless_damaged(&names::dead(entry.0), reason) else { return };
    let sign = if listed { 1 } else { -1 };
    for index in [names::DEAD, names::dead_of(reason)] {
        state.store.set_entry(index, entry, listed);
    }
    if !listed {
        state.store.delete(names::dead(entry.0));
    }
    state.store.count(Counters::Elements, counter(reason), sign);
    state.totals.dead = state.totals.dead.saturating_add_signed(sign);
    state.totals.dead_bytes = state.totals.dead_bytes.saturating_add_signed(sign * entry.1 as i64);
}
