//! A catalog in the store: a count, a record for each deployment, and the files.

use super::{Catalog, Deployment, digest};
use crate::{
    feel::Text,
    files::SourceFile,
    model::{self, Process},
    state::{Transaction, names},
    store::Fault,
};
use indexmap::IndexSet;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

impl Catalog {
    pub fn load(store: &mut Transaction, milestones: &[Text]) -> Result<Self, Fault> {
        let mut empty = Self::default();
        empty.rules.announce(milestones);
        Ok(empty.newer(store)?.unwrap_or(empty))
    }

    /// The catalog of a store that has had further deployments since this one was loaded from it.
    pub fn newer(&self, store: &mut Transaction) -> Result<Option<Self>, Fault> {
        let numbers = self.deployments() + 1..=Self::deployments_in(store);
        if numbers.is_empty() {
            return store.check().map(|()| None);
        }
        store.preload(numbers.clone().map(names::deployment));
        let deployments: Vec<Deployment> = numbers.map_while(|it| store.require_json(&names::deployment(it))).collect();
        store.preload(IndexSet::<_>::from_iter(
            deployments.iter().flat_map(Deployment::digests).map(|it| names::file(it)),
        ));
        store.check()?;

        let unusable =
            |what: &dyn std::fmt::Display| Fault::Unusable(format!("a deployed file cannot be loaded: {what}"));
        let mut file =
            |digest: &str| store.get_json::<Arc<SourceFile>>(&names::file(digest)).ok_or_else(|| unusable(&digest));
        let mut next = self.successor();
        for deployment in deployments {
            for same_file in deployment.models.chunk_by(|a, b| a.1 == b.1) {
                let processes = model::load(&file(&same_file[0].1)?).map_err(|problems| unusable(&problems))?;
                let mut processes: BTreeMap<Text, Process> = processes.into_iter().map(|p| (p.id.clone(), p)).collect();
                for (id, _) in same_file {
                    next.add_version(processes.remove(id).ok_or_else(|| unusable(id))?);
                }
            }
            for (_, digest) in &deployment.rules {
                let set = next.load_rules(&file(digest)?).map_err(|problems| unusable(&problems))?;
                next.set_rules(set, digest.clone());
            }
            next.deployments.push_back_mut(deployment);
        }
        Ok(Some(next.finished()))
    }

    /// How many a store has had.
    pub fn deployments_in(store: &mut Transaction) -> usize {
        store.get_json(&names::catalog()).unwrap_or_default()
    }

    /// The digests of the files of all deployments but the first `known`.
    fn digests(&self, known: usize) -> BTreeSet<&String> {
        (known..self.deployments()).flat_map(|position| self.deployments[position].digests()).collect()
    }

    /// The files of all deployments but the first `known`, from the store that this was loaded from.
    pub(in crate::partition) fn files(&self, store: &mut Transaction, known: usize) -> Vec<Arc<SourceFile>> {
        self.digests(known).into_iter().filter_map(|digest| store.get_json(&names::file(digest))).collect()
    }

    /// Stores all deployments but the first `known`, which were made from `files`.
    pub(in crate::partition) fn save(&self, store: &mut Transaction, known: usize, files: &[Arc<SourceFile>]) {
        let used = self.digests(known);
        for (digest, file) in files.iter().map(|file| (digest(file), file)).filter(|(digest, _)| used.contains(digest))
        {
            store.put_json(names::file(&digest), file);
        }
        for position in known..self.deployments() {
            store.put_json(names::deployment(position + 1), &self.deployments[position]);
        }
        store.put_json(names::catalog(), &self.deployments());
    }
}

impl Deployment {
    fn digests(&self) -> impl Iterator<Item = &String> {
        self.models.iter().chain(&self.rules).map(|(_, digest)| digest)
    }
}
