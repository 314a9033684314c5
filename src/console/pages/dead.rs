//! Dead messages, by reason.

use crate::{
    console::{
        orders::{self, Order},
        parts::{
            count, empty, filter_bar, findings, heading, message_link, no_rows, pager, prose, table, text_field, when,
        },
        visit::{View, Visit},
    },
    manager::{DeadFilter, DeadView, Result},
    message::Reason,
};
use maud::html;

pub fn list(visit: &Visit) -> Result<View> {
    let (asked, listed) = (&visit.asked, &visit.overview.dead);
    let filter: DeadFilter = asked.filter()?;
    let page = visit.manager.dead(&filter, asked.paging()?)?;
    let row = |dead: &DeadView| {
        let message = &dead.message;
        html! {
            tr {
                td.dim { (when(visit, dead.at)) }
                td { (message_link(message.number, &message.name, message.id.as_deref())) }
                td { span.badge.bad { (dead.reason) } }
                td.wide { (prose(&dead.detail)) }
                td {
                    .actions {
                        (findings::retry(visit, dead))
                        (orders::button(visit, Order::Drop, &[("id", &message.number.to_string())]))
                    }
                }
            }
        }
    };
    let fields = [("reason", asked.text("reason")), ("name", asked.text("name"))];
    let actions = html! {
        @if !page.items.is_empty() {
            @if filter.reason.is_none_or(Reason::may_be_retried) { (orders::button(visit, Order::RetryAll, &fields)) }
            (orders::button(visit, Order::DropAll, &fields))
        }
    };
    let tab = |reason: &str, name: &str, number: u64| {
        let is_here = reason == asked.text("reason");
        html! {
            a href=(asked.address(&[("reason", reason), ("after", "")])) aria-current=[is_here.then_some("true")] {
                (name) b { (count(number)) }
            }
        }
    };
    let inputs =
        html! { input type="hidden" name="reason" value=(asked.text("reason")); (text_field(visit, "name", "Name")) };
    let nothing = empty(
        "No dead messages",
        "A message that cannot be read, fits no process or expires in the buffer is listed here.",
    );
    let about = "Messages that took no effect, oldest first. Choose a reason to see its way out.";
    let content = html! {
        (heading("Dead messages", filter.reason.map_or(about, way_out), actions))
        @if !listed.is_empty() {
            nav.tabs aria-label="Reasons" {
                (tab("", "All", listed.values().sum()))
                @for (reason, number) in listed { (tab(reason, reason, *number)) }
            }
        }
        .card {
            (filter_bar(visit, inputs))
            (table(
                &["When", "Message", "Reason", "Detail", ">Actions"],
                page.items.iter().map(row),
                no_rows(visit, page.next, nothing),
            ))
        }
        (pager(visit, page.next))
    };
    View::page("Dead messages", content)
}

fn way_out(reason: Reason) -> &'static str {
    match reason {
        Reason::Unreadable => "The body is not JSON. The sender has to mend it and send it again.",
        Reason::TooLarge => "The message is past a limit. The sender has to send a smaller one.",
        Reason::WrongType => {
            "The payload does not fit the message’s type. Change the type and retry, or send an edited copy."
        }
        Reason::UnknownName => "No process listens for the name. Deploy one that does, then retry.",
        Reason::FilterError => {
            "Filter 1 gave neither true nor false. Mend the filter and retry, or send an edited copy."
        }
        Reason::NoTag => "Filter 2 gave no tag. Mend the filter and retry, or send an edited copy.",
        Reason::AlreadyRunning => {
            "An instance with the tag was running. If it was no repeat, retry once that has ended."
        }
        Reason::Expired => "No instance accepted it in time. Retry once one waits for it.",
        Reason::BufferFull => "The buffer was at its limit. Retry once there is room.",
        Reason::PossibleDuplicate => {
            "It has no id and was delivered again. Retry only if you know that it took no effect."
        }
        Reason::Unroutable => "A process threw it, and no process or queue took it. Bind a queue, then retry.",
        Reason::JobWithdrawn => "A worker answered a job that had been cancelled. Its work may have to be undone.",
    }
}
