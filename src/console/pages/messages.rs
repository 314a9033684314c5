//! The journal, the buffer, and all about one message.

use crate::{
    console::{
        orders::{self, Order},
        parts::{
            card, choice, counted, empty, filter_bar, filters, findings, heading, json, message_link, no_rows,
            outcome_badge, pager, process_link, prose, table, tags, text_field, when,
        },
        visit::{View, Visit},
    },
    inspect::{Event, MessageAccount, Obstacle},
    manager::{BufferedView, Error, JournalLine, Moment, Result},
    message::{Message, Outcome},
};
use maud::{Html, html};

const MOST_BODY_BYTES: usize = 16 << 10;

#[derive(serde::Deserialize)]
struct JournalFilter {
    outcome: Option<Outcome>,
    name: Option<String>,
}

pub fn journal(visit: &Visit) -> Result<View> {
    let JournalFilter { outcome, name } = visit.asked.filter()?;
    let page = visit.manager.journal(outcome, name.as_deref(), visit.asked.paging()?)?;
    let row = |JournalLine { record, at, thrown }: &JournalLine| {
        html! {
            tr {
                td.dim { (when(visit, *at)) }
                td.wide {
                    (message_link(record.number, &record.name, record.id.as_deref()))
                    @if *thrown { " " span.badge.plain { "thrown" } }
                }
                td { (outcome_badge(record.outcome, record.reason)) }
                td.wide.dim { @if let Some(detail) = &record.detail { (prose(detail)) } }
            }
        }
    };
    let inputs = html! {
        (choice(visit, "outcome", "Outcome", Outcome::ALL.iter().map(|outcome| outcome.name())))
        (text_field(visit, "name", "Name"))
    };
    let nothing = html! {
        "Publish one to the exchange or to " code { "POST /messages" } ", or " a href="/ui/try" { "try one here" } "."
    };
    let nothing = no_rows(visit, page.next, empty("No message has come yet", nothing));
    let content = html! {
        (heading(
            "Journal",
            "What became of the newest messages. One that leaves the buffer is listed again.",
            html! {},
        ))
        .card {
            (filter_bar(visit, inputs))
            (table(&["When", "Message", "Outcome", "Detail"], page.items.iter().map(row), nothing))
        }
        (pager(visit, page.next))
    };
    View::page("Journal", content)
}

pub fn buffer(visit: &Visit) -> Result<View> {
    let page = visit.manager.buffer(visit.asked.get("tag"), visit.asked.paging()?)?;
    let row = |held: &BufferedView| {
        html! {
            tr {
                td.wide { (message_link(held.message.number, &held.message.name, held.message.id.as_deref())) }
                td { (tags(&held.tags)) }
                td { @for process in &held.processes { (process_link(visit, process)) " " } }
                td.dim { (when(visit, held.arrived)) }
                td.dim { (when(visit, held.expires)) }
            }
        }
    };
    let nothing = empty("The buffer is empty", "A message that comes before its instance is ready for it waits here.");
    let about = format!(
        "{} that no instance has accepted yet, the next to expire first.",
        counted(visit.overview.in_buffer, "message")
    );
    let columns = ["Message", "Seeks", "For", "Came", "Expires"];
    let content = html! {
        (heading("Buffer", about, html! {}))
        .card {
            (filter_bar(visit, text_field(visit, "tag", "Tag")))
            (table(&columns, page.items.iter().map(row), no_rows(visit, page.next, nothing)))
        }
        (pager(visit, page.next))
    };
    View::page("Buffer", content)
}

pub fn show(visit: &Visit) -> Result<View> {
    let manager = &visit.manager;
    let found = manager.why_message(&format!("#{}", visit.asked.id()?))?.pop();
    let account = found.ok_or_else(|| Error::NotFound("no such message is known".into()))?;
    let (number, name) = (account.number, &account.name);
    let (kept, dead) = (manager.kept_message(number)?, Error::optional(manager.dead_message(number))?);
    // An entry for an expiry has no filters; one for a late delivery has those that let the message in.
    let tried = account.events.iter().rev().find(|event| !event.evidence.events.is_empty());
    let obstacles = tried.map(|tried| manager.obstacles(number, &tried.evidence.events)).transpose()?;

    let title = html! { bdi { (name) } " " (outcome_badge(account.outcome, account.reason)) };
    let about = html! { "Message #" (number) @if let Some(id) = &account.id { ", with the id " code { (id) } } };
    let actions = html! {
        @if kept.is_some() { (findings::correction(number)) }
        @if let Some(dead) = &dead {
            (orders::button(visit, Order::Drop, &[("id", &number.to_string())])) (findings::retry(visit, dead))
        }
    };
    let content = html! {
        (heading(title, about, actions))
        @if let Some(last) = account.events.last() { (detail(last)) }
        @if let Some((tried, obstacles)) = tried.zip(obstacles) { (trials(visit, tried, &obstacles)) }
        .halves {
            (card("Payload", html! {}, payload(kept.as_deref()))) (card("History", html! {}, history(visit, &account)))
        }
    };
    View::page(format!("{name} #{number}"), content)
}

/// The cause of an outcome, where the journal names one.
pub fn detail(event: &Event) -> Html {
    let tone = if event.outcome == Outcome::Dead { "bad" } else { "plain" };
    html! { @if let Some(detail) = &event.evidence.detail { .banner.(tone) { p { (prose(detail)) } } } }
}

/// A card for each event that looked at the message.
pub fn trials(visit: &Visit, tried: &Event, obstacles: &[Vec<Obstacle>]) -> Html {
    let evidence = &tried.evidence;
    html! {
        @for (event, obstacles) in evidence.events.iter().zip(obstacles) { (filters::trial(visit, event, obstacles)) }
        @if evidence.more_events > 0 {
            p.more { "The evidence of " (counted(evidence.more_events as u64, "further event")) " is not kept." }
        }
    }
}

fn payload(message: Option<&Message>) -> Html {
    let Some(message) = message else {
        return empty(
            "The payload is not kept",
            "Only buffered and dead messages are stored whole. The values that the filters read are in the journal.",
        );
    };
    let body =
        message.original.body.as_ref().map(|body| String::from_utf8_lossy(&body[..body.len().min(MOST_BODY_BYTES)]));
    let is_unread = message.payload.as_str() == "null" && body.is_some();
    html! {
        @if !is_unread { (json(&message.payload)) }
        @if let Some(body) = body {
            details.fold open[is_unread] { summary { "The body as it was sent, up to 16 KiB" } pre.json { (body) } }
        }
        @if let Some(headers) = &message.headers { details.fold { summary { "Headers" } (json(headers)) } }
    }
}

fn history(visit: &Visit, account: &MessageAccount) -> Html {
    let row = |Event { outcome, evidence }: &Event| {
        html! {
            tr {
                td.dim { (when(visit, Moment(evidence.at))) }
                td.wide {
                    (outcome_badge(*outcome, evidence.reason))
                    @if let Some(expires) = evidence.expires.filter(|_| account.outcome == Outcome::Buffered) {
                        " expires " (when(visit, Moment(expires)))
                    }
                }
            }
        }
    };
    html! {
        (table(&["When", "Outcome"], account.events.iter().map(row), html! {}))
        details.fold { summary { "All of it as text" } pre.json { (account.lines.join("\n")) } }
    }
}
