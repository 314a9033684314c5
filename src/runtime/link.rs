//! The writer's side of one session with the broker.

use super::{
    ledger::{Ledger, Receipt, Verdict},
    pending::{Origin, Pending},
};
use crate::{
    Millis,
    amqp::{Broker, Delivered, Delivery, Session},
    message::{Reason, Rejection},
    partition::Input,
    store::{Fault, Reader, Writes},
};

/// The most bytes of messages in one commit, unless one alone has more.
pub(super) const BATCH_BYTES: usize = 16 << 20;
/// A queue counts as quiet after this long without a message.
const QUIET: Millis = 250;
/// How often acks are made durable while messages keep coming. What was committed since is in doubt after a crash.
const SETTLE_EVERY: Millis = 1000;
/// A marker that has not come after this long a silence is sent again: a purge may have taken it.
const MARKER_PATIENCE: Millis = 5000;
/// How long a closing link waits for its last marker, so as not to leave it in a queue that is otherwise empty.
const LINGER: Millis = 50;
/// How long a closing link waits for the broker.
const CLOSE_PATIENCE: Millis = 5000;

/// A marker that is on its way through the queues.
struct Marker {
    until: Millis,
    arrived: Vec<bool>,
    /// When it was sent, or anything last arrived.
    heard: Millis,
}

enum Phase {
    Running,
    /// It takes no more messages, and waits until all is settled and confirmed. `passed` are the queues where a
    /// message has been left for the next session, so that nothing after it can be acked.
    Draining {
        passed: Vec<bool>,
        close_at: Millis,
    },
    Closing {
        give_up_at: Millis,
    },
}

pub(super) struct Link {
    pub session: Box<dyn Session>,
    pub is_open: bool,
    pub consumes: bool,
    ledgers: Vec<Ledger>,
    marker: Option<Marker>,
    last_message: Millis,
    settle_at: Millis,
    /// How many batches' worth has been taken since `settle_at` was set.
    load: f32,
    /// The last take was full.
    is_behind: bool,
    phase: Phase,
}

impl Link {
    pub fn open(broker: &mut dyn Broker, reader: &mut dyn Reader, consumes: bool) -> Result<Self, Fault> {
        let ledgers = broker.queues().into_iter().map(|queue| Ledger::load(reader, queue, broker.prefetch()));
        let ledgers = ledgers.collect::<Result<_, _>>()?;
        let session = broker.open(consumes);
        let (is_open, marker, last_message, settle_at, load, is_behind) = Default::default();
        let phase = Phase::Running;
        Ok(Self { session, is_open, consumes, ledgers, marker, last_message, settle_at, load, is_behind, phase })
    }

    /// Suspects are let go only when something fresh shows that no more redeliveries follow. A marker is that.
    pub fn has_suspects(&self) -> bool {
        self.ledgers.iter().any(Ledger::has_suspects)
    }

    pub fn can_mark(&self) -> bool {
        self.is_open && self.consumes && self.marker.is_none() && matches!(self.phase, Phase::Running)
    }

    /// Has a `Due` for `until` follow all that is in the queues now.
    pub fn mark(&mut self, until: Millis, now: Millis) {
        self.marker = Some(Marker { until, arrived: vec![false; self.ledgers.len()], heard: now });
        self.session.mark(until);
    }

    /// Moves the deliveries that are ready to `pending`.
    pub fn take(&mut self, pending: &mut Pending, count: usize, now: Millis) {
        if let Phase::Closing { .. } = self.phase {
            return;
        }
        let deliveries = self.session.take(count, BATCH_BYTES);
        self.note_load(&deliveries, count, now);
        if let Some(marker) = &mut self.marker {
            if deliveries.is_empty() && now < marker.heard + MARKER_PATIENCE {
                return;
            }
            marker.heard = now;
            if deliveries.is_empty() {
                self.session.mark(marker.until);
            }
        }
        for delivery in deliveries {
            if let Phase::Draining { passed, .. } = &mut self.phase {
                passed[delivery.queue] |= !matches!(delivery.content, Delivered::Marker(_));
                if passed[delivery.queue] {
                    continue;
                }
            }
            let receipt = self.ledgers[delivery.queue].judge(&delivery);
            let input = match delivery.content {
                Delivered::Marker(until) => self.marker_arrived(delivery.queue, until),
                Delivered::Input(input) => {
                    self.last_message = now;
                    screen(input, receipt.verdict)
                }
                // Whatever the ledger says, the partition knows by their numbers which of these it has had.
                Delivered::Pack(inputs) => {
                    self.last_message = now;
                    pending.push(Origin::Delivery(receipt, delivery.received), inputs);
                    continue;
                }
            };
            pending.push(Origin::Delivery(receipt, delivery.received), input);
        }
    }

    /// Settling publishes on the consumer's connection, and during an alarm the broker would then block our acks too.
    /// So it waits while there is a backlog, whose end may end the alarm; the prefetch bounds the ledger meanwhile.
    fn note_load(&mut self, deliveries: &[Delivery], count: usize, now: Millis) {
        let bytes: usize = deliveries.iter().map(|delivery| delivery.size).sum();
        let share = (deliveries.len() as f32 / count as f32).max(bytes as f32 / BATCH_BYTES as f32);
        (self.is_behind, self.load) = (share >= 1.0, self.load + share);
        if self.load >= 1.0 {
            (self.settle_at, self.load) = (now + SETTLE_EVERY, 0.0);
        }
    }

    fn marker_arrived(&mut self, queue: usize, until: Option<Millis>) -> Option<Input> {
        self.marker.as_mut().filter(|marker| Some(marker.until) == until)?.arrived[queue] = true;
        let marker = self.marker.take_if(|marker| !marker.arrived.contains(&false))?;
        Some(Input::Due { until: marker.until })
    }

    pub fn consume(&mut self, receipt: Receipt) {
        self.ledgers[receipt.queue].consume(receipt);
    }

    pub fn write(&mut self, writes: &mut Writes) -> Result<(), Fault> {
        self.ledgers.iter_mut().try_for_each(|ledger| ledger.write(writes))
    }

    /// Call this only when all that was written is committed.
    pub fn ack(&mut self) {
        for (queue, ledger) in self.ledgers.iter_mut().enumerate() {
            if let Some(tag) = ledger.next_ack() {
                self.session.ack(queue, tag);
            }
        }
    }

    pub fn settled(&mut self, queue: usize) {
        self.ledgers[queue].settled();
    }

    pub fn has_changed(&self) -> bool {
        self.ledgers.iter().any(Ledger::has_changed)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    /// Begins a clean close.
    pub fn drain(&mut self, now: Millis) {
        if self.is_running() {
            self.marker = None;
            self.phase = Phase::Draining { passed: vec![false; self.ledgers.len()], close_at: now + CLOSE_PATIENCE };
        }
    }

    /// Empties the ledgers when the queues are quiet, and goes on with a close. Call it when no delivery is pending.
    /// Gives `false` when the link is to be dropped.
    pub fn tend(&mut self, all_published: bool, now: Millis) -> bool {
        let is_quiet = !self.is_running() || (!self.is_behind && now >= self.last_message + QUIET);
        let is_time = !self.is_behind && now >= self.settle_at;
        if is_time {
            (self.settle_at, self.load) = (now + SETTLE_EVERY, 0.0);
        }
        for (queue, ledger) in self.ledgers.iter_mut().enumerate() {
            let settles = if is_quiet { ledger.wind_down() } else { is_time && ledger.settle_some() };
            if settles {
                self.session.settle(queue);
            }
        }
        match &mut self.phase {
            Phase::Running => {}
            Phase::Draining { .. } if !self.is_open => return false,
            Phase::Draining { close_at, .. } if now >= *close_at => {
                self.session.close();
                self.phase = Phase::Closing { give_up_at: now + CLOSE_PATIENCE / 5 };
            }
            Phase::Draining { close_at, .. } => {
                if all_published && self.ledgers.iter().all(Ledger::is_settled) {
                    *close_at = (*close_at).min(now + LINGER);
                }
            }
            Phase::Closing { give_up_at } => return now < *give_up_at,
        }
        true
    }

    /// When there is next something to do, if nothing arrives.
    pub fn wake_at(&self) -> Option<Millis> {
        match self.phase {
            Phase::Running => self.ledgers.iter().any(Ledger::can_wind_down).then_some(self.last_message + QUIET),
            Phase::Draining { close_at: at, .. } | Phase::Closing { give_up_at: at } => Some(at),
        }
    }
}

/// What the partition is to see of a delivery. The ledger knows better than the broker's flag, which is also set on
/// what was merely prefetched.
fn screen(mut input: Input, verdict: Verdict) -> Option<Input> {
    if let Input::Message { redelivered, .. } | Input::Rejected { redelivered, .. } = &mut input {
        *redelivered = verdict == Verdict::Suspect;
    }
    match (verdict, input) {
        (Verdict::New, input) => Some(input),
        (Verdict::Suspect, Input::Message { message, redelivered }) => {
            let detail = "it has no id, and the broker delivered it again after one with the same content took effect";
            let rejection = Rejection::new(Reason::PossibleDuplicate, detail);
            Some(Input::Rejected { message, rejection, redelivered })
        }
        // It can have no effect, and twice in the dead queue is better than never.
        (Verdict::Suspect, input @ Input::Rejected { .. }) => Some(input),
        // As an answer to the same job, even a twin would be a repeat.
        (Verdict::Suspect | Verdict::Committed, _) => None,
    }
}
