//! Tasks that a worker does: offers, answers and retries.

use crate::{
    Millis,
    engine::{
        Effect, Happening, HoldKind, MilestoneKind, Refusal,
        holds::{Progress, Stuck, shortened},
        instance::{Job, JobState, Phase, Purpose},
        limits::{MAX_EXCUSED_FAILURES, MAX_HEADER_BYTES, MAX_JOB_TYPE_BYTES, MAX_NAME_BYTES},
        run::Run,
        step::{Data, Step},
    },
    feel::{Json, Text, Value},
    message::{Answer, JobOffer, JobRef, Variables},
    model::{self, Kind},
};

/// The wait after the `failures`th failure: 1 s, 4 s, 16 s and so on, up to 10 minutes.
fn backoff(failures: u32) -> Millis {
    (1_000 << (2 * failures.saturating_sub(1).min(5))).min(600_000)
}

impl<'a> Run<'a> {
    pub(in crate::engine) fn start_task(&mut self, token: u64) {
        self.set_phase(token, Phase::Starting);
        self.announce(token, MilestoneKind::TaskStart, None, None);
        if self.wants(MilestoneKind::Select) {
            self.then(token, Step::Select);
        }
        self.then(token, Step::Offer);
    }

    pub(in crate::engine) fn select(&mut self, token: u64) {
        if matches!(self.token(token).phase, Phase::Starting) {
            self.announce(token, MilestoneKind::Select, None, None);
        }
    }

    fn definition(&self, token: u64) -> Option<&'a model::Job> {
        if let Kind::Job(job) = &self.element(token).kind { Some(job) } else { None }
    }

    fn job_mut(&mut self, token: u64) -> Option<&mut Job> {
        let Phase::Working(id) = self.token(token).phase else { return None };
        self.instance.live.jobs.get_mut(&id)
    }

    /// Offers the task's next attempt, unless it has a job or no longer needs one.
    pub(in crate::engine) fn offer(&mut self, token: u64) -> Progress {
        let is_first = matches!(self.token(token).phase, Phase::Starting);
        let (attempt, failures, excused) = match self.job_mut(token) {
            Some(job) if job.state == JobState::Returned => (job.attempt.saturating_add(1), job.failures, job.excused),
            None if is_first => (1, 0, 0),
            _ => return Ok(()),
        };
        let Some(definition) = self.definition(token) else { return Ok(()) };
        let job_type = self.short_text("the job's type", &definition.job_type, token, MAX_JOB_TYPE_BYTES)?;
        let (headers, attempts) = (self.headers(token, definition)?, self.attempts(token, definition)?);

        self.withdraw_job(token);
        let id = self.own(token);
        let job =
            Job { token, job_type: job_type.clone(), attempt, attempts, failures, excused, state: JobState::Offered };
        self.instance.live.jobs.insert(id, job);
        self.set_phase(token, Phase::Working(id));
        self.note_at(token, Happening::Offered { attempt });
        self.emit(Effect::JobOffered(Box::new(JobOffer {
            job: JobRef { instance: self.instance.id, job: id },
            job_type,
            process: self.process.id.clone(),
            element: self.element(token).id.clone(),
            attempt,
            headers,
            variables: self.visible_variables(token),
        })));
        Ok(())
    }

    fn headers(&self, token: u64, definition: &model::Job) -> Progress<Vec<(Text, Text)>> {
        let mut headers = Vec::<(Text, Text)>::new();
        for (key, value) in &definition.headers {
            headers.push((key.clone(), self.evaluate(value, &self.scope(token))?.to_plain_text().into()));
        }
        let bytes: usize = headers.iter().map(|(key, value)| key.len() + value.len()).sum();
        if bytes > MAX_HEADER_BYTES || headers.iter().any(|(key, _)| key.len() > MAX_NAME_BYTES) {
            let limits = format!("{MAX_NAME_BYTES} bytes a key and {MAX_HEADER_BYTES} bytes in all");
            return Err(Stuck::new(HoldKind::Expression, format!("the task's headers are past the limit of {limits}")));
        }
        Ok(headers)
    }

    fn attempts(&self, token: u64, definition: &model::Job) -> Progress<u32> {
        let Some(attempts) = &definition.attempts else { return Ok(self.host.retries().saturating_add(1)) };
        let count = |value: &Value| value.as_i64().and_then(|count| u32::try_from(count).ok());
        self.require("the job's `retries`", attempts, &self.scope(token), "a whole number", count)
    }

    /// Closes the job, the wait before its next attempt, and the task's holds.
    pub(super) fn withdraw_job(&mut self, token: u64) {
        self.close_where(token, |instance, id| {
            let live = &instance.live;
            let is_retry = live.timers.get(&id).is_some_and(|timer| matches!(timer.purpose, Purpose::Retry));
            is_retry || live.jobs.contains_key(&id) || live.holds.contains_key(&id)
        });
    }

    /// From here on a second answer is refused, even if a suspension keeps the first one waiting.
    pub(in crate::engine) fn accept_answer(&mut self, id: u64, answer: &Answer) -> Result<(), Refusal> {
        let Some(job) = self.instance.live.jobs.get_mut(&id).filter(|job| job.state == JobState::Offered) else {
            return Err(self.refusal(format_args!("no longer waits for an answer to job {id}")));
        };
        job.state = JobState::Answered;
        let token = job.token;
        self.emit(Effect::JobClosed { job: id });
        self.then(token, Step::Answered { job: id, answer: Box::new(answer.clone()) });
        Ok(())
    }

    pub(in crate::engine) fn answered(&mut self, token: u64, id: u64, answer: &Answer) {
        if !self.instance.live.jobs.get(&id).is_some_and(|job| job.state == JobState::Answered) {
            return;
        }
        match answer {
            Answer::Complete(body) => self.then(token, Step::Complete(self.results(token, body).into())),
            Answer::Fail { reason } => self.failed(token, MilestoneKind::TaskAbort, reason),
            Answer::Unavailable { reason } => self.failed(token, MilestoneKind::ResourceUnavailable, reason),
            Answer::Error { code, variables } => {
                let data = variables.as_ref().map_or(Data::None, |variables| Variables::of(variables).into());
                if let Err(stuck) = self.raise_error(token, code, "a worker answered with it", data) {
                    self.hold_job(token, *stuck);
                }
            }
        }
    }

    /// A rule task's `resultVariable` is the whole answer, unless the answer has a field of that name.
    fn results(&self, token: u64, body: &Json) -> Variables {
        let mut variables = Variables::of(body);
        if let Some(result) = self.definition(token).and_then(|definition| definition.result.clone()) {
            variables.entry(result).or_insert_with(|| body.clone());
        }
        variables
    }

    fn failed(&mut self, token: u64, kind: MilestoneKind, reason: &str) {
        let reason = if reason.is_empty() { "the worker gave no reason" } else { reason };
        self.note_at(token, Happening::Failed { reason: shortened(reason) });
        let may_be_excused = self.job_mut(token).is_some_and(|job| job.excused < MAX_EXCUSED_FAILURES);
        let is_excused = may_be_excused && self.announce(token, kind, None, Some(reason));
        let Some(job) = self.job_mut(token) else { return };
        job.state = JobState::Returned;
        if is_excused {
            job.excused += 1;
            return;
        }
        job.failures += 1;
        let (attempt, failures) = (job.attempt, job.failures);
        if failures < job.attempts {
            self.set_timer(token, self.agenda.now + backoff(failures), Purpose::Retry);
        } else {
            let reason = format!("attempt {attempt} at the job failed, and it was the last: {reason}");
            self.hold_job(token, *Stuck::new(HoldKind::JobFailed, reason));
        }
    }

    /// A replay offers the job again, with all its attempts.
    fn hold_job(&mut self, token: u64, stuck: Stuck) {
        if let Some(job) = self.job_mut(token) {
            (job.state, job.failures, job.excused) = (JobState::Returned, 0, 0);
        }
        self.hold(token, stuck, Step::Offer);
    }

    /// Offers the job anew, with a new deadline.
    pub(in crate::engine) fn restart_task(&mut self, token: u64) {
        if matches!(self.token(token).phase, Phase::Leaving) {
            self.close_all(token);
            self.set_phase(token, Phase::Active);
            return self.then(token, Step::Arm(Data::None));
        }
        self.cancel_called(token);
        self.close_where(token, |instance, id| {
            instance.live.timers.get(&id).is_some_and(|timer| matches!(timer.purpose, Purpose::Deadline))
        });
        self.set_deadline(token);
        if let Phase::Working(job) = self.token(token).phase
            && self.instance.has_job(job)
        {
            self.emit(Effect::JobClosed { job });
        }
        if let Some(job) = self.job_mut(token) {
            job.state = JobState::Returned;
        } else if self.definition(token).is_some() {
            self.set_phase(token, Phase::Starting);
        }
        self.then(token, Step::Offer);
    }
}
