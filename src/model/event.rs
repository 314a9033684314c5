//! What events catch and throw.

use super::{ElementIx, ItemType};
use crate::{
    Millis,
    feel::{Expression, Text},
};

/// What a catching event waits for.
#[derive(Debug)]
pub enum Trigger {
    Message(Box<MessageEvent>),
    Timer(Timer),
    Signal(Expression),
    /// Without a code, it catches every error.
    Error(Option<Text>),
    Escalation(Option<Text>),
    Condition(Expression),
    Compensation,
}

#[derive(Debug)]
pub enum Throw {
    Message {
        name: Expression,
        reply_to: Option<ElementIx>,
    },
    Signal(Expression),
    Error(Expression),
    Escalation(Expression),
    Compensation {
        activity: Option<ElementIx>,
    },
    /// Goes on at the link's catch event.
    Link(ElementIx),
    Terminate,
}

/// Each expression gives ISO 8601 text or the matching FEEL value; a cycle may also be cron text.
#[derive(Debug)]
pub enum Timer {
    Duration(Expression),
    Date(Expression),
    Cycle(Expression),
}

impl Timer {
    pub fn expression(&self) -> &Expression {
        let (Self::Duration(expression) | Self::Date(expression) | Self::Cycle(expression)) = self;
        expression
    }
}

#[derive(Debug)]
pub struct MessageEvent {
    /// Constant, unless a Camunda model computes the name from variables when the wait opens.
    pub name: Expression,
    pub payload_filter: Option<Expression>,
    pub address: Address,
    pub data_filter: Option<Expression>,
    pub deliver: Deliver,
    pub ttl: Option<Millis>,
    pub item_type: Option<ItemType>,
    /// Whether, without output mappings, the payload's fields become variables, as in Camunda.
    pub merges_payload: bool,
    /// Whether some `replyTo` names this event.
    pub is_request: bool,
}

/// Filter 2, or what stands in its place.
#[derive(Debug)]
pub enum Address {
    Anyone,
    Tag(Expression),
    /// A `zeebe:subscription`'s correlation key. Never on a process's start event.
    Key(Expression),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Deliver {
    All,
    One,
}
