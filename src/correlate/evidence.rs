//! What the filters said of a message, as the journal keeps it. Every part is bounded.

use crate::{
    Millis,
    engine::InstanceId,
    feel::{Env, Expression, Scope, Text},
    message::Reason,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::fmt::{self, Write};

const MOST_EVENTS: usize = 32;
const MOST_WAITS: usize = 5;
const MOST_TAGS: usize = 16;
const MOST_VALUES: usize = 6;
const VALUE_BYTES: usize = 80;
const NOTE_BYTES: usize = 400;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub at: Millis,
    /// The internal id of the message, if this entry is not its first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub thrown: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// When it leaves the buffer at the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Millis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<EventEvidence>,
    /// Further events that listen for the name, whose evidence is not kept.
    #[serde(skip_serializing_if = "is_default")]
    pub more_events: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventEvidence {
    pub process: Text,
    pub version: u32,
    pub event: Text,
    /// Why the payload does not fit the message's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter1: Option<Check>,
    /// What Filter 2 gave.
    #[serde(skip_serializing_if = "SmallVec::is_empty")]
    pub tags: SmallVec<Text, 1>,
    /// Why it gave nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_tag: Option<String>,
    /// The first few waits that Filter 3 was tried on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<WaitEvidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub received: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<InstanceId>,
    /// The running instance that carries a start event's tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<InstanceId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WaitEvidence {
    pub instance: InstanceId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter3: Option<Check>,
}

/// What a boolean filter gave, and on which values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    /// `None` for anything but `true` and `false`.
    pub gave: Option<bool>,
    /// As `name = value, …`.
    pub on: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}

impl Check {
    pub fn run(filter: &Expression, scope: &dyn Scope, env: Env) -> Self {
        let gave = filter.evaluate(scope, env).ok().and_then(|value| value.as_bool());
        let because = gave.is_none().then(|| why_not(filter, scope, env, "true or false"));
        Self { gave, on: values_read(filter, scope), because }
    }

    pub fn passed(&self) -> bool {
        self.gave == Some(true)
    }
}

impl EventEvidence {
    pub(super) fn has_room_for_a_wait(&self) -> bool {
        self.waits.len() < MOST_WAITS
    }
}

impl Evidence {
    /// Keeps the events that say most: those that took the message, then those that passed it.
    pub fn bound(&mut self) {
        if self.events.len() > MOST_EVENTS {
            let refused = |event: &EventEvidence| event.filter1.as_ref().is_some_and(|check| check.gave == Some(false));
            self.events.sort_by_key(|event| (event.received == 0 && event.started.is_none(), refused(event)));
            self.more_events += self.events.len() - MOST_EVENTS;
            self.events.truncate(MOST_EVENTS);
        }
        for event in &mut self.events {
            event.tags.truncate(MOST_TAGS);
            event.tags.iter_mut().filter(|tag| tag.len() > NOTE_BYTES).for_each(|tag| *tag = clipped(&tag).into());
        }
        if let Some(detail) = self.detail.as_mut().filter(|detail| detail.len() > NOTE_BYTES) {
            *detail = clipped(detail);
        }
    }
}

/// Why an expression did not give what was `wanted`.
pub(super) fn why_not(expression: &Expression, scope: &dyn Scope, env: Env, wanted: &str) -> String {
    match expression.explain(scope, env) {
        (_, Some(reason)) => clipped(&reason),
        (value, None) => clipped(&format_args!("it gave {value}, not {wanted}")),
    }
}

fn values_read(expression: &Expression, scope: &dyn Scope) -> String {
    let mut text = String::with_capacity(64);
    for path in expression.reads().iter().take(MOST_VALUES) {
        let mut value = scope.get(&path[0]);
        text.push_str(if text.is_empty() { "" } else { ", " });
        text.push_str(&path[0]);
        // A path through a list reads a field of each item; the list then stands for them.
        for field in &path[1..] {
            let Some(parent) = value.take_if(|value| value.as_list().is_none()) else { break };
            value = parent.field(field);
            text.push('.');
            text.push_str(field);
        }
        match value {
            Some(value) => append_clipped(&mut text, &format_args!(" = {value}"), VALUE_BYTES),
            None => text.push_str(" is missing"),
        }
    }
    text
}

pub(super) fn clipped(value: &dyn fmt::Display) -> String {
    let mut text = String::new();
    append_clipped(&mut text, value, NOTE_BYTES);
    text
}

/// Stops formatting at the limit, so that a huge value costs no more than a small one.
fn append_clipped(text: &mut String, value: &dyn fmt::Display, bytes: usize) {
    struct Clip<'a>(&'a mut String, usize);

    impl Write for Clip<'_> {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            let fits = part.floor_char_boundary(self.1);
            self.0.push_str(&part[..fits]);
            self.1 -= fits;
            if fits == part.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }

    if write!(Clip(text, bytes), "{value}").is_err() {
        text.push('…');
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
