//! The `expect` step, with which a scenario is its model's test.

use super::fields::Fields;
use crate::{
    engine::{Instance, InstanceId},
    feel::{Json, Text, Value},
    message::{Outcome, Reason},
    partition::{MessageRecord, Trace},
    state::State,
};
use foldhash::HashMap;

const FIELDS: &[&str] = &[
    "id",
    "outcome",
    "reason",
    "tag",
    "process",
    "state",
    "waiting",
    "on_hold",
    "tags",
    "variables",
    "completed",
    "sent",
];

pub struct Expectation {
    /// The message; by default the last.
    id: Option<Text>,
    outcome: Option<Outcome>,
    reason: Option<Reason>,
    /// These choose the instance; of those that fit, the newest.
    tag: Option<Text>,
    process: Option<Text>,
    /// Fields of the `instance` record.
    instance: Vec<(&'static str, Value)>,
    sent: Option<Vec<Json>>,
}

/// What has happened so far, as far as an expectation can ask for it.
#[derive(Default)]
pub struct Seen {
    last: Option<MessageRecord>,
    by_id: HashMap<Text, (Outcome, Option<Reason>)>,
    /// Since the last expectation about what was sent.
    sent: Vec<(Text, Json, Option<Text>)>,
}

impl Seen {
    pub fn note(&mut self, trace: &Trace) {
        match trace {
            Trace::Entry { record, evidence, news: true } => {
                if let Some(id) = &record.id {
                    self.by_id.insert(id.clone(), (record.outcome, record.reason));
                }
                if evidence.of.is_none() || self.last.as_ref().is_some_and(|last| last.number == record.number) {
                    self.last = Some(record.clone());
                }
            }
            Trace::Sent { name, payload, correlation_id, .. } => {
                self.sent.push((name.clone(), payload.clone(), correlation_id.clone()))
            }
            _ => {}
        }
    }
}

impl Expectation {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields =
            Fields::parse(text).map_err(|_| "`expect` must be an object, such as {\"outcome\": \"delivered\"}")?;
        fields.allow("expect", FIELDS)?;
        let one_of = |names: Vec<&str>| format!("one of {}", names.join(", "));
        let mut instance = Vec::new();
        for name in ["state", "waiting", "on_hold", "tags", "variables", "completed"] {
            instance.extend(fields.json(name)?.map(|json| (name, json.value())));
        }
        let expectation = Self {
            id: fields.text("id")?,
            outcome: fields.typed("outcome", &one_of(Outcome::ALL.iter().map(|each| each.name()).collect()))?,
            reason: fields.typed("reason", &one_of(Reason::ALL.iter().map(|each| each.name()).collect()))?,
            tag: fields.text("tag")?,
            process: fields.text("process")?,
            instance,
            sent: fields.typed("sent", "a list of names, or of objects with `name` and `payload`")?,
        };
        let Self { outcome: None, reason: None, sent: None, instance, .. } = &expectation else {
            return Ok(expectation);
        };
        if instance.is_empty() {
            Err("this `expect` expects nothing; add `outcome`, `waiting`, `variables` or `sent`".into())
        } else {
            Ok(expectation)
        }
    }

    pub fn check(&self, state: &mut State, seen: &mut Seen) -> Result<(), String> {
        let mut differences = Vec::new();
        if self.outcome.is_some() || self.reason.is_some() {
            self.check_message(seen, &mut differences)?;
        }
        if !self.instance.is_empty() {
            self.check_instance(state, &mut differences)?;
        }
        if let Some(wanted) = &self.sent {
            check_sent(wanted, std::mem::take(&mut seen.sent), &mut differences);
        }
        if differences.is_empty() { Ok(()) } else { Err(format!("not as expected\n  {}", differences.join("\n  "))) }
    }

    fn check_message(&self, seen: &Seen, differences: &mut Vec<String>) -> Result<(), String> {
        let (outcome, reason) = match &self.id {
            Some(id) => seen.by_id.get(id).copied().ok_or_else(|| format!("no message has had the id {id:?}"))?,
            None => seen.last.as_ref().map(|last| (last.outcome, last.reason)).ok_or("no message has been sent yet")?,
        };
        let found = crate::inspect::verdict(outcome, reason);
        differences.extend(
            self.outcome
                .filter(|wanted| *wanted != outcome)
                .map(|wanted| format!("outcome: expected {wanted}, found {found}")),
        );
        differences.extend(
            self.reason
                .filter(|wanted| Some(*wanted) != reason)
                .map(|wanted| format!("reason: expected {wanted}, found {found}")),
        );
        Ok(())
    }

    fn check_instance(&self, state: &mut State, differences: &mut Vec<String>) -> Result<(), String> {
        let fits = |instance: &Instance| {
            self.tag.as_ref().is_none_or(|tag| instance.tags.contains(tag))
                && self.process.as_ref().is_none_or(|process| instance.version.process.id == *process)
        };
        let running: Vec<InstanceId> =
            self.tag.as_ref().map(|tag| state.store.carriers(tag, 0, usize::MAX)).unwrap_or_default();
        let mut candidates = running.into_iter().rev().chain((1..=state.totals.instances).rev());
        let mut record = Vec::new();
        let id = candidates.find(|id| {
            state.instance(*id).filter(|found| fits(found)).map(|found| found.record(&mut record)).is_some()
        });
        let id = id.ok_or("no instance is there that has this tag and process")?;
        let record = Json::stored(record.into()).ok_or("the instance's record is not text")?.value();
        for (field, wanted) in &self.instance {
            let found = record.field(field).unwrap_or(Value::Null);
            let pairs = match wanted.entries() {
                Some(entries) => {
                    let absent = if *field == "completed" { Value::from(0u64) } else { Value::Null };
                    let pair = |(name, wanted): (Text, Value)| {
                        (format!("{field}.{name}"), wanted, found.field(&name).unwrap_or(absent.clone()))
                    };
                    entries.into_iter().map(pair).collect()
                }
                None => vec![(field.to_string(), sorted(wanted), sorted(&found))],
            };
            for (what, wanted, found) in pairs {
                differ(&format!("instance {id}, {what}"), &wanted, &found, differences);
            }
        }
        Ok(())
    }
}

fn check_sent(wanted: &[Json], sent: Vec<(Text, Json, Option<Text>)>, differences: &mut Vec<String>) {
    let wanted: Vec<Value> = wanted.iter().map(Json::value).collect();
    let name_of = |wanted: &Value| wanted.field("name").unwrap_or_else(|| wanted.clone());
    let names = Value::list(sent.iter().map(|(name, ..)| Value::text(name)).collect());
    if differ("sent", &Value::list(wanted.iter().map(name_of).collect()), &names, differences) {
        return;
    }
    for (wanted, (name, payload, correlation_id)) in wanted.iter().zip(sent) {
        for (field, wanted) in wanted.entries().unwrap_or_default() {
            match field.as_str() {
                "name" => {}
                "payload" => drop(differ(&format!("the payload of {name}"), &wanted, &payload.value(), differences)),
                "correlation_id" => {
                    let found = correlation_id.as_deref().map_or(Value::Null, Value::text);
                    differ(&format!("the correlation_id of {name}"), &wanted, &found, differences);
                }
                _ => {
                    differences.push(format!("`sent` has no field `{field}`; it has name, payload and correlation_id"))
                }
            }
        }
    }
}

fn differ(what: &str, wanted: &Value, found: &Value, differences: &mut Vec<String>) -> bool {
    let differs = wanted != found;
    differences.extend(
        differs.then(|| format!("{what}: expected {}, found {}", Json::from_value(wanted), Json::from_value(found))),
    );
    differs
}

/// The lists of a record are sets with repeats, so their order does not count.
fn sorted(value: &Value) -> Value {
    let Some(items) = value.as_list() else { return value.clone() };
    let mut items = items.to_vec();
    items.sort_by_key(Value::to_plain_text);
    Value::list(items)
}
