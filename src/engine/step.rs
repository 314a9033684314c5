//! The units of work.

use super::{InstanceId, MilestoneKind};
use crate::{
    feel::Text,
    message::{Answer, Message, Variables},
    model::ElementIx,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Something to do for one token. A step that fails has changed nothing that a second try would repeat.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Step {
    // The life cycle, in order.
    Enter(Data),
    /// Maps the inputs.
    Prepare(Data),
    /// Opens the boundary events and sets the deadline.
    Arm(Data),
    Execute(Data),
    /// Maps the outputs.
    Complete(Data),
    /// Takes the outgoing flows, even if a rule has made the task fail.
    Leave {
        succeeded: bool,
    },

    /// Writes what a scope's start event brought.
    Begin {
        start: ElementIx,
        data: Data,
    },
    /// Enables a scope's handlers, and starts its flow.
    Enable {
        start: ElementIx,
    },
    /// Looks whether a scope can go on, now that one of its tokens has moved or gone.
    Settle,
    /// Starts the next element of a multi-instance activity.
    Spawn,

    /// An event that the token listens for has happened.
    Catch {
        event: ElementIx,
        data: Data,
    },
    ConditionMet(u64),
    /// Goes on with `then`, unless the request conflicts with an older one.
    Admit {
        event: ElementIx,
        request: (u64, u64),
        then: Box<Step>,
    },

    Select,
    Offer,
    Answered {
        job: u64,
        answer: Box<Answer>,
    },
    /// A called instance has ended: with its variables, unless it was terminated.
    Returned {
        child: InstanceId,
        variables: Option<Arc<Variables>>,
    },

    Announce {
        kind: MilestoneKind,
        name: Option<Text>,
    },
    /// Runs a procedure's next actions.
    Act(u64),
    /// Like `Returned`, for an instance that a procedure waits for.
    Compensated {
        procedure: u64,
        child: InstanceId,
        variables: Option<Arc<Variables>>,
    },
    Finish,
    Cancel,
}

impl Step {
    /// Whether it belongs to a procedure, which goes on in a suspended instance and in a finished one.
    pub fn is_procedural(&self) -> bool {
        matches!(self, Self::Act(_) | Self::Compensated { .. })
    }

    /// The elements that it names.
    pub fn events_mut(&mut self) -> Vec<&mut ElementIx> {
        match self {
            Self::Begin { start: event, .. } | Self::Enable { start: event } | Self::Catch { event, .. } => vec![event],
            Self::Admit { event, then, .. } => [event].into_iter().chain(then.events_mut()).collect(),
            _ => Vec::new(),
        }
    }

    pub fn waits_for_instance(&self) -> bool {
        !self.is_procedural() && !matches!(self, Self::Cancel | Self::Announce { kind: MilestoneKind::External, .. })
    }

    /// A suspended task is still interrupted by its boundary events, and its milestones are still announced.
    pub fn waits_for_task(&self) -> bool {
        !matches!(self, Self::Catch { .. } | Self::ConditionMet(_) | Self::Announce { .. })
    }
}

/// What an event, a worker or a called instance brings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Data {
    None,
    Message(Arc<Message>),
    Variables(Arc<Variables>),
}

impl From<&Message> for Data {
    fn from(message: &Message) -> Self {
        Self::Message(Arc::new(Message { original: Default::default(), ..message.clone() }))
    }
}

impl From<Variables> for Data {
    fn from(variables: Variables) -> Self {
        Self::Variables(Arc::new(variables))
    }
}
