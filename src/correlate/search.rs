//! Fixes the receivers of a message (rule 5), a stretch of candidates at a time.

use super::{Directory, Listener, Screening, Verdict, waits};
use crate::{
    engine::{self, InstanceId},
    message::Message,
    state::{Pile, State, TURN_BYTES},
    store::{Entry, Index},
};
use serde::{Deserialize, Serialize};

/// A wait that accepts the message. As entries, receivers sort oldest wait first.
#[derive(Debug, Clone, Copy)]
pub struct Receiver {
    pub wait: u64,
    pub instance: InstanceId,
    /// Its event's place in the screening.
    pub verdict: usize,
}

impl From<Entry> for Receiver {
    fn from(Entry(wait, instance, verdict): Entry) -> Self {
        Self { wait, instance, verdict: verdict as usize }
    }
}

/// How far the search has come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Search {
    verdict: usize,
    address: usize,
    after: Option<Entry>,
    /// The oldest accepting `one` wait so far, by the position of its process.
    oldest: std::collections::BTreeMap<usize, Entry>,
    done: bool,
}

impl Search {
    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Tries up to `most` further candidates, and tells how many there were.
    pub fn advance(
        &mut self,
        state: &mut State,
        directory: &Directory,
        message: &Message,
        screening: &mut Screening,
        receivers: &mut Pile,
        most: usize,
    ) -> usize {
        let (mut tried, most_bytes) = (0, state.instance_bytes() + TURN_BYTES);
        while let Some(verdict) = screening.verdicts.get_mut(self.verdict) {
            let listener = directory.get(verdict.listener);
            if listener.starts || self.address == verdict.addresses.len() {
                (self.verdict, self.address) = (self.verdict + 1, 0);
            } else if tried >= most || state.instance_bytes() > most_bytes {
                return tried;
            } else {
                tried += self.try_stretch(state, listener, message, verdict, receivers, most - tried);
            }
        }
        std::mem::take(&mut self.oldest).into_values().for_each(|receiver| receivers.push(receiver));
        self.done = true;
        tried
    }

    fn try_stretch(
        &mut self,
        state: &mut State,
        listener: &Listener,
        message: &Message,
        verdict: &mut Verdict,
        receivers: &mut Pile,
        most: usize,
    ) -> usize {
        let (index, env) = (verdict.index(listener, self.address), state.env());
        let by_instance = matches!(index, Index::Tag(_));
        let instance_of = |entry: &Entry| if by_instance { entry.0 } else { entry.1 };
        // The first candidate mostly settles it where only the oldest receives.
        let limit = if listener.plan.oldest_only() && self.after.is_none() { 1 } else { most.min(512) };
        let mut candidates = state.store.entries(&index, self.after, limit);
        if candidates.len() > 1 {
            state.preload_instances(candidates.iter().map(instance_of));
        }
        let tag = verdict.tags().get(self.address).cloned();
        let mut is_over = candidates.len() < limit;
        let most_bytes = state.instance_bytes() + TURN_BYTES;
        'candidates: for (place, candidate) in candidates.iter().enumerate() {
            if state.instance_bytes() > most_bytes {
                candidates.truncate(place);
                is_over = false;
                break;
            }
            let Some(instance) = state.instance(instance_of(candidate)) else { continue };
            if instance.state != engine::State::Active || instance.version.position != listener.version.position {
                continue;
            }
            let all = by_instance.then(|| instance.waits_at(listener.element)).into_iter().flatten();
            for wait in all.chain(instance.wait(candidate.0).filter(|_| !by_instance)) {
                if !waits::is_addressed(listener, instance, wait, &message.name, tag.as_slice())
                    || !verdict.try_wait(listener, instance, wait, message, env)
                {
                    continue;
                }
                let receiver = Entry(wait.id, instance.id, self.verdict as u64);
                if listener.plan.oldest_only() {
                    let oldest = self.oldest.entry(listener.version.process_position).or_insert(receiver);
                    *oldest = receiver.min(*oldest);
                    is_over = true;
                    break 'candidates;
                }
                receivers.push(receiver);
            }
        }
        (self.address, self.after) =
            if is_over { (self.address + 1, None) } else { (self.address, candidates.last().copied()) };
        candidates.len()
    }
}
