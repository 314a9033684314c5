//! Evidence in plain words.

use crate::{
    Millis,
    correlate::{Check, EventEvidence, Evidence, Listener, buffer::Buffered, dead::Dead, waits},
    engine::{self, Happening, HistoryEntry, Instance},
    feel::{Env, Expression, Text},
    message::{Message, Outcome, Reason},
    model::{Address, MessageEvent},
    partition::Catalog,
    state::State,
};
use std::sync::Arc;

/// How many carriers of a tag, and how many messages, an account names.
pub(super) const MOST_NAMED: usize = 20;

/// Lines that say what each event made of the message `number`; `with_present` adds what stands in its way now.
pub fn narrate(
    state: &mut State,
    catalog: &Catalog,
    number: u64,
    evidence: &Evidence,
    with_present: bool,
) -> Vec<String> {
    let mut lines = Vec::new();
    for event in &evidence.events {
        lines.extend(narrate_event(catalog, event));
        lines.extend(rulings_on(state, number, event));
        if with_present {
            lines.extend(standing(state, catalog, number, event).into_iter().map(|line| format!("  now: {line}")));
        }
    }
    lines.extend(
        (evidence.more_events > 0).then(|| format!("{} more events listen for this name", evidence.more_events)),
    );
    lines.extend(evidence.expires.map(|at| format!("buffered until {}", moment(at))));
    lines.extend(evidence.detail.clone());
    lines
}

pub fn verdict(outcome: Outcome, reason: Option<Reason>) -> String {
    reason.map_or_else(|| outcome.to_string(), |reason| format!("{outcome} ({reason})"))
}

pub fn moment(at: Millis) -> String {
    jiff::Timestamp::from_millisecond(at).map_or_else(|_| "the end of time".into(), |at| at.to_string())
}

pub fn listener_of<'a>(catalog: &'a Catalog, event: &EventEvidence) -> Option<&'a Listener> {
    let version = catalog.versions.get(&event.process, event.version)?;
    catalog.directory.at(version, version.process.find(&event.event)?)
}

/// The versions that the evidence is about, in words.
pub fn versions_of(catalog: &Catalog, event: &EventEvidence) -> String {
    match listener_of(catalog, event).filter(|listener| !listener.starts).map(|listener| listener.first_version) {
        Some(first) if first < event.version => format!("versions {first} to {}", event.version),
        _ => format!("version {}", event.version),
    }
}

fn narrate_event(catalog: &Catalog, event: &EventEvidence) -> Vec<String> {
    let listener = listener_of(catalog, event);
    let filter = |pick: fn(&Listener) -> Option<&Expression>| listener.and_then(pick).map(Expression::source);
    let mut lines = Vec::new();
    lines.extend(event.wrong_type.as_ref().map(|why| format!("the payload has the wrong type: {why}")));
    lines.extend(
        event.filter1.as_ref().map(|check| format!("Filter 1 {}", said(filter(Listener::payload_filter), check))),
    );

    let tags = event.tags.iter().map(|tag| format!("{tag:?}")).collect::<Vec<_>>().join(" or ");
    let is_keyed = matches!(listener.and_then(Listener::event), Some(MessageEvent { address: Address::Key(_), .. }));
    match (filter(Listener::tag_filter), &event.no_tag) {
        (Some(source), Some(why)) if is_keyed => lines.push(format!("it has no key, and `{source}` gives none: {why}")),
        (Some(source), Some(why)) => lines.push(format!("Filter 2 `{source}` gave no tag: {why}")),
        _ if tags.is_empty() => {}
        (Some(source), None) if !is_keyed => lines.push(format!("Filter 2 `{source}` sought the tag {tags}")),
        _ => lines.push(format!("its key is {tags}")),
    }

    for wait in &event.waits {
        if let Some(check) = &wait.filter3 {
            lines.push(format!(
                "Filter 3 in instance {} {}",
                wait.instance,
                said(filter(Listener::data_filter), check)
            ));
        }
    }
    let accepting = || event.waits.iter().filter(|wait| wait.filter3.as_ref().is_none_or(Check::passed));
    let passed =
        event.wrong_type.is_none() && event.no_tag.is_none() && event.filter1.as_ref().is_none_or(Check::passed);
    match (event.started, event.blocked_by, event.received) {
        (Some(instance), ..) => lines.push(format!("it started instance {instance}")),
        (_, Some(instance), _) => {
            lines.push(format!("it started nothing, since instance {instance} runs with that tag"))
        }
        (.., 0) if !passed => {}
        (.., 0) if listener.is_some_and(|listener| listener.starts) => {
            lines.push("it started nothing: the process had taken it".into())
        }
        (.., 0) if event.waits.is_empty() => lines.push("no instance that it was meant for waited here".into()),
        (.., 0) if accepting().next().is_some() => lines.push("an older wait took it first".into()),
        (.., 0) => {}
        (.., 1) if accepting().count() == 1 => {
            lines.extend(accepting().map(|wait| format!("it resumed instance {}", wait.instance)))
        }
        (.., count) => lines.push(format!("it resumed {count} {}", if count == 1 { "wait" } else { "waits" })),
    }
    let heading = format!("at {} of {} ({})", event.event, event.process, versions_of(catalog, event));
    [heading].into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

fn said(source: Option<&str>, check: &Check) -> String {
    let gave = check.gave.map_or("neither true nor false".into(), |gave| gave.to_string());
    let on = if check.on.is_empty() { String::new() } else { format!(" on {}", check.on) };
    let because = check.because.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    format!("`{}` gave {gave}{on}{because}", source.unwrap_or("?"))
}

/// For an event that sought a tag in vain: who carries that tag now, and what keeps each from taking the message.
fn standing(state: &mut State, catalog: &Catalog, number: u64, event: &EventEvidence) -> Vec<String> {
    let listener = listener_of(catalog, event).filter(|listener| !listener.starts && event.received == 0);
    let Some(listener) = listener.filter(|listener| listener.plan.is_tagged()) else { return Vec::new() };
    let message =
        Buffered::load(state, number).map(|held| held.message).or_else(|| Some(Dead::load(state, number)?.message));
    let env = state.env();
    let mut lines = Vec::new();
    for tag in &event.tags {
        let found = carriers(state, tag, |instance| {
            let obstacle = obstacle(listener, instance, message.as_ref(), env);
            format!("instance {} of {} carries {tag:?}, and {obstacle}", instance.id, instance.version.process.id)
        });
        if found.is_empty() {
            lines.push(format!("no running instance carries {tag:?}"));
        }
        lines.extend(found);
    }
    lines
}

/// The wait at which the instance could take a message for this event now.
pub(super) fn open_wait<'a>(listener: &Listener, instance: &'a Instance) -> Option<&'a engine::Wait> {
    let event = listener.element_in(&instance.version).filter(|_| instance.state == engine::State::Active)?;
    instance.waits_at(event).next()
}

fn obstacle(listener: &Listener, instance: &Instance, message: Option<&Arc<Message>>, env: Env) -> String {
    let wait = open_wait(listener, instance);
    let check = wait.zip(message).and_then(|(wait, message)| waits::check(listener, instance, wait, message, env));
    match check {
        Some(check) => {
            format!("waits here; its Filter 3 {}", said(listener.data_filter().map(|filter| filter.source()), &check))
        }
        None => position(instance),
    }
}

/// Where a running instance waits, and what is on hold.
pub fn position(instance: &Instance) -> String {
    let element = |ix| instance.version.process.element(ix).id.as_str();
    let waiting: indexmap::IndexSet<&str> = instance.waiting().into_iter().map(element).collect();
    let waiting = (!waiting.is_empty()).then(|| format!("waits at {}", Vec::from_iter(waiting).join(", ")));
    let holds =
        instance.holds().take(3).map(|hold| format!("is on hold at {} ({})", element(hold.element), hold.reason));
    let suspended = (instance.state == engine::State::Suspended).then(|| "is suspended".to_string());
    let parts: Vec<String> = suspended.into_iter().chain(waiting).chain(holds).collect();
    if parts.is_empty() { "waits for no message, timer or job".into() } else { parts.join(", and ") }
}

/// The newest of these entries that tell of exception rules: which were tried, which concluded, and each action.
pub(super) fn rulings<'a>(history: impl Iterator<Item = &'a HistoryEntry>) -> Vec<String> {
    use Happening::{Acted, Consulted, Raised, Skipped};
    let line = |entry: &HistoryEntry| match &entry.element {
        Some(element) => format!("{} at {element}: {}", moment(entry.at), entry.what),
        None => format!("{}: {}", moment(entry.at), entry.what),
    };
    let ruled =
        history.filter(|entry| matches!(entry.what, Raised { .. } | Consulted { .. } | Acted { .. } | Skipped { .. }));
    let mut lines: Vec<String> = ruled.map(line).collect();
    lines.split_off(lines.len().saturating_sub(MOST_NAMED))
}

/// What rules made of the message `number` in the instances that took it.
fn rulings_on(state: &mut State, number: u64, event: &EventEvidence) -> Vec<String> {
    let resumed = event.waits.iter().map(|wait| wait.instance).filter(|_| event.received > 0);
    let mut lines = Vec::new();
    for id in resumed.chain(event.started) {
        let history = state.instance(id).map(Instance::history).unwrap_or_default();
        let caused = history.iter().filter(|entry| entry.message == Some(number));
        lines.extend(rulings(caused).into_iter().map(|line| format!("  rules in instance {id}, {line}")));
    }
    lines
}

pub(super) fn carriers<T>(state: &mut State, tag: &Text, describe: impl Fn(&Instance) -> T) -> Vec<T> {
    let ids = super::carriers(state, tag, 0, MOST_NAMED);
    state.preload_instances(ids.iter().copied());
    ids.into_iter().filter_map(|id| state.instance(id).map(&describe)).collect()
}
