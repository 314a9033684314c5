//! Those who watch variables: conditional events, and a listener that checks constraints.

use crate::{
    engine::{
        Instance, MilestoneKind,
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
        if self.wants(MilestoneKind::ConstraintViolation) {
            let scopes: BTreeSet<u64> = changes.iter().map(|(scope, _)| *scope).collect();
            for task in scopes.into_iter().flat_map(|scope| self.open_tasks(scope)).collect::<BTreeSet<_>>() {
                self.then(task, Step::Announce { kind: MilestoneKind::ConstraintViolation, name: None });
            }
        }
    }

    /// The open conditions that read this variable of this scope.
    fn readers(&self, scope: u64, name: &str) -> Vec<u64> {
        let reads = |event| {
            let paths = self.process.element(event).condition().map_or(&[][..], Expression::reads);
            paths.iter().any(|path| path.first().is_none_or(|first| first == name))
        };
        let conditions = &self.instance.live.conditions;
        // Asking the model first keeps most writes from costing a look at every token.
        if conditions.is_empty() || !self.process.watches(name) {
            return Vec::new();
        }
        let candidates: Vec<u64> = match scope {
            Instance::TOP => conditions.keys().copied().collect(),
            _ => self.instance.owned_within(scope).collect(),
        };
        let sees = |open: &Condition| reads(open.event) && self.instance.home_of(open.token, name) == scope;
        candidates.into_iter().filter(|id| conditions.get(id).is_some_and(sees)).collect()
    }

    pub(in crate::engine) fn condition_met(&mut self, id: u64) {
        if let Some(&Condition { token, event }) = self.instance.live.conditions.get(&id) {
            self.catch(token, event, Data::None);
        }
    }
}
