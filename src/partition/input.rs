//! What a partition is given, and what it gives back.

use super::{Hop, Neighbours};
use crate::{
    Millis,
    engine::InstanceId,
    feel::{Json, Text},
    files::SourceFile,
    message::{Answer, JobRef, Message, Outcome, Outgoing, Reason, Rejection},
    state::Seat,
    store::Writes,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Input {
    /// `redelivered` says that the broker gave it before, and that it may have taken effect then.
    Message {
        message: Arc<Message>,
        redelivered: bool,
    },
    /// A message that is dead on arrival, or a thrown one that came back as unroutable.
    Rejected {
        message: Arc<Message>,
        rejection: Rejection,
        redelivered: bool,
    },
    /// A message that a source's `when` refused.
    Ignored {
        message: Arc<Message>,
    },
    /// `message` is the answer as it came, for the dead queue.
    Answer {
        job: JobRef,
        answer: Answer,
        message: Arc<Message>,
    },
    /// Everything that was in the inbox at `until` has been applied, so what was due by then may happen.
    Due {
        until: Millis,
    },
    Command(Command),
    /// A message that its sender gives to each of its partitions, as so many deployments have it.
    Routed {
        message: Arc<Message>,
        deployments: usize,
    },
    /// From another partition.
    Forwarded(Box<Hop>),
}

impl Input {
    /// The message, if this is one that comes from outside, fit or not.
    pub fn outside_message(&self) -> Option<&Arc<Message>> {
        match self {
            Self::Message { message, .. } | Self::Rejected { message, .. } | Self::Ignored { message } => Some(message),
            _ => None,
        }
    }

    /// The input for a message that was `read` with this result.
    pub fn arrived(mut message: Message, read: Result<(), Rejection>) -> Self {
        let read = read.and(message.bound_envelope());
        let (message, redelivered) = (Arc::new(message), false);
        match read {
            Ok(()) => Self::Message { message, redelivered },
            Err(rejection) => Self::Rejected { message, rejection, redelivered },
        }
    }
}

impl Input {
    /// How many deployments the partition must know before it takes this.
    pub(super) fn deployments(&self) -> usize {
        match self {
            Self::Routed { deployments, .. } => *deployments,
            Self::Forwarded(hop) => hop.header.deployments,
            _ => 0,
        }
    }
}

/// What an operator can ask for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    /// Models and rule files. Those of a worker that starts are `at_start`: they never roll anything back.
    Deploy {
        files: Vec<Arc<SourceFile>>,
        at_start: bool,
    },
    Cancel(Target),
    Suspend(Target),
    Resume(Target),
    Raise {
        target: Target,
        name: Text,
    },
    /// Sets `variables`, if any, then replays one hold of each instance, or all of them.
    Replay {
        target: Target,
        hold: Option<u64>,
        variables: Option<Json>,
    },
    SetVariables {
        target: Target,
        variables: Json,
    },
    /// Moves instances to a version of their process, by default the newest.
    Migrate {
        target: Target,
        to: Option<u32>,
        renames: Vec<(Text, Text)>,
    },
    /// Sends a dead message through correlation again, by its internal id.
    RetryDead(u64),
    DropDead(u64),
    /// Stops or resumes the firing of timers.
    PauseScheduler(bool),
}

/// The instances that a command is for. Callers page through larger sets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Target {
    Instances(Vec<InstanceId>),
    Tag(Text),
}

/// The result of one input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    Message(MessageRecord),
    /// The message is committed, but its many receivers are served in slices; its outcome follows in the journal.
    Accepted {
        number: u64,
    },
    /// The message is committed, and on its way to another partition, where it gets its outcome.
    Forwarded {
        partition: u32,
    },
    /// Every process of the files, and whether this made a new version. Only the leading partition lists them.
    Deployed(Vec<Deployed>),
    /// How many instances or messages a command changed, and why it left the others.
    Done {
        changed: usize,
        refused: Vec<(u64, String)>,
    },
    Refused(String),
}

impl Reply {
    pub(super) fn done(changed: usize) -> Self {
        Self::Done { changed, refused: Vec::new() }
    }
}

/// A process of a deployment.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Deployed {
    #[schema(value_type = String)]
    pub process: Text,
    pub version: u32,
    pub is_new: bool,
}

/// The public `message` record.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct MessageRecord {
    /// The internal id, which every message has.
    pub number: u64,
    #[schema(value_type = Option<String>)]
    pub id: Option<Text>,
    #[schema(value_type = String)]
    pub name: Text,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// What a batch did. Nothing of it may be acked, answered or published before `writes` is committed.
#[derive(Debug, Default)]
pub struct Batch {
    /// How many of the inputs, from the front, this commit holds. The others must be given again.
    pub consumed: usize,
    /// One for each consumed input.
    pub replies: Vec<Reply>,
    pub writes: Writes,
    /// Not part of `writes`: the caller adds them to the commit in the way that its transport needs.
    pub outgoing: Vec<Outgoing>,
}

/// The settings that change what a partition does.
#[derive(Debug, Clone)]
pub struct Settings {
    /// How long an early message is buffered, unless it or its event says.
    pub ttl: Millis,
    pub duplicate_window: Millis,
    /// The most messages that the buffer holds.
    pub buffer_limit: u64,
    /// The most bytes of bodies that the buffer holds.
    pub buffer_bytes: u64,
    /// The most entries that the journal keeps.
    pub journal_limit: u64,
    /// The most dead messages that stay listed; the dead queue keeps all.
    pub dead_limit: u64,
    /// Without a broker, jobs and sent messages wait in the store.
    pub has_broker: bool,
    /// The most sent messages that the store keeps.
    pub sent_limit: u64,
    pub finished_limit: u64,
    pub finished_retention: Millis,
    /// How often a failed job is tried again.
    pub retries: u32,
    /// The kinds of milestone that are published.
    pub milestones: Vec<Text>,
    pub cache_bytes: usize,
    /// How many elements may be entered without a wait, or messages thrown in a chain, before it is taken to be endless.
    pub loop_limit: u64,
    /// How many steps (receivers, candidates, expiries) one commit holds before long work is cut.
    pub slice: usize,
    /// Which partition a worker takes this to be. A store that says otherwise is refused when the worker starts.
    pub seat: Seat,
    pub neighbours: Neighbours,
}

impl Default for Settings {
    fn default() -> Self {
        const HOUR: Millis = 3_600_000;
        Self {
            ttl: HOUR,
            duplicate_window: HOUR,
            buffer_limit: 2_000_000,
            buffer_bytes: 2 << 30,
            journal_limit: 100_000,
            dead_limit: 100_000,
            has_broker: true,
            sent_limit: 1_000_000,
            finished_limit: 100_000,
            finished_retention: 24 * HOUR,
            retries: 5,
            milestones: Vec::new(),
            cache_bytes: 24 << 20,
            loop_limit: 100_000,
            slice: 10_000,
            seat: Seat::default(),
            neighbours: Neighbours::default(),
        }
    }
}
