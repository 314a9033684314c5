//! Fixes the receivers of a message (rule 5), a stretch of candidates at a time.

use super::{Directory, Listener, Screening, Verdict, waits, wide};
use crate::{
    engine::{self, InstanceId},
    feel::Text,
    message::Message,
    state::{Pile, Sieve, State, TURN_BYTES},
    store::{Entry, Index},
};
use serde::{Deserialize, Serialize};

/// The most candidates whose instances are read at once.
pub(super) const STRETCH: usize = 512;
const PAST_ALL_WAITS: u64 = u64::MAX;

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

/// Where the candidates for one tag or address of a message are listed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// `Entry(instance, 0, 0)`, of which each wait at the event is tried.
    Carriers(Text, Sieve),
    /// `Entry(wait, instance, 0)`.
    Waits(Index),
    /// `Entry(instance, wait, 0)` for those of some [`wide`] waits whose instances carry the tag.
    Wide(Index, Text),
}

impl Source {
    fn read(&self, state: &mut State, after: Option<Entry>, limit: usize) -> Vec<Entry> {
        match self {
            Self::Carriers(tag, sieve) => {
                let ids = state.store.sift(tag, *sieve, after.map_or(0, |entry| entry.0), limit);
                ids.into_iter().map(|id| Entry(id, 0, 0)).collect()
            }
            Self::Waits(index) => state.store.entries(index, after, limit),
            Self::Wide(index, tag) => wide::carrying(state, index, tag, after, limit),
        }
    }

    /// The instance of an entry, and its wait if it names one.
    fn candidate(&self, entry: Entry) -> (InstanceId, Option<u64>) {
        match self {
            Self::Carriers(..) => (entry.0, None),
            Self::Waits(_) => (entry.1, Some(entry.0)),
            Self::Wide(..) => (entry.0, Some(entry.1)),
        }
    }
}

impl Verdict {
    /// The source for each of its addresses in turn, and then once more for each tag if the event has wide waits.
    pub fn source(&self, state: &State, listener: &Listener, message: &Message, place: usize) -> Option<Source> {
        if listener.starts || listener.plan.uses_tag_sets() {
            Some(Source::Carriers(self.tags().get(place)?.clone(), listener.sieve()))
        } else if let Some(address) = self.addresses.get(place) {
            Some(Source::Waits(waits::index(listener, *address)))
        } else if state.totals.wide_events.contains(&listener.position) {
            let tag = self.tags().get(place - self.addresses.len())?.clone();
            Some(Source::Wide(wide::sought(listener, message, state.env()), tag))
        } else {
            None
        }
    }
}

/// How far the search has come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Search {
    verdict: usize,
    /// See [`Verdict::source`].
    place: usize,
    after: Option<Entry>,
    /// The oldest accepting `one` wait so far, by the position of its process.
    oldest: std::collections::BTreeMap<usize, Entry>,
    done: bool,
}

/// What one call of [`Search::advance`] works with.
struct Pass<'a, 's> {
    state: &'a mut State<'s>,
    message: &'a Message,
    receivers: &'a mut Pile,
    tries_left: usize,
    most_bytes: usize,
}

impl Pass<'_, '_> {
    fn is_spent(&self) -> bool {
        self.tries_left == 0 || self.state.instance_bytes() > self.most_bytes
    }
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
        let most_bytes = state.instance_bytes() + TURN_BYTES;
        let mut pass = Pass { state, message, receivers, tries_left: most, most_bytes };
        while let Some(verdict) = screening.verdicts.get_mut(self.verdict) {
            let listener = directory.get(verdict.listener);
            match verdict.source(pass.state, listener, message, self.place).filter(|_| !listener.starts) {
                None => (self.verdict, self.place) = (self.verdict + 1, 0),
                Some(_) if pass.is_spent() => return most - pass.tries_left,
                Some(source) => self.try_stretch(&mut pass, &source, listener, verdict),
            }
        }
        std::mem::take(&mut self.oldest).into_values().for_each(|receiver| pass.receivers.push(receiver));
        self.done = true;
        most - pass.tries_left
    }

    fn try_stretch(&mut self, pass: &mut Pass, source: &Source, listener: &Listener, verdict: &mut Verdict) {
        let (env, oldest_only) = (pass.state.env(), listener.plan.oldest_only());
        // Where only the oldest receives, the first candidate mostly settles it: that of the list, or of a wide instance.
        let is_first = self.after.is_none_or(|after| after.1 == PAST_ALL_WAITS);
        let limit = if oldest_only && is_first { 1 } else { pass.tries_left.min(STRETCH) };
        let entries = source.read(pass.state, self.after, limit);
        if entries.len() > 1 {
            pass.state.preload_instances(entries.iter().map(|entry| source.candidate(*entry).0));
        }
        let tag = verdict.tags().get(self.place % verdict.addresses.len()).cloned();
        let (mut is_over, mut idle) = (entries.len() < limit, Vec::new());
        'entries: for entry in entries {
            if pass.is_spent() {
                is_over = false;
                break;
            }
            (self.after, pass.tries_left) = (Some(entry), pass.tries_left - 1);
            let (id, named) = source.candidate(entry);
            let oldest = self.oldest.get(&listener.version.process_position).filter(|_| oldest_only);
            if oldest.zip(named).is_some_and(|(oldest, wait)| oldest.0 < wait) {
                is_over = self.skip_younger(source, id);
                break;
            }
            let instance = pass.state.instance(id).filter(|instance| {
                instance.state == engine::State::Active
                    && instance.version.position == listener.version.position
                    && waits::has_tag(listener, instance, tag.as_slice())
            });
            let all = instance.filter(|_| named.is_none()).map(|instance| instance.waits_at(listener.element));
            let mut waits = all.into_iter().flatten().chain(named.and_then(|wait| instance?.wait(wait))).peekable();
            let Some(instance) = instance.filter(|_| waits.peek().is_some()) else {
                idle.push(id);
                continue;
            };
            for wait in waits {
                if !waits::is_addressed(listener, wait, &pass.message.name, tag.as_slice())
                    || !verdict.try_wait(listener, instance, wait, pass.message, env)
                {
                    continue;
                }
                let receiver = Entry(wait.id, id, self.verdict as u64);
                if oldest_only {
                    let oldest = self.oldest.entry(listener.version.process_position).or_insert(receiver);
                    *oldest = receiver.min(*oldest);
                    is_over = self.skip_younger(source, id);
                    break 'entries;
                }
                pass.receivers.push(receiver);
            }
        }
        if let Source::Carriers(tag, sieve) = source {
            pass.state.store.strike(tag, *sieve, idle);
        }
        if is_over {
            (self.place, self.after) = (self.place + 1, None);
        }
    }

    /// Tells whether that ends the source. Wide waits are listed by instance, so a later one may have an older wait.
    fn skip_younger(&mut self, source: &Source, instance: InstanceId) -> bool {
        self.after = Some(Entry(instance, PAST_ALL_WAITS, 0));
        !matches!(source, Source::Wide(..))
    }
}
