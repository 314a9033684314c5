//! What the engine is asked, what it needs, and what it tells.

use super::Instance;
use crate::{
    Millis,
    feel::{Json, Text},
    message::{Answer, JobOffer, Message},
    model::{Binding, ElementIx, Process},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub type InstanceId = u64;

/// One version of a process.
#[derive(Debug)]
pub struct Version {
    /// Counts from 1.
    pub number: u32,
    /// Shared by the versions that were deployed together.
    pub deployment: u32,
    /// Its place among all deployed versions.
    pub position: usize,
    /// Its process's place among the processes, by first deployment.
    pub process_position: usize,
    pub process: Process,
}

impl Version {
    /// The element with the id that `element` has in `later`, if this is a version of its process from the number
    /// `since` up to that one.
    pub fn counterpart(&self, later: &Self, element: ElementIx, since: u32) -> Option<ElementIx> {
        if self.position == later.position {
            return Some(element);
        }
        let is_between =
            self.process_position == later.process_position && (since..later.number).contains(&self.number);
        is_between.then(|| self.process.find(&later.process.element(element).id))?
    }
}

/// The partition, as the engine sees it.
pub trait Host {
    fn now(&self) -> Millis;

    /// For waits, timers, jobs and holds: it gives their order of age across instances.
    fn next_id(&mut self) -> u64;

    fn next_instance_id(&mut self) -> InstanceId;

    /// The version that `caller` starts when it names `process`.
    fn resolve(&self, process: &str, binding: &Binding, caller: &Version) -> Option<Arc<Version>>;

    /// Lends an instance, running or finished, until it is `put` back.
    fn take(&mut self, id: InstanceId) -> Option<Box<Instance>>;

    /// Stores an instance that was taken or is new.
    fn put(&mut self, instance: Box<Instance>);

    /// Counts a thrown message or signal; `false` once the chain is taken to be endless.
    fn may_throw(&mut self) -> bool;

    /// How many elements may be entered in a row without anything having to wait.
    fn loop_limit(&self) -> u64;

    /// How often a failed job is tried again, unless its task says.
    fn retries(&self) -> u32;

    fn emit(&mut self, effect: Effect);
}

/// The input behind a command, for the history and for tracing.
#[derive(Debug, Clone, Default)]
pub struct Cause {
    /// The internal id of the message, if it was one.
    pub message: Option<u64>,
    pub traceparent: Option<Text>,
}

#[derive(Debug)]
pub enum Command<'a> {
    /// `message` carries the first variables; `tags` are the instance's for life.
    Start {
        version: Arc<Version>,
        event: ElementIx,
        message: &'a Message,
        tags: Vec<Text>,
    },
    /// Gives a message or a signal to an open wait.
    Deliver {
        instance: InstanceId,
        wait: u64,
        message: &'a Message,
    },
    Fire {
        instance: InstanceId,
        timer: u64,
    },
    Answer {
        instance: InstanceId,
        job: u64,
        answer: &'a Answer,
    },
    /// Tries one hold again, or all of them.
    Replay {
        instance: InstanceId,
        hold: Option<u64>,
    },
    /// Writes an object's fields as variables: as the token of `hold` sees them, else at the top.
    SetVariables {
        instance: InstanceId,
        hold: Option<u64>,
        variables: &'a Json,
    },
    Cancel {
        instance: InstanceId,
    },
    Suspend {
        instance: InstanceId,
    },
    Resume {
        instance: InstanceId,
    },
    Raise {
        instance: InstanceId,
        name: &'a str,
    },
    /// `renames` maps old element ids to new ones; the others keep their ids.
    Migrate {
        instance: InstanceId,
        to: Arc<Version>,
        renames: &'a [(Text, Text)],
    },
}

/// A command did not apply, and changed nothing. It says what was expected and what was found.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Debug)]
pub enum Effect {
    /// A message or signal wait opened.
    WaitOpened {
        instance: InstanceId,
        wait: u64,
    },
    /// `filed` is the wait's own, handed back so that it can be taken out of the indexes.
    WaitClosed {
        instance: InstanceId,
        wait: u64,
        filed: Filed,
    },
    /// A write in the scope `scope` ([`Instance::TOP`] at the top) has changed a [reading](crate::model::Readings).
    ReadingChanged {
        instance: InstanceId,
        scope: u64,
        reading: usize,
    },
    TimerSet {
        instance: InstanceId,
        timer: u64,
        due: Millis,
    },
    /// It fired or was cancelled.
    TimerCleared {
        instance: InstanceId,
        timer: u64,
        due: Millis,
    },
    Held {
        instance: InstanceId,
        hold: u64,
        since: Millis,
    },
    Released {
        instance: InstanceId,
        hold: u64,
        since: Millis,
    },
    JobOffered(Box<JobOffer>),
    /// An offered job was answered or withdrawn.
    JobClosed {
        job: u64,
    },
    Thrown {
        name: Text,
        payload: Json,
    },
    Signalled {
        name: Text,
        payload: Json,
    },
    Replied {
        to: Text,
        correlation_id: Option<Text>,
        name: Text,
        payload: Json,
    },
    /// A milestone for listeners outside.
    Announced {
        name: Text,
        body: Json,
    },
}

/// Where correlation has indexed a wait. The engine only keeps it.
pub type Filed = smallvec::SmallVec<u64, 1>;

/// One open message or signal event in one instance.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wait {
    /// Stored as the wait's key.
    #[serde(skip)]
    pub id: u64,
    pub element: ElementIx,
    /// The token whose variables the event sees.
    pub scope: u64,
    /// The name of the message or signal, if the model computes it.
    pub name: Option<Text>,
    /// A subscription's correlation key.
    pub key: Option<Text>,
    pub filed: Filed,
}
