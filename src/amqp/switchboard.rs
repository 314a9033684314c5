//! Calls from one worker to another. They go by the broker, since workers may not reach each other in any other way.

use super::{
    Address, BrokerFault, Names,
    connection::Connection,
    encode::{MOST_BODY_BYTES, Publication},
    outlet::send_all,
    topology::inspect,
};
use crate::lock;
use futures_util::{StreamExt, future::BoxFuture};
use lapin::{
    BasicProperties, Channel,
    message::Delivery,
    options::{BasicConsumeOptions, QueueDeclareOptions},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::oneshot;
use uuid::Uuid;

const RECONNECT: Duration = Duration::from_millis(500);
/// How long a call waits for its answer. The other worker may have died.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the worker that owns the partition cannot be reached through RabbitMQ")]
    NotSent,
    #[error(
        "this is too large to pass on to another worker ({0} bytes, and the limit is {MOST_BODY_BYTES}): send it in parts, or to the owner"
    )]
    TooLarge(usize),
    #[error("the call may or may not have arrived")]
    Unanswered,
}

/// One worker's line. Clones share it.
#[derive(Clone)]
pub struct Switchboard(Arc<Line>);

struct Line {
    address: Address,
    names: Names,
    worker: Uuid,
    channel: Mutex<Option<Channel>>,
    /// Who waits for an answer, by the call's id.
    waiting: Mutex<HashMap<String, oneshot::Sender<Vec<u8>>>>,
}

impl Switchboard {
    pub fn new(address: Address, names: Names, worker: Uuid) -> Self {
        Self(Arc::new(Line { address, names, worker, channel: Mutex::default(), waiting: Mutex::default() }))
    }

    /// Keeps the line connected, and has `answer` answer each call. It never ends.
    pub async fn listen(self, answer: impl Fn(Vec<u8>) -> BoxFuture<'static, Vec<u8>> + Send + Sync) {
        for attempt in 0..usize::MAX {
            if let Err(fault) = self.converse(attempt, &answer).await {
                // The writers warn of a lost broker.
                tracing::debug!("no line to the other workers: {fault}");
            }
            *lock(&self.0.channel) = None;
            lock(&self.0.waiting).clear();
            tokio::time::sleep(RECONNECT).await;
        }
    }

    /// The call arrives at most once.
    pub async fn call(&self, worker: Uuid, body: &[u8]) -> Result<Vec<u8>, CallError> {
        if body.len() > MOST_BODY_BYTES {
            return Err(CallError::TooLarge(body.len()));
        }
        let channel = lock(&self.0.channel).clone().ok_or(CallError::NotSent)?;
        let (id, (sender, answered)) = (Uuid::new_v4().to_string(), oneshot::channel());
        lock(&self.0.waiting).insert(id.clone(), sender);
        let properties = BasicProperties::default().with_correlation_id(id.as_str().into());
        let properties = properties.with_reply_to(self.0.worker.to_string().into());
        let exchange = async {
            // lapin may hand us the return of another call, so each is passed to its own caller.
            let returned = self.send(&channel, &worker.to_string(), properties, body).await;
            for message in returned.unwrap_or_default() {
                self.hand_over(&message.properties, Vec::new());
            }
            answered.await
        };
        let answer = tokio::time::timeout(PATIENCE, exchange).await;
        lock(&self.0.waiting).remove(&id);
        match answer {
            Ok(Ok(body)) if body.is_empty() => Err(CallError::NotSent),
            Ok(Ok(body)) => Ok(body),
            _ => Err(CallError::Unanswered),
        }
    }

    /// How many messages wait for one of several partitions, if the broker tells.
    pub async fn backlog(&self, partition: u32) -> Option<u64> {
        let (names, channel) = (&self.0.names, lock(&self.0.channel).clone()?);
        let mut backlog = 0;
        for queue in (partition == 0).then(|| names.inbox.clone()).into_iter().chain([names.inbox_of(partition)]) {
            backlog += u64::from(inspect(&channel, queue.as_str()).await.ok()?.message_count());
        }
        Some(backlog)
    }

    async fn converse(
        &self,
        attempt: usize,
        answer: &(impl Fn(Vec<u8>) -> BoxFuture<'static, Vec<u8>> + Sync),
    ) -> Result<(), BrokerFault> {
        let Line { address, names, worker, .. } = &*self.0;
        let name = format!("correlay {} switchboard", names.namespace());
        let connection = Connection::open(address, attempt, &name, None).await?;
        let channel = connection.confirming_channel().await?;
        // The broker may not have noticed yet that the last connection, with its queue, is gone.
        let queue = names.line(Uuid::new_v4());
        let private = QueueDeclareOptions { exclusive: true, ..Default::default() };
        channel.queue_declare(queue.clone(), private, Default::default()).await?;
        let key = worker.to_string().into();
        channel.queue_bind(queue.clone(), names.hop.clone(), key, Default::default(), Default::default()).await?;
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut deliveries = channel.basic_consume(queue, "".into(), options, Default::default()).await?;
        *lock(&self.0.channel) = Some(channel.clone());

        while let Some(Delivery { exchange, properties, data, .. }) = deliveries.next().await.transpose()? {
            match properties.reply_to().clone() {
                _ if exchange != names.hop => {}
                None => self.hand_over(&properties, data),
                Some(caller) => {
                    let (line, channel, answering) = (self.clone(), channel.clone(), answer(data));
                    let id = properties.correlation_id().clone().unwrap_or_default();
                    let properties = BasicProperties::default().with_correlation_id(id);
                    // If this fails, the caller's patience ends.
                    tokio::spawn(
                        async move { line.send(&channel, caller.as_str(), properties, &answering.await).await },
                    );
                }
            }
        }
        Ok(())
    }

    /// Only a call, which has a `reply_to`, comes back if its worker has no line.
    async fn send(
        &self,
        channel: &Channel,
        worker: &str,
        properties: BasicProperties,
        body: &[u8],
    ) -> Result<Vec<lapin::message::BasicReturnMessage>, BrokerFault> {
        let (exchange, mandatory) = (self.0.names.hop.clone(), properties.reply_to().is_some());
        let publication =
            Publication { exchange, routing_key: worker.into(), mandatory, properties, body: body.into() };
        send_all(channel, vec![publication]).await
    }

    fn hand_over(&self, properties: &BasicProperties, answer: Vec<u8>) {
        let id = properties.correlation_id().as_ref();
        if let Some(caller) = id.and_then(|id| lock(&self.0.waiting).remove(id.as_str())) {
            // The caller may have gone away.
            let _ = caller.send(answer);
        }
    }
}
