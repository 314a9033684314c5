//! Keeps the places up to date as models and rules are deployed.
//!
//! A process *binds* its callers if messages must find its instances in one place, in any of its versions, since a call
//! may be bound to an old one. They then share a home: that of the first deployed of them all. Versions only add calls,
//! so a deployment costs the processes whose place it changes. All are visited only for a process's first computed call,
//! and when a rule no longer starts what it did.

use super::{Place, Placement, anchor, untagged_start};
use crate::{engine::Version, exceptions::Service, feel::Text, model::Kind, state::Versions};
use rpds::ListSync;
use std::collections::BTreeSet;

/// A caller and its callee, by their positions.
type Call = (usize, usize);

#[derive(Debug, Clone)]
pub(super) struct Resident {
    pub place: Place,
    /// Whether all its instances, called ones too, are at its home.
    pub is_anchored: bool,
    /// The [`anchor`] of its newest version, and of the first that had one.
    newest_anchor: Option<String>,
    first_anchor: Option<String>,
    /// A process that it can start, and that binds it.
    bound_by: Option<Text>,
    /// Whether some version has a plain start event.
    is_callable: bool,
    home: usize,
    /// The others whose home it is.
    guests: ListSync<usize>,
}

impl Resident {
    fn new(position: usize) -> Self {
        let (is_anchored, newest_anchor, first_anchor, bound_by, is_callable, guests) = Default::default();
        let place = Place::ByTag;
        Self { place, is_anchored, newest_anchor, first_anchor, bound_by, is_callable, home: position, guests }
    }

    fn binds(&self) -> bool {
        self.first_anchor.is_some() || self.bound_by.is_some()
    }
}

impl Placement {
    /// A copy to deploy on, which shares all with this one.
    pub(in crate::partition) fn successor(&self) -> Self {
        let (residents, callers) = (self.residents.clone(), self.callers.clone());
        Self { residents, callers, callers_of_any: self.callers_of_any.clone(), ..Self::default() }
    }

    /// Versions must come in the order of their positions.
    pub(in crate::partition) fn add_version(&mut self, versions: &Versions, version: &Version) {
        let (position, process) = (version.process_position, &version.process);
        if position == self.residents.len() {
            self.residents.push_back_mut(Resident::new(position));
        }
        let resident = &mut self.residents[position];
        let before = (resident.binds(), resident.is_callable);
        resident.newest_anchor = anchor(process);
        if let (None, Some(why)) = (&resident.first_anchor, &resident.newest_anchor) {
            resident.first_anchor = Some(format!("in version {}, {why}", version.number));
        }
        resident.is_callable |= process.plain_start().is_some();
        let mut calls = Vec::new();
        if before != (resident.binds(), resident.is_callable) {
            calls.extend(self.calls_to(versions, position));
        }
        self.place(versions, position);

        for element in &process.elements {
            let Kind::Call(call) = &element.kind else { continue };
            match call.process.as_constant() {
                Some(id) => calls.extend(id.to_tag().and_then(|id| self.add_caller(versions, position, &id))),
                None if self.callers_of_any.contains(&position) => {}
                None => {
                    self.callers_of_any.insert_mut(position);
                    let callable = self.residents.iter().enumerate().filter(|(_, resident)| resident.is_callable);
                    calls.extend(callable.map(|(callee, _)| (position, callee)));
                }
            }
        }
        self.follow(versions, calls);
    }

    /// Call this when the rules of a process have been replaced.
    pub(in crate::partition) fn change_rules(
        &mut self,
        versions: &Versions,
        process: &str,
        old: &Service,
        new: &Service,
    ) {
        let started = BTreeSet::from_iter(new.started_by(process));
        self.has_lost_calls |= old.started_by(process).any(|id| !started.contains(id));
        self.add_rules(versions, process, new);
    }

    /// Must follow the last change. Where a call has gone a home may fall apart, so all is worked out anew.
    pub(in crate::partition) fn finish(&mut self, versions: &Versions, rules: &Service) {
        if self.has_lost_calls {
            *self = Self::default();
            versions.all().iter().for_each(|version| self.add_version(versions, version));
            versions.each_newest().for_each(|version| self.add_rules(versions, &version.process.id, rules));
        }
    }

    fn add_rules(&mut self, versions: &Versions, process: &str, rules: &Service) {
        let Some(caller) = versions.newest(process).map(|version| version.process_position) else { return };
        let calls = rules.started_by(process).filter_map(|id| self.add_caller(versions, caller, id)).collect();
        self.follow(versions, calls);
    }

    /// Gives the call, if the callee is deployed.
    fn add_caller(&mut self, versions: &Versions, caller: usize, callee: &Text) -> Option<Call> {
        let callers = self.callers.get(callee).cloned().unwrap_or_default();
        self.callers.insert_mut(callee.clone(), callers.insert(caller));
        let callee = versions.newest(callee)?.process_position;
        (callee < self.residents.len()).then_some((caller, callee))
    }

    fn calls_to(&self, versions: &Versions, callee: usize) -> impl Iterator<Item = Call> + use<'_> {
        let named = self.callers.get(&versions.newest_at(callee).process.id);
        let computed = self.residents[callee].is_callable.then_some(&self.callers_of_any);
        named.into_iter().chain(computed).flatten().map(move |caller| (*caller, callee))
    }

    /// Draws the consequences of calls that are new, or whose callee has come to bind.
    fn follow(&mut self, versions: &Versions, calls: Vec<Call>) {
        // Oldest first, or each older caller would move all that came before it to its own home.
        let mut calls = BTreeSet::from_iter(calls);
        while let Some((caller, callee)) = calls.pop_first() {
            if !self.residents[callee].binds() {
                continue;
            }
            if !self.residents[caller].binds() {
                calls.extend(self.calls_to(versions, caller));
            }
            self.residents[caller].bound_by.get_or_insert_with(|| versions.newest_at(callee).process.id.clone());
            let homes = [caller, callee].map(|position| self.residents[position].home);
            let (kept, left) = (homes[0].min(homes[1]), homes[0].max(homes[1]));
            if kept != left {
                for guest in std::mem::take(&mut self.residents[left].guests).push_front(left).iter() {
                    self.residents[kept].guests.push_front_mut(*guest);
                    self.residents[*guest].home = kept;
                    self.place(versions, *guest);
                }
            }
            self.place(versions, caller);
            self.place(versions, callee);
        }
    }

    fn place(&mut self, versions: &Versions, position: usize) {
        let (resident, is_called) = (&self.residents[position], self.calls_to(versions, position).next().is_some());
        let own = resident.newest_anchor.as_ref().or(resident.first_anchor.as_ref().filter(|_| is_called)).cloned();
        let bound = |callee| format!("it starts `{callee}`, which messages must find in one place");
        let anchor = own.or_else(|| resident.bound_by.as_ref().map(bound));
        let home = versions.newest_at(resident.home).process.id.clone();

        let resident = &mut self.residents[position];
        resident.is_anchored = anchor.is_some();
        let because = anchor.or_else(|| untagged_start(&versions.newest_at(position).process));
        resident.place = because.map_or(Place::ByTag, |because| Place::Whole { home, because });
        self.touched.insert(position);
    }
}
