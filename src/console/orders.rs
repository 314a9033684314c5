//! Everything that the console can change: the buttons, the question that some ask first, and the deed.

use super::{
    links,
    pages::trial,
    parts::counted,
    visit::{Asked, View, Visit},
};
use crate::{
    feel::Json,
    inspect::verdict,
    lock,
    manager::{Action, Cursor, DeadFilter, Done, Error, Result},
    message::{Outcome, Reason, named},
    partition::MessageRecord,
};
use maud::{Html, html};
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};
use uuid::Uuid;

/// An order for many stops after this time, well before a browser or a proxy gives up.
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_NOTICES: usize = 64;

named! {
    /// What a form asks for.
    Order {
        Replay = "replay",
        ReplayAll = "replay-all",
        Suspend = "suspend",
        Resume = "resume",
        Cancel = "cancel",
        SetVariables = "set-variables",
        Retry = "retry",
        RetryAll = "retry-all",
        Drop = "drop",
        DropAll = "drop-all",
        Send = "send",
        PauseIntake = "pause-intake",
        ResumeIntake = "resume-intake",
        PauseScheduler = "pause-scheduler",
        ResumeScheduler = "resume-scheduler",
    }
}

impl Order {
    fn label(self) -> &'static str {
        match self {
            Self::Replay => "Replay",
            Self::ReplayAll => "Replay all",
            Self::Suspend => "Suspend",
            Self::Resume => "Resume",
            Self::Cancel => "Cancel instance",
            Self::SetVariables => "Set variables",
            Self::Retry => "Retry",
            Self::RetryAll => "Retry all",
            Self::Drop => "Drop",
            Self::DropAll => "Drop all",
            Self::Send => "Send for real",
            Self::PauseIntake => "Pause intake",
            Self::ResumeIntake => "Resume intake",
            Self::PauseScheduler => "Pause scheduler",
            Self::ResumeScheduler => "Resume scheduler",
        }
    }

    fn is_destructive(self) -> bool {
        matches!(self, Self::Cancel | Self::Drop | Self::DropAll)
    }

    /// The question and the consequence, for what cannot be undone, reaches many, or stops the work.
    fn question(self, asked: &Asked) -> Option<(String, &'static str)> {
        const DROPPED: &str = "What is dropped cannot be retried from here. A broker’s dead queue keeps its copy.";
        let (id, among) = (asked.text("id"), among(asked));
        Some(match self {
            Self::Cancel => (
                format!("Cancel instance {id}?"),
                "It ends where it stands, and so do the instances that it called. This cannot be undone.",
            ),
            Self::SetVariables => (
                format!("Set variables of instance {id}?"),
                "Their present values are lost, and the instance may go on at once.",
            ),
            Self::ReplayAll => {
                (format!("Replay all holds{among}?"), "Each step is tried again, and failed jobs are offered anew.")
            }
            Self::Retry if asked.text("reason") == Reason::PossibleDuplicate.name() => {
                (format!("Retry message #{id}?"), "It may have taken effect already, and would then do so twice.")
            }
            Self::RetryAll if asked.text("reason") == Reason::PossibleDuplicate.name() => (
                format!("Retry all dead messages{among}?"),
                "Each may have taken effect already, and would then do so twice.",
            ),
            Self::RetryAll => (
                format!("Retry all dead messages{among}?"),
                "Each goes through correlation again, as if it came now. Possible duplicates are left out.",
            ),
            Self::Drop => (format!("Drop message #{id}?"), DROPPED),
            Self::DropAll => (format!("Drop all dead messages{among}?"), DROPPED),
            Self::Send => {
                (format!("Send {}?", asked.text("name")), "This is no dry run: it takes effect like any other message.")
            }
            Self::PauseIntake => (
                "Pause intake?".into(),
                "No worker takes in messages until you resume, even after a restart. A broker keeps them meanwhile.",
            ),
            Self::PauseScheduler => (
                "Pause the scheduler?".into(),
                "No timer fires until you resume, even after a restart. Those that are due by then fire in order.",
            ),
            _ => return None,
        })
    }
}

/// The filter of an order for many, in words.
fn among(asked: &Asked) -> String {
    let parts = [
        ("process", "of"),
        ("on_hold", "at"),
        ("tag", "with the tag"),
        ("name", "named"),
        ("reason", "with the reason"),
    ];
    parts.iter().filter_map(|(name, words)| Some(format!(" {words} {}", asked.get(name)?))).collect()
}

/// A form that is just a button. It leads back to the page that it is on.
pub fn button(visit: &Visit, order: Order, fields: &[(&str, &str)]) -> Html {
    form(visit, order, fields, html! {})
}

/// The same, with `inputs` before the button.
pub fn form(visit: &Visit, order: Order, fields: &[(&str, &str)], inputs: Html) -> Html {
    let is_remedy = matches!(order, Order::Replay | Order::Retry | Order::Resume);
    html! {
        form.order method="post" action="/ui/orders" {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            input type="hidden" name="back" value=(visit.asked.address(&[]));
            (inputs)
            button.primary[is_remedy].danger[order.is_destructive()] name="order" value=(order) {
                (order.label()) @if order.question(&visit.asked).is_some() && !is_remedy { "…" }
            }
        }
    }
}

pub fn obey(visit: &Visit) -> Result<View> {
    let asked = &visit.asked;
    let order = Order::parse(asked.text("order")).ok_or_else(|| Error::Invalid("the form names no order".into()))?;
    let back = links::local(asked.text("back"));
    if let Some((question, consequence)) = order.question(asked).filter(|_| asked.get("confirmed").is_none()) {
        let content = html! {
            form.card.question method="post" action="/ui/orders" {
                h1 { (question) }
                p { (consequence) }
                @if let Some(text) = asked.get("variables").or(asked.get("payload")) { pre { (text) } }
                @for (name, value) in &asked.fields { input type="hidden" name=(name) value=(value); }
                .actions {
                    a.button href=(back) data-back autofocus { "Go back" }
                    button.primary.danger[order.is_destructive()] name="confirmed" value="yes" { (order.label()) }
                }
            }
        };
        return View::page(question, content);
    }
    let notice = carry_out(visit, order)?;
    let key = lock(&visit.console.notices).add(notice);
    Ok(View::Redirect(links::with(back, &[("notice", &key)])))
}

/// Gives the notice that tells of it.
fn carry_out(visit: &Visit, order: Order) -> Result<Html> {
    let (manager, asked, runtime) = (&visit.manager, &visit.asked, tokio::runtime::Handle::current());
    let act = |action, past: &str| -> Result<Html> {
        let id = asked.id()?;
        manager.act_on(id, &action, false)?;
        let holds = Error::optional(manager.instance(id))?.map_or(0, |instance| instance.holds.len());
        let is_stuck = holds > 0 && order == Order::Replay;
        let text = html! {
            a href=(links::instance(id)) { "Instance " (id) } " " (past) "."
            @if is_stuck { " It still has " (counted(holds as u64, "hold")) "." }
        };
        Ok(notice(!is_stuck, text))
    };
    let said = |text: &str| notice(true, html! { (text) });
    Ok(match order {
        Order::Replay => {
            act(Action::Replay { hold: asked.parsed("hold")?, variables: variables(asked)? }, "was replayed")?
        }
        Order::Suspend => act(Action::Suspend, "is suspended")?,
        Order::Resume => act(Action::Resume, "was resumed")?,
        Order::Cancel => act(Action::Cancel, "was cancelled")?,
        Order::SetVariables => {
            let variables = variables(asked)?.ok_or_else(|| Error::Invalid("there are no variables to set".into()))?;
            act(Action::SetVariables(variables), "has the new values")?
        }
        Order::ReplayAll => {
            let (filter, replay) = (asked.filter()?, Action::Replay { hold: None, variables: None });
            repeat("Replayed", "instance", |after| manager.act_on_all(&filter, &replay, after, false))?
        }
        Order::Retry => {
            manager.retry_dead(asked.id()?)?.map_or_else(|| said("The message was published again."), outcome)
        }
        Order::Drop => manager.drop_dead(asked.id()?).map(|()| said("The message was dropped."))?,
        Order::RetryAll => {
            let filter: DeadFilter = asked.filter()?;
            repeat("Retried", "message", |after| manager.retry_all_dead(&filter, after))?
        }
        Order::DropAll => {
            let filter: DeadFilter = asked.filter()?;
            repeat("Dropped", "message", |after| manager.drop_all_dead(&filter, after))?
        }
        Order::Send => {
            let records = runtime.block_on(manager.publish(vec![trial::input(asked)?]))?;
            html! { @for record in records { (outcome(record)) } }
        }
        Order::PauseIntake => runtime.block_on(manager.pause_intake(true)).map(|()| html! {})?,
        Order::ResumeIntake => runtime.block_on(manager.pause_intake(false)).map(|()| said("Intake was resumed."))?,
        Order::PauseScheduler => manager.pause_scheduler(true).map(|()| html! {})?,
        Order::ResumeScheduler => manager.pause_scheduler(false).map(|()| said("The scheduler was resumed."))?,
    })
}

fn variables(asked: &Asked) -> Result<Option<Json>> {
    let parse = |text: &str| match Json::parse(text.to_owned().into()) {
        Ok(json) if json.is_object() => Ok(json),
        Ok(_) => Err(Error::Invalid("the variables must be a JSON object, such as {\"total\": 20}".into())),
        Err(error) => Err(Error::Invalid(format!("the variables are not JSON: {error}"))),
    };
    asked.get("variables").map(parse).transpose()
}

fn repeat(past: &str, noun: &str, step: impl Fn(Option<Cursor>) -> Result<Done>) -> Result<Html> {
    let (began, mut all) = (Instant::now(), step(None)?);
    while all.next.is_some() && began.elapsed() < PATIENCE {
        let done = step(all.next)?;
        (all.changed, all.next) = (all.changed + done.changed, done.next);
        all.refused.extend(done.refused);
    }
    let text = html! {
        (past) " " (counted(all.changed as u64, noun)) "."
        @if let Some(first) = all.refused.first() {
            " It did not work for " (counted(all.refused.len() as u64, noun)) "; the first: " (first.reason) "."
        }
        @if all.next.is_some() { " There are more: give the order again." }
    };
    Ok(notice(all.refused.is_empty() && all.next.is_none(), text))
}

fn outcome(record: MessageRecord) -> Html {
    let text = html! {
        a href=(links::message(record.number)) { (record.name) " #" (record.number) }
        " is " (verdict(record.outcome, record.reason)) "."
    };
    notice(matches!(record.outcome, Outcome::Delivered | Outcome::Started), text)
}

fn notice(is_good: bool, text: Html) -> Html {
    html! { #notice .banner.good[is_good].warn[!is_good] role="status" { p { (text) } } }
}

/// What orders did, until the next page has shown it. An address carries only a key, so no link can put words here.
#[derive(Default)]
pub struct Notices(VecDeque<(String, Html)>);

impl Notices {
    fn add(&mut self, notice: Html) -> String {
        let key = Uuid::new_v4().simple().to_string();
        self.0.push_front((key.clone(), notice));
        self.0.truncate(MOST_NOTICES);
        key
    }

    pub fn take(&mut self, key: &str) -> Option<Html> {
        let place = self.0.iter().position(|(known, _)| known == key)?;
        self.0.remove(place).map(|(_, notice)| notice)
    }
}
