//! A flow node, and what each kind of activity is given.

use super::{Container, FlowIx, MessageEvent, Throw, Trigger};
use crate::{
    Millis,
    feel::{Expression, Text},
};
use std::ops::Range;

/// A position in [`super::Process::elements`].
pub type ElementIx = u32;

#[derive(Debug)]
pub struct Element {
    pub id: Text,
    pub name: Option<Text>,
    pub span: Range<usize>,
    /// The enclosing sub-process; `None` at the top.
    pub parent: Option<ElementIx>,
    pub kind: Kind,
    /// In ascending order.
    pub incoming: Vec<FlowIx>,
    /// In the document order of the flows, which is the order in which branches run.
    pub outgoing: Vec<FlowIx>,
    pub default_flow: Option<FlowIx>,
    /// In document order.
    pub boundaries: Vec<ElementIx>,
    /// From `zeebe:ioMapping` and from data associations alike.
    pub inputs: Vec<Mapping>,
    pub outputs: Vec<Mapping>,
    pub multi_instance: Option<Box<MultiInstance>>,
    /// The activity that undoes this one.
    pub compensation_handler: Option<ElementIx>,
    pub deadline: Option<Millis>,
}

impl Element {
    /// What this element waits for, if it is a catching event or a receive task.
    pub fn trigger(&self) -> Option<&Trigger> {
        match &self.kind {
            Kind::Start { trigger, .. } => trigger.as_ref(),
            Kind::Catch(trigger) | Kind::Receive(trigger) | Kind::Boundary { trigger, .. } => Some(trigger),
            _ => None,
        }
    }

    /// Whether it is an event sub-process.
    pub fn is_handler(&self) -> bool {
        matches!(self.kind, Kind::SubProcess { is_handler: true, .. })
    }

    /// What a conditional event waits for.
    pub fn condition(&self) -> Option<&Expression> {
        match self.trigger()? {
            Trigger::Condition(condition) => Some(condition),
            _ => None,
        }
    }

    pub fn message_event(&self) -> Option<&MessageEvent> {
        if let Trigger::Message(event) = self.trigger()? { Some(event) } else { None }
    }
}

#[derive(Debug)]
pub enum Kind {
    /// `interrupting` matters only in a handler.
    Start {
        trigger: Option<Trigger>,
        interrupting: bool,
    },
    Catch(Trigger),
    Boundary {
        host: ElementIx,
        trigger: Trigger,
        interrupting: bool,
    },
    /// An intermediate throw event, or a send task that names a message.
    Throw(Option<Throw>),
    End(Option<Throw>),
    Receive(Trigger),
    /// A plain or manual task, or a link's catch event: the token passes through.
    Pass,
    Script {
        expression: Expression,
        result: Option<Text>,
    },
    /// Work for a worker; a throw or end event with a `zeebe:taskDefinition` too.
    Job(Job),
    SubProcess {
        body: Container,
        is_handler: bool,
        isolated: bool,
    },
    Call(Call),
    ExclusiveGateway,
    InclusiveGateway,
    ParallelGateway,
    EventGateway,
}

#[derive(Debug)]
pub struct Mapping {
    pub source: Expression,
    /// A variable's name, then the fields within it. Empty for a data input that is a whole payload.
    pub target: Vec<Text>,
}

#[derive(Debug)]
pub struct Job {
    pub job_type: Expression,
    /// How often it is tried in all.
    pub attempts: Option<Expression>,
    pub headers: Vec<(Text, Expression)>,
    /// A rule task's `resultVariable`.
    pub result: Option<Text>,
}

#[derive(Debug)]
pub struct Call {
    pub process: Expression,
    pub binding: Binding,
    pub pass_all_variables: bool,
    pub return_all_variables: bool,
}

/// Which version a call activity starts.
#[derive(Debug, Clone, PartialEq)]
pub enum Binding {
    Latest,
    Deployment,
    VersionTag(Text),
}

#[derive(Debug)]
pub struct MultiInstance {
    pub sequential: bool,
    /// Gives a list; a standard `loopCardinality` is compiled to one.
    pub collection: Expression,
    pub element: Option<Text>,
    pub output_collection: Option<Text>,
    pub output_element: Option<Expression>,
    pub completion: Option<Expression>,
}
