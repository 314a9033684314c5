//! What would have to differ for an event to take a message.

use super::narrate::{carriers, listener_of, open_wait, position};
use crate::{
    correlate::{Check, EventEvidence, Listener, waits},
    engine::{Instance, InstanceId},
    feel::{Env, Expression, Text},
    message::Message,
    partition::Catalog,
    state::State,
};

/// Something that keeps an event from taking a message.
#[derive(Debug)]
pub enum Obstacle {
    /// Why the payload does not fit the message's type.
    WrongType(String),
    Filter1(Unmet),
    /// Why Filter 2 gives no tag.
    NoTag(String),
    /// The instance that runs with a start event's tag.
    Blocked(InstanceId),
    /// No running instance has this tag, or waits with this key.
    NoCarrier(Text),
    /// The instance has the tag, but is elsewhere.
    NotWaiting {
        instance: InstanceId,
        position: String,
    },
    Filter3 {
        instance: InstanceId,
        unmet: Unmet,
    },
    /// The event takes no tag, and no instance waited there.
    NobodyWaited,
}

/// A filter, or one of the conditions that it joins with `and`, which is not true.
#[derive(Debug)]
pub struct Unmet {
    pub condition: String,
    pub check: Check,
}

/// The obstacles at one event. Where the `message` is still at hand, the filters are tried anew, condition by
/// condition, on the instances as they are now; otherwise the `event`'s evidence has to do.
pub fn obstacles(
    state: &mut State,
    catalog: &Catalog,
    event: &EventEvidence,
    message: Option<&Message>,
) -> Vec<Obstacle> {
    let is_taken = event.received > 0 || event.started.is_some();
    let Some(listener) = listener_of(catalog, event).filter(|_| !is_taken) else { return Vec::new() };
    let env = state.env();
    if let Some(why) = &event.wrong_type {
        return vec![Obstacle::WrongType(why.clone())];
    }
    if let Some((filter, check)) = listener.payload_filter().zip(event.filter1.as_ref().filter(|it| !it.passed())) {
        let unmet = match message {
            Some(message) => Unmet::within(filter, |part| Check::run(part, message, env)),
            None => vec![Unmet::whole(filter, check)],
        };
        return unmet.into_iter().map(Obstacle::Filter1).collect();
    }
    if let Some(why) = &event.no_tag {
        return vec![Obstacle::NoTag(why.clone())];
    }
    if listener.starts {
        return event.blocked_by.map(Obstacle::Blocked).into_iter().collect();
    }
    match message.filter(|_| listener.plan.is_tagged()) {
        Some(message) => event.tags.iter().flat_map(|tag| at_carriers(state, listener, tag, message, env)).collect(),
        None => as_recorded(listener, event),
    }
}

fn at_carriers(state: &mut State, listener: &Listener, tag: &Text, message: &Message, env: Env) -> Vec<Obstacle> {
    let at = |instance: &Instance| {
        listener.element_in(&instance.version)?;
        let Some(wait) = open_wait(listener, instance) else {
            return Some(vec![Obstacle::NotWaiting { instance: instance.id, position: position(instance) }]);
        };
        let scope = waits::scope(instance, wait, message);
        let unmet = listener.data_filter().map(|filter| Unmet::within(filter, |part| Check::run(part, &scope, env)));
        Some(unmet.into_iter().flatten().map(|unmet| Obstacle::Filter3 { instance: instance.id, unmet }).collect())
    };
    let found: Vec<Vec<Obstacle>> = carriers(state, tag, at).into_iter().flatten().collect();
    if found.is_empty() { vec![Obstacle::NoCarrier(tag.clone())] } else { found.into_iter().flatten().collect() }
}

fn as_recorded(listener: &Listener, event: &EventEvidence) -> Vec<Obstacle> {
    if event.waits.is_empty() {
        return vec![event.tags.first().cloned().map_or(Obstacle::NobodyWaited, Obstacle::NoCarrier)];
    }
    let refusals = event.waits.iter().filter_map(|wait| {
        let check = wait.filter3.as_ref().filter(|check| !check.passed())?;
        Some(Obstacle::Filter3 { instance: wait.instance, unmet: Unmet::whole(listener.data_filter()?, check) })
    });
    refusals.collect()
}

impl Unmet {
    fn whole(filter: &Expression, check: &Check) -> Self {
        Self { condition: filter.source().into(), check: check.clone() }
    }

    fn within(filter: &Expression, run: impl Fn(&Expression) -> Check) -> Vec<Self> {
        let tried =
            filter.conjuncts().into_iter().map(|part| Self { condition: part.source().into(), check: run(&part) });
        tried.filter(|unmet| !unmet.check.passed()).collect()
    }
}
