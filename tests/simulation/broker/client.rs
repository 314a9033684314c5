//! A worker's side of the simulated broker.

use super::{Connection, Request};
use crate::{
    faults::{Call, Planted},
    workload,
    world::Simulation,
};
use correlay::{
    Millis,
    amqp::{self, Broker, Delivered, Delivery, Event, Parcel, Session},
    feel::Text,
};

pub struct SimulatedBroker {
    pub simulation: Simulation,
    pub worker: usize,
}

impl Broker for SimulatedBroker {
    fn queues(&self) -> Vec<amqp::Queue> {
        let queue = |number| amqp::Queue { name: format!("queue{number}").into(), ours: number == 0 };
        (0..self.simulation.world().rabbit.queues.len()).map(queue).collect()
    }

    fn prefetch(&self) -> u16 {
        self.simulation.world().rabbit.prefetch
    }

    fn open(&mut self, consume: bool) -> Box<dyn Session> {
        let mut world = self.simulation.world();
        world.rabbit.opened += 1;
        let (id, worker) = (world.rabbit.opened, self.worker);
        world.rabbit.connections.insert(id, Connection { worker, ..Connection::default() });
        drop(world);
        let session = SimulatedSession { simulation: self.simulation.clone(), worker, id };
        session.send(Request::Open { consume });
        Box::new(session)
    }
}

struct SimulatedSession {
    simulation: Simulation,
    worker: usize,
    id: usize,
}

impl SimulatedSession {
    fn send(&self, request: Request) {
        let Some((mut world, _)) = self.simulation.call(self.worker, Call::Work) else { return };
        let early = match (&request, world.planted) {
            (Request::Settle { queue }, Some(Planted::TrustAcks)) => Some(Event::Settled { queue: *queue }),
            (Request::Publish(parcel), Some(Planted::NoConfirms)) => {
                let returned = parcel.messages.iter().filter_map(|sent| workload::returned(parcel, sent)).collect();
                Some(Event::Confirmed { parcel: parcel.number, returned })
            }
            _ => None,
        };
        if let Request::Publish(parcel) = &request
            && world.planted.is_none()
            && parcel.messages.iter().any(|message| message.serial > world.database.last_outgoing)
        {
            world.violate(format!("parcel {} is published before its commit", parcel.number));
        }
        let connection = world.rabbit.connection(self.id);
        connection.events.extend(early);
        connection.requests.push_back(request);
    }
}

impl Session for SimulatedSession {
    fn event(&mut self) -> Option<Event> {
        self.simulation.call(self.worker, Call::Poll)?.0.rabbit.connection(self.id).events.pop_front()
    }

    fn take(&mut self, count: usize, _bytes: usize) -> Vec<Delivery> {
        let Some((mut world, _)) = self.simulation.call(self.worker, Call::Poll) else { return Vec::new() };
        let acks_early = world.planted == Some(Planted::AckBeforeCommit);
        let connection = world.rabbit.connection(self.id);
        let taken: Vec<_> = connection.deliveries.drain(..count.min(connection.deliveries.len())).collect();
        if acks_early {
            connection.requests.extend(taken.iter().map(|taken| Request::Ack { queue: taken.queue, tag: taken.tag }));
        }
        for Delivery { queue, tag, redelivered, fingerprint, content, .. } in &taken {
            let marker = if let Delivered::Marker(until) = content { Some(until) } else { None };
            world.trace(format_args!("took {queue}/{tag} {fingerprint} again={redelivered} marker={marker:?}"));
        }
        taken
    }

    fn ack(&mut self, queue: usize, tag: u64) {
        self.send(Request::Ack { queue, tag });
    }

    fn settle(&mut self, queue: usize) {
        self.send(Request::Settle { queue });
    }

    fn mark(&mut self, until: Millis) {
        self.send(Request::Mark { until });
    }

    fn publish(&mut self, parcel: Parcel) {
        self.send(Request::Publish(parcel));
    }

    fn declare_jobs(&mut self, _job_types: Vec<Text>) {}

    fn close(&mut self) {
        self.send(Request::Close);
    }
}

impl Drop for SimulatedSession {
    fn drop(&mut self) {
        let mut world = self.simulation.world();
        let (now, connection) = (world.steady, world.rabbit.connection(self.id));
        connection.is_dropped = true;
        if connection.is_cut {
            world.rabbit.connections.remove(&self.id);
        } else if connection.silent_until <= now {
            // Some of what is in the socket still gets there.
            let sent = connection.requests.len();
            for _ in 0..world.random.usize(..=sent) {
                if world.rabbit.connections.contains_key(&self.id) {
                    world.serve_request(self.id);
                }
            }
            world.cut(self.id);
        }
    }
}
