//! Which instances a list or an order is for, and the index that leads to them.

use super::{Error, Result};
use crate::{
    correlate::ended,
    engine::{Instance, InstanceId, State},
    files::suggestion,
    inspect,
    model::{ElementIx, Process},
    partition::{Catalog, Turn},
    state::roster::{Roster, Waiting},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use utoipa::IntoParams;

/// Which instances are meant. All that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InstanceFilter {
    /// Running instances that carry this tag; with a finished `state`, those that carried it at their end.
    pub tag: Option<String>,
    /// The id of a process.
    pub process: Option<String>,
    /// The version that they run.
    pub version: Option<u32>,
    /// Finished ones are found for as long as they are kept.
    pub state: Option<State>,
    /// The id of an event or task at which they wait.
    pub waiting: Option<String>,
    /// The id of an element at which they are on hold.
    pub on_hold: Option<String>,
}

/// What narrows a filter further.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Among {
    All,
    Running,
    Only(State),
    OnHold,
}

impl InstanceFilter {
    /// Refuses names that no model has, so that a slip is not taken for an empty list.
    pub(super) fn check(&self, catalog: &Catalog) -> Result<()> {
        if let Some(process) = &self.process {
            super::processes::newest(catalog, process)?;
        }
        for element in [&self.waiting, &self.on_hold].into_iter().flatten() {
            if self.processes(catalog).all(|process| process.find(element).is_none()) {
                let known = self.processes(catalog).flat_map(|process| &process.elements);
                let known = Vec::from_iter(known.map(|element| element.id.as_str()).collect::<BTreeSet<_>>());
                return Err(Error::NotFound(format!(
                    "there is no element `{element}`; {}",
                    suggestion(element, &known)
                )));
            }
        }
        Ok(())
    }

    /// Each version that the filter allows.
    fn processes<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Process> {
        let all = catalog.versions.all().iter().map(|version| &version.process);
        all.filter(|process| self.process.as_ref().is_none_or(|wanted| process.id == wanted))
    }

    /// The first `count` ids above `after` in the narrowest index that holds every instance that is meant.
    pub(super) fn candidates(&self, turn: &mut Turn, among: Among, after: InstanceId, count: usize) -> Vec<InstanceId> {
        let mut ids = match &self.tag {
            Some(tag) if self.state.is_none_or(State::is_running) => {
                inspect::carriers(&mut turn.state, &tag.into(), after, count)
            }
            Some(tag) => ended::candidates(&mut turn.state, tag).into_iter().filter(|id| *id > after).collect(),
            None if let (None, Some(element)) = (&self.on_hold, &self.waiting)
                && among != Among::OnHold =>
            {
                let catalog = turn.catalog.clone();
                let having = self.processes(&catalog).filter(|process| process.find(element).is_some());
                let processes: BTreeSet<_> = having.map(|process| &process.id).collect();
                let waiting = processes.into_iter().map(|process| Waiting::at(&catalog.versions, process, element));
                waiting.flat_map(|waiting| waiting.pages(&mut turn.state.store, after, count)).collect()
            }
            None => {
                let rosters = self.rosters(turn, among);
                rosters.iter().flat_map(|roster| roster.page(&mut turn.state.store, after, count)).collect()
            }
        };
        ids.sort_unstable();
        ids.dedup();
        ids.truncate(count);
        ids
    }

    fn rosters(&self, turn: &mut Turn, among: Among) -> BTreeSet<Roster> {
        let catalog = turn.catalog.clone();
        match &self.on_hold {
            Some(element) => {
                let having = self.processes(&catalog).filter(|process| process.find(element).is_some());
                having.map(|process| Roster::on_hold(&process.id, element)).collect()
            }
            None if among == Among::OnHold => {
                let counts = super::monitor::Counts::read(turn, crate::store::Counters::Elements);
                let elements = self.processes(&catalog).flat_map(|process| {
                    process.elements.iter().map(|element| Roster::on_hold(&process.id, &element.id))
                });
                elements.filter(|roster| counts.get(roster.name()) > 0).collect()
            }
            None => {
                let roster =
                    |state| self.process.as_ref().map_or(Roster::state(state), |id| Roster::process(id, state));
                State::ALL.iter().copied().filter(|state| self.allows(*state, among)).map(roster).collect()
            }
        }
    }

    fn allows(&self, state: State, among: Among) -> bool {
        self.state.is_none_or(|wanted| wanted == state)
            && match among {
                Among::All => true,
                Among::Running | Among::OnHold => state.is_running(),
                Among::Only(wanted) => wanted == state,
            }
    }

    pub(super) fn passes(&self, instance: &Instance, among: Among) -> bool {
        let process = &instance.version.process;
        let is_at = |element: &Option<String>, places: fn(&Instance) -> Vec<ElementIx>| {
            element.as_ref().is_none_or(|id| places(instance).into_iter().any(|ix| process.element(ix).id == id))
        };
        self.allows(instance.state, among)
            && (among != Among::OnHold || instance.holds().next().is_some())
            && self.tag.as_ref().is_none_or(|tag| instance.tags.iter().any(|own| own == tag))
            && self.process.as_ref().is_none_or(|id| process.id == id)
            && self.version.is_none_or(|number| number == instance.version.number)
            && is_at(&self.waiting, Instance::waiting)
            && is_at(&self.on_hold, Instance::on_hold)
    }
}
