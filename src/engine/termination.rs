//! The end of tokens and of instances.

use super::{
    Effect, Happening, Instance, MilestoneKind, State,
    instance::{JobState, Phase, Role},
    run::Run,
    step::Step,
};
use smallvec::SmallVec;
use std::sync::Arc;

impl Run<'_> {
    /// Closes one thing that a token has opened.
    pub(super) fn close(&mut self, token: u64, id: u64) {
        self.token_mut(token).owned.retain(|owned| *owned != id);
        self.release(id);
    }

    /// Closes the token's waits, timers, conditions, job and holds.
    pub(super) fn close_all(&mut self, token: u64) {
        for id in std::mem::take(&mut self.token_mut(token).owned) {
            self.release(id);
        }
    }

    pub(super) fn close_where(&mut self, token: u64, picks: impl Fn(&Instance, u64) -> bool) {
        let (picked, kept): (SmallVec<_, _>, _) =
            self.token(token).owned.iter().copied().partition(|&id| picks(self.instance, id));
        if !picked.is_empty() {
            self.token_mut(token).owned = kept;
            picked.into_iter().for_each(|id| self.release(id));
        }
    }

    fn release(&mut self, id: u64) {
        let (instance, live) = (self.instance.id, &mut self.instance.live);
        if let Some(wait) = live.waits.remove(&id) {
            self.emit(Effect::WaitClosed { instance, wait: id, filed: wait.filed });
        } else if let Some(timer) = live.timers.remove(&id) {
            if !timer.overdue {
                self.emit(Effect::TimerCleared { instance, timer: id, due: timer.due });
            }
        } else if let Some(hold) = live.holds.remove(&id) {
            self.emit(Effect::Released { instance, hold: id, since: hold.since });
        } else if let Some(job) = live.jobs.remove(&id) {
            if job.state == JobState::Offered {
                self.emit(Effect::JobClosed { job: id });
            }
        } else {
            live.conditions.remove(&id);
        }
    }

    /// Removes a token that has no children.
    pub(super) fn discard(&mut self, token: u64) {
        self.close_all(token);
        self.abandon_requests(&[token]);
        self.give_up_turn(token);
        self.cancel_called(token);
        self.instance.remove_token(token);
    }

    pub(super) fn cancel_called(&mut self, token: u64) {
        if let Phase::Calling { child, .. } = self.token(token).phase {
            self.set_phase(token, Phase::Active);
            self.then_in(child, Instance::TOP, Step::Cancel);
        }
    }

    /// Removes a token with all that is inside it.
    pub(super) fn terminate(&mut self, token: u64) {
        self.terminate_all(self.instance.subtree(token));
    }

    /// Empties a scope, and leaves it in place.
    pub(super) fn terminate_children(&mut self, scope: u64) {
        self.terminate_all(self.instance.subtree(scope).split_off(1));
        if let Some(rare) = &mut self.token_mut(scope).rare {
            rare.joins.clear();
        }
    }

    /// `tokens` lists each scope before its children.
    fn terminate_all(&mut self, tokens: Vec<u64>) {
        self.abandon_requests(&tokens);
        for token in tokens.into_iter().rev() {
            if !matches!(self.token(token).phase, Phase::Arrived(_) | Phase::Thrown) {
                self.note_at(token, Happening::Terminated);
            }
            self.discard(token);
        }
    }

    /// The instance has reached its end. Compensations that are under way go on.
    pub(super) fn finish(&mut self) {
        self.end(State::Completed, Happening::Completed);
        self.drop_idle_procedures();
    }

    pub(super) fn cancel(&mut self) {
        self.terminate_instance(None);
        self.announce(Instance::TOP, MilestoneKind::InstanceCancel, None, None);
    }

    /// `by` is the procedure that asks for it, which alone goes on.
    pub(super) fn terminate_instance(&mut self, by: Option<u64>) {
        self.abandon_requests(&self.instance.subtree(Instance::TOP));
        self.terminate_children(Instance::TOP);
        self.abort_procedures(by);
        self.end(State::Terminated, Happening::Terminated);
    }

    fn end(&mut self, state: State, what: Happening) {
        self.close_all(Instance::TOP);
        self.abandon_requests(&[Instance::TOP]);
        self.token_mut(Instance::TOP).rare = None;
        self.instance.live.parked.take_all();
        self.instance.live.undo.take_all();
        self.instance.state = state;
        self.note(None, what);

        let Some(caller) = self.instance.live.caller else { return };
        let child = self.instance.id;
        let variables = (state == State::Completed).then(|| Arc::new(self.instance.variables().clone()));
        match caller.role {
            Role::Token(token) => self.then_in(caller.instance, token, Step::Returned { child, variables }),
            Role::Procedure(procedure) => {
                self.then_in(caller.instance, Instance::TOP, Step::Compensated { procedure, child, variables });
            }
        }
    }
}
