//! BPMN compensation: undoing activities that have completed.

use crate::{
    engine::{
        Instance,
        instance::{Phase, Undo},
        run::Run,
        step::{Data, Step},
    },
    model::{ElementIx, Trigger},
};

impl Run<'_> {
    /// Hands what can be undone of a token that is leaving to its scope. `itself` includes its own element.
    pub(in crate::engine) fn remember_for_compensation(&mut self, token: u64, itself: bool) {
        let (element, ix) = (self.element(token), self.token(token).element);
        let mut undo = self.instance.take_undo(token, |_| true);
        // A sub-process's own compensation handler decides what becomes of the activities inside.
        let is_compensation =
            |&event: &ElementIx| matches!(self.process.element(event).trigger(), Some(Trigger::Compensation));
        if let Some(event) = self.instance.handler_events(token).find(is_compensation)
            && let Some(handler) = self.process.element(event).parent
        {
            undo = vec![Undo { activity: ix, handler, variables: Default::default(), inner: undo }];
        }
        // The scope's variables are about to go, and the handlers may need them.
        for entry in &mut undo {
            for (name, value) in self.token(token).variables.entries() {
                entry.variables.entry(name).or_insert(value);
            }
        }
        if let Some(handler) = element.compensation_handler.filter(|_| itself) {
            undo.push(Undo { activity: ix, handler, variables: Default::default(), inner: Vec::new() });
        }
        self.instance.add_undo(self.token(token).parent, undo);
    }

    /// Starts the handlers all at once, the latest activity's first; the event completes when they have.
    pub(super) fn throw_compensation(&mut self, token: u64, activity: Option<ElementIx>) {
        let scope = self.token(token).parent;
        let is_handler = scope != Instance::TOP && self.element(scope).is_handler();
        let process = self.process;
        let is_wanted = |done| activity.is_none_or(|activity| process.outwards(done).any(|ix| ix == activity));
        let mut due = Vec::new();
        // A handler also compensates the scope that it serves.
        for scope in is_handler.then(|| self.token(scope).parent).into_iter().chain([scope]) {
            due.extend(self.instance.take_undo(scope, is_wanted));
        }
        self.set_phase(token, Phase::Compensating);
        for Undo { handler, variables, inner, .. } in due.into_iter().rev() {
            let run = self.arrive(token, handler, None, Data::None);
            self.token_mut(run).variables = variables;
            self.instance.add_undo(run, inner);
        }
        self.then(token, Step::Settle);
    }
}
