//! A message on its way to the waits that receive it and the start events that take it (rules 5 and 6).

use super::{Turn, agenda::Thrown, hop::Cargo, settle::Taking};
use crate::{
    correlate::{Channel, Listener, Receiver, Screening, Search, Verdict, tags},
    engine::{self, Cause, Command, InstanceId},
    message::Message,
    state::names,
    store::Entry,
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
    pub number: u64,
    pub message: Arc<Message>,
    pub origin: Origin,
    pub screening: Screening,
    search: Search,
    /// The positions of the processes that received it or started from it, sorted.
    taken: SmallVec<usize, 2>,
    /// Whether some event takes it in another partition.
    pub is_shared: bool,
    /// Whether a `deliver="one"` receiver was closed before its turn, so that younger waits are yet to be tried.
    has_lost_its_one: bool,
    /// The events of the search that then follows. It finds the waits that will take the message from the buffer.
    second_search: Option<Screening>,
}

impl Arrival {
    pub fn is_taken_by(&self, process: usize) -> bool {
        self.taken.binary_search(&process).is_ok()
    }

    fn set_taken_by(&mut self, process: usize) {
        if let Err(place) = self.taken.binary_search(&process) {
            self.taken.insert(place, process);
        }
    }
}

impl Turn<'_> {
    pub(super) fn screen(&mut self, channel: Channel, message: &Message) -> Screening {
        let env = self.state.env();
        Screening::live(&mut self.state, &self.catalog.directory, channel, message, env)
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
        let mut screening = screening.unwrap_or_else(|| self.screen(channel, &message));
        let directory = &self.catalog.directory;
        let is_shared = self.catalog.keep_local(&mut screening, self.state.totals.seat);
        screening.keep_live(&mut self.state, directory);
        let arrival = Arrival {
            number,
            message,
            origin,
            screening,
            search: Search::default(),
            taken: SmallVec::new(),
            is_shared,
            has_lost_its_one: false,
            second_search: None,
        };
        self.agenda.arrival = Some(Box::new(arrival));
        number
    }

    /// One step of an arrival, which stays on the agenda until it has an outcome.
    pub(super) fn advance(&mut self, mut arrival: Box<Arrival>) {
        if !arrival.search.is_done() {
            let most = self.most_steps - self.steps + 1;
            let Arrival { search, message, screening, second_search, .. } = &mut *arrival;
            self.steps += search.advance(
                &mut self.state,
                &self.catalog.directory,
                message,
                second_search.as_mut().unwrap_or(screening),
                &mut self.agenda.receivers,
                most,
            );
        } else if let Some(receiver) = self.next_receiver() {
            match arrival.second_search {
                None => self.serve(&mut arrival, receiver),
                Some(_) => self.agenda.stirred.push(Entry(receiver.instance, 0, receiver.wait)),
            }
        } else if std::mem::take(&mut arrival.has_lost_its_one) {
            let mut second = arrival.screening.clone();
            second.verdicts.retain(|verdict| {
                let listener = self.catalog.directory.get(verdict.listener);
                listener.plan.oldest_only() && !arrival.is_taken_by(listener.version.process_position)
            });
            (arrival.search, arrival.second_search) = (Search::default(), Some(second));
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
        self.touched.arriving = Some(Taking { message: arrival.message.clone(), process });
        if self.deliver(arrival.number, &arrival.message, receiver.instance, receiver.wait) {
            arrival.set_taken_by(process);
            arrival.screening.verdicts[receiver.verdict].evidence.received += 1;
        } else {
            arrival.has_lost_its_one |= self.catalog.directory.get(listener).plan.oldest_only();
        }
        self.touched.arriving = None;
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
        let mut starts: SmallVec<(usize, usize), 2> = (0..arrival.screening.verdicts.len())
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
            self.touched.arriving = Some(Taking { message: arrival.message.clone(), process });
            if self.start_unless_blocked(
                arrival.number,
                &arrival.message,
                catalog.directory.get(verdict.listener),
                verdict,
            ) {
                arrival.set_taken_by(process);
            }
            self.touched.arriving = None;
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
}

pub(super) fn cause(number: u64, message: &Message) -> Cause {
    Cause { message: Some(number), traceparent: message.traceparent.clone() }
}
