//! What surrounds every page: navigation, the search box, and whatever is wrong with the server as a whole.

use super::{
    assets, links,
    orders::{self, Order},
    parts::count,
    visit::{Asked, Visit},
};
use crate::{lock, manager::Overview};
use maud::{DOCTYPE, Html, html};

/// An address, a name, and the path of an icon in a square of 16.
type Entry = (&'static str, &'static str, &'static str);

const NAVIGATION: &[(&str, &[Entry])] = &[
    (
        "",
        &[
            (links::HOME, "Overview", "M1.5 8.5h3l2-5.5 3 10 2-4.5h3"),
            ("/ui/processes", "Processes", "M1.5 2.5h5v4h-5zM9.5 9.5h5v4h-5zM6.5 4.5h5.5v5"),
            ("/ui/instances", "Instances", "M5.5 4h8.5M5.5 8h8.5M5.5 12h8.5M2 4h.5M2 8h.5M2 12h.5"),
        ],
    ),
    (
        "Messages",
        &[
            ("/ui/messages", "Journal", "M2 3.5h12v9H2zM2 4l6 5 6-5"),
            ("/ui/buffer", "Buffer", "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14"),
            ("/ui/dead", "Dead", "M8 2a6 6 0 100 12A6 6 0 008 2zM6 6l4 4M10 6l-4 4"),
        ],
    ),
    (
        "Event manager",
        &[
            ("/ui/holds", "Holds", "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01"),
            ("/ui/schedule", "Schedule", "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.5"),
        ],
    ),
    ("Try", &[("/ui/try", "Dry run", "M4.5 2.5v11l9-5.5z"), ("/ui/feel", "FEEL", "M5 4L1.5 8 5 12M11 4l3.5 4-3.5 4")]),
];

pub fn document(title: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Correlay" }
                link rel="icon" href=(assets::ICON.path);
                link rel="stylesheet" href=(assets::STYLE.path);
                script type="module" src=(assets::SCRIPT.path) {}
            }
            body { (body) }
        }
    }
}

pub fn brand() -> Html {
    html! { a.brand href=(links::HOME) { img src=(assets::ICON.path) alt="" width="24" height="24"; "Correlay" } }
}

/// There is no `visit` if the store cannot be read.
pub fn page(asked: &Asked, visit: Option<&Visit>, title: &str, content: Html) -> Html {
    let notice = visit.and_then(|visit| lock(&visit.console.notices).take(asked.text("notice")));
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        aside.side {
            (brand())
            nav #navigation aria-label="Main" data-live {
                (navigation(&asked.path, visit.map(|visit| &visit.overview)))
            }
            footer { "Version " (env!("CARGO_PKG_VERSION")) }
        }
        .sheet {
            header.top {
                form role="search" action="/ui/search" {
                    (icon("M7 2a5 5 0 100 10A5 5 0 007 2zM10.7 10.7L14 14"))
                    input #search type="search" name="q" value=(asked.text("q")) aria-label="Search" autocomplete="off"
                        spellcheck="false" placeholder="Search for a tag, an instance id or a message id";
                    kbd aria-hidden="true" { "/" }
                }
                @if asked.has_token { form method="post" action="/ui/sign-out" { button.quiet { "Sign out" } } }
            }
            main #content {
                p #stale .banner.warn role="status" hidden {
                    "The server does not answer. What you see may be out of date."
                }
                #banners data-live { @if let Some(visit) = visit { (banners(visit)) } }
                @if let Some(notice) = notice { (notice) }
                (content)
            }
        }
    };
    document(title, body)
}

fn navigation(path: &str, overview: Option<&Overview>) -> Html {
    let pending = |address| match (address, overview) {
        ("/ui/holds", Some(overview)) => overview.on_hold,
        ("/ui/dead", Some(overview)) => overview.dead.values().sum(),
        _ => 0,
    };
    html! {
        @for (group, entries) in NAVIGATION {
            @if !group.is_empty() { .group { (group) } }
            @for &(address, name, outline) in *entries {
                @let is_here = if address == links::HOME { path == address } else { path.starts_with(address) };
                a href=(address) aria-current=[is_here.then_some("page")] {
                    (icon(outline)) (name)
                    @if pending(address) > 0 { span.badge.bad { (count(pending(address))) } }
                }
            }
        }
    }
}

/// These explain why nothing moves, so they are on every page.
fn banners(visit: &Visit) -> Html {
    let overview = &visit.overview;
    let troubles: indexmap::IndexSet<_> = overview.partitions.iter().filter_map(|it| it.trouble.as_ref()).collect();
    html! {
        @for trouble in troubles { .banner.bad { p { strong { "This worker cannot work: " } (trouble) } } }
        @if overview.intake_paused {
            .banner.warn {
                p { strong { "Intake is paused. " } "No message and no answer to a job is taken in." }
                (orders::button(visit, Order::ResumeIntake, &[]))
            }
        }
        @if overview.scheduler_paused {
            .banner.warn {
                p { strong { "The scheduler is paused. " } "No timer fires, and no failed job is tried again." }
                (orders::button(visit, Order::ResumeScheduler, &[]))
            }
        }
    }
}

fn icon(outline: &str) -> Html {
    html! { svg.icon viewBox="0 0 16 16" width="16" height="16" aria-hidden="true" { path d=(outline) {} } }
}
