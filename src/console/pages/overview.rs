//! The first page: is all well, and if not, where to look.

use super::processes;
use crate::{
    console::{
        orders::{self, Order},
        parts::{card, count, counted, heading, prose, span, table, when},
        visit::{View, Visit},
    },
    lock,
    manager::{Overview, PartitionStatus, Result},
    sources,
};
use maud::{Html, html};

pub fn show(visit: &Visit) -> Result<View> {
    let (overview, traffic) = (&visit.overview, lock(&visit.console.traffic).clone());
    let pause = html! { @if !overview.intake_paused { (orders::button(visit, Order::PauseIntake, &[])) } };
    let received = html! { (counted(overview.received, "message")) " in all" };
    let content = html! {
        (heading("Overview", "What comes in, what waits, and what needs a hand.", pause))
        #tiles .tiles data-live data-refresh { (tiles(visit)) }
        #traffic data-live { (card("Messages a second", received, traffic.chart())) }
        #processes data-live { (card("Processes", html! {}, processes::summary(visit)?)) }
        #workers data-live { (card("Workers", html! {}, workers(overview))) }
        @if !overview.sources.is_empty() { #sources data-live { (card("Sources", html! {}, sources(overview))) } }
    };
    View::page("Overview", content)
}

fn tiles(visit: &Visit) -> Html {
    let overview = &visit.overview;
    let instances = |state: &str| overview.instances.get(state).copied().unwrap_or_default();
    let tile = |name: &str, address: Option<&str>, number: u64, is_trouble: bool, note: Html| {
        html! {
            a.tile.alarming[is_trouble && number > 0] href=[address] {
                span { (name) } b { (count(number)) } small { (note) }
            }
        }
    };
    let oldest_hold = html! {
        @if let Some(since) = overview.oldest_hold { "the oldest " (when(visit, since)) } @else { "nothing is stuck" }
    };
    let commonest = html! {
        @if let Some((reason, _)) = overview.dead.iter().max_by_key(|(_, count)| **count) {
            "most often " (reason)
        } @else { "none to look at" }
    };
    let backlog = html! { @if overview.has_broker { "in the broker’s queues" } @else { "there is no broker" } };
    html! {
        (tile(
            "Active instances",
            Some("/ui/instances?state=active"),
            instances("active"),
            false,
            html! { (count(instances("suspended"))) " suspended" },
        ))
        (tile("Backlog", None, overview.backlog, false, backlog))
        (tile("Buffered", Some("/ui/buffer"), overview.in_buffer, false, html! { "early, or not yet accepted" }))
        (tile("On hold", Some("/ui/holds"), overview.on_hold, true, oldest_hold))
        (tile("Dead messages", Some("/ui/dead"), overview.dead.values().sum(), true, commonest))
    }
}

fn workers(overview: &Overview) -> Html {
    let row = |partition: &PartitionStatus| {
        html! {
            tr {
                td { (partition.partition) }
                td.wide { @if let Some(owner) = &partition.owner { (owner) } @else { span.badge.bad { "nobody" } } }
                td { span.badge.(if partition.role == "owner" { "good" } else { "plain" }) { (partition.role) } }
                td {
                    @match partition.broker_connected {
                        Some(true) => span.badge.good { "connected" },
                        Some(false) => span.badge.bad { "not connected" },
                        None => span.dim { @if overview.has_broker { "see its owner" } @else { "none" } },
                    }
                }
                td.right { (count(partition.backlog)) }
                td.right { (count(partition.unconfirmed as u64)) }
            }
        }
    };
    let columns = ["Partition", "Held by", "This worker", "Broker", ">Backlog", ">Unconfirmed"];
    let standby = |label: &String| html! { tr { td.dim { "standing by" } td.wide colspan="5" { (label) } } };
    table(&columns, overview.partitions.iter().map(row).chain(overview.standbys.iter().map(standby)), html! {})
}

fn sources(overview: &Overview) -> Html {
    let row = |source: &sources::Status| {
        html! {
            tr {
                td.wide {
                    (source.source) " " span.dim { (source.kind) }
                    @if let Some(problem) = &source.problem { p { (prose(problem)) } }
                }
                td { span.badge.(if source.problem.is_some() { "bad" } else { "plain" }) { (source.state) } }
                td.right { (count(source.backlog)) }
                td.right { (span(source.lag_ms as i64)) }
                td.right { (count(source.sent)) }
                td.right { (count(source.rejected)) }
            }
        }
    };
    table(&["Source", "State", ">Backlog", ">Lag", ">Sent", ">Rejected"], overview.sources.iter().map(row), html! {})
}
