//! Tokens, and what they have open.

use super::{
    Phase,
    join::{Join, Lookout},
};
use crate::{
    Millis,
    engine::{Action, HoldKind, InstanceId, MilestoneKind, step::Step},
    feel::{Json, Text},
    message::Variables,
    model::ElementIx,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// One stay at one element. Its id is never used again, so a step that comes too late finds nobody.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    /// At the top, the start event at which the instance began.
    pub element: ElementIx,
    pub parent: u64,
    pub phase: Phase,
    pub variables: Variables,
    /// Its place in the collection, if it is one run of a multi-instance activity.
    pub position: Option<u32>,
    pub rare: Option<Box<Rare>>,
    /// By element, for inclusive joins; the runs of handlers stand under `None`.
    #[serde(skip)]
    pub children: BTreeSet<(Option<ElementIx>, u64)>,
    /// The ids of its waits, timers, conditions, job and holds.
    #[serde(skip)]
    pub owned: SmallVec<u64, 2>,
}

impl Token {
    pub fn new(parent: u64, element: ElementIx, phase: Phase) -> Self {
        let (variables, children, owned) = Default::default();
        Self { element, parent, phase, variables, position: None, rare: None, children, owned }
    }

    pub fn rare_mut(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub fn has_joins(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| !rare.joins.is_empty())
    }

    pub fn join(&self, gateway: ElementIx) -> Option<&Join> {
        self.rare.as_ref()?.joins.get(&gateway)
    }

    pub fn is_suspended(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.parked.is_some())
    }

    pub fn ticket(&self) -> Option<(u64, u64)> {
        self.rare.as_ref()?.ticket
    }

    /// Whether any child is not the run of a handler.
    pub fn has_own_flow(&self) -> bool {
        self.children.last().is_some_and(|(element, _)| element.is_some())
    }

    /// Whether a token of this scope is at the element, or waits to be joined there.
    pub fn occupies(&self, element: ElementIx) -> bool {
        self.children_at(element).next().is_some() || self.join(element).is_some()
    }

    pub fn lookout(&mut self) -> Option<&mut Lookout> {
        self.rare.as_mut()?.lookout.as_mut()
    }

    pub fn children_at(&self, element: ElementIx) -> impl Iterator<Item = u64> {
        self.children.range((Some(element), 0)..=(Some(element), u64::MAX)).map(|(_, id)| *id)
    }
}

/// What few tokens need.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rare {
    /// The gateways at which tokens of this scope wait.
    pub joins: BTreeMap<ElementIx, Join>,
    /// `None` until they are next tried, which is then done for all.
    #[serde(skip)]
    pub lookout: Option<Lookout>,
    /// Its key in the queue of isolated scopes.
    pub ticket: Option<(u64, u64)>,
    /// Set while the task is suspended: the steps that wait for it to continue.
    pub parked: Option<Vec<Step>>,
    /// The typed data objects that it has written.
    pub typed_writes: Vec<Text>,
    /// The procedure that handles a broken constraint of this task.
    pub violation: Option<u64>,
}

/// The progress of a multi-instance activity. Its elements and outputs are in the instance's slots.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Body {
    pub size: u32,
    pub started: u32,
    /// How many are still to be started.
    pub pending: u32,
    pub completed: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Undo {
    pub activity: ElementIx,
    pub handler: ElementIx,
    /// The variables of the scopes around the activity that have ended since.
    pub variables: Variables,
    /// What a sub-process's compensation handler may compensate in turn.
    pub inner: Vec<Undo>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Timer {
    pub token: u64,
    pub due: Millis,
    pub purpose: Purpose,
    /// How many timers in a row, up to this one, were due as soon as they were set.
    pub instant: u32,
    /// It came due during a suspension, and is off the schedule until that ends.
    pub overdue: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Purpose {
    Event { event: ElementIx, set_at: Millis, cycle: Option<Json> },
    Retry,
    Deadline,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Condition {
    pub token: u64,
    pub event: ElementIx,
}

/// A task's latest attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub token: u64,
    pub job_type: Text,
    pub attempt: u32,
    /// How many failures put it on hold.
    pub attempts: u32,
    pub failures: u32,
    /// The failures that a rule dealt with.
    pub excused: u32,
    pub state: JobState,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum JobState {
    Offered,
    /// Its answer has yet to take effect.
    Answered,
    /// It failed or was withdrawn, and the task needs another.
    Returned,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hold {
    pub token: u64,
    pub element: ElementIx,
    pub since: Millis,
    pub kind: HoldKind,
    pub reason: String,
    pub retry: Step,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub event: ElementIx,
    pub to: Text,
    pub correlation_id: Option<Text>,
}

/// The handling of one exception.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Procedure {
    /// The task, or the top. The procedure goes on even if the task ends.
    pub token: u64,
    pub kind: MilestoneKind,
    pub actions: VecDeque<Action>,
    /// The compensations that must end before the next action, and what they were given.
    pub awaited: Vec<InstanceId>,
    pub copy: Fingerprint,
    /// It has suspended the instance, and not continued it.
    pub suspends: bool,
}

impl Procedure {
    pub fn new(token: u64, kind: MilestoneKind, actions: Vec<Action>) -> Self {
        Self {
            token,
            kind,
            actions: actions.into(),
            awaited: Vec::new(),
            copy: Fingerprint::default(),
            suspends: false,
        }
    }
}

/// Hashes of a copy of the variables. Only what differs from it is merged back, so that a stale copy undoes nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint(BTreeSet<u64>);

impl Fingerprint {
    fn hash(name: &str, value: &Json) -> u64 {
        use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
        xxh3_64_with_seed(value.as_str().as_bytes(), xxh3_64(name.as_bytes()))
    }

    pub fn of(variables: &Variables) -> Self {
        Self(variables.iter().map(|(name, value)| Self::hash(name, value)).collect())
    }

    pub fn changed(&self, variables: &Variables) -> Variables {
        variables.entries().filter(|(name, value)| !self.0.contains(&Self::hash(name, value))).collect()
    }
}

/// Who started an instance, and waits for it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Caller {
    pub instance: InstanceId,
    pub role: Role,
    pub depth: u32,
    /// How many of the instances up to the outermost were started by rules.
    pub exception_depth: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Role {
    /// A call activity, or a task that the instance stands in for.
    Token(u64),
    Procedure(u64),
}
