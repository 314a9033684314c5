//! What the writer needs of a broker. No call blocks: results come back as events, and the writer is woken for them.

use crate::{Millis, feel::Text, message::Outgoing, partition::Input};
use std::time::Instant;
use uuid::Uuid;

pub trait Broker: Send {
    /// The queues that are consumed. A queue's place in this list is its number in every other call.
    fn queues(&self) -> Vec<Queue>;

    /// The most deliveries of one queue that are ever unacked.
    fn prefetch(&self) -> u16;

    /// Begins to connect. A session that does not `consume` only publishes.
    fn open(&mut self, consume: bool) -> Box<dyn Session>;

    /// `false` for what only carries forwards between the partitions of one worker.
    fn reaches_outside(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone)]
pub struct Queue {
    pub name: Text,
    /// We declared it, so it is a quorum queue that hands back unacked messages before any other.
    pub ours: bool,
}

/// One connected spell, whose calls take effect in their order. Dropping it cuts the connections, and the broker
/// puts back what is unacked.
pub trait Session: Send {
    fn event(&mut self) -> Option<Event>;

    /// What has arrived, in order: at most `count` deliveries, and no more after they hold `bytes`.
    fn take(&mut self, count: usize, bytes: usize) -> Vec<Delivery>;

    /// Acks every delivery of the queue up to `tag`. A crash of the broker may undo it.
    fn ack(&mut self, queue: usize, tag: u64);

    /// Makes the acks sent so far durable; [`Event::Settled`] follows. It leaves a marker in the queue.
    fn settle(&mut self, queue: usize);

    /// Puts a marker behind what is in each queue.
    fn mark(&mut self, until: Millis);

    /// [`Event::Confirmed`] follows when the broker has taken all of it.
    fn publish(&mut self, parcel: Parcel);

    /// Declares the queues of these job types, so that workers find them before the first job.
    fn declare_jobs(&mut self, job_types: Vec<Text>);

    /// Closes the connections after all earlier calls; [`Event::Closed`] follows.
    fn close(&mut self);
}

#[derive(Debug)]
pub enum Event {
    Opened,
    /// `returned` tells the partition of what could not be sent or found no queue.
    Confirmed {
        parcel: u64,
        returned: Vec<Input>,
    },
    Settled {
        queue: usize,
    },
    /// How many messages wait in the consumed queues, apart from those on their way to us.
    Backlog(u64),
    Closed,
    Lost(BrokerFault),
}

#[derive(Debug, Clone, thiserror::Error, miette::Diagnostic)]
pub enum BrokerFault {
    #[error("{0}")]
    Unreachable(String),
    /// Someone has to act: wrong credentials, a queue that is missing or taken.
    #[error("{0}")]
    Refused(String),
}

#[derive(Debug)]
pub struct Delivery {
    pub queue: usize,
    /// Counts from 1 within the session and the queue.
    pub tag: u64,
    pub redelivered: bool,
    /// The same whenever this message is delivered, and for any message with the same content.
    pub fingerprint: u64,
    pub size: usize,
    pub received: Instant,
    pub content: Delivered,
}

#[derive(Debug)]
pub enum Delivered {
    Input(Input),
    /// From another partition.
    Pack(Vec<Input>),
    /// One of ours. That of [`Session::mark`] bears its time.
    Marker(Option<Millis>),
}

/// What one commit has to publish.
#[derive(Debug, Clone)]
pub struct Parcel {
    pub number: u64,
    /// The store's own id, which keeps its message ids apart from those of any other.
    pub origin: Uuid,
    pub messages: Vec<Outgoing>,
}

impl Parcel {
    pub fn message_id(&self, message: &Outgoing) -> Uuid {
        Uuid::new_v5(&self.origin, &message.serial.to_be_bytes())
    }
}
