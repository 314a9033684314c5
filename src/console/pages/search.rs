//! What the search box finds. A tag's result is the answer itself, with the remedies, and not a list of links to it.

use crate::{
    console::{
        links,
        parts::{
            card, count, counted, empty, findings, heading, instance_link, message_link, outcome_badge, state_badge,
            table, when,
        },
        visit::{View, Visit},
    },
    inspect::{MessageAccount, Related},
    manager::{Error, Found, InstanceDetail, Manager, Moment, Page, Result},
};
use maud::{Html, html};

/// How many tags get their findings, and how many instances and messages of each.
const MOST_EXPLAINED: usize = 5;
/// So many entries are read in no time that anyone would notice.
const SHORT_JOURNAL: u64 = 10_000;

pub fn show(visit: &Visit) -> Result<View> {
    let Some(text) = visit.asked.get("q") else { return Ok(View::Redirect(links::HOME.into())) };
    let paging = visit.asked.paging()?;
    let is_thorough = visit.overview.received <= SHORT_JOURNAL || visit.asked.get("journal").is_some();
    let Found { tags, instance, messages } = visit.manager.search(text, is_thorough.then_some(paging))?;
    let Page { items: messages, next } = messages;
    match (&tags[..], &instance, &messages[..]) {
        ([], Some(instance), []) => return Ok(View::Redirect(links::instance(&instance.record.id))),
        ([], None, [message]) if next.is_none() => return Ok(View::Redirect(links::message(message.number))),
        _ => {}
    }
    let is_shown = |id: &str| {
        let mut shown = tags.iter().take(MOST_EXPLAINED).flat_map(|(_, it)| it.instances.iter().take(MOST_EXPLAINED));
        shown.any(|shown| shown.to_string() == id)
    };
    let content = html! {
        (heading(html! { "Results for “" bdi { (text) } "”" }, "", html! {}))
        @for (tag, related) in tags.iter().take(MOST_EXPLAINED) { (of_tag(visit, tag, related)?) }
        @if let Some(instance) = instance.as_ref().filter(|it| !is_shown(&it.record.id)) {
            h2.part { "The instance with this id" }
            (of_instance(visit, instance, html! {})?)
        }
        @if !messages.is_empty() { h2.part { "Messages with this id" } .card { (of_messages(visit, &messages)) } }
        @if tags.is_empty() && instance.is_none() && messages.is_empty() {
            @let title = match (next, paging.after) {
                (Some(_), _) => "Nothing in this stretch of the journal",
                (None, Some(_)) => "Nothing in the rest of the journal",
                (None, None) => "Nothing is known by that name",
            };
            .card { (empty(title, html! {
                "No instance or waiting message has such a tag or id. The message that starts it may not have come, "
                "may have been " a href="/ui/messages?outcome=ignored" { "ignored" } ", or may be "
                a href="/ui/dead" { "dead" } ". A finished instance is kept only for a while."
            })) }
        }
        @if !is_thorough && messages.is_empty() {
            p.more {
                "If this is the id of a message whose duplicate window has passed, "
                a href=(visit.asked.address(&[("journal", "yes")])) { "search the journal" } "."
            }
        }
        @if let Some(next) = next {
            p.more {
                "The journal is searched " (count(Manager::JOURNAL_STRETCH as u64)) " entries at a time, "
                "and the search has got back to #" (next.number()) ". "
                a rel="next" href=(visit.asked.address(&[("journal", "yes"), ("after", &next.to_string())])) {
                    "Search older entries"
                }
            }
        }
    };
    View::page(text, content)
}

fn of_tag(visit: &Visit, tag: &str, related: &Related) -> Result<Html> {
    let first = |ids: &[u64]| Vec::from_iter(ids.iter().copied().take(MOST_EXPLAINED));
    let instances = first(&related.instances).into_iter().map(|id| Error::optional(visit.manager.instance(id)));
    let instances: Vec<InstanceDetail> = instances.filter_map(Result::transpose).collect::<Result<_>>()?;
    let messages = findings::of_messages(visit, &first(&related.buffered), &first(&related.dead))?;
    let is_alone = instances.len() == 1;
    let has_messages = !related.buffered.is_empty() || !related.dead.is_empty();
    Ok(html! {
        h2.part { "Tag " span.tag { (tag) } }
        @for instance in &instances {
            (of_instance(visit, instance, if is_alone { messages.clone() } else { html! {} })?)
        }
        @if !is_alone && has_messages {
            @let note = html! { @if instances.is_empty() { "No instance carries this tag" } };
            (card("Messages that nobody has taken", note, html! { ul.findings { (messages) } }))
        }
        @if related.instances.len() > MOST_EXPLAINED {
            p.more { a href=(links::with("/ui/instances", &[("tag", tag)])) { "More running instances with this tag" } }
        }
        @if related.buffered.len() > MOST_EXPLAINED {
            p.more { a href=(links::with("/ui/buffer", &[("tag", tag)])) { "More buffered messages with this tag" } }
        }
        @if related.dead.len() > MOST_EXPLAINED {
            p.more {
                a href="/ui/dead" {
                    "At least " (counted((related.dead.len() - MOST_EXPLAINED) as u64, "more dead message"))
                }
            }
        }
    })
}

fn of_instance(visit: &Visit, instance: &InstanceDetail, messages: Html) -> Result<Html> {
    let record = &instance.record;
    let title = html! {
        (visit.process_name(&record.process)) ", " (instance_link(&record.id)) " "
        (state_badge(record.state, !instance.holds.is_empty()))
    };
    let findings = html! { ul.findings { (findings::of_instance(visit, instance, messages)?) } };
    Ok(card(title, html! { a href=(links::instance(&record.id)) { "Diagram, variables and history" } }, findings))
}

fn of_messages(visit: &Visit, messages: &[MessageAccount]) -> Html {
    let row = |account: &MessageAccount| {
        html! {
            tr {
                td.wide { (message_link(account.number, &account.name, None)) }
                td { (outcome_badge(account.outcome, account.reason)) }
                td.right { @if let Some(first) = account.events.first() { (when(visit, Moment(first.evidence.at))) } }
            }
        }
    };
    table(&["Message", "Outcome", ">Came"], messages.iter().map(row), html! {})
}
