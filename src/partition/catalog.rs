//! What is deployed: versions of processes, their events by name, and exception rules.

use super::{Deployed, Placement};
use crate::{
    correlate::Directory,
    exceptions::{self, Service},
    feel::Text,
    files::{FileKind, Problem, Problems, SourceFile},
    model::{self, Element, Kind, Process},
    state::{Transaction, Versions, names},
    store::Fault,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Default)]
pub struct Catalog {
    pub versions: Arc<Versions>,
    pub directory: Directory,
    pub rules: Service,
    pub placement: Placement,
    deployments: Vec<Deployment>,
}

/// What one deployment changed. Files are stored as they came, by digest, and compiled again when a worker starts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Deployment {
    /// Process ids with the digests of their files.
    models: Vec<(Text, String)>,
    rules: Vec<(Text, String)>,
}

/// Loads models and rules as a first deployment would.
pub fn validate(files: &[Arc<SourceFile>]) -> Result<Catalog, Problems> {
    Ok(Catalog::default().deploy(files, false)?.0.unwrap_or_default())
}

impl Catalog {
    fn new(versions: Versions, rules: Service, deployments: Vec<Deployment>) -> Self {
        let (directory, placement) = (Directory::new(&versions), Placement::new(&versions, &rules));
        Self { versions: Arc::new(versions), directory, rules, placement, deployments }
    }

    pub fn load(store: &mut Transaction, milestones: &[Text]) -> Result<Self, Fault> {
        let deployments: Vec<Deployment> = store.get_json(&names::catalog()).unwrap_or_default();
        let digests =
            deployments.iter().flat_map(|each| each.models.iter().chain(&each.rules)).map(|(_, digest)| digest);
        store.preload(digests.map(|digest| names::file(digest)).collect::<indexmap::IndexSet<_>>());
        store.check()?;
        let unusable =
            |what: &dyn std::fmt::Display| Fault::Unusable(format!("a deployed file cannot be loaded: {what}"));
        let mut file =
            |digest: &str| store.get_json::<Arc<SourceFile>>(&names::file(digest)).ok_or_else(|| unusable(&digest));
        let (mut versions, mut rules) = (Versions::default(), Service::default());
        for (number, deployment) in (1..).zip(&deployments) {
            for same_file in deployment.models.chunk_by(|a, b| a.1 == b.1) {
                let processes = model::load(&file(&same_file[0].1)?).map_err(|problems| unusable(&problems))?;
                let mut processes: BTreeMap<Text, Process> = processes.into_iter().map(|p| (p.id.clone(), p)).collect();
                for (id, _) in same_file {
                    versions.add(processes.remove(id).ok_or_else(|| unusable(id))?, number);
                }
            }
            for (_, digest) in &deployment.rules {
                let loaded = exceptions::load(&file(digest)?, &|id| versions.newest(id).cloned());
                rules.insert(loaded.map_err(|problems| unusable(&problems))?);
            }
        }
        rules.announce(milestones);
        Ok(Self::new(versions, rules, deployments))
    }

    /// The catalog with these files deployed, unless they change nothing. A worker's own files come `at_start`: what
    /// was ever deployed is then not deployed again, so that a worker with older files rolls nothing back.
    pub(super) fn deploy(
        &self,
        files: &[Arc<SourceFile>],
        at_start: bool,
    ) -> Result<(Option<Self>, Vec<Deployed>), Problems> {
        let (mut versions, mut rules) = ((*self.versions).clone(), self.rules.clone());
        let (mut deployment, mut report) = (Deployment::default(), Vec::new());
        for (process, digest) in load_models(files)? {
            let id = process.id.clone();
            let known = versions.of(&id).iter().rev().take(if at_start { usize::MAX } else { 1 });
            let is_new = !known.into_iter().any(|version| version.process.digest == process.digest);
            if is_new {
                deployment.models.push((id.clone(), digest));
                versions.add(process, self.deployments.len() as u32 + 1);
            }
            report.push(Deployed { version: versions.of(&id).len() as u32, process: id, is_new });
        }

        let mut ruled: BTreeMap<Text, &str> = BTreeMap::new();
        let mut problems = Vec::new();
        for file in files.iter().filter(|file| file.kind() == FileKind::Rules) {
            let digest = digest(file);
            let earlier = || self.deployments.iter().flat_map(|each| &each.rules);
            if at_start && earlier().any(|(_, known)| *known == digest) {
                continue;
            }
            match exceptions::load(file, &|id| versions.newest(id).cloned()) {
                Ok(set) => {
                    let process = set.process().clone();
                    if let Some(other) = ruled.insert(process.clone(), &file.name) {
                        let problem = Problem::new(file, 0..0, format!("{other} holds the rules of `{process}` too"));
                        problems.push(
                            problem.with_help("keep all rules of a process in one file, since their order matters"),
                        );
                    } else if earlier().rfind(|(id, _)| *id == process).is_none_or(|(_, known)| *known != digest) {
                        deployment.rules.push((process, digest));
                        rules.insert(set);
                    }
                }
                Err(Problems(found)) => problems.extend(found),
            }
        }
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        if deployment.models.is_empty() && deployment.rules.is_empty() {
            return Ok((None, report));
        }
        let deployments = self.deployments.iter().cloned().chain([deployment]).collect();
        Ok((Some(Self::new(versions, rules, deployments)), report))
    }

    /// How many there have been.
    pub fn deployments(&self) -> usize {
        self.deployments.len()
    }

    /// The digests of the files of all deployments but the first `known`.
    fn digests(&self, known: usize) -> BTreeSet<&String> {
        let new = self.deployments.iter().skip(known).flat_map(|each| each.models.iter().chain(&each.rules));
        new.map(|(_, digest)| digest).collect()
    }

    /// The files of all deployments but the first `known`, from the store that this was loaded from.
    pub(super) fn files(&self, store: &mut Transaction, known: usize) -> Vec<Arc<SourceFile>> {
        self.digests(known).into_iter().filter_map(|digest| store.get_json(&names::file(digest))).collect()
    }

    /// Stores all deployments but the first `known`, which were made from `files`.
    pub(super) fn save(&self, store: &mut Transaction, known: usize, files: &[Arc<SourceFile>]) {
        let used = self.digests(known);
        for (digest, file) in files.iter().map(|file| (digest(file), file)).filter(|(digest, _)| used.contains(digest))
        {
            store.put_json(names::file(&digest), file);
        }
        store.put_json(names::catalog(), &self.deployments);
    }

    /// The job types that the models name outright.
    pub fn job_types(&self) -> BTreeSet<Text> {
        let elements = self.versions.all().iter().flat_map(|version| &version.process.elements);
        let job_type = |element: &Element| match &element.kind {
            Kind::Job(job) => job.job_type.as_constant()?.to_tag(),
            _ => None,
        };
        elements.filter_map(job_type).collect()
    }

    /// Whether nothing was deployed since this catalog was loaded.
    pub fn is_current(&self, store: &mut Transaction) -> bool {
        store.get_json::<Vec<serde::de::IgnoredAny>>(&names::catalog()).unwrap_or_default().len()
            == self.deployments.len()
    }
}

/// Every process once, with the digest of its file.
fn load_models(files: &[Arc<SourceFile>]) -> Result<Vec<(Process, String)>, Problems> {
    let (mut processes, mut problems) = (IndexMap::<Text, (Process, String)>::new(), Vec::new());
    for file in files.iter().filter(|file| file.kind() == FileKind::Model) {
        let digest = digest(file);
        for process in model::load(file).unwrap_or_else(|Problems(found)| {
            problems.extend(found);
            Vec::new()
        }) {
            match processes.get(&process.id) {
                Some((other, _)) if other.digest != process.digest => {
                    let message =
                        format!("the process `{}` is also defined, differently, in {}", process.id, other.file.name);
                    let problem = Problem::new(file, process.span.clone(), message);
                    problems.push(problem.with_help("give one of them another id, or deploy them one after the other"));
                }
                Some(_) => {}
                None => drop(processes.insert(process.id.clone(), (process, digest.clone()))),
            }
        }
    }
    if let Some(file) =
        files.iter().find(|file| file.kind() == FileKind::Model).filter(|_| processes.is_empty() && problems.is_empty())
    {
        let problem = Problem::new(file, 0..0, "there is no process to run");
        problems.push(problem.with_help("a process is run unless it says isExecutable=\"false\""));
    }
    if problems.is_empty() { Ok(processes.into_values().collect()) } else { Err(Problems(problems)) }
}

fn digest(file: &SourceFile) -> String {
    format!("{:032x}", xxh3_128(file.text.as_bytes()))
}
