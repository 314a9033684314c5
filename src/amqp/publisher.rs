//! The connection that declares and publishes.

use super::{
    BrokerFault, Event, Parcel,
    connection::Connection,
    consumer::shared,
    encode::{Publication, undelivered},
    routes::Routes,
    session::Events,
    topology::{self, declare_outlet, inspect},
};
use crate::{
    Millis,
    feel::Text,
    message::{Content, Outgoing},
    partition::Input,
};
use futures_util::future::try_join_all;
use lapin::{Channel, message::BasicReturnMessage, options::BasicPublishOptions};
use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};
use tokio::{sync::mpsc::UnboundedReceiver, time::MissedTickBehavior};

const BACKLOG_INTERVAL: Duration = Duration::from_secs(2);

/// Bodies are built for a round of confirms at a time, since one commit may offer thousands of large jobs.
const ROUND_BYTES: usize = 16 << 20;

pub(super) enum Order {
    Publish(Parcel),
    Mark(Millis),
    DeclareJobs(Vec<Text>),
}

pub(super) struct Publisher {
    connection: Connection,
    channel: Channel,
    routes: Arc<Routes>,
    /// The job types whose queues this session has declared.
    declared: BTreeSet<Text>,
}

impl Publisher {
    pub async fn new(connection: Connection, routes: Arc<Routes>) -> Result<Self, BrokerFault> {
        topology::declare(&connection, &routes).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(Self { connection, channel, routes, declared: BTreeSet::new() })
    }

    /// Carries out orders until the connection fails. Those that come meanwhile share the next round of confirms.
    pub async fn run(&mut self, orders: &mut UnboundedReceiver<Order>, events: &Events) -> Result<(), BrokerFault> {
        let mut failure = pin!(self.connection.failure());
        let mut counting = tokio::time::interval(BACKLOG_INTERVAL);
        counting.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut round = Vec::new();
            tokio::select! {
                1.. = orders.recv_many(&mut round, usize::MAX) => self.obey(round, events).await?,
                _ = counting.tick() => events.tell(Event::Backlog(self.backlog().await?)),
                fault = &mut failure => return Err(fault),
            }
        }
    }

    pub async fn obey(&mut self, orders: Vec<Order>, events: &Events) -> Result<(), BrokerFault> {
        let (mut parcels, mut marks) = (Vec::new(), Vec::new());
        for order in orders {
            match order {
                Order::Publish(parcel) => parcels.push(parcel),
                Order::Mark(until) => marks.push(until),
                Order::DeclareJobs(job_types) => self.declare_jobs(&job_types).await?,
            }
        }
        // A job's type may be an expression, so its queue may be new.
        let job_types = parcels.iter().flat_map(|parcel| &parcel.messages).filter_map(job_type);
        self.declare_jobs(&job_types.filter(|each| !self.declared.contains(*each)).cloned().collect::<Vec<_>>())
            .await?;

        let mut publications = Vec::new();
        for until in marks {
            publications.extend(self.routes.queues.iter().map(|queue| Publication::marker(&queue.name, Some(until))));
        }
        let mut unsent: Vec<Vec<Input>> = vec![Vec::new(); parcels.len()];
        let (mut bytes, mut returned) = (0, Vec::new());
        for (parcel, unsent) in parcels.iter().zip(&mut unsent) {
            for outgoing in &parcel.messages {
                let id = parcel.message_id(outgoing);
                match Publication::outgoing(&self.routes, outgoing, id) {
                    Ok(publication) => {
                        bytes += publication.body.len();
                        publications.push(publication);
                    }
                    Err(problem) => unsent.extend(undelivered(outgoing, id, Some(problem))),
                }
                if bytes >= ROUND_BYTES {
                    returned.extend(send_all(&self.channel, std::mem::take(&mut publications)).await?);
                    bytes = 0;
                }
            }
        }
        returned.extend(send_all(&self.channel, publications).await?);
        let unrouted = self.unrouted(returned)?;
        for (parcel, mut returned) in parcels.iter().zip(unsent) {
            for outgoing in parcel.messages.iter().filter(|_| !unrouted.is_empty()) {
                let id = parcel.message_id(outgoing);
                returned.extend(unrouted.contains(&id).then(|| undelivered(outgoing, id, None)).flatten());
            }
            events.tell(Event::Confirmed { parcel: parcel.number, returned });
        }
        Ok(())
    }

    /// The ids of the thrown messages among `returned`. Anything else has lost its queue, and a new session declares
    /// that again.
    fn unrouted(&self, returned: Vec<BasicReturnMessage>) -> Result<BTreeSet<uuid::Uuid>, BrokerFault> {
        let id = |message: BasicReturnMessage| {
            let id = message.properties.message_id().as_ref().and_then(|id| id.as_str().parse().ok());
            id.filter(|_| message.exchange == self.routes.names.outgoing).ok_or_else(|| {
                let queue = if message.exchange.is_empty() { &message.routing_key } else { &message.exchange };
                BrokerFault::Unreachable(format!("the queue `{queue}` has been deleted"))
            })
        };
        returned.into_iter().map(id).collect()
    }

    async fn declare_jobs(&mut self, job_types: &[Text]) -> Result<(), BrokerFault> {
        for job_type in job_types {
            // A type that cannot be a queue's name fails each of its jobs instead.
            if self.declared.insert(job_type.clone())
                && let Ok(queue) = self.routes.names.jobs(job_type)
            {
                declare_outlet(&self.connection, queue).await?;
            }
        }
        Ok(())
    }

    async fn backlog(&self) -> Result<u64, BrokerFault> {
        let mut backlog = 0;
        for queue in &self.routes.queues {
            let found = inspect(&self.channel, &queue.name).await?;
            if !queue.ours && found.consumer_count() > 1 {
                return Err(shared(&queue.name));
            }
            backlog += u64::from(found.message_count());
        }
        Ok(backlog)
    }

    pub async fn close(&self) -> Result<(), BrokerFault> {
        self.connection.close().await
    }
}

fn job_type(outgoing: &Outgoing) -> Option<&Text> {
    match &outgoing.content {
        Content::Job(offer) => Some(&offer.job_type),
        _ => None,
    }
}

/// Publishes in order on a channel with confirms, and waits for them all. Gives what the broker returned: lapin may
/// attach a return to the wrong confirm, but the set is right.
pub(super) async fn send_all(
    channel: &Channel,
    publications: Vec<Publication<'_>>,
) -> Result<Vec<BasicReturnMessage>, BrokerFault> {
    // Each is queued when it is first polled, and `try_join_all` does that in order.
    let confirms = try_join_all(publications.into_iter().map(|publication| send(channel, publication))).await?;
    if !confirms.iter().all(lapin::Confirmation::is_ack) {
        return Err(BrokerFault::Unreachable("RabbitMQ did not take a message; its queue may be full or down".into()));
    }
    Ok(confirms.into_iter().filter_map(lapin::Confirmation::take_message).collect())
}

async fn send(channel: &Channel, publication: Publication<'_>) -> lapin::Result<lapin::Confirmation> {
    let Publication { exchange, routing_key, mandatory, properties, body } = publication;
    let options = BasicPublishOptions { mandatory, immediate: false };
    channel.basic_publish(exchange, routing_key, options, &body, properties).await?.await
}
