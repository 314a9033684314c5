//! The connection that consumes and acks.

use super::{
    BrokerFault, Event,
    connection::Connection,
    encode::Publication,
    inbox::Inbox,
    outlet::send_all,
    routes::{INBOX, Routes},
    session::{Events, PREFETCH},
    topology::inspect,
};
use futures_util::{StreamExt, future::select_all, stream::FuturesUnordered};
use lapin::{Channel, options::BasicAckOptions};
use std::{future::pending, pin::pin, time::Duration};
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::info;

/// How long the broker may take to notice that a consumer has gone.
const GRACE: Duration = Duration::from_secs(1);

pub(super) enum Order {
    Ack { queue: usize, tag: u64 },
    Settle { queue: usize },
    Close,
}

pub(super) struct Consumer {
    /// Before the subscriptions, so that it is dropped first.
    connection: Connection,
    /// One for each queue, since an ack covers all earlier deliveries of its channel.
    channels: Vec<Channel>,
    /// They yield nothing but their end: the tap takes the deliveries.
    subscriptions: Vec<lapin::Consumer>,
}

impl Consumer {
    pub fn new(connection: Connection) -> Self {
        Self { connection, channels: Vec::new(), subscriptions: Vec::new() }
    }

    /// The inbox comes last: once it has a consumer, all is ready.
    pub async fn subscribe(&mut self, routes: &Routes) -> Result<(), BrokerFault> {
        for _ in &routes.queues {
            let channel = self.connection.confirming_channel().await?;
            channel.basic_qos(PREFETCH, Default::default()).await?;
            self.channels.push(channel);
        }
        for (number, queue) in routes.queues.iter().enumerate().rev() {
            let channel = &self.channels[number];
            if !queue.ours {
                claim(channel, &routes.queues[INBOX].name, &queue.name).await?;
                info!(queue = %queue.name, "consuming a source's queue; if it has a delivery limit, raise that");
            }
            let (name, tag) = (queue.name.as_str().into(), Inbox::consumer_tag(number).into());
            self.subscriptions.push(channel.basic_consume(name, tag, Default::default(), Default::default()).await?);
        }
        Ok(())
    }

    /// Carries out orders until it is told to close, or the connection fails.
    pub async fn run(
        &mut self,
        routes: &Routes,
        mut orders: UnboundedReceiver<Order>,
        events: &Events,
    ) -> Result<(), BrokerFault> {
        let Self { connection, channels, subscriptions } = self;
        let mut failure = pin!(connection.failure());
        let mut ended = pin!(first_end(subscriptions));
        let mut settling = FuturesUnordered::new();
        loop {
            tokio::select! {
                // A settlement is sent when it is first polled, which has to be before any later ack.
                biased;
                Some(settled) = settling.next() => events.tell(settled?),
                order = orders.recv() => match order {
                    Some(Order::Ack { queue, tag }) => {
                        channels[queue].basic_ack(tag, BasicAckOptions { multiple: true }).await?;
                    }
                    Some(Order::Settle { queue }) => settling.push(settle(&channels[queue], routes, queue)),
                    Some(Order::Close) | None => return connection.close().await,
                },
                fault = &mut failure => return Err(fault),
                fault = &mut ended => return Err(fault),
            }
        }
    }
}

/// The queue's log has the acks before a publish on the same channel, so its confirm shows that they are durable.
async fn settle(channel: &Channel, routes: &Routes, queue: usize) -> Result<Event, BrokerFault> {
    send_all(channel, vec![Publication::marker(&routes.queues[queue].name, None)]).await?;
    Ok(Event::Settled { queue })
}

async fn first_end(subscriptions: &mut [lapin::Consumer]) -> BrokerFault {
    if subscriptions.is_empty() {
        return pending().await;
    }
    match select_all(subscriptions.iter_mut().map(StreamExt::next)).await.0 {
        Some(Err(error)) => error.into(),
        _ => BrokerFault::Unreachable("RabbitMQ ended our subscription; the queue may have been deleted".into()),
    }
}

/// Refuses a user's queue that someone else consumes: each would get only a part of the messages.
async fn claim(channel: &Channel, inbox: &str, queue: &str) -> Result<(), BrokerFault> {
    if inspect(channel, queue).await?.consumer_count() == 0 {
        return Ok(());
    } else if inspect(channel, inbox).await?.consumer_count() > 0 {
        return Err(BrokerFault::Unreachable(format!("the worker before this one still consumes `{queue}`")));
    }
    tokio::time::sleep(GRACE).await;
    if inspect(channel, queue).await?.consumer_count() == 0 { Ok(()) } else { Err(shared(queue)) }
}

pub(super) fn shared(queue: &str) -> BrokerFault {
    BrokerFault::Refused(format!(
        "someone else consumes the queue `{queue}`, and each would get a part of its messages: stop that consumer, or \
         name the queue's `exchange:` in the source, which copies them"
    ))
}
