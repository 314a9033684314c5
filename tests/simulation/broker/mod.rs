//! RabbitMQ's quorum queues with a single active consumer, as far as the writer can tell them from the real thing.

mod client;

pub use client::SimulatedBroker;

use crate::{
    faults::Planted,
    workload::{self, Letter},
    world::World,
};
use correlay::{
    Millis,
    amqp::{BrokerFault, Delivered, Delivery, Event, Parcel},
    message::Outgoing,
    partition,
};
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    time::Instant,
};
use xxhash_rust::xxh3::xxh3_64;

/// How long the broker takes to give up on a silent client.
const HEARTBEATS: Range<Millis> = 11_000..15_000;

pub struct Rabbit {
    pub queues: Vec<Queue>,
    /// All that reached the broker from the workers, repeats too.
    pub published: Vec<Outgoing>,
    /// The serials of the letters that were delivered more than once.
    pub redelivered: BTreeSet<u64>,
    pub stalled_until: Millis,
    down_until: Millis,
    prefetch: u16,
    connections: BTreeMap<usize, Connection>,
    opened: usize,
}

#[derive(Default)]
pub struct Queue {
    /// All that is not durably acked, oldest first.
    entries: VecDeque<Entry>,
    /// How many at the front are with the active consumer, and how many are acked, but not yet durably.
    out: usize,
    acked: usize,
    /// The active consumer's tag of the last entry that is gone.
    last_tag: u64,
    /// Connections; the first is active.
    consumers: Vec<usize>,
}

struct Entry {
    item: Item,
    was_delivered: bool,
}

enum Item {
    Letter(Letter),
    Marker(Option<Millis>),
    Pack(bytes::Bytes),
}

/// What a client has sent, and the broker has not acted on yet.
#[derive(Debug)]
enum Request {
    Open { consume: bool },
    Ack { queue: usize, tag: u64 },
    Settle { queue: usize },
    Mark { until: Millis },
    Publish(Parcel),
    Close,
}

#[derive(Default)]
struct Connection {
    worker: usize,
    requests: VecDeque<Request>,
    events: VecDeque<Event>,
    deliveries: VecDeque<Delivery>,
    /// While its worker is frozen or its machine is off.
    silent_until: Millis,
    /// When the broker gives up on it.
    times_out_at: Option<Millis>,
    is_cut: bool,
    /// When its worker learns that it is cut.
    noticed_at: Option<Millis>,
    /// Its worker has dropped it.
    is_dropped: bool,
}

impl Queue {
    pub fn publish(&mut self, letter: Letter) {
        self.push(Item::Letter(letter));
    }

    pub fn publish_pack(&mut self, pack: bytes::Bytes) {
        self.push(Item::Pack(pack));
    }

    fn push(&mut self, item: Item) {
        self.sync();
        self.entries.push_back(Entry { item, was_delivered: false });
    }

    /// Acks are entries of the queue's log, so whatever it does after them makes them durable.
    fn sync(&mut self) {
        self.entries.drain(..self.acked);
        let gone = std::mem::take(&mut self.acked).min(self.out);
        self.out -= gone;
        self.last_tag += gone as u64;
    }

    fn can_deliver(&self, connection: usize, prefetch: u16) -> bool {
        let next = self.out.max(self.acked);
        self.consumers.first() == Some(&connection) && next < self.entries.len() && next - self.acked < prefetch.into()
    }

    /// The broker sends all that the prefetch allows. Whether it gets to the consumer or not, it has been delivered.
    fn unsubscribe(&mut self, connection: usize, prefetch: u16) {
        if self.consumers.first() == Some(&connection) {
            let sent = self.entries.iter_mut().take(self.acked + usize::from(prefetch));
            sent.for_each(|entry| entry.was_delivered = true);
            (self.out, self.last_tag) = (0, 0);
        }
        self.consumers.retain(|consumer| *consumer != connection);
    }
}

impl Rabbit {
    pub fn new(queues: usize, prefetch: u16) -> Self {
        Self {
            queues: (0..queues).map(|_| Queue::default()).collect(),
            published: Vec::new(),
            redelivered: BTreeSet::new(),
            stalled_until: 0,
            down_until: 0,
            prefetch,
            connections: BTreeMap::new(),
            opened: 0,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.turns().next().is_none() && self.queues.iter().all(|queue| queue.entries.len() == queue.acked)
    }

    /// When each connection next needs serving.
    pub fn turns(&self) -> impl Iterator<Item = (Millis, usize)> {
        self.connections.iter().filter_map(|(&id, connection)| {
            let has_work = !connection.is_cut
                && (!connection.requests.is_empty()
                    || self.queues.iter().any(|queue| queue.can_deliver(id, self.prefetch)));
            let work = has_work.then_some(self.stalled_until.max(connection.silent_until));
            Some(([work, connection.times_out_at, connection.noticed_at].into_iter().flatten().min()?, id))
        })
    }

    fn connection(&mut self, id: usize) -> &mut Connection {
        self.connections.get_mut(&id).expect("a connection is kept until it is both cut and dropped")
    }

    fn deliver(&mut self, id: usize, most: usize) {
        let connection = self.connections.get_mut(&id).unwrap();
        for (number, queue) in self.queues.iter_mut().enumerate() {
            for _ in 0..most {
                if !queue.can_deliver(id, self.prefetch) {
                    break;
                }
                queue.sync();
                let entry = &mut queue.entries[queue.out];
                queue.out += 1;
                let redelivered = std::mem::replace(&mut entry.was_delivered, true);
                let (fingerprint, content) = match &entry.item {
                    Item::Marker(until) => (0, Delivered::Marker(*until)),
                    Item::Pack(pack) => (xxh3_64(pack), Delivered::Pack(partition::unpack(pack).unwrap())),
                    Item::Letter(letter) => {
                        self.redelivered.extend(redelivered.then_some(letter.serial));
                        (letter.fingerprint, Delivered::Input(letter.input.clone()))
                    }
                };
                let (tag, received) = (queue.last_tag + queue.out as u64, Instant::now());
                let delivery = Delivery { queue: number, tag, redelivered, fingerprint, size: 0, received, content };
                connection.deliveries.push_back(delivery);
            }
        }
    }
}

impl World {
    pub fn serve_connection(&mut self, id: usize) {
        let (now, connection) = (self.steady, self.rabbit.connection(id));
        let worker = connection.worker;
        if connection.noticed_at.take_if(|at| *at <= now).is_some() {
            connection.events.push_back(Event::Lost(BrokerFault::Unreachable("simulated".into())));
        } else if connection.times_out_at.is_some_and(|at| at <= now) {
            self.cut(id);
        } else if !connection.requests.is_empty() && self.random.u8(..4) > 0 {
            self.serve_request(id);
        } else {
            self.active_at = now;
            self.rabbit.deliver(id, self.random.usize(1..30));
        }
        self.wake(worker);
    }

    fn serve_request(&mut self, id: usize) {
        let Some(request) = self.rabbit.connection(id).requests.pop_front() else { return };
        match &request {
            Request::Publish(parcel) => self.trace(format_args!("connection {id}: parcel {}", parcel.number)),
            _ => self.trace(format_args!("connection {id}: {request:?}")),
        }
        let queues = &mut self.rabbit.queues;
        let event = match request {
            Request::Open { .. } if self.steady < self.rabbit.down_until => return self.cut(id),
            Request::Open { consume } => {
                queues.iter_mut().for_each(|queue| queue.consumers.extend(consume.then_some(id)));
                self.active_at = self.steady;
                Event::Opened
            }
            Request::Ack { queue, tag } => {
                let queue = &mut queues[queue];
                match tag.checked_sub(queue.last_tag).map(|count| count as usize) {
                    Some(count) if count > queue.acked && count <= queue.out => queue.acked = count,
                    _ if self.planted == Some(Planted::AckBeforeCommit) => {}
                    _ => self.violate(format!("the tag {tag} is not outstanding")),
                }
                return;
            }
            Request::Settle { queue } => {
                queues[queue].push(Item::Marker(None));
                Event::Settled { queue }
            }
            Request::Mark { until } => {
                for queue in queues {
                    queue.push(Item::Marker(Some(until)));
                    if self.planted == Some(Planted::TimersBeforeBacklog) {
                        queue.entries.make_contiguous()[queue.out..].rotate_right(1);
                    }
                }
                return;
            }
            Request::Publish(parcel) => {
                let returned = parcel.messages.iter().filter_map(|sent| workload::returned(&parcel, sent)).collect();
                self.rabbit.published.extend(parcel.messages);
                Event::Confirmed { parcel: parcel.number, returned }
            }
            Request::Close => {
                self.cut(id);
                Event::Closed
            }
        };
        if let Some(connection) = self.rabbit.connections.get_mut(&id) {
            connection.events.push_back(event);
        }
    }

    /// What is on its way is lost, either way, but for a first part of it.
    fn cut(&mut self, id: usize) {
        let (now, random, prefetch) = (self.steady, &mut self.random, self.rabbit.prefetch);
        let Some(connection) = self.rabbit.connections.get_mut(&id).filter(|connection| !connection.is_cut) else {
            return;
        };
        if let Some(Request::Publish(parcel)) = connection.requests.front() {
            self.rabbit.published.extend_from_slice(&parcel.messages[..random.usize(..=parcel.messages.len())]);
        }
        connection.events.truncate(random.usize(..=connection.events.len()));
        connection.deliveries.truncate(random.usize(..=connection.deliveries.len()));
        (connection.is_cut, connection.times_out_at) = (true, None);
        connection.noticed_at = Some(now + if random.bool() { 0 } else { random.i64(0..600) });
        if connection.is_dropped {
            self.rabbit.connections.remove(&id);
        }
        self.rabbit.queues.iter_mut().for_each(|queue| queue.unsubscribe(id, prefetch));
        self.trace(format_args!("connection {id} is cut"));
    }

    fn connections_of(&self, worker: Option<usize>) -> Vec<usize> {
        let all = self.rabbit.connections.iter();
        all.filter(|(_, connection)| worker.is_none_or(|it| it == connection.worker)).map(|(id, _)| *id).collect()
    }

    pub fn cut_connections(&mut self, worker: usize) {
        self.connections_of(Some(worker)).into_iter().for_each(|id| self.cut(id));
    }

    pub fn silence_connections(&mut self, worker: usize, until: Millis) {
        for id in self.connections_of(Some(worker)) {
            let (timeout, connection) = (self.steady + self.random.i64(HEARTBEATS), self.rabbit.connection(id));
            if !connection.is_cut && !connection.is_dropped {
                (connection.silent_until, connection.times_out_at) = (until, (timeout < until).then_some(timeout));
            }
        }
    }

    pub fn kill_broker(&mut self, until: Millis) {
        self.rabbit.down_until = until;
        self.connections_of(None).into_iter().for_each(|id| self.cut(id));
        for number in 0..self.rabbit.queues.len() {
            let acked = &mut self.rabbit.queues[number].acked;
            if std::mem::replace(acked, self.random.usize(..=*acked)) > *acked {
                self.note(format_args!("lost ack"));
            }
        }
    }
}
