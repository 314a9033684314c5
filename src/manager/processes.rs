//! What is deployed, and how much is going on at each of its elements.

use super::{Error, Manager, Result, monitor::Counts};
use crate::{
    engine::{State, Version},
    feel::Expression,
    files::{FileKind, SourceFile, suggestion},
    partition::{Catalog, Command, Deployed, Reply, Stage},
    state::{
        names,
        roster::{Roster, Waiting},
    },
    store::Counters,
};
use serde::Serialize;
use std::{collections::BTreeMap, sync::Arc};
use utoipa::ToSchema;

/// A process, with all its versions together.
#[derive(Debug, Serialize, ToSchema)]
pub struct ProcessView {
    pub id: String,
    pub name: Option<String>,
    /// The newest version.
    pub version: u32,
    /// Instances by state. Finished ones count for as long as they are kept.
    pub active: u64,
    pub suspended: u64,
    pub completed: u64,
    pub terminated: u64,
    /// Instances on hold, counted once for each element.
    pub on_hold: u64,
    /// The messages that its buffer holds.
    pub buffered: u64,
    /// Running instances by version.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub running: BTreeMap<u32, u64>,
}

/// A process, with the elements of one version.
#[derive(Debug, Serialize, ToSchema)]
pub struct ProcessDetail {
    #[serde(flatten)]
    pub process: ProcessView,
    pub elements: Vec<ElementStats>,
}

/// What is going on at an element, in all versions that have its id.
#[derive(Debug, Serialize, ToSchema)]
pub struct ElementStats {
    pub id: String,
    pub name: Option<String>,
    /// The instances that wait here.
    pub waiting: u64,
    pub on_hold: u64,
    /// Null unless it takes messages.
    pub filters: Option<FilterCounts>,
}

/// An event's filters, and how many messages have got how far.
#[derive(Debug, Serialize, ToSchema)]
pub struct FilterCounts {
    /// The name that it listens for, unless each wait computes its own.
    pub message: Option<String>,
    pub payload_filter: Option<String>,
    pub tag_filter: Option<String>,
    pub data_filter: Option<String>,
    pub seen: u64,
    pub passed_filter_1: u64,
    pub passed_filter_2: u64,
    pub passed_filter_3: u64,
    /// Those that it took later, from the buffer.
    pub from_buffer: u64,
}

impl Manager {
    /// In the order of first deployment.
    pub fn processes(&self) -> Result<Vec<ProcessView>> {
        let catalog = self.catalog()?;
        self.process_views(&catalog, &Vec::from_iter(catalog.versions.each_newest()), &self.counts(Counters::Elements)?)
    }

    /// With the elements of `version`, by default the newest.
    pub fn process(&self, id: &str, version: Option<u32>) -> Result<ProcessDetail> {
        let (catalog, counts) = (self.catalog()?, self.counts(Counters::Elements)?);
        let elements = element_stats(&catalog, self::version(&catalog, id, version)?, &counts);
        let process = self.process_views(&catalog, &[newest(&catalog, id)?], &counts)?.pop();
        Ok(ProcessDetail { process: process.ok_or_else(|| Error::unexpected("nothing"))?, elements })
    }

    /// Deploys models and rule files: all of them, or none. What has not changed gets no new version.
    pub fn deploy(&self, files: Vec<Arc<SourceFile>>) -> Result<Vec<Deployed>> {
        if let Some(file) = files.iter().find(|file| file.kind() == FileKind::Sources) {
            let name = &file.name;
            return Err(Error::Invalid(format!("{name} is not deployed: a worker reads its sources when it starts")));
        } else if files.is_empty() {
            return Err(Error::Invalid("there is no model or rule file to deploy".into()));
        }
        // The first partition decides, and tells the others. They are asked too, so that all know before we answer.
        let mut report = Vec::new();
        for shard in &self.0.shards {
            match shard.order(Command::Deploy { files: files.clone(), at_start: false })? {
                Reply::Deployed(deployed) => report.extend(deployed),
                Reply::Refused(problems) => return Err(Error::Invalid(problems)),
                other => return Err(Error::unexpected(other)),
            }
        }
        Ok(report)
    }

    pub(super) fn process_views(
        &self,
        catalog: &Catalog,
        newest: &[&Arc<Version>],
        counts: &Counts,
    ) -> Result<Vec<ProcessView>> {
        let tallies = self.look_at_all(|turn| {
            turn.state.store.preload(newest.iter().map(|version| names::tally(&version.process.id)));
            newest.iter().map(|version| turn.state.tally(version).clone()).collect::<Vec<_>>()
        })?;
        let view = |(place, version): (usize, &&Arc<Version>)| {
            let (id, tallies) = (&version.process.id, tallies.iter().map(|of_partition| &of_partition[place]));
            let count = |state| counts.get(Roster::process(id, state).name());
            let elements = catalog.versions.of(id).flat_map(|version| &version.process.elements);
            let elements: foldhash::HashSet<_> = elements.map(|element| &element.id).collect();
            let mut running = BTreeMap::new();
            for (version, count) in tallies.clone().flat_map(|tally| &tally.running) {
                *running.entry(*version).or_default() += count;
            }
            ProcessView {
                id: id.to_string(),
                name: version.process.name.as_ref().map(ToString::to_string),
                version: version.number,
                active: count(State::Active),
                suspended: count(State::Suspended),
                completed: count(State::Completed),
                terminated: count(State::Terminated),
                on_hold: elements.iter().map(|element| counts.get(Roster::on_hold(id, element).name())).sum(),
                buffered: tallies.map(|tally| tally.buffered).sum(),
                running,
            }
        };
        Ok(newest.iter().enumerate().map(view).collect())
    }
}

pub(super) fn element_stats(catalog: &Catalog, version: &Version, counts: &Counts) -> Vec<ElementStats> {
    let process = &version.process;
    let stats = (0..).zip(&process.elements).map(|(ix, element)| {
        let stage = |stage: Stage| stage.total(&process.id, &element.id, |counter| counts.get(counter));
        let source = |filter: Option<&Expression>| filter.map(|filter| filter.source().to_owned());
        let listener = catalog.directory.at(version, ix).filter(|it| it.channel == crate::correlate::Channel::Message);
        ElementStats {
            id: element.id.to_string(),
            name: element.name.as_ref().map(ToString::to_string),
            waiting: counts.get(&Waiting::counter(&process.id, &element.id)),
            on_hold: counts.get(Roster::on_hold(&process.id, &element.id).name()),
            filters: listener.map(|listener| FilterCounts {
                message: listener.name.as_ref().map(ToString::to_string),
                payload_filter: source(listener.payload_filter()),
                tag_filter: source(listener.tag_filter()),
                data_filter: source(listener.data_filter()),
                seen: stage(Stage::Seen),
                passed_filter_1: stage(Stage::PassedFilter1),
                passed_filter_2: stage(Stage::PassedFilter2),
                passed_filter_3: stage(Stage::PassedFilter3),
                from_buffer: stage(Stage::TakenFromBuffer),
            }),
        }
    });
    stats.collect()
}

pub(super) fn newest<'a>(catalog: &'a Catalog, process: &str) -> Result<&'a Arc<Version>> {
    catalog.versions.newest(process).ok_or_else(|| {
        let known: Vec<&str> = catalog.versions.each_newest().map(|version| version.process.id.as_str()).collect();
        Error::NotFound(format!("there is no process `{process}`; {}", suggestion(process, &known)))
    })
}

/// By default the newest.
pub(super) fn version<'a>(catalog: &'a Catalog, process: &str, number: Option<u32>) -> Result<&'a Arc<Version>> {
    let newest = newest(catalog, process)?.number;
    let number = number.unwrap_or(newest);
    let missing = || Error::NotFound(format!("`{process}` has no version {number}; its newest is {newest}"));
    catalog.versions.get(process, number).ok_or_else(missing)
}
