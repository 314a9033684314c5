//! The answer to "why has it not gone on?": each thing that keeps an instance or a message, beside its remedy.

use super::{count, filters, instance_link, message_link, prose, when};
use crate::{
    console::{
        orders::{self, Order},
        visit::Visit,
    },
    engine::{State, TimerKind},
    manager::{DeadView, Error, HoldView, InstanceDetail, Result, TaskView},
    model::Kind,
};
use maud::{Html, html};

/// Of each kind, since an instance with a large loop can have thousands.
const MOST: usize = 5;
/// How far the trail is followed through instances that called others.
const DEEPEST: usize = 3;

fn finding(tone: &str, title: Html, detail: Html, remedy: Html) -> Html {
    html! { li.finding.(tone) { div { h3 { (title) } (detail) } .actions { (remedy) } } }
}

/// A finding that the console has no remedy for, or that needs none.
fn remark(tone: &str, title: Html, detail: Html) -> Html {
    finding(tone, title, detail, html! {})
}

/// Items of a `ul.findings`, the gravest first. `messages` is [`of_messages`], for those that were meant for it.
pub fn of_instance(visit: &Visit, instance: &InstanceDetail, messages: Html) -> Result<Html> {
    within(visit, instance, messages, 0)
}

fn within(visit: &Visit, instance: &InstanceDetail, messages: Html, depth: usize) -> Result<Html> {
    let record = &instance.record;
    if !record.state.is_running() {
        return Ok(html! { (ending(visit, instance)?) (messages) });
    }
    let at = |element| html! { "“" (visit.element_name(&record.process, Some(record.version), element)) "”" };
    let timers = |kind: TimerKind| instance.timers.iter().filter(move |timer| timer.kind == kind.name()).take(MOST);
    let mut called = Vec::new();
    for child in instance.children.iter().take(if depth == 0 { MOST } else { 1 }) {
        let id = child.parse().ok().filter(|_| depth < DEEPEST);
        let detail = id.map(|id| Error::optional(visit.manager.instance(id))).transpose()?.flatten();
        called.push((child, detail.map(|detail| within(visit, &detail, html! {}, depth + 1)).transpose()?));
    }
    let jobs = || instance.jobs.iter().filter(|job| job.offered);
    let unshown = [instance.holds.len(), jobs().count(), instance.children.len()].map(|all| all.saturating_sub(MOST));
    let unshown = unshown.iter().sum::<usize>() as u64;
    Ok(html! {
        @if record.state == State::Suspended {
            (finding("warn", html! { "Suspended" },
                html! { p { "It receives nothing. Its messages are buffered, and its timers and job answers wait." } },
                orders::button(visit, Order::Resume, &[("id", &record.id)])))
        }
        @for hold in instance.holds.iter().take(MOST) { (on_hold(visit, hold, at(&hold.element))) }
        @for timer in timers(TimerKind::Retry) {
            @let title = html! { (at(&timer.element)) " failed, and is tried again " (when(visit, timer.due)) };
            (remark("warn", title, html! { @if let Some(why) = &timer.detail { p { (prose(why)) } } }))
        }
        @for job in jobs().take(MOST) { (unanswered(job, at(&job.element))) }
        @for (child, findings) in called {
            @let nested = html! { @if let Some(findings) = findings { ul.findings { (findings) } } };
            (remark("info", html! { "Waits for " (instance_link(child)) }, nested))
        }
        (awaited(visit, instance, false))
        (messages)
        (awaited(visit, instance, true))
        @for timer in timers(TimerKind::Event) {
            (remark("plain", html! { "The timer " (at(&timer.element)) " is due " (when(visit, timer.due)) }, html! {}))
        }
        @if unshown > 0 { (remark("plain", html! { "Further holds, jobs and calls: " (count(unshown)) }, html! {})) }
        @if is_unexplained(instance) {
            (remark("warn", html! { "Waits for no message, timer or job" }, html! {
                p { "It may stand at a join or a condition, or a rule may have suspended its task. The history tells." }
            }))
        }
    })
}

fn is_unexplained(InstanceDetail { record, holds, timers, children, .. }: &InstanceDetail) -> bool {
    let has_nothing_open = record.waiting.is_empty() && holds.is_empty() && timers.is_empty() && children.is_empty();
    record.state == State::Active && has_nothing_open
}

fn unanswered(job: &TaskView, element: Html) -> Html {
    let detail = html! {
        p {
            "A job of the type " code { (job.job_type) }
            " is offered and not answered yet (attempt " (job.attempt) "). "
            "If this lasts, check that a worker for the type is running."
        }
    };
    remark("info", html! { "Waits for a worker at " (element) }, detail)
}

fn on_hold(visit: &Visit, hold: &HoldView, element: Html) -> Html {
    let number = hold.id.to_string();
    let fields = [("id", hold.instance.as_str()), ("hold", &number)];
    let detail = html! {
        p { (prose(&hold.reason)) span.dim { " · " (when(visit, hold.since)) } }
        details {
            summary { "Replay with other variables" } (orders::form(visit, Order::Replay, &fields, variables_input()))
        }
    };
    finding("bad", html! { "On hold at " (element) }, detail, orders::button(visit, Order::Replay, &fields))
}

pub fn variables_input() -> Html {
    html! {
        label {
            "Variables"
            textarea name="variables" rows="4" spellcheck="false" required placeholder=r#"{"name": "value"}"# {}
            small { "A JSON object. Each variable that it names is replaced whole; the others stay." }
        }
    }
}

/// The open message and signal events: those that the flow waits for, or those that stand `aside` from it.
fn awaited(visit: &Visit, instance: &InstanceDetail, aside: bool) -> Html {
    let record = &instance.record;
    let Some(version) = visit.version(&record.process, Some(record.version)) else { return html! {} };
    let elements: indexmap::IndexSet<_> = record.waiting.iter().filter_map(|id| version.process.find(id)).collect();
    let listeners = elements.iter().filter_map(|ix| visit.catalog.directory.at(version, *ix));
    let is_aside = |kind: &Kind| matches!(kind, Kind::Boundary { .. } | Kind::Start { .. });
    let (tone, verb) = if aside { ("plain", "Also listens for ") } else { ("info", "Waits for ") };
    html! {
        @for listener in listeners.filter(|listener| is_aside(&listener.model().kind) == aside) {
            @let element = listener.model();
            @let (name, place) = (listener.name.as_deref(), element.name.as_ref().unwrap_or(&element.id));
            (remark(tone, html! { (verb) (name.unwrap_or("a message")) " at “" (place) "”" }, html! {}))
        }
    }
}

fn ending(visit: &Visit, instance: &InstanceDetail) -> Result<Html> {
    let record = &instance.record;
    let history = record.id.parse().map_or(Ok(Vec::new()), |id| visit.manager.history(id))?;
    // A handler's run may outlast the flow, but the flow's end is what tells how the instance went.
    let process = visit.catalog.versions.get(&record.process, record.version).map(|version| &version.process);
    let is_in_the_flow = |id: &&str| {
        let element = process.and_then(|process| Some(process.element(process.find(id)?)));
        element.is_some_and(|it| it.parent.is_none() && !matches!(it.kind, Kind::SubProcess { is_handler: true, .. }))
    };
    let last = history.iter().rev().filter_map(|line| line.element.as_deref()).find(is_in_the_flow);
    let (tone, word) = if record.state == State::Completed { ("good", "Completed") } else { ("plain", "Terminated") };
    let title = html! {
        (word)
        @if let Some(element) = last {
            " at “" (visit.element_name(&record.process, Some(record.version), element)) "”"
        }
        @if let Some(line) = history.last() { ", " (when(visit, line.at)) }
    };
    Ok(remark(tone, title, html! {}))
}

/// Items of a `ul.findings` for the messages, by their internal ids, that no instance has taken.
pub fn of_messages(visit: &Visit, buffered: &[u64], dead: &[u64]) -> Result<Html> {
    let mut items = Vec::new();
    for &number in buffered {
        let Some(held) = Error::optional(visit.manager.buffered_message(number))? else { continue };
        let message = &held.message;
        let title = html! {
            (message_link(number, &message.name, message.id.as_deref()))
            " came " (when(visit, held.arrived)) ", and is still buffered"
        };
        let detail = html! { (obstacles(visit, number)?) p.dim { "It expires " (when(visit, held.expires)) "." } };
        items.push(finding("warn", title, detail, correction(number)));
    }
    for &number in dead {
        let Some(dead) = Error::optional(visit.manager.dead_message(number))? else { continue };
        let message = &dead.message;
        let title = html! { (message_link(number, &message.name, message.id.as_deref())) " is dead: " (dead.reason) };
        let detail = html! { p { (prose(&dead.detail)) span.dim { " · " (when(visit, dead.at)) } } };
        items.push(finding("bad", title, detail, html! { (correction(number)) (retry(visit, &dead)) }));
    }
    Ok(html! { @for item in items { (item) } })
}

fn obstacles(visit: &Visit, number: u64) -> Result<Html> {
    let accounts = Error::optional(visit.manager.why_message(&format!("#{number}")))?.unwrap_or_default();
    let Some(first) = accounts.first().and_then(|account| account.events.first()) else { return Ok(html! {}) };
    let obstacles = visit.manager.obstacles(number, &first.evidence.events)?;
    Ok(filters::advice(&Vec::from_iter(obstacles.into_iter().flatten())))
}

/// Leads to a dry run of a copy, which can be edited and then sent.
pub fn correction(number: u64) -> Html {
    html! { a.button href={ "/ui/try?copy=" (number) } { "Edit a copy" } }
}

/// Nothing, if a retry cannot change the outcome.
pub fn retry(visit: &Visit, dead: &DeadView) -> Html {
    let number = dead.message.number.to_string();
    let fields = [("id", number.as_str()), ("reason", dead.reason.name())];
    html! { @if dead.reason.may_be_retried() { (orders::button(visit, Order::Retry, &fields)) } }
}
