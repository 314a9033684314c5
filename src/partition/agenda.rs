//! What an input has set in motion and is not done yet. It is stored when a slice ends, so long work needs no long commit.

use super::arrival::Arrival;
use crate::{
    Millis,
    correlate::Channel,
    engine::InstanceId,
    message::Message,
    state::{Pile, State, names},
    store::Entry,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

/// Throws this near to the input are not a chain, however many a broadcast causes. Each even lengthens the limit.
const FREE_GENERATIONS: u32 = 3;
const CHAIN_BONUS: u64 = 10;

/// The fields stand in the order in which they are worked off (rule 8).
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Agenda {
    pub arrival: Option<Box<Arrival>>,
    /// The arrival's [`crate::correlate::Receiver`]s.
    pub receivers: Pile,
    /// `Entry(instance, n, looker)`: a wait has to look into the buffer, and accepts no message before the n-th.
    pub stirred: Pile,
    /// `Entry(n, address, process)`: a tag was freed, and no message before the n-th can start from it.
    pub freed: Pile,
    /// Instances that are no longer suspended, whose parked messages may now expire.
    pub woken: BTreeSet<InstanceId>,
    pub thrown: ThrownQueue,
    /// After a deployment, buffered messages are indexed for the new events; this is the last that was.
    pub covering: Option<Entry>,
    /// Timers are fired up to this moment.
    pub due_until: Option<Millis>,
    pub chain: Chain,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.arrival.is_none()
            && self.stirred.is_empty()
            && self.freed.is_empty()
            && self.woken.is_empty()
            && self.thrown.is_empty()
            && self.covering.is_none()
            && self.due_until.is_none()
    }

    pub fn save(&mut self, state: &mut State) {
        if self.is_empty() {
            return state.store.delete(names::agenda());
        }
        self.receivers.spill(&mut state.store, &names::AGENDA_RECEIVERS);
        self.stirred.spill(&mut state.store, &names::AGENDA_STIRRED);
        self.freed.spill(&mut state.store, &names::AGENDA_FREED);
        self.thrown.spill(state);
        state.store.put_json(names::agenda(), self);
    }
}

#[derive(Serialize, Deserialize)]
pub struct Thrown {
    pub message: Arc<Message>,
    pub channel: Channel,
    /// How many throws lie between it and the input.
    pub generation: u32,
}

/// First in, first out: `front`, then the stored packs, then `back`.
#[derive(Default, Serialize, Deserialize)]
pub struct ThrownQueue {
    front: VecDeque<Thrown>,
    packs: VecDeque<u64>,
    #[serde(skip)]
    back: VecDeque<Thrown>,
}

impl ThrownQueue {
    pub fn push(&mut self, thrown: Thrown) {
        self.back.push_back(thrown);
    }

    pub fn pop(&mut self, state: &mut State) -> Option<Thrown> {
        if self.front.is_empty()
            && let Some(pack) = self.packs.pop_front()
        {
            self.front = state.store.get(&names::thrown_pack(pack)).unwrap_or_default();
            state.store.delete(names::thrown_pack(pack));
        }
        self.front.pop_front().or_else(|| self.back.pop_front())
    }

    pub fn is_empty(&self) -> bool {
        self.front.is_empty() && self.packs.is_empty() && self.back.is_empty()
    }

    fn spill(&mut self, state: &mut State) {
        if !self.back.is_empty() {
            let pack = state.totals.next_pack();
            state.store.put(names::thrown_pack(pack), &std::mem::take(&mut self.back));
            self.packs.push_back(pack);
        }
    }
}

/// Watches the messages that one input causes to be thrown.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Chain {
    /// That of the thrown message which is being handled; 0 for the input itself.
    pub generation: u32,
    near: u64,
    far: u64,
}

impl Chain {
    pub fn may_throw(&mut self, limit: u64) -> bool {
        *if self.generation < FREE_GENERATIONS { &mut self.near } else { &mut self.far } += 1;
        self.far <= limit + CHAIN_BONUS * self.near
    }
}
