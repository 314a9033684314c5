//! Reads one line of a scenario.

use super::expect::Expectation;
use crate::{
    feel::{Json, Text},
    files::{parse_duration, parse_span, suggestion},
    message::{Answer, Message},
    partition::{Command, Input, Target},
};
use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::value::RawValue;
use std::borrow::Cow;

pub enum Step {
    Message(Input),
    Start { process: Text, variables: Json },
    Advance(jiff::Span),
    Answer { task: Text, answer: Answer },
    ReplayAll { variables: Option<Json> },
    Deploy(Text),
    Migrate { process: Text, renames: Vec<(Text, Text)> },
    Command(Command),
    Expect(Expectation),
}

/// Each kind of step, with the fields that may stand beside it.
const STEPS: &[(&str, &[&str])] = &[
    ("message", &["payload", "id", "key", "ttl", "headers", "reply_to", "correlation_id"]),
    ("start", &["variables"]),
    ("advance", &[]),
    ("complete", ANSWER),
    ("fail", ANSWER),
    ("error", ANSWER),
    ("unavailable", ANSWER),
    ("cancel", &[]),
    ("suspend", &[]),
    ("resume", &[]),
    ("replay", &["variables"]),
    ("deploy", &[]),
    ("migrate", &["mapping"]),
    ("raise", &["tag"]),
    ("expect", &[]),
];
const ANSWER: &[&str] = &["variables", "reason", "code"];

/// Reads a `message` step, which is also what HTTP takes. A payload past a limit makes a dead message, not an error.
pub fn message_step(text: &str) -> Result<Input, String> {
    match Step::parse(text)? {
        Step::Message(input) => Ok(input),
        _ => Err("expected a message, such as {\"message\": \"OrderPlaced\", \"payload\": {}}".into()),
    }
}

impl Step {
    pub fn parse(line: &str) -> Result<Self, String> {
        let fields = Fields::parse(line).map_err(|error| {
            // The caller knows which line of its file this is.
            format!("a step is one JSON object: {error}").replace(" at line 1 column ", " at column ")
        })?;
        let mut kinds = STEPS.iter().filter(|(kind, _)| fields.0.contains_key(*kind));
        let (kind, optional) = match (kinds.next(), kinds.next()) {
            (Some(only), None) => *only,
            (Some((one, _)), Some((other, _))) => {
                return Err(format!("`{one}` and `{other}` are two steps; give each a line"));
            }
            (None, _) => {
                let first = fields.0.keys().next().map_or("", |key| key.as_ref());
                let kinds: Vec<&str> = STEPS.iter().map(|(kind, _)| *kind).collect();
                return Err(format!("`{first}` is not a step; {}", suggestion(first, &kinds)));
            }
        };
        fields.allow(kind, optional)?;
        if kind == "expect" {
            return Expectation::parse(fields.0[kind].get()).map(Self::Expect);
        }
        let subject = fields.text(kind)?.ok_or_else(|| format!("`{kind}` needs a value"))?;
        let variables = || fields.object("variables");
        let reason = || Ok::<_, String>(fields.text("reason")?.unwrap_or_default().into_string());
        let answer = |answer| Self::Answer { task: subject.clone(), answer };
        Ok(match kind {
            "message" => Self::Message(fields.message(subject)?),
            "start" => Self::Start { process: subject, variables: variables()?.unwrap_or_else(Json::empty_object) },
            "advance" => Self::Advance(parse_span(&subject)?),
            "complete" => answer(Answer::Complete(variables()?.unwrap_or_else(Json::empty_object))),
            "fail" => answer(Answer::Fail { reason: reason()? }),
            "unavailable" => answer(Answer::Unavailable { reason: reason()? }),
            "error" => {
                answer(Answer::Error { code: fields.text("code")?.unwrap_or_default(), variables: variables()? })
            }
            "cancel" => Self::Command(Command::Cancel(Target::Tag(subject))),
            "suspend" => Self::Command(Command::Suspend(Target::Tag(subject))),
            "resume" => Self::Command(Command::Resume(Target::Tag(subject))),
            "replay" if subject == "all" => Self::ReplayAll { variables: variables()? },
            "replay" => {
                Self::Command(Command::Replay { target: Target::Tag(subject), hold: None, variables: variables()? })
            }
            "deploy" => Self::Deploy(subject),
            "migrate" => {
                let mapping: Option<std::collections::BTreeMap<Text, Text>> =
                    fields.typed("mapping", "an object of element ids")?;
                Self::Migrate { process: subject, renames: mapping.into_iter().flatten().collect() }
            }
            _ => {
                let tag = fields.text("tag")?.ok_or("`raise` needs the `tag` of the instances")?;
                Self::Command(Command::Raise { target: Target::Tag(tag), name: subject })
            }
        })
    }
}

/// An object's fields, not yet decoded. A null field counts as absent.
pub(super) struct Fields<'a>(IndexMap<Cow<'a, str>, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text).map(Self)
    }

    pub fn allow(&self, kind: &str, known: &[&str]) -> Result<(), String> {
        match self.0.keys().find(|key| *key != kind && !known.contains(&key.as_ref())) {
            Some(key) if known.is_empty() => Err(format!("`{kind}` takes no other field, but there is `{key}`")),
            Some(key) => Err(format!("`{kind}` has no field `{key}`; {}", suggestion(key, known))),
            None => Ok(()),
        }
    }

    fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|raw| raw.get()).filter(|raw| *raw != "null")
    }

    pub fn json(&self, name: &str) -> Result<Option<Json>, String> {
        let parse = |raw: &str| {
            Json::parse(Bytes::copy_from_slice(raw.as_bytes())).map_err(|error| format!("`{name}`: {error}"))
        };
        self.raw(name).map(parse).transpose()
    }

    pub fn object(&self, name: &str) -> Result<Option<Json>, String> {
        match self.json(name)? {
            Some(json) if !json.is_object() => Err(format!("`{name}` must be an object")),
            json => Ok(json),
        }
    }

    /// Text, or a number as a tag would show it.
    pub fn text(&self, name: &str) -> Result<Option<Text>, String> {
        match self.raw(name) {
            Some(raw) if raw.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
                Ok(self.json(name)?.and_then(|number| number.value().to_tag()))
            }
            _ => self.typed(name, "text"),
        }
    }

    pub fn typed<T: serde::Deserialize<'a>>(&self, name: &str, wanted: &str) -> Result<Option<T>, String> {
        self.raw(name).map(serde_json::from_str).transpose().map_err(|_| format!("`{name}` must be {wanted}"))
    }

    fn message(&self, name: Text) -> Result<Input, String> {
        let ttl = self.text("ttl")?.map(|ttl| parse_duration(&ttl));
        let mut message = Message {
            // An unset shell variable must not make every message a duplicate of the first.
            id: self.text("id")?.filter(|id| !id.is_empty()),
            key: self.text("key")?,
            ttl: ttl.transpose().map_err(|error| format!("`ttl`: {error}"))?,
            reply_to: self.text("reply_to")?,
            correlation_id: self.text("correlation_id")?,
            headers: self.object("headers")?,
            ..Message::new(name, Json::null())
        };
        let read = message.read(Bytes::copy_from_slice(self.raw("payload").unwrap_or("{}").as_bytes()), None);
        Ok(Input::arrived(message, read))
    }
}
