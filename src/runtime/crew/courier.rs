//! Stands in for the broker between the partitions of a worker that has none. Nothing durable holds a pack on its
//! way, so it counts as confirmed only when the other partition has committed it.

use crate::{
    Millis,
    amqp::{Broker, BrokerFault, Delivered, Delivery, Event, Parcel, Queue, Session},
    feel::Text,
    message::Content,
    partition::{self, Input},
    runtime::Handle,
};
use futures_util::future::try_join_all;
use std::{collections::BTreeMap, sync::Arc, time::Instant};
use tokio::{sync::mpsc, task::JoinHandle};

#[derive(Clone)]
pub struct Courier {
    handles: Arc<[Handle]>,
    own: usize,
    runtime: tokio::runtime::Handle,
}

impl Courier {
    /// For the partition at place `own` of `handles`.
    pub fn new(handles: &[Handle], own: usize, runtime: tokio::runtime::Handle) -> Self {
        Self { handles: handles.into(), own, runtime }
    }

    async fn carry(&self, parcels: &[Parcel]) -> Result<(), String> {
        let mut inputs = BTreeMap::<u32, Vec<Input>>::new();
        for outgoing in parcels.iter().flat_map(|parcel| &parcel.messages) {
            let Content::Forward { to, pack } = &outgoing.content else {
                return Err("the outbox holds messages for RabbitMQ, which is not given: add --amqp".into());
            };
            inputs.entry(*to).or_default().extend(partition::unpack(pack).map_err(|error| error.to_string())?);
        }
        let submit = async |to: u32, inputs: Vec<Input>| {
            let handle = self.handles.get(to as usize).ok_or_else(|| format!("there is no partition {to}"))?;
            handle.submit_async(inputs.into()).await.map_err(|error| format!("partition {to} takes nothing: {error}"))
        };
        try_join_all(inputs.into_iter().map(|(to, inputs)| submit(to, inputs))).await.map(drop)
    }
}

impl Broker for Courier {
    /// Only markers come by it.
    fn queues(&self) -> Vec<Queue> {
        vec![Queue { name: Text::const_new("courier"), ours: true }]
    }

    fn prefetch(&self) -> u16 {
        u16::MAX
    }

    fn open(&mut self, _consume: bool) -> Box<dyn Session> {
        let ((parcels, mut to_carry), (sender, events)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (courier, own) = (self.clone(), self.handles[self.own].clone());
        let tell: Tell = Arc::new(move |event| {
            // The writer may have dropped the session.
            let _ = sender.send(event);
            own.wake();
        });
        tell(Event::Opened);
        let report = tell.clone();
        let task = self.runtime.spawn(async move {
            let mut round: Vec<Parcel> = Vec::new();
            while to_carry.recv_many(&mut round, usize::MAX).await > 0 {
                if let Err(trouble) = courier.carry(&round).await {
                    return report(Event::Lost(BrokerFault::Unreachable(trouble)));
                }
                round
                    .drain(..)
                    .for_each(|parcel| report(Event::Confirmed { parcel: parcel.number, returned: Vec::new() }));
            }
        });
        Box::new(Round { parcels, events, tell, task, marker: None, markers: 0 })
    }

    fn reaches_outside(&self) -> bool {
        false
    }
}

type Tell = Arc<dyn Fn(Event) + Send + Sync>;

struct Round {
    parcels: mpsc::UnboundedSender<Parcel>,
    events: mpsc::UnboundedReceiver<Event>,
    tell: Tell,
    task: JoinHandle<()>,
    marker: Option<Millis>,
    markers: u64,
}

impl Session for Round {
    fn event(&mut self) -> Option<Event> {
        self.events.try_recv().ok()
    }

    fn take(&mut self, _count: usize, _bytes: usize) -> Vec<Delivery> {
        let Some(until) = self.marker.take() else { return Vec::new() };
        self.markers += 1;
        let (content, received) = (Delivered::Marker(Some(until)), Instant::now());
        vec![Delivery { queue: 0, tag: self.markers, redelivered: false, fingerprint: 0, size: 0, received, content }]
    }

    fn ack(&mut self, _queue: usize, _tag: u64) {}

    fn settle(&mut self, queue: usize) {
        (self.tell)(Event::Settled { queue });
    }

    fn mark(&mut self, until: Millis) {
        self.marker = Some(until);
    }

    fn publish(&mut self, parcel: Parcel) {
        // If the task is gone, an event already says why.
        let _ = self.parcels.send(parcel);
    }

    fn declare_jobs(&mut self, _job_types: Vec<Text>) {}

    fn close(&mut self) {
        (self.tell)(Event::Closed);
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        self.task.abort();
    }
}
