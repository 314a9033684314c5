use super::{Reason, Rejection};
use crate::{
    Millis,
    feel::{Json, Text, Value},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The largest body that is read.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// Of a name or an id. The journal and every list repeat them, while AMQP allows 255 bytes.
const MAX_ID_BYTES: usize = 4 << 10;
/// Of each other part of the envelope, which is kept with a message but not counted among the buffer's bytes.
const MAX_PART_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub name: Text,
    pub id: Option<Text>,
    /// CloudEvents' `source`: ids from different sources are different ids.
    pub id_source: Option<Text>,
    pub key: Option<Text>,
    pub ttl: Option<Millis>,
    pub payload: Json,
    /// A JSON object.
    pub headers: Option<Json>,
    pub exchange: Option<Text>,
    pub routing_key: Option<Text>,
    pub reply_to: Option<Text>,
    pub correlation_id: Option<Text>,
    pub timestamp: Option<Millis>,
    pub traceparent: Option<Text>,
    /// It came from an exchange that is not ours, where names that nobody listens for are normal.
    pub foreign: bool,
    pub original: Original,
}

/// What the dead queue needs to get a message back unchanged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Original {
    /// The transport's own encoding of the properties; empty if it has none.
    pub properties: Bytes,
    /// The body, unless it is exactly the payload's text.
    pub body: Option<Bytes>,
}

impl Message {
    pub fn new(name: impl Into<Text>, payload: Json) -> Self {
        Self {
            name: name.into(),
            id: None,
            id_source: None,
            key: None,
            ttl: None,
            payload,
            headers: None,
            exchange: None,
            routing_key: None,
            reply_to: None,
            correlation_id: None,
            timestamp: None,
            traceparent: None,
            foreign: false,
            original: Original::default(),
        }
    }

    /// The body as it was sent.
    pub fn body(&self) -> &[u8] {
        self.original.body.as_deref().unwrap_or(self.payload.as_str().as_bytes())
    }

    /// Refuses an envelope with a part that is past its limit, and cuts that part short so that it can be kept as dead.
    pub fn bound_envelope(&mut self) -> Result<(), Rejection> {
        let mut verdict = Ok(());
        let mut is_past = |part: &str, bytes: usize, most: usize| {
            if bytes > most {
                let detail = format!("`{part}` has {bytes} bytes, and the limit is {most}");
                verdict = Err(Rejection::new(Reason::TooLarge, detail));
            }
            bytes > most
        };
        self.headers.take_if(|headers| is_past("headers", headers.as_str().len(), MAX_PART_BYTES));
        for (part, text, most) in [
            ("name", Some(&mut self.name), MAX_ID_BYTES),
            ("id", self.id.as_mut(), MAX_ID_BYTES),
            ("source", self.id_source.as_mut(), MAX_PART_BYTES),
            ("key", self.key.as_mut(), MAX_PART_BYTES),
            ("reply_to", self.reply_to.as_mut(), MAX_PART_BYTES),
            ("correlation_id", self.correlation_id.as_mut(), MAX_PART_BYTES),
            ("traceparent", self.traceparent.as_mut(), MAX_PART_BYTES),
        ] {
            if let Some(text) = text.filter(|text| is_past(part, text.len(), most)) {
                // It stays past the limit, so it is never taken for the id of a message that was let in.
                *text = [&text[..text.ceil_char_boundary(most)], "…"].into_iter().collect();
            }
        }
        verdict
    }

    /// `payload` or `envelope`: the names that mean the same in every filter and mapping.
    pub fn reserved(&self, name: &str) -> Option<Value> {
        match name {
            "payload" => Some(self.payload.value()),
            "envelope" => Some(self.envelope()),
            _ => None,
        }
    }

    fn envelope(&self) -> Value {
        let text = |text: &Option<Text>| text.as_deref().map_or(Value::Null, Value::text);
        let timestamp = self.timestamp.and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
        let fields = [
            ("name", Value::text(&self.name)),
            ("id", text(&self.id)),
            ("key", text(&self.key)),
            ("headers", self.headers.clone().unwrap_or_else(Json::empty_object).value()),
            ("exchange", text(&self.exchange)),
            ("routing_key", text(&self.routing_key)),
            ("correlation_id", text(&self.correlation_id)),
            ("timestamp", timestamp.map_or(Value::Null, |at| Value::text(&at.to_string()))),
        ];
        Value::context(fields.map(|(name, value)| (Text::const_new(name), value)))
    }
}

/// A message as Filters 1 and 2 see it: a bare name is a field of the payload.
impl crate::feel::Scope for Message {
    fn get(&self, name: &str) -> Option<Value> {
        self.reserved(name).or_else(|| self.payload.field(name))
    }
}

/// Names one attempt at a job. As text it is the job's `correlation_id`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobRef {
    pub instance: u64,
    pub job: u64,
}

impl std::fmt::Display for JobRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "job-{}-{}", self.instance, self.job)
    }
}

impl JobRef {
    pub fn parse(text: &str) -> Option<Self> {
        let (instance, job) = text.strip_prefix("job-")?.split_once('-')?;
        Some(Self { instance: instance.parse().ok()?, job: job.parse().ok()? })
    }
}

/// What a worker says of a job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Answer {
    /// With an object of variables.
    Complete(Json),
    Fail {
        reason: String,
    },
    Error {
        code: Text,
        variables: Option<Json>,
    },
    Unavailable {
        reason: String,
    },
}
