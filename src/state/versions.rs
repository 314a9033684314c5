use crate::{engine::Version, feel::Text, model::Process};
use rpds::{HashTrieMapSync, VectorSync};
use std::sync::Arc;

/// Every version that was ever deployed. A clone shares all of it.
#[derive(Debug, Clone, Default)]
pub struct Versions {
    /// In the order of deployment.
    all: VectorSync<Arc<Version>>,
    /// For each process, in the order of first deployment, its versions from the first.
    by_process: VectorSync<VectorSync<Arc<Version>>>,
    positions: HashTrieMapSync<Text, usize, foldhash::fast::RandomState>,
}

impl Versions {
    pub fn add(&mut self, process: Process, deployment: u32) -> Arc<Version> {
        if !self.positions.contains_key(&process.id) {
            self.positions.insert_mut(process.id.clone(), self.by_process.len());
            self.by_process.push_back_mut(VectorSync::default());
        }
        let process_position = self.positions[&process.id];
        let siblings = &mut self.by_process[process_position];
        let (number, position) = (siblings.len() as u32 + 1, self.all.len());
        let version = Arc::new(Version { number, deployment, position, process_position, process });
        siblings.push_back_mut(version.clone());
        self.all.push_back_mut(version.clone());
        version
    }

    pub fn all(&self) -> &VectorSync<Arc<Version>> {
        &self.all
    }

    /// All but the first `known`.
    pub fn since(&self, known: usize) -> impl Iterator<Item = &Arc<Version>> {
        (known..self.all.len()).map(|position| &self.all[position])
    }

    /// The versions of a process, oldest first.
    pub fn of(&self, process: &str) -> impl DoubleEndedIterator<Item = &Arc<Version>> + use<'_> {
        self.siblings(process).into_iter().flatten()
    }

    pub fn get(&self, process: &str, number: u32) -> Option<&Arc<Version>> {
        self.siblings(process)?.get((number as usize).checked_sub(1)?)
    }

    pub fn newest(&self, process: &str) -> Option<&Arc<Version>> {
        self.siblings(process)?.last()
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

    fn siblings(&self, process: &str) -> Option<&VectorSync<Arc<Version>>> {
        self.by_process.get(*self.positions.get(process)?)
    }
}
