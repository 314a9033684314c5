//! Places to try a message as a dry run, and a FEEL expression.

use super::messages;
use crate::{
    console::{
        links,
        orders::Order,
        parts::{card, cut, empty, heading, indented, outcome_badge, prose},
        visit::{Asked, View, Visit},
    },
    feel::{Env, Json, Value},
    inspect::{self, Evaluation, Mistake, Typed},
    manager::{Error, Result},
    message::Message,
    partition::Input,
    scenario::message_step,
};
use maud::{Html, html};
use std::collections::BTreeSet;

/// Longer addresses do not get through every proxy.
const LONGEST_LINK: usize = 4000;
const MOST_VALUE_BYTES: usize = 64 << 10;

pub fn message(visit: &Visit) -> Result<View> {
    let mut asked = visit.asked.clone();
    if let Some(number) = asked.parsed("copy")? {
        let gone = || Error::NotFound(format!("message #{number} is neither buffered nor dead any more"));
        asked.fields = copy(&*visit.manager.kept_message(number)?.ok_or_else(gone)?);
    }
    let names: BTreeSet<_> = visit.catalog.directory.all().filter_map(|listener| listener.name.as_ref()).collect();
    let result = match asked.get("name").map(|_| dry_run(visit, &asked)) {
        None => {
            html! {
                .card {
                    (empty("Nothing tried yet", "Give a name and a payload, and see what each filter says of them."))
                }
            }
        }
        Some(Err(Error::Invalid(problem) | Error::Refused(problem))) => {
            html! { .banner.bad role="alert" { p { (prose(&problem)) } } }
        }
        Some(result) => result?,
    };
    let content = html! {
        (heading(
            "Dry run",
            "See what a message would do to the instances as they are now. Nothing is changed.",
            html! {},
        ))
        form.card.fields method="post" action="/ui/try" {
            .row {
                label {
                    "Name" input name="name" value=(asked.text("name")) list="names" required autocomplete="off"
                        spellcheck="false";
                }
                label { "Id" input name="id" value=(asked.text("id")) placeholder="optional" spellcheck="false"; }
                label {
                    "Correlation key" input name="key" value=(asked.text("key")) placeholder="optional"
                        spellcheck="false";
                }
            }
            datalist #names { @for name in names { option value=(name) {} } }
            label {
                "Payload" textarea name="payload" rows="6" spellcheck="false" placeholder="{}" {
                    (asked.text("payload"))
                }
            }
            details open[asked.get("headers").is_some()] {
                summary { "Headers" }
                textarea name="headers" rows="3" spellcheck="false" placeholder="{}" aria-label="Headers" {
                    (asked.text("headers"))
                }
            }
            input type="hidden" name="back" value="/ui/messages";
            .actions {
                button.primary { "Dry run" }
                button formaction="/ui/orders" name="order" value=(Order::Send) { "Send for real…" }
                (permalink(&asked, &["name", "id", "key", "payload", "headers"]))
            }
        }
        #result { (result) }
    };
    View::page("Dry run", content)
}

/// The copy gets no id, since with the same one it would be a duplicate.
fn copy(message: &Message) -> Vec<(String, String)> {
    let unread = message.original.body.as_ref().filter(|_| message.payload.as_str() == "null");
    let payload = unread.map_or_else(|| indented(&message.payload), |body| String::from_utf8_lossy(body).into());
    let fields = [
        ("name", Some(message.name.to_string())),
        ("key", message.key.as_ref().map(ToString::to_string)),
        ("payload", Some(payload)),
        ("headers", message.headers.as_ref().map(indented)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// The message that the form describes.
pub fn input(asked: &Asked) -> Result<Input> {
    let mut step = Vec::new();
    for (field, name) in [("message", "name"), ("id", "id"), ("key", "key")] {
        step.extend(asked.get(name).map(|text| (field.into(), Json::from_value(&Value::text(text.trim())))));
    }
    for name in ["payload", "headers"] {
        let json = asked.get(name).map(|text| Json::parse(text.to_owned().into())).transpose();
        let json = json.map_err(|error| Error::Invalid(format!("`{name}` is not JSON: {error}")))?;
        step.extend(json.map(|json| (name.into(), json)));
    }
    message_step(Json::object(step).as_str()).map_err(Error::Invalid)
}

fn dry_run(visit: &Visit, asked: &Asked) -> Result<Html> {
    let input = input(asked)?;
    let account = visit.manager.dry_run(&input)?;
    Ok(html! {
        h2.part { "It would be " (outcome_badge(account.outcome, account.reason)) }
        @for event in &account.events {
            (messages::detail(event))
            (messages::trials(visit, event, &visit.manager.obstacles_to(&input, &event.evidence.events)?))
        }
    })
}

pub fn expression(visit: &Visit) -> Result<View> {
    let asked = &visit.asked;
    let env = Env { now: visit.overview.now.0, seed: uuid::Uuid::new_v4().as_u64_pair().1 };
    let context = asked.get("context").map(|text| Typed { origin: "The context", text });
    let tried =
        asked.get("expression").map(|text| inspect::evaluate(Typed { origin: "The expression", text }, context, env));
    let content = html! {
        (heading("FEEL", "Evaluate an expression as a filter or a condition would.", html! {}))
        form.card.fields method="post" action="/ui/feel" {
            .row {
                label {
                    "Expression"
                    textarea name="expression" rows="6" spellcheck="false" required
                        placeholder=r#"status = "settled" and amount >= 100"# { (asked.text("expression")) }
                }
                label {
                    "Context"
                    textarea name="context" rows="6" spellcheck="false"
                        placeholder=r#"{"status": "settled", "amount": 120}"# { (asked.text("context")) }
                    small { "The names that it can read: a JSON object or a FEEL context." }
                }
            }
            .actions { button.primary { "Evaluate" } (permalink(asked, &["expression", "context"])) }
        }
        #result {
            @match tried {
                Some(Ok(evaluation)) => (value(&evaluation)),
                Some(Err(error)) => (mistake(&error)),
                None => {}
            }
        }
    };
    View::page("FEEL", content)
}

fn value(Evaluation { value, why_null, needs_backticks }: &Evaluation) -> Html {
    let content = html! {
        pre.json { (cut(&value.to_string(), MOST_VALUE_BYTES)) }
        @if let Some(why) = why_null { p.note { (prose(why)) } }
        @if *needs_backticks { p.note { "In a model, write a name with a sign or a keyword in backticks." } }
    };
    card("Result", html! { (value.type_name()) }, content)
}

fn mistake(mistake: &Mistake) -> Html {
    html! {
        @match mistake {
            Mistake::Other(problem) => .banner.bad role="alert" { p { (prose(problem)) } },
            Mistake::Syntax(Typed { origin, text }, error) => {
                @let (before, rest) = text.split_at(text.floor_char_boundary(error.span.start));
                @let (place, after) = rest.split_at(rest.ceil_char_boundary(error.span.len().max(1)));
                section.card role="alert" {
                    header { h2.alarming { (origin) " cannot be read: " (prose(&error.message)) } }
                    pre.json { (before) mark { @if place.is_empty() { " " } @else { (place) } } (after) }
                    @if let Some(help) = &error.help { p.note { (prose(help)) } }
                }
            }
        }
    }
}

/// The form posts, so that payloads stay out of logs and the browser's history unless someone asks for a link.
fn permalink(asked: &Asked, names: &[&str]) -> Html {
    let address = links::with(&asked.path, &Vec::from_iter(names.iter().map(|name| (*name, asked.text(name)))));
    html! { @if address != asked.path && address.len() <= LONGEST_LINK { a href=(address) { "Link to this" } } }
}
