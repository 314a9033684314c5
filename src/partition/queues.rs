//! Where there is no broker to publish to, jobs and sent messages wait in the store, in the commit that causes them.
//!
//! A job is queued exactly while it is offered. Sent messages form a log, whose oldest entries give way to new ones.

use super::Turn;
use crate::{
    Millis,
    feel::{Json, Text},
    message::{Content, JobOffer, named},
    state::{State, names},
    store::{Counters, Entry},
};
use bytes::Bytes;
use compact_str::format_compact;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// A reply to an address that begins like this stays in the store even where there is a broker.
pub const LOCAL_REPLY_PREFIX: &str = "correlay.local.";
/// The most bytes of payloads that the log holds.
const MOST_SENT_BYTES: u64 = 256 << 20;

/// A job's variables that are stored apart, each with the digest of its value.
type Shared = Vec<(Text, u128)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueuedJob {
    pub since: Millis,
    pub traceparent: Option<Text>,
    pub offer: Box<JobOffer>,
}

impl QueuedJob {
    pub fn load(state: &mut State, job: u64) -> Option<Self> {
        let (mut queued, shared): (Self, Shared) = state.store.get(&names::queued_job(job))?;
        for (name, digest) in shared {
            queued.offer.variables.insert(name, Json::stored(state.store.bytes(&names::job_variable(digest))?)?);
        }
        Some(queued)
    }

    /// The name, in [`Counters::Elements`], of how many jobs of a type are queued.
    pub fn counter(job_type: &str) -> Text {
        format_compact!("queued/{job_type}")
    }

    pub(super) fn set_queued(mut self, state: &mut State, queued: bool) {
        let (job, job_type, sign) = (self.offer.job, self.offer.job_type.clone(), if queued { 1 } else { -1 });
        for index in [names::JOBS, names::jobs_of(&job_type)] {
            state.store.set_entry(index, Entry(job.job, job.instance, 0), queued);
        }
        let shared: Shared =
            self.offer.take_large_variables().map(|(name, value)| (name, share(state, &value, sign))).collect();
        match queued {
            true => state.store.put(names::queued_job(job.job), &(self, shared)),
            false => state.store.delete(names::queued_job(job.job)),
        }
        state.store.count(Counters::Elements, Self::counter(&job_type), sign);
        state.totals.queued_jobs = state.totals.queued_jobs.saturating_add_signed(sign);
    }
}

/// Counts one job more or less that has this value, which is stored while any has. Gives its digest.
fn share(state: &mut State, value: &Json, change: i64) -> u128 {
    let digest = xxh3_128(value.as_str().as_bytes());
    let (record, counter) = (names::job_variable(digest), names::job_variable_users(digest));
    let users: i64 = state.store.get(&counter).unwrap_or_default();
    if users + change <= 0 {
        [record, counter].into_iter().for_each(|key| state.store.delete(key));
        return digest;
    } else if users == 0 {
        state.store.set(record, Some(Bytes::copy_from_slice(value.as_str().as_bytes())));
    }
    state.store.put(counter, &(users + change));
    digest
}

named! {
    /// Why a message was sent.
    SentKind {
        Thrown = "thrown",
        Reply = "reply",
        Milestone = "milestone",
    }
}

/// An entry of the log of sent messages.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sent {
    pub at: Millis,
    pub kind: SentKind,
    pub name: Text,
    pub payload: Json,
    pub reply_to: Option<Text>,
    pub correlation_id: Option<Text>,
    pub traceparent: Option<Text>,
}

impl Sent {
    pub fn load(state: &mut State, serial: u64) -> Option<Self> {
        state.store.get(&names::sent(serial))
    }

    /// Where a reply is listed by its `reply_to`, and anything else by its name.
    pub fn address(is_reply: bool, text: &str) -> u64 {
        xxh3_64_with_seed(text.as_bytes(), is_reply.into())
    }

    pub(super) fn log(&self, state: &mut State, limit: u64) {
        state.totals.last_sent += 1;
        let address = Self::address(self.reply_to.is_some(), self.reply_to.as_ref().unwrap_or(&self.name));
        state.store.put(names::sent(state.totals.last_sent), self);
        set_logged(state, Entry(state.totals.last_sent, self.payload.as_str().len() as u64, address), true);
        while state.totals.sent > limit || state.totals.sent_bytes > MOST_SENT_BYTES {
            let Some(oldest) = state.store.first(&names::SENT) else { break };
            state.store.delete(names::sent(oldest.0));
            set_logged(state, oldest, false);
        }
    }
}

fn set_logged(state: &mut State, entry: Entry, logged: bool) {
    let sign = if logged { 1 } else { -1 };
    for index in [names::SENT, names::sent_to(entry.2)] {
        state.store.set_entry(index, entry, logged);
    }
    state.totals.sent = state.totals.sent.saturating_add_signed(sign);
    state.totals.sent_bytes = state.totals.sent_bytes.saturating_add_signed(sign * entry.1 as i64);
}

impl Turn<'_> {
    /// Whether this is for the store's own queues, and not for a broker.
    pub(super) fn stays_local(&self, content: &Content) -> bool {
        match content {
            Content::Forward { .. } => false,
            Content::Reply { to, .. } if to.starts_with(LOCAL_REPLY_PREFIX) => true,
            _ => !self.settings.has_broker,
        }
    }

    pub(super) fn queue_locally(&mut self, traceparent: Option<Text>, content: Content) {
        let at = self.state.now;
        let (kind, name, payload, reply_to, correlation_id) = match content {
            Content::Job(offer) => {
                return QueuedJob { since: at, traceparent, offer }.set_queued(&mut self.state, true);
            }
            // The list of dead messages has it already.
            Content::Dead { .. } => return,
            Content::Forward { .. } => return,
            Content::Thrown { name, payload, .. } => (SentKind::Thrown, name, payload, None, None),
            Content::Milestone { name, body } => (SentKind::Milestone, name, body, None, None),
            Content::Reply { to, correlation_id, name, payload } => {
                (SentKind::Reply, name, payload, Some(to), correlation_id)
            }
        };
        Sent { at, kind, name, payload, reply_to, correlation_id, traceparent }
            .log(&mut self.state, self.settings.sent_limit);
    }

    /// Takes a job out of its queue, if it is in one.
    pub(super) fn dequeue_job(&mut self, job: u64) {
        if self.state.totals.queued_jobs > 0
            && let Some(queued) = QueuedJob::load(&mut self.state, job)
        {
            queued.set_queued(&mut self.state, false);
        }
    }

    /// Whether jobs were queued before the server was given a broker.
    pub(super) fn has_stranded_jobs(&self) -> bool {
        self.settings.has_broker && self.state.totals.queued_jobs > 0
    }

    /// Hands some of those to the broker, where the workers now are.
    pub(super) fn forward_stranded_jobs(&mut self) {
        if !self.has_stranded_jobs() {
            return;
        }
        let jobs = self.state.store.entries(&names::JOBS, None, 1000);
        self.state.store.preload(jobs.iter().map(|entry| names::queued_job(entry.0)));
        for Entry(job, ..) in jobs {
            if let Some(queued) = QueuedJob::load(&mut self.state, job) {
                queued.clone().set_queued(&mut self.state, false);
                self.publish(queued.traceparent, Content::Job(queued.offer));
            }
        }
    }
}
