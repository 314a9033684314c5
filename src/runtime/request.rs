//! What other threads ask of a writer, and how it can refuse.

use crate::{
    feel::Text,
    partition::{Command, Input, Reply},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::time::Instant;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

/// Inputs that are applied in order, with nothing else between them. They may take several commits.
#[derive(Debug, Default)]
pub struct Submission {
    pub inputs: Vec<Input>,
    /// A name and a value, stored in each of those commits with how many of the inputs are consumed so far.
    pub checkpoint: Option<(Text, Bytes)>,
    /// If given, the submission is refused unless this is still [`Handle::term`].
    pub term: Option<u64>,
}

impl From<Vec<Input>> for Submission {
    fn from(inputs: Vec<Input>) -> Self {
        Self { inputs, ..Self::default() }
    }
}

/// After any of these but `InDoubt`, nothing of the submission has taken effect or will.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum SubmitError {
    #[error("too much is waiting to be committed; try again shortly")]
    Overloaded,
    #[error("this worker stands by; the owner is {}", .owner.as_deref().unwrap_or("not yet known"))]
    Standby { owner: Option<String> },
    #[error("the lease has changed hands since this was prepared")]
    Stale,
    #[error("intake is paused")]
    Paused,
    #[error("{0}")]
    Unavailable(String),
    #[error("the server is stopping")]
    Stopping,
    #[error(
        "the worker stopped, lost its lease or found its store full while committing, so this may or may not take effect"
    )]
    InDoubt,
}

pub(super) type Outcome = Result<Vec<Reply>, SubmitError>;

/// A change to the runtime's own records that comes with a request.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Note {
    Checkpoint(Text, Bytes),
    Pause(bool),
}

pub(super) struct Request {
    pub inputs: Vec<Input>,
    pub note: Option<Note>,
    pub term: Option<u64>,
    pub received: Instant,
    pub answer: oneshot::Sender<Outcome>,
    pub room: OwnedSemaphorePermit,
}

impl Request {
    pub fn refuse(self, error: SubmitError) {
        // The caller may have gone away.
        let _ = self.answer.send(Err(error));
    }
}

pub(super) async fn answered(answer: Result<oneshot::Receiver<Outcome>, SubmitError>) -> Outcome {
    answer?.await.unwrap_or(Err(SubmitError::InDoubt))
}

/// The bytes that an input brings with it.
pub(super) fn size(input: &Input) -> usize {
    match input {
        Input::Command(Command::Deploy { files, .. }) => files.iter().map(|f| f.text.len()).sum(),
        _ => super::pending::message_of(input).map_or(0, |message| message.body().len()),
    }
}
