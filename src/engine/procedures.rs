//! Announcing milestones, and running the procedures that a listener answers them with.

use super::{
    Action, Effect, Happening, Instance, InstanceId, Milestone, MilestoneKind, State, Subject,
    holds::Progress,
    instance::{Fingerprint, Phase, Procedure, Role},
    run::Run,
    step::{Data, Step},
};
use crate::{feel::Text, message::Variables, model::Kind};

impl Run<'_> {
    pub(super) fn wants(&self, kind: MilestoneKind) -> bool {
        self.listener.wants(&self.instance.version, kind)
    }

    /// Tells the listener, and schedules its procedure, if it answers with one: then the result is `true`.
    pub(super) fn announce(
        &mut self,
        token: u64,
        kind: MilestoneKind,
        name: Option<&str>,
        reason: Option<&str>,
    ) -> bool {
        if !self.wants(kind) {
            return false;
        }
        let task = (token != Instance::TOP).then(|| self.element(token));
        let (instance, env) = (&*self.instance, self.env());
        let reaction =
            self.listener.hear(&Milestone { kind, instance, task, name, reason, variables: &self.scope(token), env });
        if let Some((name, body)) = reaction.publish {
            self.emit(Effect::Announced { name, body });
        }
        if let Some(account) = reaction.account {
            self.note_at(token, Happening::Consulted { kind, account });
        }
        if reaction.actions.is_empty() {
            return false;
        }
        let id = self.host.next_id();
        if kind == MilestoneKind::ConstraintViolation {
            self.token_mut(token).rare_mut().violation = Some(id);
        }
        self.instance.live.procedures.insert(id, Box::new(Procedure::new(token, kind, reaction.actions)));
        self.then(Instance::TOP, Step::Act(id));
        true
    }

    /// Announces what was scheduled earlier, unless the task has ended since.
    pub(super) fn announce_if_open(&mut self, token: u64, kind: MilestoneKind, name: Option<&str>) {
        // What a procedure does to mend a constraint must not set the same procedure off again.
        let violation = self.token(token).rare.as_ref().and_then(|rare| rare.violation);
        let is_being_mended = kind == MilestoneKind::ConstraintViolation
            && violation.is_some_and(|procedure| self.instance.live.procedures.contains_key(&procedure));
        if token == Instance::TOP || !(is_being_mended || matches!(self.token(token).phase, Phase::Leaving)) {
            self.announce(token, kind, name, None);
        }
    }

    /// The tasks within a scope that wait for a worker, a stand-in or a message. It may leave out those for which the
    /// listener wants no milestone of this kind.
    pub(super) fn open_tasks(&self, scope: u64, kind: MilestoneKind) -> Vec<u64> {
        let is_open = |&token: &u64| match self.token(token).phase {
            Phase::Working(_) => true,
            Phase::Calling { .. } => matches!(self.element(token).kind, Kind::Job(_)),
            Phase::Listening => matches!(self.element(token).kind, Kind::Receive(_)),
            _ => false,
        };
        let mut tasks = match self.listener.only_tasks(&self.instance.version, kind) {
            Some(wanted) => self.instance.towards(scope, wanted).collect(),
            None => self.instance.subtree(scope),
        };
        tasks.retain(is_open);
        tasks.sort_unstable();
        tasks
    }

    /// Takes actions until one has to be waited for. The flow that they set in motion follows afterwards.
    pub(super) fn act(&mut self, id: u64) -> Progress {
        while let Some(procedure) = self.instance.live.procedures.get(&id) {
            if !procedure.awaited.is_empty() {
                break;
            }
            let task = Some(procedure.token).filter(|&token| token != Instance::TOP && self.instance.has_token(token));
            let Some(action) = procedure.actions.front().cloned() else {
                self.end_procedure(id, task);
                break;
            };
            let element = task.map(|task| self.token(task).element);
            let outcome = self.spend_fuel().and_then(|()| self.take_action(id, task, &action));
            let taken = outcome.map_err(|stuck| if let Some(element) = element { stuck.at(element) } else { stuck })?;
            let action = action.to_string();
            self.note(element, if taken { Happening::Acted { action } } else { Happening::Skipped { action } });
            self.edit_procedure(id, |procedure| drop(procedure.actions.pop_front()));
        }
        Ok(())
    }

    fn edit_procedure(&mut self, id: u64, edit: impl FnOnce(&mut Procedure)) {
        if let Some(procedure) = self.instance.live.procedures.get_mut(&id) {
            edit(procedure);
        }
    }

    fn end_procedure(&mut self, id: u64, task: Option<u64>) {
        let kind = self.instance.live.procedures.remove(&id).map(|procedure| procedure.kind);
        // The worker has given the job back, so a task that the procedure has left in place needs a new one.
        if let (Some(MilestoneKind::TaskAbort | MilestoneKind::ResourceUnavailable), Some(task)) = (kind, task) {
            self.then(task, Step::Offer);
        }
    }

    /// `false` if the action's subject has ended in the meantime.
    fn take_action(&mut self, id: u64, task: Option<u64>, action: &Action) -> Progress<bool> {
        match (action, task) {
            (Action::Compensate(processes), _) => self.compensate(id, task.unwrap_or(Instance::TOP), processes)?,
            _ if !self.instance.state.is_running() => return Ok(false),
            (Action::Suspend(Subject::Instance), _) => {
                self.instance.state = State::Suspended;
                self.edit_procedure(id, |procedure| procedure.suspends = true);
            }
            (Action::Continue(Subject::Instance), _) => self.lift_suspension(id),
            (Action::Remove(Subject::Instance), _) => self.terminate_instance(Some(id)),
            (_, None) => return Ok(false),
            (Action::Suspend(Subject::Task), Some(task)) => {
                self.token_mut(task).rare_mut().parked.get_or_insert_default();
            }
            (Action::Continue(Subject::Task), Some(task)) => self.continue_task(task),
            (Action::Remove(Subject::Task), Some(task)) => {
                let scope = self.token(task).parent;
                self.terminate(task);
                self.then(scope, Step::Settle);
            }
            (Action::Restart, Some(task)) => self.restart_task(task),
            (_, Some(task)) if matches!(self.token(task).phase, Phase::Leaving) => return Ok(false),
            (Action::ForceFail, Some(task)) => self.force(task, Step::Leave { succeeded: false }),
            (Action::ForceComplete, Some(task)) => self.force(task, Step::Complete(Data::None)),
            (Action::Replace(process), Some(task)) => self.replace_task(task, process)?,
        }
        Ok(true)
    }

    /// Withdraws whatever a task waits for, and lets its token go on.
    fn force(&mut self, task: u64, next: Step) {
        self.close_all(task);
        self.cancel_called(task);
        self.set_phase(task, Phase::Leaving);
        self.token_mut(task).rare_mut().parked = None;
        self.then(task, next);
    }

    /// Of several procedures that have suspended the instance, the last to continue it does so.
    fn lift_suspension(&mut self, id: u64) {
        let mut was_its_own = false;
        self.edit_procedure(id, |procedure| was_its_own = std::mem::take(&mut procedure.suspends));
        let mut others = self.instance.live.procedures.values();
        let continuation = Action::Continue(Subject::Instance);
        if !(was_its_own && others.any(|other| other.suspends && other.actions.contains(&continuation))) {
            self.continue_instance();
        }
    }

    pub(super) fn continue_instance(&mut self) {
        if self.instance.state == State::Suspended {
            self.instance.state = State::Active;
            self.reset_overdue_timers();
            for (token, step) in self.instance.live.parked.take_all() {
                self.then(token, step);
            }
        }
    }

    pub(super) fn continue_task(&mut self, task: u64) {
        for step in self.token_mut(task).rare_mut().parked.take().unwrap_or_default() {
            self.then(task, step);
        }
    }

    fn compensate(&mut self, id: u64, token: u64, processes: &[Text]) -> Progress {
        let callees = processes.iter().map(|process| self.callee_for_rule(process));
        let callees = callees.collect::<Progress<Vec<_>>>()?;
        let variables = self.visible_variables(token);
        let copy = Fingerprint::of(&variables);
        let awaited =
            callees.into_iter().map(|callee| self.start_child(callee, Role::Procedure(id), variables.clone()));
        let awaited = awaited.collect();
        self.edit_procedure(id, |procedure| (procedure.awaited, procedure.copy) = (awaited, copy));
        Ok(())
    }

    pub(super) fn compensated(&mut self, id: u64, child: InstanceId, variables: Option<&Variables>) {
        let Some(procedure) = self.instance.live.procedures.get_mut(&id) else { return };
        procedure.awaited.retain(|awaited| *awaited != child);
        let changed = variables.map(|variables| procedure.copy.changed(variables)).unwrap_or_default();
        let token = Some(procedure.token).filter(|&token| self.instance.has_token(token)).unwrap_or(Instance::TOP);
        if self.instance.state == State::Suspended || self.token(token).is_suspended() {
            changed.entries().for_each(|(name, value)| self.write(token, name, value));
        }
        self.then(Instance::TOP, Step::Act(id));
    }

    /// Ends every procedure but one, and terminates the instances that they wait for.
    pub(super) fn abort_procedures(&mut self, except: Option<u64>) {
        let aborted = self.instance.live.procedures.extract(.., |id, _| Some(*id) != except);
        for child in aborted.into_iter().flat_map(|procedure| procedure.awaited) {
            self.then_in(child, Instance::TOP, Step::Cancel);
        }
    }

    /// Forgets the procedures that nothing will wake, since a finished instance has no holds.
    pub(super) fn drop_idle_procedures(&mut self) {
        self.instance.live.procedures.extract(.., |_, procedure| procedure.awaited.is_empty());
    }
}
