//! What several pages show: small pieces here, and the larger ones in files of their own.

pub mod filters;
pub mod findings;
mod json;
mod words;

pub use json::{indented, json};
pub use words::{count, counted, span};

use super::{links, visit::Visit};
use crate::{
    draw::Overlay,
    engine::{State, Version},
    manager::{Cursor, Moment},
    message::{Outcome, Reason},
};
use maud::{Html, ToHtml, html};

/// A diagram that is wider than this scrolls, since it could not be read if it were shrunk to fit.
const WIDEST_FITTED: f64 = 1500.0;
const MOST_TAGS: usize = 8;
/// Of a tag, a name or an id. A tag can be as long as a payload, and a list shows hundreds.
const MOST_LABEL_BYTES: usize = 500;

pub fn heading(title: impl ToHtml, about: impl ToHtml, actions: Html) -> Html {
    html! { header.heading { div { h1 { (title) } p { (about) } } .actions { (actions) } } }
}

pub fn card(title: impl ToHtml, aside: Html, content: Html) -> Html {
    html! { section.card { header { h2 { (title) } .aside { (aside) } } (content) } }
}

/// Says that there is nothing, and what would bring something here.
pub fn empty(title: &str, advice: impl ToHtml) -> Html {
    html! { .empty { strong { (title) } p { (advice) } } }
}

/// A column whose name begins with `>` is set to the right. `otherwise` stands in for a table without rows.
pub fn table(columns: &[&str], rows: impl IntoIterator<Item = Html>, otherwise: Html) -> Html {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return otherwise;
    }
    html! {
        .scroll {
            table {
                thead {
                    tr {
                        @for name in columns {
                            th.right[name.starts_with('>')] scope="col" { (name.trim_start_matches('>')) }
                        }
                    }
                }
                tbody { @for row in rows { (row) } }
            }
        }
    }
}

/// What a list shows in the place of rows: `nothing` if there is nothing at all.
pub fn no_rows(visit: &Visit, next: Option<Cursor>, nothing: Html) -> Html {
    match next {
        Some(_) => {
            empty("Nothing on this page", "The search stopped after some thousand entries. The next page goes on.")
        }
        None if visit.asked.address(&[]) == visit.asked.path => nothing,
        None => empty("Nothing matches", html! { a href=(visit.asked.path) { "Show all" } }),
    }
}

pub fn pager(visit: &Visit, next: Option<Cursor>) -> Html {
    let (asked, is_first) = (&visit.asked, visit.asked.get("after").is_none());
    html! {
        @if next.is_some() || !is_first {
            nav.pager aria-label="Pages" {
                @if !is_first { a.button href=(asked.address(&[("after", "")])) { "First page" } }
                @if let Some(next) = next {
                    a.button rel="next" href=(asked.address(&[("after", &next.to_string())])) { "Next page" }
                }
            }
        }
    }
}

/// The form above a list.
pub fn filter_bar(visit: &Visit, inputs: Html) -> Html {
    html! { form.filter-bar action=(visit.asked.path) { (inputs) button { "Filter" } } }
}

pub fn text_field(visit: &Visit, name: &str, label: &str) -> Html {
    html! { label { (label) input name=(name) value=(visit.asked.text(name)) spellcheck="false"; } }
}

pub fn choice<'a>(visit: &Visit, name: &str, label: &str, options: impl IntoIterator<Item = &'a str>) -> Html {
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "Any" }
                @for option in options { option value=(option) selected[option == visit.asked.text(name)] { (option) } }
            }
        }
    }
}

pub fn process_choice(visit: &Visit) -> Html {
    choice(visit, "process", "Process", visit.catalog.versions.each_newest().map(|version| version.process.id.as_str()))
}

pub fn diagram(visit: &Visit, version: &Version, overlay: &Overlay) -> Html {
    let drawing = visit.console.drawing(version);
    html! {
        #diagram .canvas.fitted[drawing.width() <= WIDEST_FITTED] data-live
            tabindex="0" role="group" aria-label="Diagram" {
            (drawing.markup(overlay))
        }
    }
}

/// How long ago or how far ahead, with the exact time as its tooltip.
pub fn when(visit: &Visit, moment: Moment) -> Html {
    let ahead = moment.0.saturating_sub(visit.overview.now.0);
    html! {
        time datetime=(moment.to_string()) title=(moment.to_string()) {
            @match ahead {
                1000.. => { "in " (span(ahead)) }
                ..=-1000 => { (span(ahead)) " ago" }
                _ => "now",
            }
        }
    }
}

/// No more than `most` bytes of a text.
pub fn cut(text: &str, most: usize) -> Html {
    html! { (text[..text.floor_char_boundary(most)]) @if text.len() > most { "…" } }
}

pub fn tags<T: AsRef<str>>(tags: &[T]) -> Html {
    html! {
        @for tag in tags.iter().take(MOST_TAGS).map(T::as_ref) {
            a.tag href=[(tag.len() <= MOST_LABEL_BYTES).then(|| links::search(tag))] { (cut(tag, MOST_LABEL_BYTES)) } " "
        }
        @if tags.len() > MOST_TAGS { span.dim { "and " (count((tags.len() - MOST_TAGS) as u64)) " more" } }
    }
}

pub fn instance_link(id: impl std::fmt::Display) -> Html {
    html! { a href=(links::instance(&id)) { "instance " (id.to_string()) } }
}

pub fn process_link(visit: &Visit, process: &str) -> Html {
    html! { a href=(links::process(process)) { (visit.process_name(process)) } }
}

/// A message's name, with its id or else its internal one.
pub fn message_link(number: u64, name: &str, id: Option<&str>) -> Html {
    html! {
        a href=(links::message(number)) {
            @if name.is_empty() { "(no name)" } @else { (cut(name, MOST_LABEL_BYTES)) }
        } " "
        span.dim { @if let Some(id) = id { bdi { (cut(id, MOST_LABEL_BYTES)) } } @else { "#" (number) } }
    }
}

pub fn outcome_badge(outcome: Outcome, reason: Option<Reason>) -> Html {
    let tone = match outcome {
        Outcome::Delivered | Outcome::Started => "good",
        Outcome::Buffered => "warn",
        Outcome::Dead => "bad",
        Outcome::Duplicate | Outcome::Ignored => "plain",
    };
    html! { span.badge.(tone) { (outcome) @if let Some(reason) = reason { ": " (reason) } } }
}

pub fn state_badge(state: State, is_on_hold: bool) -> Html {
    let (tone, word) = match state {
        State::Active if is_on_hold => ("bad", "on hold"),
        State::Active => ("info", state.name()),
        State::Suspended => ("warn", state.name()),
        State::Completed => ("good", state.name()),
        State::Terminated => ("plain", state.name()),
    };
    html! { span.badge.(tone) { (word) } }
}

/// A number that leads to what it counts.
pub fn count_link(number: u64, address: &str) -> Html {
    html! { @if number == 0 { span.dim { "0" } } @else { a href=(address) { (count(number)) } } }
}

/// Text from the core, which puts names and expressions in backticks.
pub fn prose(text: &str) -> Html {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (place, part) in text.split('`').enumerate() {
                @if place % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}
