//! What a turn tells the world: journal entries, counts, and things to publish.

use super::{MessageRecord, Turn};
use crate::{
    correlate::{Directory, Evidence, Listener, dead::Dead, ended::Endings, marks::Marks, sequels::Sequels},
    feel::{Json, Text},
    message::{Content, JobRef, Message, Outcome, Outgoing, Rejection},
    state::State,
    store::{Counters, JournalEntry},
};
use compact_str::format_compact;
use std::{collections::BTreeMap, sync::Arc};

/// Something that a person who plays a scenario wants to hear of.
#[derive(Debug)]
pub enum Trace {
    /// A journal entry. It is `news` if the message came from outside and has a new outcome.
    Entry {
        record: MessageRecord,
        evidence: Evidence,
        news: bool,
    },
    Sent {
        name: Text,
        payload: Json,
        reply_to: Option<Text>,
        correlation_id: Option<Text>,
    },
    Job {
        job: JobRef,
        job_type: Text,
        element: Text,
        attempt: u32,
    },
}

/// How far messages got at an event. [`Counters::Elements`] counts each at its furthest stage alone, which is one
/// write instead of four.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Seen,
    PassedFilter1,
    /// A wait was found, or a start event had its tag.
    PassedFilter2,
    PassedFilter3,
    TakenFromBuffer,
}

impl Stage {
    /// How many messages got at least so far.
    pub fn total(self, process: &str, element: &str, count: impl Fn(&str) -> u64) -> u64 {
        let on_arrival = [Self::Seen, Self::PassedFilter1, Self::PassedFilter2, Self::PassedFilter3];
        let further = on_arrival.into_iter().filter(|stage| *stage > self);
        further.chain([self]).map(|stage| count(&stage.counter(process, element))).sum()
    }

    fn counter(self, process: &str, element: &str) -> Text {
        let stage = ["seen", "passed1", "passed2", "passed3", "from_buffer"][self as usize];
        format_compact!("{stage}/{process}/{element}")
    }
}

#[derive(Default)]
pub struct Ledger {
    pub marks: Marks,
    pub endings: Endings,
    pub sequels: Sequels,
    pub trace: Option<Vec<Trace>>,
    /// What is not yet published for other partitions.
    pub packs: BTreeMap<u32, Vec<u8>>,
    journal: Vec<JournalEntry>,
    outgoing: Vec<Outgoing>,
    stats: BTreeMap<&'static str, i64>,
    names_seen: BTreeMap<Text, i64>,
    stages: BTreeMap<(u32, Stage), i64>,
    scratch: Vec<u8>,
}

impl Ledger {
    pub fn count(&mut self, stat: &'static str) {
        *self.stats.entry(stat).or_default() += 1;
    }

    /// Makes every public count exist, so that none reads as missing.
    pub fn show_all_counts(&mut self) {
        for stat in Outcome::ALL.iter().map(|outcome| outcome.name()).chain(["received", "in_buffer"]) {
            self.stats.entry(stat).or_default();
        }
    }

    pub fn count_name(&mut self, name: &Text) {
        *self.names_seen.entry(name.clone()).or_default() += 1;
    }

    pub fn count_stage(&mut self, listener: &Listener, stage: Stage) {
        if stage != Stage::TakenFromBuffer {
            // Its name has counted it as seen by every event.
            *self.stages.entry((listener.first_position, Stage::Seen)).or_default() -= 1;
        }
        *self.stages.entry((listener.first_position, stage)).or_default() += 1;
    }

    pub fn tell(&mut self, trace: impl FnOnce() -> Trace) {
        if let Some(traces) = &mut self.trace {
            traces.push(trace());
        }
    }

    pub fn close(mut self, state: &mut State, directory: &Directory) -> (Vec<JournalEntry>, Vec<Outgoing>) {
        self.marks.flush(state);
        for (stat, count) in self.stats {
            state.store.count(Counters::Stats, stat, count);
        }
        for (name, count) in std::mem::take(&mut self.names_seen) {
            for listener in directory.named(&name).filter(|listener| listener.is_live(state)) {
                *self.stages.entry((listener.first_position, Stage::Seen)).or_default() += count;
            }
        }
        for ((listener, stage), count) in self.stages.into_iter().filter(|(_, count)| *count > 0) {
            let listener = directory.get(listener);
            state.store.count(
                Counters::Elements,
                stage.counter(&listener.version.process.id, &listener.model().id),
                count,
            );
        }
        (self.journal, self.outgoing)
    }
}

impl Turn<'_> {
    /// The number of the next journal entry.
    pub(super) fn next_number(&mut self) -> u64 {
        self.state.totals.messages = self.state.totals.seat.id_after(self.state.totals.messages);
        self.state.totals.messages
    }

    /// Writes a journal entry. If the outcome `is_new` and the message came from outside, it is counted.
    pub(super) fn journal(
        &mut self,
        entry: u64,
        message: &Message,
        outcome: Outcome,
        is_new: bool,
        mut evidence: Evidence,
    ) -> MessageRecord {
        evidence.at = self.state.now;
        evidence.bound();
        let news = is_new && !evidence.thrown;
        if news {
            self.ledger.count(outcome.name());
        }
        let (id, name) = (message.id.clone(), message.name.clone());
        let scratch = &mut self.ledger.scratch;
        scratch.clear();
        // Text and integers always serialise.
        let _ = serde_json::to_writer(&mut *scratch, &evidence);
        let json = bytes::Bytes::copy_from_slice(scratch);
        let stored = JournalEntry {
            number: entry,
            id: id.clone().unwrap_or_default(),
            name: name.clone(),
            outcome,
            evidence: json,
        };
        self.ledger.journal.push(stored);
        let number = evidence.of.unwrap_or(entry);
        let record =
            MessageRecord { number, id, name, outcome, reason: evidence.reason, detail: evidence.detail.clone() };
        self.ledger.tell(|| Trace::Entry { record: record.clone(), evidence, news });
        record
    }

    /// Writes a further journal entry about the message whose internal id is `number`.
    pub(super) fn journal_more(
        &mut self,
        number: u64,
        message: &Message,
        outcome: Outcome,
        is_new: bool,
        evidence: Evidence,
    ) {
        let entry = self.next_number();
        self.journal(entry, message, outcome, is_new, Evidence { of: Some(number), ..evidence });
        self.ledger.sequels.note(number, entry);
    }

    pub(super) fn publish(&mut self, traceparent: Option<Text>, content: Content) {
        if self.stays_local(&content) {
            return self.queue_locally(traceparent, content);
        }
        self.state.totals.outgoing += 1;
        self.ledger.outgoing.push(Outgoing { serial: self.state.totals.outgoing, traceparent, content });
    }

    /// Sends a message to the dead queue, and notes the reason in its evidence.
    pub(super) fn bury(&mut self, number: u64, message: &Arc<Message>, rejection: Rejection, evidence: &mut Evidence) {
        (evidence.reason, evidence.detail) = (Some(rejection.reason), Some(rejection.detail.clone()));
        let dead = Dead { number, at: self.state.now, rejection, message: message.clone() };
        dead.list(&mut self.state, self.settings.dead_limit);
        let content = Content::Dead { message: Box::new(Message::clone(message)), rejection: dead.rejection };
        self.publish(message.traceparent.clone(), content);
    }
}
