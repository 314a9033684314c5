//! Declares our exchanges and queues.

use super::{
    BrokerFault,
    connection::{Connection, soft_error},
    headers,
    properties::short,
    routes::Routes,
};
use lapin::{
    Channel, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    protocol::AMQPSoftError,
    types::{AMQPValue, FieldTable, ShortString},
};

/// Without a limit RabbitMQ 4 drops a message after 20 redeliveries, and 3.10 takes -1 for "at once".
const DELIVERY_LIMIT: i32 = 1_000_000;

/// Declares all but the job queues. The inbox is bound last: once it takes messages, all else is there.
pub(super) async fn declare(connection: &Connection, routes: &Routes) -> Result<(), BrokerFault> {
    let (names, channel) = (&routes.names, connection.create_channel().await?);
    let mut arguments = quorum();
    arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
    for partition in routes.declared.clone() {
        let (queue, exchange) = (names.inbox_of(partition), names.incoming_of(partition));
        channel.queue_declare(queue.clone(), QueueDeclareOptions::durable(), arguments.clone()).await?;
        let bindings =
            [(&names.hop, ExchangeKind::Direct, &*partition.to_string()), (&exchange, ExchangeKind::Topic, "#")];
        for (exchange, kind, key) in bindings {
            declare_exchange(&channel, exchange, kind).await?;
            bind(&channel, &queue, exchange, key.into()).await?;
        }
    }
    channel.queue_declare(names.inbox.clone(), QueueDeclareOptions::durable(), arguments).await?;
    declare_outlet(connection, names.dead.clone()).await?;
    let exchanges = [
        (&names.dead, ExchangeKind::Fanout, Some(&names.dead)),
        (&names.outgoing, ExchangeKind::Topic, None),
        (&names.events, ExchangeKind::Topic, None),
        (&names.incoming, ExchangeKind::Topic, Some(&names.inbox)),
    ];
    for (exchange, kind, queue) in exchanges {
        declare_exchange(&channel, exchange, kind).await?;
        if let Some(queue) = queue {
            bind(&channel, queue, exchange, "#".into()).await?;
        }
    }
    for (exchange, pattern, _) in routes.bindings() {
        let name = short("source's exchange", exchange).map_err(BrokerFault::Refused)?;
        let pattern = short("pattern", pattern).map_err(BrokerFault::Refused)?;
        bind(&channel, &names.inbox, &name, pattern).await.map_err(|error| missing(error, "exchange", exchange))?;
    }
    Ok(channel.close(200, "done".into()).await?)
}

/// Declares a queue that others consume. One of them may have declared it first, in another way, and it serves too.
pub(super) async fn declare_outlet(connection: &Connection, queue: ShortString) -> Result<(), BrokerFault> {
    let channel = connection.create_channel().await?;
    match channel.queue_declare(queue.clone(), QueueDeclareOptions::durable(), quorum()).await {
        Ok(_) => channel.close(200, "done".into()).await?,
        Err(error) if soft_error(&error) == Some(&AMQPSoftError::PRECONDITIONFAILED) => {
            tracing::warn!(%queue, "using a queue that was declared with other settings; it is as durable as they are");
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

/// How many messages wait in a queue, and how many consumers it has.
pub(super) async fn inspect(channel: &Channel, queue: &str) -> Result<lapin::Queue, BrokerFault> {
    let name = short("source's queue", queue).map_err(BrokerFault::Refused)?;
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(name, passive, Default::default()).await.map_err(|error| missing(error, "queue", queue))
}

async fn declare_exchange(channel: &Channel, name: &ShortString, kind: ExchangeKind) -> lapin::Result<()> {
    let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel.exchange_declare(name.clone(), kind, options, Default::default()).await
}

async fn bind(channel: &Channel, queue: &ShortString, exchange: &ShortString, key: ShortString) -> lapin::Result<()> {
    channel.queue_bind(queue.clone(), exchange.clone(), key, Default::default(), Default::default()).await
}

fn missing(error: lapin::Error, what: &str, name: &str) -> BrokerFault {
    match soft_error(&error) {
        Some(AMQPSoftError::NOTFOUND) => BrokerFault::Refused(format!(
            "RabbitMQ has no {what} `{name}`: a source takes in what exists, so declare it first, or mend the name"
        )),
        _ => error.into(),
    }
}

fn quorum() -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), headers::text("quorum"));
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(DELIVERY_LIMIT));
    arguments
}
