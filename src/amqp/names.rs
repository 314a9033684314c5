//! The one place that spells the names of our exchanges and queues.

use super::properties::short;
use lapin::types::ShortString;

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
