//! The processes, and each as its diagram with what goes on at its elements.

use crate::{
    console::{
        links,
        parts::{card, count, count_link, counted, diagram, empty, filters, heading, table},
        visit::{View, Visit},
    },
    draw::Overlay,
    manager::{ElementStats, Error, FilterCounts, ProcessDetail, ProcessView, Result},
};
use maud::{Html, html};

pub fn list(visit: &Visit) -> Result<View> {
    let content = html! {
        (heading("Processes", "What is deployed. Finished instances count for as long as they are kept.", html! {}))
        #processes .card data-live data-refresh { (summary(visit)?) }
    };
    View::page("Processes", content)
}

pub fn summary(visit: &Visit) -> Result<Html> {
    let row = |process: ProcessView| {
        html! {
            tr {
                td.wide {
                    a href=(links::process(&process.id)) { (process.name.as_ref().unwrap_or(&process.id)) } " "
                    span.dim { @if process.name.is_some() { (process.id) " " } "· version " (process.version) }
                }
                @for (_, number) in counts(&process) { td.right { (number) } }
            }
        }
    };
    let columns = ["Process", ">Active", ">On hold", ">Suspended", ">Completed", ">Terminated", ">Buffered"];
    let nothing =
        empty("No process is deployed", html! { "Deploy a model with " code { "correlay deploy MODEL" } "." });
    Ok(table(&columns, visit.manager.processes()?.into_iter().map(row), nothing))
}

fn counts(process: &ProcessView) -> [(&'static str, Html); 6] {
    let in_state = |state, number| {
        (state, count_link(number, &links::with("/ui/instances", &[("process", &process.id), ("state", state)])))
    };
    let holds = links::with("/ui/holds", &[("process", &process.id)]);
    [
        in_state("active", process.active),
        ("on hold", html! { span.alarming { (count_link(process.on_hold, &holds)) } }),
        in_state("suspended", process.suspended),
        in_state("completed", process.completed),
        in_state("terminated", process.terminated),
        ("buffered", count_link(process.buffered, "/ui/buffer")),
    ]
}

pub fn show(visit: &Visit) -> Result<View> {
    let (id, number) = (visit.asked.text("process"), visit.asked.parsed("version")?);
    let ProcessDetail { process, elements } = visit.manager.process(id, number)?;
    let version = visit.version(id, number).ok_or_else(|| Error::NotFound("it has only just been deployed".into()))?;
    let by_id = |pick: fn(&ElementStats) -> u64| elements.iter().map(|it| (it.id.as_str().into(), pick(it))).collect();
    let overlay = Overlay { waiting: by_id(|it| it.waiting), on_hold: by_id(|it| it.on_hold), ..Overlay::default() };
    let shown = process.running.keys().copied().chain([version.number, process.version]);
    let shown: std::collections::BTreeSet<u32> = shown.collect();
    let versions = html! {
        @for other in shown.iter().filter(|_| shown.len() > 1) {
            @let address = visit.asked.address(&[("version", &other.to_string())]);
            a.button href=(address) aria-current=[(*other == version.number).then_some("true")] {
                "Version " (other)
                span.dim { (count(process.running.get(other).copied().unwrap_or_default())) " running" }
            }
        }
    };
    let key = html! { span.badge.info { "waiting" } span.badge.bad { "! on hold" } "in all versions" };
    let title = visit.process_name(id);
    let content = html! {
        (heading(title, html! { code { (id) } " · version " (version.number) }, versions))
        dl #counts .facts data-live data-refresh {
            @for (name, number) in counts(&process) { div { dt { (name) } dd { (number) } } }
        }
        (card("Diagram", key, diagram(visit, version, &overlay)))
        #elements data-live {
            (card("Where instances are", html! {}, places(id, &elements)))
            @if elements.iter().any(|element| element.filters.is_some()) {
                h2.part { "Message events and their filters" }
            }
            @for element in &elements { @if let Some(filters) = &element.filters { (funnel(element, filters)) } }
        }
    };
    View::page(title, content)
}

fn places(process: &str, elements: &[ElementStats]) -> Html {
    let row = |element: &ElementStats| {
        let (process, id) = (("process", process), element.id.as_str());
        html! {
            tr data-about=[element.filters.is_none().then_some(id)] {
                td.wide { @if let Some(name) = &element.name { (name) " " span.dim { (id) } } @else { (id) } }
                td.right { (count_link(element.waiting, &links::with("/ui/instances", &[process, ("waiting", id)]))) }
                td.right.alarming {
                    (count_link(element.on_hold, &links::with("/ui/holds", &[process, ("element", id)])))
                }
            }
        }
    };
    let rows = elements.iter().filter(|element| element.waiting + element.on_hold > 0).map(row);
    table(&["Element", ">Waiting", ">On hold"], rows, empty("No instance waits", "Those that start will show here."))
}

/// How many messages reached each filter, and how many it let through.
fn funnel(element: &ElementStats, counts: &FilterCounts) -> Html {
    let stages = [
        (&counts.payload_filter, counts.seen, counts.passed_filter_1, "refused"),
        (&counts.tag_filter, counts.passed_filter_1, counts.passed_filter_2, "found no taker"),
        (&counts.data_filter, counts.passed_filter_2, counts.passed_filter_3, "refused"),
    ];
    html! {
        section.card data-about=(element.id) {
            header {
                h2 {
                    (element.name.as_ref().unwrap_or(&element.id))
                    @if let Some(name) = &counts.message {
                        span.dim { " takes " a href=(links::with("/ui/messages", &[("name", name)])) { (name) } }
                    }
                }
                .aside {
                    (counted(counts.seen, "message")) " seen"
                    @if counts.from_buffer > 0 { ", " (count(counts.from_buffer)) " taken later from the buffer" }
                }
            }
            .filters {
                @for (name, (source, reached, passed, verb)) in filters::NAMES.into_iter().zip(stages) {
                    @let stopped = reached.saturating_sub(passed);
                    (filters::column(name, html! {}, source.as_deref(), html! {
                        @if source.is_some() || stopped > 0 {
                            .tally {
                                progress max=(reached.max(1)) value=(passed) aria-label="Share that passed" {}
                                span { b { (count(passed)) } " passed" }
                                span { b { (count(stopped)) } " " (verb) }
                            }
                        }
                    }))
                }
            }
        }
    }
}
