//! Jobs for workers that have no broker.
//!
//! A job stays queued in the store until it is answered. Who has fetched it is known only in memory, so after a
//! restart every open job can be fetched again, just as a broker delivers again what was not acked.

use super::{
    Error, Manager, Moment, Page, Paging, Result,
    shard::{Shard, Vigil},
};
use crate::{
    feel::{Json, Text},
    lock,
    message::{Answer, JobRef, Message},
    partition::{Input, QueuedJob, Reply, Turn},
    runtime::SubmitError,
    state::names,
    store::Entry,
};
use foldhash::HashMap;
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};
use utoipa::ToSchema;

/// What a worker asks for.
#[derive(Debug, Clone)]
pub struct Fetch {
    pub job_type: Text,
    pub limit: usize,
    /// How long to wait if there is none.
    pub wait: Duration,
    /// How long no other worker gets these jobs.
    pub lock: Duration,
}

/// Work for a worker.
#[derive(Debug, Serialize, ToSchema)]
pub struct JobView {
    /// What the answer names.
    pub id: String,
    #[serde(rename = "type")]
    pub job_type: String,
    pub instance: String,
    pub process: String,
    pub element: String,
    /// Counts from 1.
    pub attempt: u32,
    pub since: Moment,
    /// The task's headers.
    pub headers: BTreeMap<String, String>,
    #[schema(value_type = Object)]
    pub variables: Json,
    pub traceparent: Option<String>,
}

impl JobView {
    fn load_all(turn: &mut Turn, jobs: &[u64]) -> Vec<Option<Self>> {
        turn.state.store.preload(jobs.iter().copied().map(names::queued_job));
        let view = |QueuedJob { since, traceparent, offer }| Self {
            id: offer.job.to_string(),
            job_type: offer.job_type.into(),
            instance: offer.job.instance.to_string(),
            process: offer.process.into(),
            element: offer.element.into(),
            attempt: offer.attempt,
            since: Moment(since),
            headers: offer.headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            variables: offer.variables.to_json(),
            traceparent: traceparent.map(Into::into),
        };
        jobs.iter().map(|job| QueuedJob::load(&mut turn.state, *job).map(view)).collect()
    }
}

/// The jobs of one partition that workers have fetched in this term of its writer.
#[derive(Default)]
pub(super) struct Loans {
    term: u64,
    by_type: HashMap<Text, Desk>,
}

/// Lends the jobs of one type. Jobs are queued in the order of their ids.
#[derive(Default)]
struct Desk {
    /// The newest job that has been lent.
    last: Option<Entry>,
    deadlines: HashMap<u64, Instant>,
    by_deadline: BTreeSet<(Instant, u64)>,
}

impl Desk {
    /// Those whose loans have run out go first.
    fn lend(&mut self, turn: &mut Turn, fetch: &Fetch, limit: usize) -> Vec<JobView> {
        let (now, mut lent) = (Instant::now(), Vec::new());
        while lent.len() < limit {
            let lapsed = self.by_deadline.iter().take_while(|(deadline, _)| *deadline < now);
            let mut jobs: Vec<u64> = lapsed.take(limit - lent.len()).map(|(_, job)| *job).collect();
            let fresh =
                turn.state.store.entries(&names::jobs_of(&fetch.job_type), self.last, limit - lent.len() - jobs.len());
            jobs.extend(fresh.iter().map(|entry| entry.0));
            let views = JobView::load_all(turn, &jobs);
            if jobs.is_empty() || turn.state.store.check().is_err() {
                break;
            }
            self.last = fresh.last().copied().or(self.last);
            for (job, view) in jobs.into_iter().zip(views) {
                self.take_back(job);
                if let Some(view) = view {
                    self.deadlines.insert(job, now + fetch.lock);
                    self.by_deadline.insert((now + fetch.lock, job));
                    lent.push(view);
                }
            }
        }
        lent
    }

    fn take_back(&mut self, job: u64) {
        if let Some(deadline) = self.deadlines.remove(&job) {
            self.by_deadline.remove(&(deadline, job));
        }
    }
}

impl Manager {
    /// The jobs that wait in the store for their answers, fetched or not, oldest first. Looking changes nothing.
    pub fn jobs(&self, job_type: Option<&str>, paging: Paging) -> Result<Page<JobView>> {
        let index = job_type.map_or(names::JOBS, names::jobs_of);
        let page: Page<JobView> = self.page(paging, |turn, after, count| {
            let entries = turn.state.store.entries(&index, after, count);
            let views = JobView::load_all(turn, &Vec::from_iter(entries.iter().map(|entry| entry.0)));
            entries.into_iter().zip(views).collect()
        })?;
        // With a broker, the store has only those that have yet to move there. An empty list would read as "no jobs".
        if page.items.is_empty() {
            self.refuse_with_a_broker()?;
        }
        Ok(page)
    }

    fn refuse_with_a_broker(&self) -> Result<()> {
        let refusal = "this server has a broker, and its jobs are in the broker's queues; an instance shows their ids";
        if self.0.settings.has_broker { Err(Error::Refused(refusal.into())) } else { Ok(()) }
    }

    /// Takes the oldest jobs of a type that no other worker has.
    pub async fn fetch_jobs(&self, fetch: Fetch) -> Result<Vec<JobView>> {
        self.refuse_with_a_broker()?;
        Paging::first(fetch.limit).checked_limit()?;
        let mut vigil = Vigil::new(&self.0.shards, fetch.wait);
        loop {
            let fetch = fetch.clone();
            let jobs = self.run(move |manager| manager.lend(&fetch)).await?;
            if !jobs.is_empty() || !vigil.next().await {
                return Ok(jobs);
            }
        }
    }

    /// Answers a job, however it was fetched. `message` is the answer as it came, for the list of dead messages.
    /// Gives `false` for a repeat, which changes nothing.
    pub async fn answer_job(&self, job: JobRef, answer: Answer, message: Message) -> Result<bool> {
        let reply = self.submit(vec![Input::Answer { job, answer, message: Arc::new(message) }]).await?.pop();
        // A fetch may hold the lock while it reads the store. The loan then simply runs out.
        if let (Some(Reply::Done { .. }), Ok(mut loans)) = (&reply, self.shard_of(job.job).loans.try_lock()) {
            loans.by_type.values_mut().for_each(|desk| desk.take_back(job.job));
        }
        match reply {
            Some(Reply::Done { changed, .. }) => Ok(changed > 0),
            Some(Reply::Forwarded { .. }) => Err(Error::Refused(format!("there is no instance {}", job.instance))),
            Some(Reply::Message(record)) => Err(Error::Refused(format!(
                "{}; the answer is kept as the dead message #{}",
                record.detail.unwrap_or_default(),
                record.number
            ))),
            other => Err(Error::unexpected(other)),
        }
    }

    fn lend(&self, fetch: &Fetch) -> Result<Vec<JobView>> {
        let mut owned: Vec<(&Shard, u64)> =
            self.0.shards.iter().filter_map(|shard| Some((shard, shard.handle.term()?))).collect();
        if owned.is_empty() {
            let owner = self.0.shards[0].read(|reader| reader.owner())?.map(|owner| owner.label);
            return Err(SubmitError::Standby { owner }.into());
        }
        // No partition may always come last.
        let first = super::shard::now() as usize % owned.len();
        owned.rotate_left(first);
        let mut jobs = Vec::new();
        for (shard, term) in owned {
            let mut loans = lock(&shard.loans);
            if loans.term != term {
                *loans = Loans { term, ..Loans::default() };
            }
            let mut desk = loans.by_type.remove(&fetch.job_type).unwrap_or_default();
            let lent = shard.look(&self.0.settings, |turn| desk.lend(turn, fetch, fetch.limit - jobs.len()));
            if desk.last.is_some() {
                loans.by_type.insert(fetch.job_type.clone(), desk);
            }
            jobs.extend(lent?);
        }
        Ok(jobs)
    }
}
