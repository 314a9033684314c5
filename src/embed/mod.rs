//! The library's public face. It has types of its own, so that all behind it can change.

mod records;

pub use records::{Instance, Job, Message, Receipt};

use crate::{
    feel::Json,
    manager::{Fetch, InstanceFilter, Manager, Paging, seek_to_the_end},
    message::{self, Answer, JobRef},
    server::{Plan, Server},
    store::Location,
};
use serde::Serialize;
use std::{fmt::Display, path::PathBuf, time::Duration};
use tokio::runtime::Runtime;

const NAMESPACE: &str = "correlay";
/// How long a fetched job is given to nobody else.
const JOB_LOAN: Duration = Duration::from_secs(300);

/// Why a call failed, in words that name the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn failed(cause: impl Display) -> Error {
    Error(cause.to_string())
}

/// A durable Correlay within your program: what `correlay serve` runs without RabbitMQ and Redis, less its HTTP API.
///
/// Timers fire and sources are read for as long as it lives. Threads may share it. Its methods block, and panic on a
/// thread of tokio's runtime: there, call them within `spawn_blocking`.
pub struct Correlay {
    /// `None` once it has stopped.
    server: Option<Server>,
    /// The server's, kept apart so that no call has to ask whether that is still there.
    manager: Manager,
    /// Our own, so that the embedding program needs none.
    runtime: Runtime,
}

impl Correlay {
    /// Deploys `models` (files, or folders of models, rules and sources), with the state in the folder `data`.
    /// `correlay serve --data` opens the same folder, but only one of the two at a time.
    pub fn open(models: impl IntoIterator<Item = impl Into<PathBuf>>, data: impl Into<PathBuf>) -> Result<Self, Error> {
        let models: Vec<PathBuf> = models.into_iter().map(Into::into).collect();
        let plan = Plan::load(&models, NAMESPACE, None, Location::file(data.into().join(NAMESPACE))).map_err(failed)?;
        let runtime = Runtime::new().map_err(failed)?;
        let server = runtime.block_on(Server::start(plan, Duration::ZERO)).map_err(failed)?;
        let (deployed, has_ended) = (runtime.block_on(server.deployed()), server.leader().is_stopping());
        let mut correlay = Self { manager: server.manager.clone(), server: Some(server), runtime };
        if has_ended {
            correlay.stop()?;
        }
        deployed.map(|()| correlay).map_err(failed)
    }

    /// Takes a message in, and returns once all that it did is on disk.
    pub fn publish(&self, message: Message) -> Result<Receipt, Error> {
        let mut receipts = self.publish_all([message])?;
        receipts.pop().ok_or_else(|| failed("the message got no receipt"))
    }

    /// The same for several messages, in order. They share their commits, which is many times as fast.
    pub fn publish_all(&self, messages: impl IntoIterator<Item = Message>) -> Result<Vec<Receipt>, Error> {
        let inputs = messages.into_iter().map(Message::into_input).collect();
        let records = self.runtime.block_on(self.manager.publish(inputs)).map_err(failed)?;
        Ok(records.into_iter().map(Receipt::from).collect())
    }

    /// The running instances that carry a tag, oldest first.
    pub fn instances(&self, tag: &str) -> Result<Vec<Instance>, Error> {
        let filter = InstanceFilter { tag: Some(tag.into()), ..InstanceFilter::default() };
        let (mut instances, mut paging) = (Vec::new(), Paging::default());
        loop {
            let page = self.manager.instances(&filter, paging).map_err(failed)?;
            instances.extend(page.items.into_iter().map(Instance::from));
            paging.after = page.next;
            if paging.after.is_none() {
                return Ok(instances);
            }
        }
    }

    /// Why the message with this id did what it did, in lines of plain words.
    pub fn why(&self, id: &str) -> Result<Vec<String>, Error> {
        let accounts = seek_to_the_end(id, |after| self.manager.seek_message(id, after)).map_err(failed)?;
        Ok(accounts.into_iter().flat_map(|account| account.lines).collect())
    }

    /// The oldest open job of a type, once there is one or `wait` is over. Unless it is answered, it is given out again
    /// after five minutes or a restart.
    pub fn next_job(&self, job_type: &str, wait: Duration) -> Result<Option<Job>, Error> {
        let fetch = Fetch { job_type: job_type.into(), limit: 1, wait, lock: JOB_LOAN };
        Ok(self.runtime.block_on(self.manager.fetch_jobs(fetch)).map_err(failed)?.pop().map(Job::from))
    }

    /// Completes a job with an object of variables. A repeated answer changes nothing.
    pub fn complete(&self, job: &Job, variables: &impl Serialize) -> Result<(), Error> {
        self.answer(job, "complete", variables)
    }

    /// Reports a failed attempt. The job is tried again, and at last put on hold.
    pub fn fail(&self, job: &Job, reason: &str) -> Result<(), Error> {
        self.answer(job, "fail", &serde_json::json!({"reason": reason}))
    }

    /// Raises a BPMN error at the job's task.
    pub fn raise_error(&self, job: &Job, code: &str) -> Result<(), Error> {
        self.answer(job, "error", &serde_json::json!({"code": code}))
    }

    fn answer(&self, job: &Job, kind: &str, body: &impl Serialize) -> Result<(), Error> {
        let job = JobRef::parse(&job.id).ok_or_else(|| failed(format!("`{}` is not a job's id", job.id)))?;
        let rejected = |rejection: message::Rejection| failed(rejection.detail);
        let body: Json =
            message::parse_body(&serde_json::to_vec(body).map_err(failed)?.into(), None).map_err(rejected)?;
        let answer = Answer::read(Some(kind), &body).map_err(rejected)?;
        let answered = self.manager.answer_job(job, answer, message::Message::new(kind, body));
        self.runtime.block_on(answered).map(drop).map_err(failed)
    }

    /// Stops cleanly, and tells of a fault that had ended it. Dropping it does the same without telling.
    pub fn close(mut self) -> Result<(), Error> {
        self.stop()
    }

    fn stop(&mut self) -> Result<(), Error> {
        self.server.take().map_or(Ok(()), |server| self.runtime.block_on(server.stop()).map_err(failed))
    }
}

impl Drop for Correlay {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
