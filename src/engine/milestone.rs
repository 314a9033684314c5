//! What the engine announces, and what a listener may ask of it in return.

use super::{Instance, Version};
use crate::{
    feel::{Env, Json, Scope, Text},
    message::named,
    model::{Element, ElementIx},
};
use serde::{Deserialize, Serialize};
use std::fmt;

named! {
    /// A moment in the life of an instance or a task.
    MilestoneKind {
        InstanceStart = "instance-start",
        InstanceEnd = "instance-end",
        InstanceCancel = "instance-cancel",
        TaskStart = "task-start",
        TaskEnd = "task-end",
        TaskAbort = "task-abort",
        ResourceUnavailable = "resource-unavailable",
        TaskTimeout = "task-timeout",
        ConstraintViolation = "constraint-violation",
        External = "external",
        Select = "select",
    }
}

pub struct Milestone<'a> {
    pub kind: MilestoneKind,
    pub instance: &'a Instance,
    pub task: Option<&'a Element>,
    /// The name of an exception from outside.
    pub name: Option<&'a str>,
    /// A worker's reason for failing.
    pub reason: Option<&'a str>,
    /// The variables that the task sees, else those of the instance.
    pub variables: &'a dyn Scope,
    pub env: Env,
}

#[derive(Debug, Default)]
pub struct Reaction {
    /// A name and a body to publish.
    pub publish: Option<(Text, Json)>,
    /// How the listener decided, for the history.
    pub account: Option<Text>,
    /// The procedure to run. Without any action, the engine goes on as if nobody listened.
    pub actions: Vec<Action>,
}

pub trait Listener {
    /// Asked first, so that a milestone that nobody wants is never built.
    fn wants(&self, version: &Version, kind: MilestoneKind) -> bool;

    /// The tasks of which it wants this kind; `None` for all.
    fn only_tasks(&self, _: &Version, _: MilestoneKind) -> Option<Vec<ElementIx>> {
        None
    }

    fn hear(&self, milestone: &Milestone) -> Reaction;
}

/// Nobody listens.
impl Listener for () {
    fn wants(&self, _: &Version, _: MilestoneKind) -> bool {
        false
    }

    fn hear(&self, _: &Milestone) -> Reaction {
        Reaction::default()
    }
}

named! {
    /// What an action applies to.
    Subject {
        Task = "task",
        Instance = "instance",
    }
}

/// One step of a procedure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Suspend(Subject),
    Continue(Subject),
    Remove(Subject),
    Restart,
    ForceComplete,
    ForceFail,
    Compensate(Vec<Text>),
    Replace(Text),
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Suspend(subject) => write!(f, "suspend {subject}"),
            Self::Continue(subject) => write!(f, "continue {subject}"),
            Self::Remove(subject) => write!(f, "remove {subject}"),
            Self::Restart => f.write_str("restart task"),
            Self::ForceComplete => f.write_str("force-complete task"),
            Self::ForceFail => f.write_str("force-fail task"),
            Self::Compensate(processes) => write!(f, "compensate {}", processes.join(" ")),
            Self::Replace(process) => write!(f, "replace {process}"),
        }
    }
}
