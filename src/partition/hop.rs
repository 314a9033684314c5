//! What one partition sends to another. It leaves through the outbox, many items to a pack, and each item has a
//! number by which the receiver takes it exactly once.

use super::{Input, Reply, Turn, agenda::Chain, arrival::Origin, placement::Route};
use crate::{
    Millis,
    correlate::{Channel, Screening},
    message::{Answer, Content, JobRef, Message, Reason, Rejection},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Large enough that a publish is shared by dozens of messages, small enough that a prefetch of packs fits in memory.
const PACK_BYTES: usize = 16 << 10;
/// A partition asks again after this long, since a purge of a queue may have taken its question or the answer.
const ASK_PATIENCE: Millis = 5000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hop {
    pub header: Header,
    pub cargo: Cargo,
}

/// Begins a pack; the items after the first take the following numbers.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Header {
    from: u32,
    serial: u64,
    /// How many deployments the sender knew, which the receiver must know too.
    pub(super) deployments: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Cargo {
    Message {
        message: Arc<Message>,
        redelivered: bool,
    },
    /// The broker delivered it again, and only its own partition can tell whether it is a duplicate.
    Suspect {
        message: Arc<Message>,
        rejection: Rejection,
        redelivered: bool,
    },
    Thrown {
        message: Arc<Message>,
        channel: Channel,
        chain: Chain,
    },
    Answer {
        job: JobRef,
        answer: Answer,
        message: Arc<Message>,
    },
    /// Carries only its header, which tells of a new deployment.
    Deployed,
    /// To the leader: tell me when you have forwarded all that had come by then.
    Ask(Millis),
    /// The leader's answer.
    Due(Millis),
}

impl Cargo {
    pub fn message(&self) -> Option<&Arc<Message>> {
        match self {
            Self::Message { message, .. }
            | Self::Suspect { message, .. }
            | Self::Thrown { message, .. }
            | Self::Answer { message, .. } => Some(message),
            Self::Deployed | Self::Ask(_) | Self::Due(_) => None,
        }
    }
}

/// The inputs in the pack of a [`Content::Forward`].
pub fn unpack(pack: &[u8]) -> Result<Vec<Input>, postcard::DeserializerError<postcard::UnexpectedEnd, !>> {
    let (mut header, mut rest) = postcard::take_from_bytes::<Header>(pack)?;
    let mut inputs = Vec::new();
    while !rest.is_empty() {
        let cargo;
        (cargo, rest) = postcard::take_from_bytes(rest)?;
        inputs.push(Input::Forwarded(Box::new(Hop { header, cargo })));
        header.serial = header.serial.saturating_add(1);
    }
    Ok(inputs)
}

impl Turn<'_> {
    pub(super) fn forward(&mut self, to: u32, cargo: &Cargo) {
        // A large message goes alone, so that it takes no other with it if the broker refuses its size.
        if cargo.message().is_some_and(|message| message.body().len() >= PACK_BYTES) {
            self.send_packs();
        }
        let (from, stream) = (self.state.totals.seat.index, self.state.totals.stream(to));
        stream.sent += 1;
        if !matches!(cargo, Cargo::Ask(_) | Cargo::Due(_)) {
            stream.needed = stream.sent;
        }
        let header = Header { from, serial: stream.sent, deployments: self.catalog.deployments() };
        let pack = self.ledger.packs.remove(&to).map_or_else(|| postcard::to_vec(&header), Ok);
        let packed = pack.and_then(|mut pack| postcard::to_extend(cargo, &mut pack).map(|()| pack));
        match self.state.store.unless_damaged(&crate::state::names::totals(), packed) {
            Some(pack) if pack.len() >= PACK_BYTES => self.publish(None, Content::Forward { to, pack: pack.into() }),
            Some(pack) => drop(self.ledger.packs.insert(to, pack)),
            None => {}
        }
    }

    pub(super) fn send_packs(&mut self) {
        for (to, pack) in std::mem::take(&mut self.ledger.packs) {
            self.publish(None, Content::Forward { to, pack: pack.into() });
        }
    }

    /// Sends a message to the other partitions that have a use for it, and gives its whole route.
    pub(super) fn spread(&mut self, screening: &Screening, cargo: &Cargo) -> Route {
        let seat = self.state.totals.seat;
        let route = self.catalog.route(screening, seat);
        for &to in route.iter().filter(|to| **to != seat.index) {
            self.ledger.count("forwarded");
            self.forward(to, cargo);
        }
        route
    }

    /// Takes a message from outside here, if it is for this partition or for none, and sends it wherever else it is for.
    pub(super) fn route(&mut self, message: &Arc<Message>, redelivered: bool, screening: Option<Screening>) -> Reply {
        let seat = self.state.totals.seat;
        if seat.is_alone() {
            return self.receive(message, redelivered, screening);
        }
        let screening = screening.unwrap_or_else(|| self.screen(Channel::Message, message));
        let route = self.spread(&screening, &Cargo::Message { message: message.clone(), redelivered });
        match route.first() {
            Some(&partition) if !route.contains(&seat.index) => Reply::Forwarded { partition },
            _ => self.receive(message, redelivered, Some(screening)),
        }
    }

    /// Turns a message away; one that may be a duplicate, in the partition that has its mark.
    pub(super) fn route_rejected(&mut self, message: &Arc<Message>, rejection: &Rejection, redelivered: bool) -> Reply {
        let seat = self.state.totals.seat;
        if rejection.reason == Reason::PossibleDuplicate && !seat.is_alone() {
            let screening = self.screen(Channel::Message, message);
            let route = self.catalog.route(&screening, seat);
            if let Some(&partition) = route.first().filter(|_| !route.contains(&seat.index)) {
                self.forward(
                    partition,
                    &Cargo::Suspect { message: message.clone(), rejection: rejection.clone(), redelivered },
                );
                return Reply::Forwarded { partition };
            }
        }
        self.turn_away(message, Some(rejection), redelivered)
    }

    /// Takes a job's answer, or sends it to the job's partition.
    pub(super) fn route_answer(&mut self, job: JobRef, answer: &Answer, message: &Arc<Message>) -> Reply {
        let seat = self.state.totals.seat;
        let route: Route = match job.job <= self.state.totals.inherited {
            // The job is older than the count of partitions, so its id does not tell where it is.
            true if self.state.instance(job.instance).is_none() => seat.others().collect(),
            true => Route::new(),
            false => seat.others().filter(|other| *other == seat.of_id(job.job)).collect(),
        };
        let Some(&partition) = route.first() else { return self.answer(job, answer, message) };
        let cargo = Cargo::Answer { job, answer: answer.clone(), message: message.clone() };
        route.iter().for_each(|to| self.forward(*to, &cargo));
        Reply::Forwarded { partition }
    }

    pub(super) fn take_forwarded(&mut self, Hop { header, cargo }: &Hop, screening: Option<Screening>) -> Reply {
        let totals = &mut self.state.totals;
        // What is numbered below `inherited` is a late copy, from before the count changed.
        if header.serial <= totals.inherited || !totals.stream(header.from).admit(header.serial) {
            return Reply::done(0);
        }
        match cargo {
            Cargo::Message { message, redelivered } => return self.receive(message, *redelivered, screening),
            Cargo::Suspect { message, rejection, redelivered } => {
                return self.turn_away(message, Some(rejection), *redelivered);
            }
            Cargo::Thrown { message, channel, chain } => {
                self.agenda.chain = chain.clone();
                if *channel == Channel::Message {
                    // It has been published where it was thrown, so here it is like one from a foreign exchange.
                    return self.receive(&Arc::new(Message { foreign: true, ..Message::clone(message) }), false, None);
                }
                self.begin(message.clone(), Origin::Thrown(*channel), None);
            }
            Cargo::Answer { job, answer, message } => {
                if job.job > self.state.totals.inherited || self.state.instance(job.instance).is_some() {
                    return self.answer(*job, answer, message);
                }
            }
            Cargo::Deployed => {}
            Cargo::Ask(until) if *until <= self.state.totals.horizon => self.forward(header.from, &Cargo::Due(*until)),
            Cargo::Ask(until) => drop(self.state.totals.asked_by.insert(header.from, *until)),
            Cargo::Due(until) => (self.state.totals.asked_at, self.agenda.due_until) = (None, Some(*until)),
        }
        self.work();
        Reply::done(0)
    }

    /// This partition's own queues are worked off up to `until`. Only for the leader is that the whole backlog: any
    /// other partition asks it, and its answer comes behind all that it has forwarded.
    pub(super) fn pass_time(&mut self, until: Millis) {
        if !self.state.totals.seat.leads() {
            self.state.totals.asked_at = Some(until);
            return self.forward(0, &Cargo::Ask(until));
        }
        for (asker, asked) in std::mem::take(&mut self.state.totals.asked_by) {
            self.forward(asker, &Cargo::Due(asked.min(until)));
            if asked > until {
                self.state.totals.asked_by.insert(asker, asked);
            }
        }
        self.agenda.due_until = Some(until);
        self.work();
    }

    /// When an [`Input::Due`] is next needed, given when this partition's own timers and chores need one.
    pub(super) fn next_due_among_partitions(&self, own: Option<Millis>) -> Option<Millis> {
        let totals = &self.state.totals;
        let own = own.map(|due| totals.asked_at.map_or(due, |asked| due.max(asked.saturating_add(ASK_PATIENCE))));
        own.into_iter().chain(totals.asked_by.values().copied()).min()
    }
}
