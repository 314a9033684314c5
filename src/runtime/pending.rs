//! The inputs that are taken and not yet committed, in order, and who waits for each.

use super::{
    ledger::Receipt,
    request::{Note, Outcome, Request},
};
use crate::{
    message::{Message, Original, Reason, Rejection},
    partition::{Input, Reply},
};
use std::{collections::VecDeque, sync::Arc, time::Instant};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

pub(super) enum Origin {
    Delivery(Receipt, Instant),
    Caller(Box<Caller>),
    /// What came back of the parcel with this number.
    Returned(u64),
    /// The deployment that begins a term.
    Start,
    /// A `Due` of a writer that has no broker.
    Clock,
}

pub(super) struct Caller {
    pub note: Option<Note>,
    pub received: Instant,
    /// For the inputs that are consumed so far.
    pub replies: Vec<Reply>,
    /// `None` once it has been left in doubt.
    pub answer: Option<oneshot::Sender<Outcome>>,
    _room: OwnedSemaphorePermit,
}

impl Caller {
    /// Its inputs go on, but it does not wait for them. A source has to, since it would read its checkpoint too early.
    pub fn leave_in_doubt(&mut self) {
        self.answer.take_if(|_| !matches!(self.note, Some(Note::Checkpoint(..))));
    }
}

/// An origin with the number of its inputs that are still pending. A marker, say, has none.
struct Group {
    origin: Origin,
    inputs: usize,
}

#[derive(Default)]
pub(super) struct Pending {
    inputs: VecDeque<Input>,
    groups: VecDeque<Group>,
    /// After a panic: how many inputs at the front hold its cause.
    suspects: Option<usize>,
}

/// What became of the input that a panic was traced to.
#[derive(Debug, PartialEq)]
pub(super) enum Isolated {
    /// It is not found yet, or it is now a rejection. Go on.
    Retry,
    /// It is no message, so it can only be left out.
    Skip,
    /// No input is to blame, or not even its rejection can be applied.
    Stuck,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn has_deliveries(&self) -> bool {
        self.groups.iter().any(|group| matches!(group.origin, Origin::Delivery(..)))
    }

    pub fn push(&mut self, origin: Origin, inputs: impl IntoIterator<Item = Input>) {
        let before = self.inputs.len();
        self.inputs.extend(inputs);
        self.groups.push_back(Group { origin, inputs: self.inputs.len() - before });
    }

    pub fn push_request(&mut self, Request { inputs, note, received, answer, room, .. }: Request) {
        let caller =
            Caller { note, received, replies: Vec::with_capacity(inputs.len()), answer: Some(answer), _room: room };
        self.push(Origin::Caller(Box::new(caller)), inputs);
    }

    /// Drops what a lost session brought: the next one brings it again.
    pub fn drop_session(&mut self) {
        let Self { mut inputs, groups, .. } = std::mem::take(self);
        for group in groups {
            let inputs = inputs.drain(..group.inputs);
            if !matches!(group.origin, Origin::Delivery(..) | Origin::Returned(_)) {
                self.push(group.origin, inputs);
            }
        }
    }

    /// The inputs to apply next: at most `limit`, and half of the suspects while a panic is being traced.
    pub fn next(&mut self, limit: usize) -> &[Input] {
        let limit = self.suspects.map_or(limit, |suspects| suspects.div_ceil(2)).min(limit).min(self.inputs.len());
        &self.inputs.make_contiguous()[..limit]
    }

    pub fn is_tracing_panic(&self) -> bool {
        self.suspects.is_some()
    }

    /// Takes off an input for each reply, and gives the origins that have none left. Only a caller or the start has a
    /// use for replies.
    pub fn consume(&mut self, replies: Vec<Reply>, mut finished: impl FnMut(Origin, Option<Reply>)) {
        self.inputs.drain(..replies.len());
        self.suspects = self.suspects.map(|suspects| suspects.saturating_sub(replies.len())).filter(|left| *left > 0);
        let mut replies = replies.into_iter();
        while let Some(group) = self.groups.front_mut() {
            let own = replies.by_ref().take(group.inputs);
            group.inputs -= own.len();
            let last = match &mut group.origin {
                Origin::Caller(caller) => {
                    caller.replies.extend(own);
                    None
                }
                _ => own.last(),
            };
            match self.groups.pop_front_if(|group| group.inputs == 0) {
                Some(group) => finished(group.origin, last),
                None => break,
            }
        }
    }

    pub fn callers(&mut self) -> impl Iterator<Item = &mut Caller> {
        self.groups.iter_mut().filter_map(|group| match &mut group.origin {
            Origin::Caller(caller) => Some(&mut **caller),
            _ => None,
        })
    }

    /// The caller whose inputs are partly consumed.
    pub fn caller_under_way(&self) -> Option<&Caller> {
        match &self.groups.front()?.origin {
            Origin::Caller(caller) if !caller.replies.is_empty() => Some(caller),
            _ => None,
        }
    }

    /// Applying the first `tried` inputs panicked, perhaps after earlier work that `was_busy`.
    pub fn isolate(&mut self, tried: usize, was_busy: bool, cause: &str) -> Isolated {
        let Some(input) = self.inputs.front_mut().filter(|_| tried > 0) else { return Isolated::Stuck };
        self.suspects = Some(tried);
        if tried > 1 || was_busy {
            return Isolated::Retry;
        }
        let Some(message) = message_of(input).cloned() else { return Isolated::Skip };
        let message = match input {
            Input::Rejected { .. } if message.name.is_empty() => return Isolated::Stuck,
            // Even its name or id does harm, so keep only what the dead queue needs.
            Input::Rejected { .. } => {
                let body = Some(bytes::Bytes::copy_from_slice(message.body()));
                let original = Original { properties: message.original.properties.clone(), body };
                Arc::new(Message { original, ..Message::new("", crate::feel::Json::null()) })
            }
            _ => message,
        };
        let rejection = Rejection::new(Reason::Unreadable, format!("handling it hit a bug in Correlay: {cause}"));
        *input = Input::Rejected { message, rejection, redelivered: false };
        Isolated::Retry
    }
}

pub(super) fn message_of(input: &Input) -> Option<&Arc<Message>> {
    match input {
        Input::Message { message, .. }
        | Input::Rejected { message, .. }
        | Input::Ignored { message }
        | Input::Routed { message, .. }
        | Input::Answer { message, .. } => Some(message),
        Input::Forwarded(hop) => hop.cargo.message(),
        Input::Due { .. } | Input::Command(_) => None,
    }
}
