//! Two ways to tell what a scenario did: JSON Lines for programs, plain words for people.

use crate::{
    engine::Instance,
    feel::{Json, Text},
    inspect,
    partition::{MessageRecord, Trace, Turn},
};
use serde::Serialize;
use std::io::{self, Write};

pub trait Report {
    /// A step begins.
    fn step(&mut self, _line: usize, _text: &str) -> io::Result<()> {
        Ok(())
    }

    fn trace(&mut self, turn: &mut Turn, trace: &Trace) -> io::Result<()>;

    /// An instance as it is at the end.
    fn instance(&mut self, instance: &Instance) -> io::Result<()>;
}

/// The records of `correlay run --json`.
pub struct JsonLines<W>(pub W);

#[derive(Serialize)]
#[serde(tag = "record", rename_all = "lowercase")]
enum Record<'a> {
    Message(&'a MessageRecord),
    Sent { name: &'a Text, payload: &'a Json, correlation_id: &'a Option<Text>, reply_to: &'a Option<Text> },
}

impl<W: Write> Report for JsonLines<W> {
    fn trace(&mut self, _: &mut Turn, trace: &Trace) -> io::Result<()> {
        let record = match trace {
            Trace::Entry { record, news: true, .. } => Record::Message(record),
            Trace::Sent { name, payload, correlation_id, reply_to } => {
                Record::Sent { name, payload, correlation_id, reply_to }
            }
            _ => return Ok(()),
        };
        serde_json::to_writer(&mut self.0, &record)?;
        writeln!(self.0)
    }

    fn instance(&mut self, instance: &Instance) -> io::Result<()> {
        let mut record = Vec::new();
        instance.record(&mut record);
        self.0.write_all(b"{\"record\":\"instance\",")?;
        self.0.write_all(&record[1..])?;
        writeln!(self.0)
    }
}

/// An account of each step, and of what each filter said.
pub struct Narration<W>(pub W);

impl<W: Write> Report for Narration<W> {
    fn step(&mut self, line: usize, text: &str) -> io::Result<()> {
        let shown = &text[..text.floor_char_boundary(140)];
        writeln!(self.0, "{line}: {shown}{}", if shown.len() < text.len() { "…" } else { "" })
    }

    fn trace(&mut self, turn: &mut Turn, trace: &Trace) -> io::Result<()> {
        match trace {
            // A message that we throw and that nobody here listens for has been told of as sent.
            Trace::Entry { evidence, .. } if evidence.thrown && evidence.events.is_empty() && evidence.of.is_none() => {
                Ok(())
            }
            Trace::Entry { record, evidence, .. } => {
                let id = record.id.as_ref().map(|id| format!(" {id:?}")).unwrap_or_default();
                let verb = if evidence.of.is_some() { "is now" } else { "is" };
                writeln!(self.0, "   {}{id} {verb} {}", record.name, inspect::verdict(record.outcome, record.reason))?;
                let lines = inspect::narrate(
                    &mut turn.state,
                    &turn.catalog,
                    record.number,
                    evidence,
                    evidence.expires.is_some(),
                );
                lines.iter().try_for_each(|line| writeln!(self.0, "     {line}"))
            }
            Trace::Sent { name, payload, reply_to: Some(to), .. } => {
                writeln!(self.0, "   replied to {to} with {name} {payload}")
            }
            Trace::Sent { name, payload, .. } => writeln!(self.0, "   sent {name} {payload}"),
            Trace::Job { job, job_type, element, attempt } => {
                writeln!(
                    self.0,
                    "   instance {} offers the job {job_type} at {element} (attempt {attempt})",
                    job.instance
                )
            }
        }
    }

    fn instance(&mut self, instance: &Instance) -> io::Result<()> {
        let (process, version) = (&instance.version.process.id, instance.version.number);
        let standing =
            if instance.state.is_running() { inspect::position(instance) } else { format!("is {}", instance.state) };
        writeln!(self.0, "\ninstance {} of {process} (version {version}) {standing}", instance.id)?;
        if !instance.tags.is_empty() {
            writeln!(self.0, "   tags: {}", serde_json::to_string(&instance.tags)?)?;
        }
        if !instance.variables().is_empty() {
            writeln!(self.0, "   variables: {}", instance.variables().to_json())?;
        }
        Ok(())
    }
}
