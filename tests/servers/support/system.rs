use super::{Amqp, Worker, amqp_url, eventually, namespace, redis_url};
use lapin::BasicProperties;
use redis::Commands;
use serde_json::Value;
use std::ffi::OsStr;

/// One namespace of a RabbitMQ and a Redis, seen through the public names alone.
pub struct System {
    pub namespace: String,
    pub amqp: Amqp,
    amqp_url: String,
    redis_url: String,
}

impl System {
    /// On the servers that tests share.
    pub fn shared() -> Self {
        Self::on(amqp_url(), redis_url())
    }

    pub fn on(amqp_url: String, redis_url: String) -> Self {
        Self { namespace: namespace(), amqp: Amqp::connect(&amqp_url), amqp_url, redis_url }
    }

    /// Starts a worker with these models and options, without waiting.
    pub fn spawn(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Worker {
        self.spawn_with(arguments, &[])
    }

    pub fn spawn_with(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        environment: &[(&str, &str)],
    ) -> Worker {
        let own = [
            ("CORRELAY_AMQP", &*self.amqp_url),
            ("CORRELAY_REDIS", &self.redis_url),
            ("CORRELAY_NAMESPACE", &self.namespace),
        ];
        Worker::spawn(arguments, &[&own, environment].concat())
    }

    /// Starts a worker, and waits until it consumes.
    #[track_caller]
    pub fn serve(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Worker {
        let mut worker = self.spawn(arguments);
        worker.await_log("connected to the broker");
        worker
    }

    /// The name of one of our exchanges or queues, such as `in` or `dead`.
    pub fn name(&self, rest: &str) -> String {
        format!("{}.{rest}", self.namespace)
    }

    pub fn key(&self, rest: &str) -> String {
        format!("{{{}:0}}:{rest}", self.namespace)
    }

    pub fn redis(&self) -> redis::Connection {
        redis::Client::open(&*self.redis_url).unwrap().get_connection().unwrap()
    }

    pub fn publish(&self, name: &str, body: impl AsRef<[u8]>, properties: BasicProperties) {
        self.amqp.publish(&self.name("in"), name, body, properties);
    }

    pub fn stat(&self, name: &str) -> u64 {
        self.redis().hget::<_, _, Option<u64>>(self.key("stats"), name).unwrap().unwrap_or_default()
    }

    /// Waits until the count has reached `count`, and fails if it is past it.
    #[track_caller]
    pub fn await_stat(&self, name: &str, count: u64) {
        eventually(&format!("`{name}` is {count}"), || self.stat(name) >= count);
        assert_eq!(self.stat(name), count, "{name}");
    }

    pub fn instance(&self, id: u64) -> Option<Value> {
        let stored: Option<String> = self.redis().get(self.key(&format!("instance:{id}"))).unwrap();
        stored.map(|json| serde_json::from_str(&json).unwrap())
    }

    /// The one running instance that carries the tag.
    #[track_caller]
    pub fn carrier(&self, tag: &str) -> Value {
        let ids: Vec<u64> = self.redis().smembers(self.key(&format!("tag:{tag}"))).unwrap();
        assert_eq!(ids.len(), 1, "the carriers of {tag}");
        self.instance(ids[0]).unwrap()
    }
}
