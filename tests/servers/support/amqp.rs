use lapin::{
    BasicProperties, Channel, Connection, ExchangeKind,
    message::Delivery,
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use std::sync::LazyLock;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// An application's connection to RabbitMQ. Every call blocks until the broker has answered.
pub struct Amqp {
    connection: Connection,
    pub channel: Channel,
}

/// Waits for one of lapin's calls.
#[track_caller]
pub fn wait<T>(call: impl Future<Output = lapin::Result<T>>) -> T {
    RUNTIME.block_on(call).unwrap()
}

impl Amqp {
    pub fn connect(url: &str) -> Self {
        let connection = wait(Connection::connect(url, Default::default()));
        let channel = wait(connection.create_channel());
        wait(channel.confirm_select(Default::default()));
        Self { connection, channel }
    }

    pub fn publish(&self, exchange: &str, routing_key: &str, body: impl AsRef<[u8]>, properties: BasicProperties) {
        self.publish_all(exchange, [(routing_key, body, properties)]);
    }

    /// Publishes routing keys, bodies and properties in order, and waits for the confirms.
    pub fn publish_all(
        &self,
        exchange: &str,
        messages: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>, BasicProperties)>,
    ) {
        let send = async |key: &str, body: &[u8], properties| {
            self.channel.basic_publish(exchange.into(), key.into(), Default::default(), body, properties).await?.await
        };
        let messages: Vec<_> = messages.into_iter().collect();
        let sent = messages.iter().map(|(key, body, properties)| send(key.as_ref(), body.as_ref(), properties.clone()));
        assert!(wait(futures_util::future::try_join_all(sent)).iter().all(lapin::Confirmation::is_ack));
    }

    pub fn open_channel(&self) -> Channel {
        wait(self.connection.create_channel())
    }

    /// `None` if there is no such queue.
    pub fn inspect(&self, queue: &str) -> Option<lapin::Queue> {
        let channel = self.open_channel();
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        RUNTIME.block_on(channel.queue_declare(queue.into(), passive, Default::default())).ok()
    }

    pub fn is_consumed(&self, queue: &str) -> bool {
        self.inspect(queue).is_some_and(|queue| queue.consumer_count() > 0)
    }

    pub fn declare_exchange(&self, name: &str, kind: ExchangeKind) {
        wait(self.channel.exchange_declare(name.into(), kind, Default::default(), Default::default()));
    }

    pub fn declare_queue(&self, name: &str) {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        wait(self.channel.queue_declare(name.into(), durable, Default::default()));
    }

    /// A new queue that gets what the exchange routes by `pattern`, and goes with this connection.
    pub fn listen(&self, exchange: &str, pattern: &str) -> String {
        let private = QueueDeclareOptions { exclusive: true, ..Default::default() };
        let queue = wait(self.channel.queue_declare("".into(), private, Default::default())).name().clone();
        wait(self.channel.queue_bind(
            queue.clone(),
            exchange.into(),
            pattern.into(),
            Default::default(),
            Default::default(),
        ));
        queue.to_string()
    }

    pub fn try_take(&self, queue: &str) -> Option<Delivery> {
        wait(self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true })).map(|found| found.delivery)
    }

    /// The queue's next message, once there is one.
    #[track_caller]
    pub fn take(&self, queue: &str) -> Delivery {
        super::eventually_some(&format!("a message is in {queue}"), || self.try_take(queue))
    }
}

pub fn with_id(id: impl ToString) -> BasicProperties {
    BasicProperties::default().with_message_id(id.to_string().into())
}

pub fn headers<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in entries {
        table.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    table
}

/// A header that is text.
pub fn header(delivery: &Delivery, name: &str) -> Option<String> {
    Some(delivery.properties.headers().as_ref()?.inner().get(name)?.as_long_string()?.to_string())
}
