//! Inputs that are not correlated: workers' answers and operators' commands.

use super::{Command, Reply, Target, Turn, agenda::Chain};
use crate::{
    correlate::{Channel, Evidence, dead::Dead, marks::Subject},
    engine::{self, Cause, InstanceId, Refusal},
    feel::{Json, Text},
    message::{Answer, Content, JobRef, Message, Outcome, Reason, Rejection},
};
use compact_str::ToCompactString;
use std::sync::Arc;

/// A job's answer is marked like a message, which tells a repeated answer from one to a withdrawn job.
pub(super) fn answer_subject(job: JobRef) -> Subject {
    Subject::new("", job.to_compact_string())
}

impl Turn<'_> {
    pub(super) fn answer(&mut self, job: JobRef, answer: &Answer, message: &Arc<Message>) -> Reply {
        let subject = answer_subject(job);
        if subject.original(&mut self.state, message, false).is_some() {
            return Reply::done(0);
        }
        self.ledger.marks.set(&mut self.state, subject, 0, self.settings.duplicate_window, None);
        let cause = Cause { message: None, traceparent: message.traceparent.clone() };
        if let Err(Refusal(why)) =
            self.run(cause, engine::Command::Answer { instance: job.instance, job: job.job, answer })
        {
            return self.turn_away(message, Some(&Rejection::new(Reason::JobWithdrawn, why)), false);
        }
        self.ledger.count("answers");
        self.work();
        Reply::done(1)
    }

    pub(super) fn obey(&mut self, command: &Command) -> Reply {
        use engine::Command as Engine;
        let order = |turn: &mut Self, command: Engine| turn.run(Cause::default(), command);
        match command {
            Command::Deploy { files, at_start } => self.deploy(files, *at_start),
            Command::Cancel(target) => self.for_each(target, |turn, instance| order(turn, Engine::Cancel { instance })),
            Command::Suspend(target) => {
                self.for_each(target, |turn, instance| order(turn, Engine::Suspend { instance }))
            }
            Command::Resume(target) => self.for_each(target, |turn, instance| order(turn, Engine::Resume { instance })),
            Command::Raise { target, name } => {
                self.for_each(target, |turn, instance| order(turn, Engine::Raise { instance, name }))
            }
            Command::SetVariables { target, variables } => self.for_each(target, |turn, instance| {
                order(turn, Engine::SetVariables { instance, hold: None, variables })
            }),
            Command::Replay { target, hold, variables } => {
                self.for_each(target, |turn, id| turn.replay(id, *hold, variables.as_ref()))
            }
            Command::Migrate { target, to, renames } => {
                self.for_each(target, |turn, id| turn.migrate(id, *to, renames))
            }
            Command::RetryDead(number) => self.with_dead(*number, Self::retry),
            Command::DropDead(number) => self.with_dead(*number, |turn, dead| {
                dead.unlist(&mut turn.state);
                Reply::done(1)
            }),
            Command::PauseScheduler(paused) => {
                Reply::done(usize::from(std::mem::replace(&mut self.state.totals.scheduler_paused, *paused) != *paused))
            }
        }
    }

    /// Applies an order to each instance as if alone. The work is not cut in slices, so the manager pages through
    /// instances, and only scenarios name a tag.
    fn for_each(&mut self, target: &Target, order: impl Fn(&mut Self, InstanceId) -> Result<(), Refusal>) -> Reply {
        let ids = match target {
            Target::Instances(ids) => ids.clone(),
            Target::Tag(tag) => self.state.store.carriers(tag, 0, usize::MAX),
        };
        self.state.preload_instances(ids.iter().copied());
        let most_steps = std::mem::replace(&mut self.most_steps, usize::MAX);
        let mut refused = Vec::new();
        for &id in &ids {
            self.agenda.chain = Chain::default();
            if let Err(Refusal(why)) = order(self, id) {
                refused.push((id, why));
            }
            self.work();
        }
        self.most_steps = most_steps;
        Reply::Done { changed: ids.len() - refused.len(), refused }
    }

    fn replay(&mut self, instance: InstanceId, hold: Option<u64>, variables: Option<&Json>) -> Result<(), Refusal> {
        if let Some(variables) = variables {
            // Each token must see the new values, also where they belong to an inner scope.
            let holds = self.state.instance(instance).into_iter().flat_map(|found| found.holds());
            let holds: Vec<u64> = holds.map(|open| open.id).filter(|id| hold.is_none_or(|only| only == *id)).collect();
            for (place, hold) in holds.into_iter().enumerate() {
                let set = engine::Command::SetVariables { instance, hold: Some(hold), variables };
                // What the first write sets off may release a later hold.
                self.run(Cause::default(), set).or_else(|refusal| if place == 0 { Err(refusal) } else { Ok(()) })?;
            }
        }
        self.run(Cause::default(), engine::Command::Replay { instance, hold })
    }

    fn migrate(&mut self, instance: InstanceId, to: Option<u32>, renames: &[(Text, Text)]) -> Result<(), Refusal> {
        let from = self.state.instance(instance).map(|found| found.version.clone());
        let from = from.ok_or_else(|| Refusal(format!("there is no instance {instance}")))?;
        let id = &from.process.id;
        let number = to.unwrap_or(self.state.versions.newest(id).map_or(0, |newest| newest.number));
        let to = self
            .state
            .versions
            .get(id, number)
            .cloned()
            .ok_or_else(|| Refusal(format!("{id} has no version {number}")))?;
        if number <= from.number {
            return Err(Refusal(format!("it runs version {} of {id}, and version {number} is not newer", from.number)));
        }
        self.run(Cause::default(), engine::Command::Migrate { instance, to, renames })
    }

    fn with_dead(&mut self, number: u64, act: impl FnOnce(&mut Self, Dead) -> Reply) -> Reply {
        match Dead::load(&mut self.state, number) {
            Some(dead) => act(self, dead),
            None => Reply::Refused(format!("no dead message #{number} is listed")),
        }
    }

    /// The message leaves the list in the commit that takes it in again, so it cannot be lost.
    fn retry(&mut self, dead: Dead) -> Reply {
        let Dead { number, rejection, message, .. } = &dead;
        if !rejection.reason.may_be_retried() {
            return Reply::Refused(format!(
                "#{number} is {}, which a retry cannot change: {}",
                rejection.reason, rejection.detail
            ));
        }
        dead.unlist(&mut self.state);
        let note = |turn: &mut Self, detail| {
            let evidence = Evidence { reason: Some(rejection.reason), detail: Some(detail), ..Evidence::default() };
            turn.journal_more(*number, message, Outcome::Dead, false, evidence);
        };
        if rejection.reason != Reason::Unroutable {
            // If it got past the filters here, any other partition with a use for it has had it already.
            let was_spread = matches!(rejection.reason, Reason::Expired | Reason::AlreadyRunning | Reason::BufferFull);
            let (seat, screening) = (self.state.totals.seat, self.screen(Channel::Message, message));
            let route = self.catalog.route(&screening, seat);
            let is_for_here = route.contains(&seat.index);
            // The note takes the next number, and the message the one after.
            let next = seat.id_after(seat.id_after(self.state.totals.messages));
            let place =
                if is_for_here || route.is_empty() { format!("as #{next}") } else { "in another partition".into() };
            note(self, format!("it was retried {place}"));
            let take = if was_spread && is_for_here { Self::receive } else { Self::route };
            return take(self, message, false, Some(screening));
        }
        note(self, "it was published again".into());
        self.publish(
            message.traceparent.clone(),
            Content::Thrown { name: message.name.clone(), payload: message.payload.clone(), taken: false },
        );
        Reply::done(1)
    }
}
