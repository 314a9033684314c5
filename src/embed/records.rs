//! What an embedding program sends and gets.

use super::{Error, failed};
use crate::{
    Millis,
    feel::Json,
    manager::{InstanceRecord, JobView},
    message::{self, Outcome, Reason},
    partition::{Input, MessageRecord},
};
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, time::Duration};

/// A business event.
#[derive(Debug, Clone)]
pub struct Message {
    envelope: message::Message,
    body: Vec<u8>,
}

impl Message {
    /// Fails only if the payload cannot be written as JSON.
    pub fn new(name: &str, payload: &impl Serialize) -> Result<Self, Error> {
        Ok(Self {
            envelope: message::Message::new(name, Json::null()),
            body: serde_json::to_vec(payload).map_err(failed)?,
        })
    }

    /// With an id, sending it again is harmless, and [`Correlay::why`](super::Correlay::why) finds it.
    pub fn with_id(mut self, id: &str) -> Self {
        self.envelope.id = Some(id.into());
        self
    }

    /// The correlation key, for an event with a Camunda subscription.
    pub fn with_key(mut self, key: &str) -> Self {
        self.envelope.key = Some(key.into());
        self
    }

    /// How long it is buffered if it comes early.
    pub fn with_ttl(mut self, ttl: Duration) -> Self {
        self.envelope.ttl = Some(ttl.as_millis().try_into().unwrap_or(Millis::MAX));
        self
    }

    pub(super) fn into_input(mut self) -> Input {
        let read = self.envelope.read(self.body.into(), None);
        Input::arrived(self.envelope, read)
    }
}

/// What became of a message when it came. A buffered one has another outcome later.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Receipt {
    pub outcome: Outcome,
    /// Why it is dead.
    pub reason: Option<Reason>,
    /// The cause, in words.
    pub detail: Option<String>,
}

impl From<MessageRecord> for Receipt {
    fn from(MessageRecord { outcome, reason, detail, .. }: MessageRecord) -> Self {
        Self { outcome, reason, detail }
    }
}

/// One run of a process.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Instance {
    pub id: String,
    pub process: String,
    pub version: u32,
    pub tags: Vec<String>,
    /// An element id for each open event and each offered job.
    pub waiting: Vec<String>,
    /// An element id for each token on hold.
    pub on_hold: Vec<String>,
    variables: Json,
}

impl Instance {
    /// The top-level variables, as a type of yours or as a `serde_json::Value`.
    pub fn variables<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.variables.as_str()).map_err(failed)
    }
}

impl From<InstanceRecord> for Instance {
    fn from(InstanceRecord { id, process, version, tags, waiting, on_hold, variables, .. }: InstanceRecord) -> Self {
        Self { id, process, version, tags, waiting, on_hold, variables }
    }
}

/// Work that a task offers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Job {
    /// The same if this attempt is given out again.
    pub id: String,
    /// Counts from 1.
    pub attempt: u32,
    /// The task's headers.
    pub headers: BTreeMap<String, String>,
    variables: Json,
}

impl Job {
    /// The variables that the task sees, as a type of yours or as a `serde_json::Value`.
    pub fn variables<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.variables.as_str()).map_err(failed)
    }
}

impl From<JobView> for Job {
    fn from(JobView { id, attempt, headers, variables, .. }: JobView) -> Self {
        Self { id, attempt, headers, variables }
    }
}
