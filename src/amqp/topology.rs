//! Our exchanges and queues: their names, and how they are declared.

use super::{
    BrokerFault,
    connection::{Connection, soft_error},
    encode::short,
    headers,
    routes::Routes,
};
use lapin::{
    ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    protocol::AMQPSoftError,
    types::{AMQPValue, FieldTable, ShortString},
};

/// Without a limit RabbitMQ 4 drops a message after 20 redeliveries, and 3.10 takes -1 for "at once".
const DELIVERY_LIMIT: i32 = 1_000_000;

#[derive(Debug, Clone)]
pub struct Names {
    namespace: String,
    pub incoming: ShortString,
    pub outgoing: ShortString,
    pub events: ShortString,
    pub inbox: ShortString,
    /// A queue, and an exchange in front of it so that a dead message keeps its routing key.
    pub dead: ShortString,
    /// The exchange by which partitions and workers reach each other.
    pub hop: ShortString,
}

impl Names {
    pub fn new(namespace: &str) -> Result<Self, String> {
        let is_plain = |character: char| character.is_alphanumeric() || "-_.:".contains(character);
        if !(1..=100).contains(&namespace.len()) || !namespace.chars().all(is_plain) {
            return Err(format!("the namespace {namespace:?} must be 1 to 100 letters, digits, `-`, `_`, `.` and `:`"));
        } else if namespace == "amq" || namespace.starts_with("amq.") {
            return Err("RabbitMQ keeps names that begin with `amq.` for itself: choose another namespace".into());
        }
        let [incoming, outgoing, events, inbox, dead, hop] =
            ["in", "out", "events", "inbox", "dead", "hop"].map(|name| format!("{namespace}.{name}").into());
        Ok(Self { namespace: namespace.into(), incoming, outgoing, events, inbox, dead, hop })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The inbox of one of several partitions.
    pub fn inbox_of(&self, partition: u32) -> ShortString {
        format!("{}.{partition}", self.inbox).into()
    }

    /// The exchange in front of it.
    pub fn incoming_of(&self, partition: u32) -> ShortString {
        format!("{}.{partition}", self.incoming).into()
    }

    /// Whether an exchange is one of those that applications publish to.
    pub(super) fn is_incoming(&self, exchange: &[u8]) -> bool {
        match exchange.strip_prefix(self.incoming.as_str().as_bytes()) {
            Some([b'.', number @ ..]) => !number.is_empty() && number.iter().all(u8::is_ascii_digit),
            rest => rest.is_some_and(<[u8]>::is_empty),
        }
    }

    /// A worker's queue for calls.
    pub(super) fn line(&self, id: uuid::Uuid) -> ShortString {
        format!("{}.worker.{id}", self.namespace).into()
    }

    pub fn jobs(&self, job_type: &str) -> Result<ShortString, String> {
        short("job queue's name", &format!("{}.jobs.{job_type}", self.namespace))
    }
}

/// Declares all but the job queues. The inbox is bound last: once it takes messages, all else is there.
pub(super) async fn declare(connection: &Connection, routes: &Routes) -> Result<(), BrokerFault> {
    let (names, channel) = (&routes.names, connection.create_channel().await?);
    let mut arguments = quorum();
    arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
    let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
    for partition in routes.declared.clone() {
        let (queue, exchange) = (names.inbox_of(partition), names.incoming_of(partition));
        channel.queue_declare(queue.clone(), durable(), arguments.clone()).await?;
        let bindings =
            [(&names.hop, ExchangeKind::Direct, &*partition.to_string()), (&exchange, ExchangeKind::Topic, "#")];
        for (exchange, kind, key) in bindings {
            channel.exchange_declare(exchange.clone(), kind, options, Default::default()).await?;
            channel
                .queue_bind(queue.clone(), exchange.clone(), key.into(), Default::default(), Default::default())
                .await?;
        }
    }
    channel.queue_declare(names.inbox.clone(), durable(), arguments).await?;
    declare_outlet(connection, names.dead.clone()).await?;
    let exchanges = [
        (&names.dead, ExchangeKind::Fanout, Some(&names.dead)),
        (&names.outgoing, ExchangeKind::Topic, None),
        (&names.events, ExchangeKind::Topic, None),
        (&names.incoming, ExchangeKind::Topic, Some(&names.inbox)),
    ];
    for (exchange, kind, queue) in exchanges {
        channel.exchange_declare(exchange.clone(), kind, options, Default::default()).await?;
        if let Some(queue) = queue {
            channel
                .queue_bind(queue.clone(), exchange.clone(), "#".into(), Default::default(), Default::default())
                .await?;
        }
    }
    for (exchange, pattern, _) in routes.bindings() {
        let name = short("source's exchange", exchange).map_err(BrokerFault::Refused)?;
        let pattern = short("pattern", pattern).map_err(BrokerFault::Refused)?;
        let bound =
            channel.queue_bind(names.inbox.clone(), name, pattern, Default::default(), Default::default()).await;
        bound.map_err(|error| missing(error, "exchange", exchange))?;
    }
    Ok(channel.close(200, "done".into()).await?)
}

/// Declares a queue that others consume. One of them may have declared it first, in another way, and it serves too.
pub(super) async fn declare_outlet(connection: &Connection, queue: ShortString) -> Result<(), BrokerFault> {
    let channel = connection.create_channel().await?;
    match channel.queue_declare(queue.clone(), durable(), quorum()).await {
        Ok(_) => channel.close(200, "done".into()).await?,
        Err(error) if soft_error(&error) == Some(&AMQPSoftError::PRECONDITIONFAILED) => {
            tracing::warn!(%queue, "using a queue that was declared with other settings; it is as durable as they are");
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

/// How many messages wait in a queue, and how many consumers it has.
pub(super) async fn inspect(channel: &lapin::Channel, queue: &str) -> Result<lapin::Queue, BrokerFault> {
    let name = short("source's queue", queue).map_err(BrokerFault::Refused)?;
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(name, passive, Default::default()).await.map_err(|error| missing(error, "queue", queue))
}

fn missing(error: lapin::Error, what: &str, name: &str) -> BrokerFault {
    match soft_error(&error) {
        Some(AMQPSoftError::NOTFOUND) => BrokerFault::Refused(format!(
            "RabbitMQ has no {what} `{name}`: a source takes in what exists, so declare it first, or mend the name"
        )),
        _ => error.into(),
    }
}

fn durable() -> QueueDeclareOptions {
    QueueDeclareOptions { durable: true, ..Default::default() }
}

fn quorum() -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), headers::text("quorum"));
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(DELIVERY_LIMIT));
    arguments
}
