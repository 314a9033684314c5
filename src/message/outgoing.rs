use super::{JobRef, Message, Rejection, Variables};
use crate::feel::{Json, Text};
use serde::{Deserialize, Serialize};

/// Something to publish once its batch is committed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outgoing {
    /// Unique and increasing within a partition; the `message_id` is made from it.
    pub serial: u64,
    pub traceparent: Option<Text>,
    pub content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Content {
    /// Unless one of our processes has `taken` it, it is `unroutable` when no queue does.
    Thrown {
        name: Text,
        payload: Json,
        taken: bool,
    },
    Reply {
        to: Text,
        correlation_id: Option<Text>,
        name: Text,
        payload: Json,
    },
    Job(Box<JobOffer>),
    Dead {
        message: Box<Message>,
        rejection: Rejection,
    },
    Milestone {
        name: Text,
        body: Json,
    },
    /// For the inbox of another partition.
    Forward {
        to: u32,
        pack: bytes::Bytes,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobOffer {
    pub job: JobRef,
    pub job_type: Text,
    pub process: Text,
    pub element: Text,
    /// Counts from 1.
    pub attempt: u32,
    pub headers: Vec<(Text, Text)>,
    pub variables: Variables,
}

impl JobOffer {
    /// Takes out the variables that are worth storing once for all jobs that have them: every job of a multi-instance
    /// activity carries the whole collection.
    pub fn take_large_variables(&mut self) -> impl Iterator<Item = (Text, Json)> {
        const LARGE_BYTES: usize = 2048;
        self.variables.extract_if(.., |_, value| value.as_str().len() >= LARGE_BYTES)
    }
}
