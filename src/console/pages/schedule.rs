//! The event manager: what is on hold, and what is to happen at a set time.

use crate::{
    console::{
        links,
        orders::{self, Order},
        parts::{
            card, empty, filter_bar, heading, no_rows, pager, process_choice, process_link, prose, table, tags,
            text_field, when,
        },
        visit::{View, Visit},
    },
    manager::{HoldView, Result, TimerView},
};
use maud::{Html, html};

pub fn holds(visit: &Visit) -> Result<View> {
    let asked = &visit.asked;
    let page = visit.manager.holds(&asked.filter()?, asked.paging()?)?;
    let row = |hold: &HoldView| {
        html! {
            tr {
                td.dim { (when(visit, hold.since)) }
                td { a href=(links::instance(&hold.instance)) { (hold.instance) } " " (tags(&hold.tags)) }
                td { (place(visit, &hold.process, &hold.element)) }
                td.wide { span.badge.bad { (hold.kind) } " " (prose(&hold.reason)) }
                td {
                    .actions {
                        (orders::button(
                            visit,
                            Order::Replay,
                            &[("id", &hold.instance), ("hold", &hold.id.to_string())],
                        ))
                    }
                }
            }
        }
    };
    let fields = [("process", asked.text("process")), ("on_hold", asked.text("element")), ("tag", asked.text("tag"))];
    let actions = html! { @if !page.items.is_empty() { (orders::button(visit, Order::ReplayAll, &fields)) } };
    let inputs =
        html! { (process_choice(visit)) (text_field(visit, "element", "Element")) (text_field(visit, "tag", "Tag")) };
    let nothing = empty(
        "Nothing is on hold",
        "A job that has used up its retries, or a step that cannot be taken, waits here for you.",
    );
    let content = html! {
        (heading("Holds", "Steps that cannot go on by themselves. Mend the cause, then replay.", actions))
        .card {
            (filter_bar(visit, inputs))
            (table(
                &["Since", "Instance", "At", "Why", ">Actions"],
                page.items.iter().map(row),
                no_rows(visit, page.next, nothing),
            ))
        }
        (pager(visit, page.next))
    };
    View::page("Holds", content)
}

pub fn timers(visit: &Visit) -> Result<View> {
    let (page, starts) = (visit.manager.schedule(visit.asked.paging()?)?, visit.manager.start_timers()?);
    let row = |timer: &TimerView| {
        html! {
            tr {
                td { (when(visit, timer.due)) @if timer.overdue { " " span.badge.bad { "overdue" } } }
                td { span.badge.(if timer.kind == "retry" { "warn" } else { "plain" }) { (timer.kind) } }
                td { @if let Some(instance) = &timer.instance { a href=(links::instance(instance)) { (instance) } } }
                td { (place(visit, &timer.process, &timer.element)) }
                td.wide.dim { @if let Some(detail) = &timer.detail { (prose(detail)) } }
            }
        }
    };
    let columns = ["Due", "Kind", "Instance", "At", "Detail"];
    let pause = html! { @if !visit.overview.scheduler_paused { (orders::button(visit, Order::PauseScheduler, &[])) } };
    let nothing =
        empty("Nothing is scheduled", "Timer events, deadlines and the retries of failed jobs are listed here.");
    let content = html! {
        (heading("Schedule", "Timers, deadlines and retries, the next one first.", pause))
        @if !starts.is_empty() {
            (card("Processes that start by the clock", html! {}, table(&columns, starts.iter().map(row), html! {})))
        }
        .card { (table(&columns, page.items.iter().map(row), no_rows(visit, page.next, nothing))) }
        (pager(visit, page.next))
    };
    View::page("Schedule", content)
}

fn place(visit: &Visit, process: &str, element: &str) -> Html {
    html! { (visit.element_name(process, None, element)) span.dim { " in " (process_link(visit, process)) } }
}
