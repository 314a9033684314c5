//! What the three filters made of a message, side by side, and what would have to differ.

use super::{count, counted, instance_link, process_link, prose, tags};
use crate::{
    console::visit::Visit,
    correlate::{Check, EventEvidence, Listener},
    feel::Expression,
    inspect::{Obstacle, Unmet, listener_of, versions_of},
};
use maud::{Html, html};

/// How a message fared at one filter.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Passed,
    Refused,
    /// Filter 2 gave a tag, but no instance with it waited.
    Unanswered,
    Unreached,
    Absent,
}

pub const NAMES: [&str; 3] = ["Filter 1 · payload", "Filter 2 · tag", "Filter 3 · data"];

/// One filter's column. Without a `source`, the event has no such filter.
pub fn column(name: &str, badge: Html, source: Option<&str>, below: Html) -> Html {
    html! {
        .filter {
            header { h3 { (name) } (badge) }
            @if let Some(source) = source { pre { (source) } } @else { p.dim { "No filter" } }
            (below)
        }
    }
}

/// One event's card.
pub fn trial(visit: &Visit, event: &EventEvidence, obstacles: &[Obstacle]) -> Html {
    let listener = listener_of(&visit.catalog, event);
    let checks = || event.waits.iter().filter_map(|wait| Some((wait.instance, wait.filter3.as_ref()?)));
    let filters = [Listener::payload_filter, Listener::tag_filter, Listener::data_filter];
    let values = [
        html! {
            @if let Some(check) = &event.filter1 {
                p { @if !check.on.is_empty() { span.dim { "With " } } (values(check)) }
            }
        },
        html! {
            @if !event.tags.is_empty() { p { span.dim { "Gives " } (tags(&event.tags)) } }
            @if let Some(why) = &event.no_tag { p { (prose(why)) } }
        },
        html! {
            @for (instance, check) in checks() {
                p { span.dim { "In " (instance_link(instance)) ": " } (values(check)) }
            }
        },
    ];
    let columns = NAMES.into_iter().zip(filters).zip(fates(event, listener)).zip(values);
    html! {
        section.card {
            header {
                h2 {
                    (visit.element_name(&event.process, Some(event.version), &event.event))
                    span.dim { " in " (process_link(visit, &event.process)) ", " (versions_of(&visit.catalog, event)) }
                }
                .aside { (result(event)) }
            }
            .filters {
                @for (((name, filter), fate), values) in columns {
                    (column(name, fate.badge(), listener.and_then(filter).map(Expression::source), values))
                }
            }
            @if !obstacles.is_empty() { .advice { h3 { "What would have to differ" } (advice(obstacles)) } }
        }
    }
}

fn fates(event: &EventEvidence, listener: Option<&Listener>) -> [Fate; 3] {
    let starts = listener.is_some_and(|listener| listener.starts);
    let first = match &event.filter1 {
        _ if event.wrong_type.is_some() => Fate::Unreached,
        Some(check) if check.passed() => Fate::Passed,
        Some(_) => Fate::Refused,
        None => Fate::Absent,
    };
    let second = match first {
        Fate::Refused | Fate::Unreached => Fate::Unreached,
        _ if event.no_tag.is_some() => Fate::Refused,
        _ if event.tags.is_empty() => Fate::Absent,
        _ if starts || event.received > 0 || !event.waits.is_empty() => Fate::Passed,
        _ => Fate::Unanswered,
    };
    let checks = || event.waits.iter().filter_map(|wait| wait.filter3.as_ref());
    let third = match checks().next() {
        _ if listener.and_then(Listener::data_filter).is_none() => Fate::Absent,
        _ if event.received > 0 => Fate::Passed,
        None => Fate::Unreached,
        Some(_) if checks().any(Check::passed) => Fate::Passed,
        Some(_) => Fate::Refused,
    };
    [first, second, third]
}

impl Fate {
    fn badge(self) -> Html {
        let (tone, word) = match self {
            Self::Passed => ("good", "✓ passed"),
            Self::Refused => ("bad", "✕ refused"),
            Self::Unanswered => ("warn", "no wait matched"),
            Self::Unreached => ("plain", "not reached"),
            Self::Absent => return html! {},
        };
        html! { span.badge.(tone) { (word) } }
    }
}

fn result(event: &EventEvidence) -> Html {
    let mut accepting = event.waits.iter().filter(|wait| wait.filter3.as_ref().is_none_or(Check::passed));
    html! {
        @match (event.started, event.received, accepting.next()) {
            (Some(instance), ..) => { "Started " (instance_link(instance)) }
            (None, 0, Some(_)) => "An older wait took it",
            (None, 0, None) => "Not taken here",
            (None, 1, Some(wait)) => { "Resumed " (instance_link(wait.instance)) }
            (None, received, _) => { "Resumed " (counted(received, "wait")) }
        }
    }
}

fn values(check: &Check) -> Html {
    html! {
        @if !check.on.is_empty() { code { (check.on) } }
        @if let Some(why) = &check.because { " (" (prose(why)) ")" }
    }
}

pub fn advice(obstacles: &[Obstacle]) -> Html {
    const MOST: usize = 10;
    let needs = |Unmet { condition, check }: &Unmet| {
        html! { " needs " code { (condition) } @if !check.on.is_empty() { ", but " } (values(check)) "." }
    };
    html! {
        ul.obstacles {
            @for obstacle in obstacles.iter().take(MOST) {
                li {
                    @match obstacle {
                        Obstacle::WrongType(why) => { "The payload has to fit the message’s type: " (prose(why)) "." }
                        Obstacle::Filter1(unmet) => { "Filter 1" (needs(unmet)) }
                        Obstacle::NoTag(why) => { "Filter 2 has to give a tag: " (prose(why)) "." }
                        Obstacle::Blocked(instance) => {
                            "The tag has to be free, but " (instance_link(instance)) " carried it."
                        }
                        Obstacle::NoCarrier(tag) => { "An instance with " (tags(&[tag])) "has to wait here." }
                        Obstacle::NotWaiting { instance, position } => {
                            "An instance has to wait here, but " (instance_link(instance)) " " (prose(position)) "."
                        }
                        Obstacle::Filter3 {
                            instance, unmet
                        } => {
                            "Filter 3 in " (instance_link(instance)) (needs(unmet))
                        }
                        Obstacle::NobodyWaited => "An instance that it fits has to wait here.",
                    }
                }
            }
            @if obstacles.len() > MOST { li.dim { "and " (count((obstacles.len() - MOST) as u64)) " more" } }
        }
    }
}
