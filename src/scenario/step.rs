//! Reads one line of a scenario.

use super::{expect::Expectation, fields::Fields};
use crate::{
    feel::{Json, Text},
    files::{parse_duration, parse_span, suggestion},
    message::{Answer, Message},
    partition::{Command, Input, Target},
};
use bytes::Bytes;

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
        let mut kinds = STEPS.iter().filter(|(kind, _)| fields.names().any(|name| name == *kind));
        let (kind, optional) = match (kinds.next(), kinds.next()) {
            (Some(only), None) => *only,
            (Some((one, _)), Some((other, _))) => {
                return Err(format!("`{one}` and `{other}` are two steps; give each a line"));
            }
            (None, _) => {
                let first = fields.names().next().unwrap_or_default();
                let kinds: Vec<&str> = STEPS.iter().map(|(kind, _)| *kind).collect();
                return Err(format!("`{first}` is not a step; {}", suggestion(first, &kinds)));
            }
        };
        fields.allow(kind, optional)?;
        if kind == "expect" {
            return Expectation::parse(fields.raw(kind).unwrap_or("null")).map(Self::Expect);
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

impl Fields<'_> {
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
