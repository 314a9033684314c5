//! Fixes the receivers of a message (rule 5), a stretch of candidates at a time.

use super::{Directory, Listener, Screening, Source, Verdict, memo::Wary, waits, wide};
use crate::{
    engine::{self, Instance, InstanceId, Wait},
    message::Message,
    state::{Level, Pile, State, TURN_BYTES, View},
    store::Entry,
};
use serde::{Deserialize, Serialize};

/// The most candidates whose instances are read at once.
pub(super) const STRETCH: usize = 512;
/// Where an inequality may spare most of a list, the first stretch is this short, and each further one twice as long.
const FIRST_STRETCH: usize = 8;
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
    /// See [`FIRST_STRETCH`].
    stretch: usize,
}

/// The next candidates of a source.
struct Stretch {
    entries: Vec<Entry>,
    is_last: bool,
    /// Those whose floors are yet to be learnt.
    unmeasured: Option<(View, Vec<Entry>)>,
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
        let mut pass = Pass { state, message, receivers, tries_left: most, most_bytes, stretch: FIRST_STRETCH };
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

    fn next_stretch(&self, pass: &mut Pass, source: &Source, listener: &Listener, verdict: &Verdict) -> Stretch {
        // Where only the oldest receives, the first candidate mostly settles it: that of the list, or of a wide instance.
        let is_first = self.after.is_none_or(|after| after.1 == PAST_ALL_WAITS);
        let usual = if listener.plan.inequalities.is_empty() { STRETCH } else { pass.stretch };
        let most = if listener.plan.oldest_only() && is_first { 1 } else { usual };
        let limit = most.min(pass.tries_left);
        if most > 1 {
            pass.stretch = STRETCH.min(2 * pass.stretch);
        }
        // Nobody is passed over before the evidence is complete, so it is the same whatever is remembered.
        let is_crowded = self.after.is_some() && !verdict.evidence.has_room_for_a_wait();
        let Some(view) = is_crowded.then(|| source.view(listener)).flatten() else {
            let entries = source.read(pass.state, self.after, limit);
            return Stretch { is_last: entries.len() < limit, entries, unmeasured: None };
        };
        let ceiling = listener.plan.inequalities.of_message(pass.message, pass.state.env());
        let rows = source.read_under(pass.state, &view, ceiling, self.after, limit);
        pass.tries_left = pass.tries_left.saturating_sub(pass.state.floors().take_steps()).max(1);
        let unmeasured = rows.iter().filter(|row| row.1 == Level::LOWEST).map(|row| row.0).collect();
        let entries = Vec::from_iter(rows.into_iter().map(|row| row.0));
        Stretch { is_last: entries.len() < limit, entries, unmeasured: Some((view, unmeasured)) }
    }

    fn try_stretch(&mut self, pass: &mut Pass, source: &Source, listener: &Listener, verdict: &mut Verdict) {
        let (env, oldest_only) = (pass.state.env(), listener.plan.oldest_only());
        let Stretch { entries, is_last, unmeasured } = self.next_stretch(pass, source, listener, verdict);
        if entries.len() > 1 {
            pass.state.preload_instances(entries.iter().map(|entry| source.candidate(*entry).0));
        }
        let tag = verdict.tags().get(self.place % verdict.addresses.len()).cloned();
        let (mut is_over, mut idle, mut last_tried) = (is_last, Vec::new(), None);
        let mut wary = Wary::default();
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
            last_tried = Some(entry);
            let instance = pass.state.instance(id).filter(|it| waits::has_tag(listener, it, tag.as_slice()));
            let mut waits = instance.into_iter().flat_map(|it| open_waits(listener, it, named)).peekable();
            let Some(instance) = instance.filter(|_| waits.peek().is_some()) else {
                idle.push(id);
                continue;
            };
            for wait in waits {
                if !waits::is_addressed(listener, wait, &pass.message.name, tag.as_slice())
                    || !verdict.try_wait(listener, instance, wait, pass.message, env)
                {
                    wary.add(instance, wait);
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
        if let Some((view, entries)) = unmeasured {
            // Only those that were tried, whose instances are at hand.
            for entry in entries.into_iter().take_while(|entry| Some(*entry) <= last_tried) {
                let floor = floor(pass.state, listener, source.candidate(entry), &mut wary);
                pass.state.floors().measure(&view, entry, floor);
            }
        }
        wary.note(pass.state);
        if let Source::Carriers(tag, sieve) = source {
            pass.state.store.strike(tag, *sieve, idle);
        }
        if is_over {
            (self.place, self.after, pass.stretch) = (self.place + 1, None, FIRST_STRETCH);
        }
    }

    /// Tells whether that ends the source. Wide waits are listed by instance, so a later one may have an older wait.
    fn skip_younger(&mut self, source: &Source, instance: InstanceId) -> bool {
        self.after = Some(Entry(instance, PAST_ALL_WAITS, 0));
        !matches!(source, Source::Wide(..))
    }
}

/// The least that a candidate's waits demand. Messages will pass them over by it, so they are wary.
fn floor(state: &mut State, listener: &Listener, (id, named): (InstanceId, Option<u64>), wary: &mut Wary) -> Level {
    let env = state.env();
    let Some(instance) = state.instance(id) else { return Level::HIGHEST };
    open_waits(listener, instance, named).for_each(|wait| wary.add(instance, wait));
    let waits = open_waits(listener, instance, named);
    Level::least(waits.map(|wait| listener.plan.inequalities.of_wait(instance, wait, env)))
}

/// The waits of a candidate that messages can reach now: the one that it names, or else all at the event that are not wide.
fn open_waits<'a>(
    listener: &Listener,
    instance: &'a Instance,
    named: Option<u64>,
) -> impl Iterator<Item = &'a Wait> + use<'a> {
    let event = listener.element_in(&instance.version).filter(|_| instance.state == engine::State::Active);
    let all = event.filter(|_| named.is_none()).map(|event| wide::narrow(listener, instance, event));
    let named = named.and_then(|wait| instance.wait(wait)).filter(|wait| Some(wait.element) == event);
    all.into_iter().flatten().chain(named)
}
