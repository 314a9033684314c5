//! Those who watch variables: conditional events, and a listener that checks constraints.

use crate::{
    engine::{
        MilestoneKind,
        instance::Condition,
        run::Run,
        step::{Data, Step},
    },
    feel::Expression,
};
use std::collections::BTreeSet;

impl Run<'_> {
    pub(in crate::engine) fn is_watched(&self) -> bool {
        !self.instance.live.conditions.is_empty() || self.wants(MilestoneKind::ConstraintViolation)
    }

    /// Anything but `true` means "not yet": the variables that it needs may still be missing.
    pub(in crate::engine) fn holds(&self, token: u64, condition: &Expression) -> bool {
        self.evaluate(condition, &self.scope(token)).is_ok_and(|value| value.is_true())
    }

    pub(in crate::engine) fn react_to_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.agenda.changes);
        changes.retain(|(scope, _)| self.instance.has_token(*scope));
        let touched: BTreeSet<u64> = changes.iter().flat_map(|(scope, name)| self.readers(*scope, name)).collect();
        for id in touched {
            if let Some(&Condition { token, event }) = self.instance.live.conditions.get(&id)
                && self.process.element(event).condition().is_some_and(|condition| self.holds(token, condition))
            {
                self.then(token, Step::ConditionMet(id));
            }
        }
        let kind = MilestoneKind::ConstraintViolation;
        if self.wants(kind) {
            let scopes: BTreeSet<u64> = changes.iter().map(|(scope, _)| *scope).collect();
            for task in scopes.into_iter().flat_map(|scope| self.open_tasks(scope, kind)).collect::<BTreeSet<_>>() {
                self.then(task, Step::Announce { kind, name: None });
            }
        }
    }

    /// The open conditions that read this variable of this scope.
    fn readers(&self, scope: u64, name: &str) -> Vec<u64> {
        let (events, conditions) = (self.process.watchers(name), &self.instance.live.conditions);
        if conditions.is_empty() || events.is_empty() {
            return Vec::new();
        }
        let sees = |open: &Condition| self.instance.home_of(open.token, name) == scope;
        self.instance.open_within(scope, events).filter(|id| conditions.get(id).is_some_and(sees)).collect()
    }

    pub(in crate::engine) fn condition_met(&mut self, id: u64) {
        if let Some(&Condition { token, event }) = self.instance.live.conditions.get(&id) {
            self.catch(token, event, Data::None);
        }
    }
}
