//! Walks through an instance's tree of tokens.

use super::Instance;
use crate::model::{ElementIx, Kind};
use std::collections::BTreeSet;

impl Instance {
    /// A token, then the scopes around it, up to the top.
    pub(in crate::engine) fn outwards(&self, from: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(from), |&id| (id != Self::TOP).then(|| self.token(id).parent))
    }

    /// A token and all within it, each scope before its children.
    pub(in crate::engine) fn subtree(&self, root: u64) -> Vec<u64> {
        let (mut ids, mut visited) = (vec![root], 0);
        while let Some(&id) = ids.get(visited) {
            ids.extend(self.token(id).children.iter().map(|(_, child)| *child));
            visited += 1;
        }
        ids
    }

    /// As [`Self::subtree`], in no order, and without most tokens that are neither at one of `targets` nor around one.
    pub(in crate::engine) fn towards(
        &self,
        root: u64,
        targets: impl IntoIterator<Item = ElementIx>,
    ) -> impl Iterator<Item = u64> {
        let process = &self.version.process;
        let on_the_way = BTreeSet::from_iter(targets.into_iter().flat_map(|target| process.outwards(target)));
        // The handlers of a compensation run inside the event that throws it.
        let may_lead_there = move |element| {
            on_the_way.contains(&element) || matches!(process.element(element).kind, Kind::Throw(_) | Kind::End(_))
        };
        let enter = |id| (self.token(id), self.token(id).children.range(..));
        let mut path = vec![enter(root)];
        std::iter::once(root).chain(std::iter::from_fn(move || {
            loop {
                let (scope, rest) = path.last_mut()?;
                match rest.next() {
                    None => drop(path.pop()),
                    Some(&(Some(element), _)) if !may_lead_there(element) => {
                        *rest = scope.children.range((Some(element + 1), 0)..);
                    }
                    Some(&(_, child)) => {
                        path.push(enter(child));
                        return Some(child);
                    }
                }
            }
        }))
    }

    /// The ids of the waits, timers and conditions that are open at these events within a scope. `events` ascend.
    pub(in crate::engine) fn open_within(&self, scope: u64, events: &[ElementIx]) -> impl Iterator<Item = u64> {
        let process = &self.version.process;
        // Each belongs to its event, to the gateway before it, to the activity that it is on, or to a scope around.
        let owners = events.iter().flat_map(|&event| {
            let element = process.element(event);
            let host = if let Kind::Boundary { host, .. } = element.kind { host } else { event };
            let sources = element.incoming.iter().map(|flow| process.flow(*flow).source);
            sources.filter(|source| matches!(process.element(*source).kind, Kind::EventGateway)).chain([host])
        });
        let owned = self.towards(scope, owners).flat_map(|token| self.token(token).owned.iter().copied());
        owned.filter(|id| self.event_of(*id).is_some_and(|event| events.binary_search(&event).is_ok()))
    }
}
