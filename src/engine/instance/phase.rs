//! Where a token stands in the life cycle, and where it may go from there.

use super::{Body, Fingerprint};
use crate::{engine::InstanceId, model::FlowIx};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Phase {
    /// Not entered yet, or in the queue of isolated scopes.
    Arrived(Option<FlowIx>),
    /// Entered, and between two steps.
    Active,
    /// A catch event, receive task or event gateway that waits.
    Listening,
    /// A scope whose handlers are enabled.
    Running,
    /// A scope whose own flow has ended, and that waits for the runs of its handlers.
    Draining,
    /// A scope that an interrupting handler has taken over.
    Interrupted,
    /// A task whose job is about to be offered.
    Starting,
    Working(u64),
    /// `copy` is what a stand-in for a task was given.
    Calling {
        child: InstanceId,
        copy: Option<Fingerprint>,
    },
    Body(Body),
    /// A throw event that waits for compensation handlers, which are its children.
    Compensating,
    /// An event that has thrown what will terminate it.
    Thrown,
    Leaving,
}

impl Phase {
    /// Every legal change of phase. A token may be removed in any phase.
    pub fn may_become(&self, next: &Self) -> bool {
        use Phase::*;
        match self {
            Arrived(_) => matches!(next, Active | Body(_) | Interrupted),
            Active => !matches!(next, Arrived(_) | Body(_) | Working(_) | Draining),
            Running => matches!(next, Draining | Interrupted | Leaving),
            Draining => matches!(next, Interrupted | Leaving),
            Interrupted | Body(_) | Compensating => matches!(next, Leaving),
            // Rules restart a task, replace it or force it to its end.
            Starting | Working(_) => matches!(next, Working(_) | Starting | Active | Calling { .. } | Leaving),
            Listening | Calling { .. } => matches!(next, Active | Calling { .. } | Leaving),
            Leaving => matches!(next, Active | Leaving),
            Thrown => false,
        }
    }

    /// Whether a scope can still start a handler.
    pub fn can_be_interrupted(&self) -> bool {
        matches!(self, Self::Arrived(_) | Self::Active | Self::Running | Self::Draining)
    }
}
