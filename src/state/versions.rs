use crate::{engine::Version, feel::Text, model::Process};
use foldhash::HashMap;
use std::sync::Arc;

/// Every version that was ever deployed.
#[derive(Debug, Clone, Default)]
pub struct Versions {
    /// In the order of deployment.
    all: Vec<Arc<Version>>,
    /// For each process, in the order of first deployment, its versions from the first.
    by_process: Vec<Vec<Arc<Version>>>,
    positions: HashMap<Text, usize>,
}

impl Versions {
    pub fn add(&mut self, process: Process, deployment: u32) -> Arc<Version> {
        let process_position = *self.positions.entry(process.id.clone()).or_insert_with(|| {
            self.by_process.push(Vec::new());
            self.by_process.len() - 1
        });
        let siblings = &mut self.by_process[process_position];
        let (number, position) = (siblings.len() as u32 + 1, self.all.len());
        let version = Arc::new(Version { number, deployment, position, process_position, process });
        siblings.push(version.clone());
        self.all.push(version.clone());
        version
    }

    pub fn all(&self) -> &[Arc<Version>] {
        &self.all
    }

    /// The versions of a process, oldest first.
    pub fn of(&self, process: &str) -> &[Arc<Version>] {
        self.positions.get(process).map_or(&[], |position| &self.by_process[*position])
    }

    pub fn get(&self, process: &str, number: u32) -> Option<&Arc<Version>> {
        self.of(process).get((number as usize).checked_sub(1)?)
    }

    pub fn newest(&self, process: &str) -> Option<&Arc<Version>> {
        self.of(process).last()
    }

    /// The newest version of each process, in the order of first deployment.
    pub fn each_newest(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.by_process.iter().filter_map(|versions| versions.last())
    }

    pub fn newest_at(&self, process_position: usize) -> &Arc<Version> {
        let versions = &self.by_process[process_position];
        &versions[versions.len() - 1]
    }

    pub fn is_newest(&self, version: &Version) -> bool {
        self.by_process[version.process_position].len() == version.number as usize
    }
}
