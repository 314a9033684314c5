//! What is deployed: versions of processes, their events by name, and exception rules.

mod checking;
mod storage;

pub use checking::validate;

use super::{Placement, Route};
use crate::{
    correlate::{Directory, Screening},
    exceptions::{self, RuleSet, Service},
    feel::Text,
    files::{Problems, SourceFile},
    model::{Element, Kind, Process},
    state::{Seat, Versions},
};
use rpds::{RedBlackTreeMapSync, VectorSync};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::Arc};
use xxhash_rust::xxh3::xxh3_128;

/// It never changes, so readers need no lock. A deployment makes a new one, which shares with it all that stays.
#[derive(Default)]
pub struct Catalog {
    pub versions: Arc<Versions>,
    pub directory: Directory,
    pub rules: Service,
    pub placement: Placement,
    deployments: VectorSync<Deployment>,
    /// The digest of each process's present rules.
    ruled_by: RedBlackTreeMapSync<Text, String>,
}

/// What one deployment changed. Files are stored as they came, by digest, and compiled again when a worker starts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Deployment {
    /// Process ids with the digests of their files.
    models: Vec<(Text, String)>,
    rules: Vec<(Text, String)>,
}

impl Catalog {
    fn successor(&self) -> Self {
        Self {
            versions: self.versions.clone(),
            directory: self.directory.clone(),
            rules: self.rules.clone(),
            placement: self.placement.successor(),
            deployments: self.deployments.clone(),
            ruled_by: self.ruled_by.clone(),
        }
    }

    /// Ends the changes to a successor.
    fn finished(mut self) -> Self {
        self.placement.finish(&self.versions, &self.rules);
        self
    }

    /// It belongs to the deployment that is pushed next.
    fn add_version(&mut self, process: Process) {
        let version = Arc::make_mut(&mut self.versions).add(process, self.deployments.len() as u32 + 1);
        self.directory.add(&version);
        self.placement.add_version(&self.versions, &version);
    }

    fn load_rules(&self, file: &Arc<SourceFile>) -> Result<RuleSet, Problems> {
        exceptions::load(file, &|id| self.versions.newest(id).cloned())
    }

    fn set_rules(&mut self, set: RuleSet, digest: String) {
        let (process, old) = (set.process().clone(), self.rules.clone());
        self.rules.insert(set);
        self.placement.change_rules(&self.versions, &process, &old, &self.rules);
        self.ruled_by.insert_mut(process, digest);
    }

    /// The partitions that have a use for a message.
    pub fn route(&self, screening: &Screening, seat: Seat) -> Route {
        self.placement.route(&self.directory, screening, seat)
    }

    /// Drops the events that take the message in other partitions only, and tells whether there were any.
    pub(super) fn keep_local(&self, screening: &mut Screening, seat: Seat) -> bool {
        !seat.is_alone() && self.placement.keep_local(&self.directory, screening, seat)
    }

    /// How many there have been.
    pub fn deployments(&self) -> usize {
        self.deployments.len()
    }

    /// The job types that the models name outright, but for the first `known` versions.
    pub fn job_types(&self, known: usize) -> BTreeSet<Text> {
        let elements = self.versions.since(known).flat_map(|version| &version.process.elements);
        let job_type = |element: &Element| match &element.kind {
            Kind::Job(job) => job.job_type.as_constant()?.to_tag(),
            _ => None,
        };
        elements.filter_map(job_type).collect()
    }
}

fn digest(file: &SourceFile) -> String {
    format!("{:032x}", xxh3_128(file.text.as_bytes()))
}
