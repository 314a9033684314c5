//! A message from its arrival to its first outcome: duplicates, receivers, start events, the buffer (rules 2 to 7).

use super::{Reply, Turn, agenda::Thrown, hop::Cargo, ledger::Stage};
use crate::{
    correlate::{
        Channel, Evidence, Listener, Receiver, Screening, Search, Verdict,
        buffer::{self, Buffered},
        marks::Subject,
        tags,
    },
    engine::{self, Cause, Command, InstanceId},
    feel::Env,
    message::{Content, Message, Outcome, Reason, Rejection},
    state::names,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::sync::Arc;

/// How many receivers or timers have their instances read at once.
pub(super) const READ_AHEAD: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Outside,
    Thrown(Channel),
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    number: u64,
    message: Arc<Message>,
    origin: Origin,
    screening: Screening,
    search: Search,
    /// The positions of the processes that received it or started from it, sorted.
    taken: SmallVec<[usize; 2]>,
    /// Whether some event takes it in another partition.
    is_shared: bool,
}

impl Arrival {
    fn is_taken_by(&self, process: usize) -> bool {
        self.taken.binary_search(&process).is_ok()
    }

    fn set_taken_by(&mut self, process: usize) {
        if let Err(place) = self.taken.binary_search(&process) {
            self.taken.insert(place, process);
        }
    }
}

impl Turn<'_> {
    pub(super) fn receive(&mut self, message: &Arc<Message>, redelivered: bool, screening: Option<Screening>) -> Reply {
        if let Some(duplicate) = self.admit(message, redelivered, false) {
            return duplicate;
        }
        let number = self.begin(message.clone(), Origin::Outside, screening);
        self.concluded = None;
        self.work();
        self.concluded.take().map_or(Reply::Accepted { number }, Reply::Message)
    }

    /// A message that does not reach the filters: it is dead, or ignored if there is no `rejection`.
    pub(super) fn turn_away(
        &mut self,
        message: &Arc<Message>,
        rejection: Option<&Rejection>,
        redelivered: bool,
    ) -> Reply {
        let has_come_before = rejection.is_some_and(|rejection| rejection.reason == Reason::PossibleDuplicate);
        if let Some(duplicate) = self.admit(message, redelivered, has_come_before) {
            return duplicate;
        }
        let number = self.next_number();
        let mut evidence = Evidence::default();
        match rejection {
            Some(rejection) => self.bury(number, message, rejection.clone(), &mut evidence),
            None => evidence.detail = Some("its source's `when` refused it".into()),
        }
        self.mark(number, message, true);
        let outcome = if rejection.is_some() { Outcome::Dead } else { Outcome::Ignored };
        Reply::Message(self.journal(number, message, outcome, true, evidence))
    }

    /// Counts a message from outside. If it is a duplicate, that is the end of it. One with an id is a duplicate,
    /// even if its mark has lapsed, when the writer knows that one just like it `has_come_before`.
    fn admit(&mut self, message: &Message, redelivered: bool, has_come_before: bool) -> Option<Reply> {
        self.ledger.count("received");
        let subject = Subject::of(message)?;
        let detail = match subject.original(&mut self.state, message, redelivered) {
            Some(original) => format!("it repeats message #{original}"),
            None if has_come_before => "the broker delivered it again".into(),
            None => return None,
        };
        let number = self.next_number();
        self.ledger.marks.note_entry(subject, number);
        let evidence = Evidence { detail: Some(detail), ..Evidence::default() };
        Some(Reply::Message(self.journal(number, message, Outcome::Duplicate, true, evidence)))
    }

    fn mark(&mut self, number: u64, message: &Message, may_be_sent_again: bool) {
        if let Some(subject) = Subject::of(message) {
            let resendable = may_be_sent_again.then_some(message);
            self.ledger.marks.set(&mut self.state, subject, number, self.settings.duplicate_window, resendable);
        }
    }

    pub(super) fn screen(&self, channel: Channel, message: &Message) -> Screening {
        Screening::of(&self.catalog.directory, channel, message, self.state.env())
    }

    /// As [`Self::screen`], but spares the filters of old versions that have no instance. Whether they have one in
    /// another partition is not known here.
    pub(super) fn screen_live(&mut self, channel: Channel, message: &Message, env: Env) -> Screening {
        let state = &mut self.state;
        let may_listen = |listener: &Listener| !state.totals.seat.is_alone() || state.is_live(&listener.version);
        Screening::among(&self.catalog.directory, channel, message, env, may_listen)
    }

    pub(super) fn begin_thrown(&mut self, Thrown { message, channel, generation }: Thrown) {
        self.agenda.chain.generation = generation;
        let screening = (!self.state.totals.seat.is_alone()).then(|| self.screen(channel, &message));
        if let Some(screening) = &screening {
            self.spread(
                screening,
                &Cargo::Thrown { message: message.clone(), channel, chain: self.agenda.chain.clone() },
            );
        }
        self.begin(message, Origin::Thrown(channel), screening);
    }

    /// Puts a message on the agenda, and gives its internal id.
    pub(super) fn begin(&mut self, message: Arc<Message>, origin: Origin, screening: Option<Screening>) -> u64 {
        let number = self.next_number();
        let channel = if let Origin::Thrown(channel) = origin { channel } else { Channel::Message };
        let mut screening = screening.unwrap_or_else(|| self.screen_live(channel, &message, self.state.env()));
        let directory = &self.catalog.directory;
        let is_shared = self.catalog.placement.keep_local(directory, &mut screening, self.state.totals.seat);
        screening.keep_live(&mut self.state, directory);
        let arrival = Arrival {
            number,
            message,
            origin,
            screening,
            search: Search::default(),
            taken: SmallVec::new(),
            is_shared,
        };
        self.agenda.arrival = Some(Box::new(arrival));
        number
    }

    /// One step of an arrival, which stays on the agenda until it has an outcome.
    pub(super) fn advance(&mut self, mut arrival: Box<Arrival>) {
        if !arrival.search.is_done() {
            let most = self.most_steps - self.steps + 1;
            let Arrival { search, message, screening, .. } = &mut *arrival;
            self.steps += search.advance(
                &mut self.state,
                &self.catalog.directory,
                message,
                screening,
                &mut self.agenda.receivers,
                most,
            );
        } else if let Some(receiver) = self.next_receiver() {
            self.serve(&mut arrival, receiver);
        } else {
            self.start_instances(&mut arrival);
            return self.conclude(*arrival);
        }
        self.agenda.arrival = Some(arrival);
    }

    fn next_receiver(&mut self) -> Option<Receiver> {
        let (receivers, store) = (&mut self.agenda.receivers, &mut self.state.store);
        if receivers.is_spilled() && self.steps > self.read_ahead_until {
            let upcoming = receivers.upcoming(store, &names::AGENDA_RECEIVERS, READ_AHEAD);
            self.read_ahead_until = self.steps + upcoming.len().min(READ_AHEAD);
            self.state.preload_instances(upcoming.into_iter().map(|entry| Receiver::from(entry).instance));
        }
        self.agenda.receivers.pop(&mut self.state.store, &names::AGENDA_RECEIVERS).map(Receiver::from)
    }

    fn serve(&mut self, arrival: &mut Arrival, receiver: Receiver) {
        let listener = arrival.screening.verdicts[receiver.verdict].listener;
        let process = self.catalog.directory.get(listener).version.process_position;
        self.touched.will_not_buffer = Some(process);
        if self.deliver(arrival.number, &arrival.message, receiver.instance, receiver.wait) {
            arrival.set_taken_by(process);
            arrival.screening.verdicts[receiver.verdict].evidence.received += 1;
        }
        self.touched.will_not_buffer = None;
    }

    /// Gives a message to a wait, unless an earlier delivery closed that wait or suspended its instance.
    pub(super) fn deliver(&mut self, number: u64, message: &Message, instance: InstanceId, wait: u64) -> bool {
        let is_open = self
            .state
            .instance(instance)
            .is_some_and(|found| found.state == engine::State::Active && found.wait(wait).is_some());
        is_open && self.run(cause(number, message), Command::Deliver { instance, wait, message }).is_ok()
    }

    fn start_instances(&mut self, arrival: &mut Arrival) {
        let catalog = self.catalog.clone();
        let listener_at = |place: usize| catalog.directory.get(arrival.screening.verdicts[place].listener);
        let mut starts: SmallVec<[(usize, usize); 2]> = (0..arrival.screening.verdicts.len())
            .filter(|place| listener_at(*place).starts && arrival.screening.verdicts[*place].is_open())
            .map(|place| (listener_at(place).version.process_position, place))
            .collect();
        starts.sort_unstable();
        for (process, place) in starts {
            // A signal starts its processes even where it also reached their instances.
            if arrival.is_taken_by(process) && arrival.origin != Origin::Thrown(Channel::Signal) {
                continue;
            }
            let verdict = &mut arrival.screening.verdicts[place];
            self.touched.will_not_buffer = Some(process);
            if self.start_unless_blocked(
                arrival.number,
                &arrival.message,
                catalog.directory.get(verdict.listener),
                verdict,
            ) {
                arrival.set_taken_by(process);
            }
            self.touched.will_not_buffer = None;
        }
    }

    /// Rule 6 at one start event; the verdict's evidence says what came of it.
    pub(super) fn start_unless_blocked(
        &mut self,
        number: u64,
        message: &Message,
        listener: &Listener,
        verdict: &mut Verdict,
    ) -> bool {
        let blocker = tags::find_carrier(&mut self.state, verdict.tags(), listener.sieve());
        verdict.evidence.blocked_by = blocker;
        if blocker.is_none() {
            let id = self.state.totals.seat.id_after(self.state.totals.instances);
            let start = Command::Start {
                version: listener.version.clone(),
                event: listener.element,
                message,
                tags: verdict.tags().to_vec(),
            };
            verdict.evidence.started = self.run(cause(number, message), start).ok().map(|()| id);
        }
        verdict.evidence.started.is_some()
    }

    /// Buffers the message where it is wanted, and gives it the first outcome of rule 9 that applies.
    fn conclude(&mut self, arrival: Arrival) {
        let Arrival { number, ref message, origin, ref screening, is_shared, .. } = arrival;
        let mut evidence =
            Evidence { thrown: origin != Origin::Outside, more_events: screening.ruled_out, ..Evidence::default() };
        let events = || screening.verdicts.iter().map(|verdict| &verdict.evidence);
        let mut outcome = if events().any(|event| event.received > 0) {
            Outcome::Delivered
        } else if events().any(|event| event.started.is_some()) {
            Outcome::Started
        } else {
            Outcome::Ignored
        };

        let (now, env, totals) = (self.state.now, self.state.env(), &self.state.totals);
        let holders = buffer::holders(&self.catalog.directory, screening, message, env, self.settings.ttl, |p| {
            arrival.is_taken_by(p)
        });
        let is_full =
            totals.in_buffer >= self.settings.buffer_limit || totals.buffer_bytes >= self.settings.buffer_bytes;
        let overflow = (!holders.is_empty() && is_full).then(|| {
            let detail =
                format!("the buffer is full, with {} messages of {} bytes", totals.in_buffer, totals.buffer_bytes);
            Rejection::new(Reason::BufferFull, detail)
        });
        if !holders.is_empty() && !is_full {
            outcome = if outcome == Outcome::Ignored { Outcome::Buffered } else { outcome };
            evidence.expires = holders.iter().map(|holder| holder.expires).max();
            Buffered { number, arrived: now, outcome, thrown: evidence.thrown, holders, message: message.clone() }
                .add(&mut self.state);
        }

        evidence.detail = overflow.as_ref().map(|overflow| overflow.detail.clone());
        // What we throw ourselves is published too, so it is no fault that no process listens for it.
        let may_die =
            origin == Origin::Outside || (origin == Origin::Thrown(Channel::Message) && screening.has_listeners());
        let is_for_elsewhere = is_shared && !screening.verdicts.iter().any(Verdict::is_open);
        if is_for_elsewhere {
            evidence.detail = Some("it went on to another partition".into());
        } else if outcome == Outcome::Ignored
            && may_die
            && let Some(rejection) = screening.rejection(message).or(overflow).or_else(|| already_running(screening))
        {
            outcome = Outcome::Dead;
            self.bury(number, message, rejection, &mut evidence);
        }
        match origin {
            Origin::Outside => {
                let refused_everywhere = outcome == Outcome::Ignored && !screening.passed_anywhere();
                self.mark(number, message, outcome == Outcome::Dead || refused_everywhere);
            }
            Origin::Thrown(Channel::Message) => {
                self.ledger.count("thrown");
                let (name, payload) = (message.name.clone(), message.payload.clone());
                self.publish(
                    message.traceparent.clone(),
                    Content::Thrown { name, payload, taken: outcome != Outcome::Ignored || is_shared },
                );
            }
            Origin::Thrown(Channel::Signal) => {}
        }
        self.count_stages(&arrival);
        evidence.events = arrival.screening.verdicts.into_iter().map(|verdict| verdict.evidence).collect();
        let record = self.journal(number, &arrival.message, outcome, true, evidence);
        if origin == Origin::Outside {
            self.concluded = Some(record);
        }
    }

    fn count_stages(&mut self, arrival: &Arrival) {
        if arrival.origin == Origin::Thrown(Channel::Signal) || !arrival.screening.has_listeners() {
            return;
        }
        self.ledger.count_name(&arrival.message.name);
        for verdict in &arrival.screening.verdicts {
            let (listener, event) = (self.catalog.directory.get(verdict.listener), &verdict.evidence);
            let reached = [
                (Stage::PassedFilter1, verdict.passed()),
                (Stage::PassedFilter2, !event.waits.is_empty() || event.started.is_some()),
                (Stage::PassedFilter3, event.received > 0 || event.started.is_some()),
            ];
            if let Some((furthest, _)) = reached.into_iter().rfind(|(_, reached)| *reached) {
                self.ledger.count_stage(listener, furthest);
            }
        }
    }
}

fn already_running(screening: &Screening) -> Option<Rejection> {
    screening.verdicts.iter().map(|verdict| &verdict.evidence).find_map(|event| {
        let detail =
            format!("instance {} of {} carries the tag {:?}", event.blocked_by?, event.process, event.tags.first()?);
        Some(Rejection::new(Reason::AlreadyRunning, detail))
    })
}

pub(super) fn cause(number: u64, message: &Message) -> Cause {
    Cause { message: Some(number), traceparent: message.traceparent.clone() }
}
