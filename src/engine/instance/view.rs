//! What others may read of an instance.

use super::{Instance, JobState, Phase, Purpose};
use crate::{
    Millis,
    engine::{HoldKind, InstanceId, Wait},
    message::{Variables, named},
    model::ElementIx,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy)]
pub struct HoldView<'a> {
    pub id: u64,
    pub element: ElementIx,
    pub since: Millis,
    pub kind: HoldKind,
    pub reason: &'a str,
}

named! {
    /// What a timer is for.
    TimerKind {
        Event = "event",
        Retry = "retry",
        Deadline = "deadline",
    }
}

#[derive(Debug, Clone, Copy)]
pub struct TimerView {
    pub id: u64,
    pub element: ElementIx,
    pub due: Millis,
    pub kind: TimerKind,
    /// It came due during a suspension, and is off the schedule until that ends.
    pub overdue: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct JobView<'a> {
    pub id: u64,
    pub element: ElementIx,
    pub job_type: &'a str,
    /// Counts from 1.
    pub attempt: u32,
    /// `false` once it has been answered: between attempts, on hold, or while a suspension keeps the answer.
    pub offered: bool,
}

impl Instance {
    /// The open message and signal events, oldest first.
    pub fn waits(&self) -> impl ExactSizeIterator<Item = &Wait> {
        self.live.waits.values().map(|wait| &**wait)
    }

    pub fn wait(&self, id: u64) -> Option<&Wait> {
        self.live.waits.get(&id).map(|wait| &**wait)
    }

    pub fn wait_mut(&mut self, id: u64) -> Option<&mut Wait> {
        self.live.waits.get_mut(&id).map(|wait| &mut **wait)
    }

    /// The waits of an event that see a scope's variables.
    pub fn waits_within(&self, scope: u64, event: &ElementIx) -> impl Iterator<Item = &Wait> {
        let is_inner = scope != Self::TOP && self.has_token(scope) && self.waits_at(*event).next().is_some();
        let inner = is_inner.then(|| self.open_within(scope, std::slice::from_ref(event)));
        let all = (scope == Self::TOP).then(|| self.waits_at(*event));
        all.into_iter().flatten().chain(inner.into_iter().flatten().filter_map(|id| self.wait(id)))
    }

    /// An element for each token on hold.
    pub fn on_hold(&self) -> Vec<ElementIx> {
        self.holds().map(|hold| hold.element).collect()
    }

    pub fn holds(&self) -> impl Iterator<Item = HoldView<'_>> {
        self.holds_from(0)
    }

    /// From this id on.
    pub fn holds_from(&self, first: u64) -> impl Iterator<Item = HoldView<'_>> {
        self.live.holds.range(first..).map(|(&id, hold)| HoldView {
            id,
            element: hold.element,
            since: hold.since,
            kind: hold.kind,
            reason: &hold.reason,
        })
    }

    pub fn timers(&self) -> impl Iterator<Item = TimerView> {
        self.timers_from(0)
    }

    /// From this id on.
    pub fn timers_from(&self, first: u64) -> impl Iterator<Item = TimerView> {
        self.live.timers.range(first..).map(|(&id, timer)| {
            let (element, kind) = match timer.purpose {
                Purpose::Event { event, .. } => (event, TimerKind::Event),
                Purpose::Retry => (self.token(timer.token).element, TimerKind::Retry),
                Purpose::Deadline => (self.token(timer.token).element, TimerKind::Deadline),
            };
            TimerView { id, element, due: timer.due, kind, overdue: timer.overdue }
        })
    }

    /// The latest attempt of each task, oldest first.
    pub fn jobs(&self) -> impl Iterator<Item = JobView<'_>> {
        self.live.jobs.iter().map(|(&id, job)| JobView {
            id,
            element: self.token(job.token).element,
            job_type: &job.job_type,
            attempt: job.attempt,
            offered: job.state == JobState::Offered,
        })
    }

    /// Whether an answer to this job would be taken.
    pub fn has_job(&self, id: u64) -> bool {
        self.live.jobs.get(&id).is_some_and(|job| job.state == JobState::Offered)
    }

    /// The variables of each inner scope that has some, with its element.
    pub fn local_variables(&self) -> impl Iterator<Item = (ElementIx, &Variables)> {
        let tokens = self.live.tokens.values();
        tokens.filter(|token| !token.variables.is_empty()).map(|token| (token.element, &token.variables))
    }

    /// The ids of the elements that have completed, and how often.
    pub fn completed(&self) -> impl Iterator<Item = (&str, u32)> {
        self.live.completed.iter().map(|&(element, count)| (self.element_id(element), count))
    }

    /// The instance that called it, or that it compensates for or stands in for.
    pub fn parent(&self) -> Option<InstanceId> {
        self.live.caller.map(|caller| caller.instance)
    }

    /// The instances that it waits for. The history names those that have ended.
    pub fn children(&self) -> Vec<InstanceId> {
        let called = self.live.tokens.values().filter_map(|token| match token.phase {
            Phase::Calling { child, .. } => Some(child),
            _ => None,
        });
        called.chain(self.live.procedures.values().flat_map(|procedure| procedure.awaited.iter().copied())).collect()
    }

    /// Also knows the elements that a migration left behind.
    pub(in crate::engine) fn element_id(&self, element: ElementIx) -> &str {
        let elements = &self.version.process.elements;
        match elements.get(element as usize) {
            Some(element) => &element.id,
            None => self.live.retired.get(element as usize - elements.len()).map_or("", |id| id),
        }
    }
}
