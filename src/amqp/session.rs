//! The writer's interface, fulfilled by a task that drives both connections.

use super::{
    Address, Broker, BrokerFault, Delivery, Event, Intake, Names, Parcel, Queue, Session,
    connection::Connection,
    consumer::{self, Consumer},
    inbox::Inbox,
    outlet::Outlet,
    publisher::{self, Publisher},
    routes::Routes,
};
use crate::{Millis, feel::Text};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::JoinHandle,
};

/// Room for a batch that is applied, one that waits, and those whose acks are on their way. It never changes: after a
/// crash of a consumer with a smaller prefetch, the broker does not keep the order.
pub(super) const PREFETCH: u16 = 8000;
/// How long the publishing connection may take to close: the broker may be blocking it.
const CLOSE_PATIENCE: Duration = Duration::from_millis(500);

/// Tells the writer that there is something for it.
pub(super) type Wake = Arc<dyn Fn() + Send + Sync>;

/// One namespace of a RabbitMQ, as one partition uses it.
#[derive(Clone)]
pub struct Rabbit {
    address: Address,
    routes: Arc<Routes>,
    runtime: tokio::runtime::Handle,
    wake: Wake,
    /// Each session begins at the next node, since one that accepts connections may still be cut off from the others.
    sessions: usize,
}

impl Rabbit {
    /// Nothing connects yet. Sessions run on `runtime`.
    pub fn new(
        address: Address,
        names: Names,
        intake: Intake,
        runtime: tokio::runtime::Handle,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self { address, routes: Arc::new(Routes::new(names, intake)), runtime, wake: Arc::new(wake), sessions: 0 }
    }

    /// Connects and declares once, so that a worker which will stand by learns of a mistake now, not at a takeover.
    pub async fn probe(&self) -> Result<(), BrokerFault> {
        self.publisher().await?.close().await
    }

    async fn publisher(&self) -> Result<Publisher, BrokerFault> {
        let outlet = Outlet::open(self.address.clone(), self.sessions, self.name_of("publisher")).await?;
        Publisher::new(outlet, self.routes.clone()).await
    }

    fn name_of(&self, role: &str) -> String {
        format!("correlay {} {role}", self.routes.names.namespace())
    }

    async fn converse(&self, inbox: Option<Arc<Inbox>>, orders: Orders, events: &Events) -> Result<(), BrokerFault> {
        let (for_consumer, mut for_publisher) = orders;
        let mut publisher = self.publisher().await?;
        // The job queues are to be there before the inbox has a consumer.
        publisher.obey(std::iter::from_fn(|| for_publisher.try_recv().ok()).collect(), events).await?;
        let consumes = inbox.is_some();
        let (name, receiver) = (self.name_of("consumer"), inbox.map(|inbox| inbox as _));
        let mut consumer = Consumer::new(Connection::open(&self.address, self.sessions, &name, receiver).await?);
        if consumes {
            consumer.subscribe(&self.routes).await?;
        }
        events.tell(Event::Opened);
        tokio::select! {
            closed = consumer.run(&self.routes, for_consumer, events) => closed?,
            failed = publisher.run(&mut for_publisher, events) => failed?,
        }
        // All that matters has been confirmed, or will be sent again.
        let _ = tokio::time::timeout(CLOSE_PATIENCE, publisher.close()).await;
        Ok(())
    }
}

type Orders = (UnboundedReceiver<consumer::Order>, UnboundedReceiver<publisher::Order>);

pub(super) struct Events {
    sender: UnboundedSender<Event>,
    wake: Wake,
}

impl Events {
    pub fn tell(&self, event: Event) {
        // The writer may have dropped the session.
        let _ = self.sender.send(event);
        (self.wake)();
    }
}

impl Broker for Rabbit {
    fn queues(&self) -> Vec<Queue> {
        self.routes.queues.clone()
    }

    fn prefetch(&self) -> u16 {
        PREFETCH
    }

    fn open(&mut self, consume: bool) -> Box<dyn Session> {
        let ((consumer, for_consumer), (publisher, for_publisher)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (sender, events) = mpsc::unbounded_channel();
        let inbox = Arc::new(Inbox::new(self.routes.clone(), self.wake.clone()));
        let (rabbit, receiver) = (self.clone(), consume.then(|| inbox.clone()));
        let task = self.runtime.spawn(async move {
            let events = Events { sender, wake: rabbit.wake.clone() };
            let result = rabbit.converse(receiver, (for_consumer, for_publisher), &events).await;
            events.tell(result.map_or_else(Event::Lost, |()| Event::Closed));
        });
        self.sessions += 1;
        Box::new(RabbitSession { inbox, events, consumer, publisher, task })
    }
}

/// An order that finds the task gone is dropped: an event already says why it ended.
struct RabbitSession {
    inbox: Arc<Inbox>,
    events: UnboundedReceiver<Event>,
    consumer: UnboundedSender<consumer::Order>,
    publisher: UnboundedSender<publisher::Order>,
    task: JoinHandle<()>,
}

impl Session for RabbitSession {
    fn event(&mut self) -> Option<Event> {
        match self.events.try_recv() {
            Err(mpsc::error::TryRecvError::Disconnected) => {
                Some(Event::Lost(BrokerFault::Unreachable("the connection to RabbitMQ ended".into())))
            }
            event => event.ok(),
        }
    }

    fn take(&mut self, count: usize, bytes: usize) -> Vec<Delivery> {
        self.inbox.take(count, bytes)
    }

    fn ack(&mut self, queue: usize, tag: u64) {
        let _ = self.consumer.send(consumer::Order::Ack { queue, tag });
    }

    fn settle(&mut self, queue: usize) {
        let _ = self.consumer.send(consumer::Order::Settle { queue });
    }

    fn mark(&mut self, until: Millis) {
        let _ = self.publisher.send(publisher::Order::Mark(until));
    }

    fn publish(&mut self, parcel: Parcel) {
        let _ = self.publisher.send(publisher::Order::Publish(parcel));
    }

    fn declare_jobs(&mut self, job_types: Vec<Text>) {
        let _ = self.publisher.send(publisher::Order::DeclareJobs(job_types));
    }

    fn close(&mut self) {
        let _ = self.consumer.send(consumer::Order::Close);
    }
}

impl Drop for RabbitSession {
    fn drop(&mut self) {
        self.task.abort();
    }
}
