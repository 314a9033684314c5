//! The list of instances, and all about one.

use crate::{
    console::{
        links,
        orders::{self, Order},
        parts::{
            card, choice, diagram, empty, filter_bar, findings, heading, instance_link, json, no_rows, pager,
            process_choice, process_link, prose, state_badge, table, tags, text_field, when,
        },
        visit::{View, Visit},
    },
    draw::Overlay,
    engine::State,
    feel::Text,
    manager::{HistoryLine, InstanceDetail, InstanceRecord, Result},
};
use indexmap::IndexSet;
use maud::{Html, html};

const MOST_SCOPES: usize = 20;
const MOST_MESSAGES: usize = 10;

pub fn list(visit: &Visit) -> Result<View> {
    let page = visit.manager.instances(&visit.asked.filter()?, visit.asked.paging()?)?;
    let row = |record: &InstanceRecord| {
        // An activity's own wait opens after its boundary events, and says more.
        let places: IndexSet<&String> = record.on_hold.iter().chain(record.waiting.iter().rev()).collect();
        let names = places.iter().map(|id| visit.element_name(&record.process, Some(record.version), id));
        html! {
            tr {
                td { a href=(links::instance(&record.id)) { (record.id) } }
                td { (tags(&record.tags)) }
                td { (process_link(visit, &record.process)) " " span.dim { "v" (record.version) } }
                td { (state_badge(record.state, !record.on_hold.is_empty())) }
                td.wide { (Vec::from_iter(names).join(", ")) }
            }
        }
    };
    let inputs = html! {
        (process_choice(visit))
        (choice(visit, "state", "State", State::ALL.iter().map(|state| state.name())))
        (text_field(visit, "tag", "Tag"))
        (text_field(visit, "waiting", "Waiting at element"))
    };
    let nothing =
        html! { "A message that passes a start event’s filters starts one. " a href="/ui/try" { "Try a message" } "." };
    let nothing = no_rows(visit, page.next, empty("There are no instances", nothing));
    let content = html! {
        (heading(
            "Instances",
            "Oldest first. To find a finished one by its tag, choose its state or use the search box.",
            html! {},
        ))
        .card {
            (filter_bar(visit, inputs))
            (table(&["Id", "Tags", "Process", "State", "At"], page.items.iter().map(row), nothing))
        }
        (pager(visit, page.next))
    };
    View::page("Instances", content)
}

pub fn show(visit: &Visit) -> Result<View> {
    let id = visit.asked.id()?;
    let (instance, history) = (visit.manager.instance(id)?, visit.manager.history(id)?);
    let (record, fields) = (&instance.record, [("id", instance.record.id.as_str())]);
    let sought: Vec<Text> = record.tags.iter().chain(&instance.keys).take(100).map(Text::from).collect();
    let buffered = Vec::from_iter(instance.buffered.iter().map(|held| held.message.number).take(MOST_MESSAGES));
    let dead = Vec::from_iter(visit.manager.dead_with_tags(&sought)?.into_iter().take(MOST_MESSAGES));
    let findings = findings::of_instance(visit, &instance, findings::of_messages(visit, &buffered, &dead)?)?;

    let title = html! { "Instance " (id) " " (state_badge(record.state, !instance.holds.is_empty())) };
    let about = html! {
        (process_link(visit, &record.process)) ", version " (record.version)
        @if let Some(parent) = &instance.parent { ", started by " (instance_link(parent)) }
        @if !sought.is_empty() { " · " (tags(&sought)) }
    };
    let actions = html! {
        @if record.state == State::Active { (orders::button(visit, Order::Suspend, &fields)) }
        @if record.state.is_running() { (orders::button(visit, Order::Cancel, &fields)) }
    };
    let key = html! { span.badge.good { "✓ completed" } span.badge.info { "● token" } span.badge.bad { "! on hold" } };
    let content = html! {
        (heading(title, about, actions))
        (card("Where it stands", html! {}, html! { ul.findings { (findings) } }))
        @if let Some(version) = visit.version(&record.process, Some(record.version)) {
            (card("Diagram", key, diagram(visit, version, &overlay(&instance))))
        }
        .halves {
            (card("Variables", html! {}, variables(visit, &instance)))
            (card("History", html! { "Newest first" }, events(visit, record, &history)))
        }
    };
    View::page(format!("Instance {id}"), content)
}

fn overlay(instance: &InstanceDetail) -> Overlay {
    let record = &instance.record;
    let tokens = record.waiting.iter().chain(&record.on_hold).chain(instance.jobs.iter().map(|job| &job.element));
    let mut overlay = Overlay {
        tokens: tokens.map(Text::from).collect(),
        completed: record.completed.keys().map(Text::from).collect(),
        ..Overlay::default()
    };
    for element in &record.on_hold {
        *overlay.on_hold.entry(element.into()).or_default() += 1;
    }
    overlay
}

fn variables(visit: &Visit, instance: &InstanceDetail) -> Html {
    let record = &instance.record;
    html! {
        (json(&record.variables))
        @for scope in instance.scopes.iter().take(MOST_SCOPES) {
            details.fold {
                summary { "Within “" (visit.element_name(&record.process, Some(record.version), &scope.element)) "”" }
                (json(&scope.variables))
            }
        }
        @if instance.scopes.len() > MOST_SCOPES {
            p.note { "The API gives the other " (instance.scopes.len() - MOST_SCOPES) " scopes." }
        }
        @if record.state.is_running() {
            details.fold {
                summary { "Change variables" }
                (orders::form(visit, Order::SetVariables, &[("id", &record.id)], findings::variables_input()))
            }
        }
    }
}

fn events(visit: &Visit, record: &InstanceRecord, history: &[HistoryLine]) -> Html {
    let row = |line: &HistoryLine| {
        html! {
            tr {
                td.dim { (when(visit, line.at)) }
                td.wide {
                    @if let Some(element) = &line.element {
                        b { (visit.element_name(&record.process, Some(record.version), element)) } " "
                    }
                    (prose(&line.what))
                }
                td.right { @if let Some(number) = line.message { a href=(links::message(number)) { "#" (number) } } }
            }
        }
    };
    table(&["When", "What", ">Message"], history.iter().rev().map(row), empty("Nothing has happened yet", ""))
}
