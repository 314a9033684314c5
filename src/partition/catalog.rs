//! What is deployed: versions of processes, their events by name, and exception rules.

use super::{Deployed, Placement, Route};
use crate::{
    correlate::{Directory, Screening},
    exceptions::{self, RuleSet, Service},
    feel::Text,
    files::{FileKind, Problem, Problems, SourceFile},
    model::{self, Element, Kind, Process},
    state::{Seat, Transaction, Versions, names},
    store::Fault,
};
use indexmap::{IndexMap, IndexSet};
use rpds::{RedBlackTreeMapSync, VectorSync};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};
use xxhash_rust::xxh3::xxh3_128;

/// It never changes, so readers need no lock. A deployment makes a new one, which shares with it all that stays.
#[derive(Default)]
pub struct Catalog {
    pub versions: Arc<Versions>,
    pub directory: Directory,
    pub rules: Service,
    /// It follows from all models together, so it is worked out only where it is asked for.
    placement: OnceLock<Placement>,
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

impl Deployment {
    fn digests(&self) -> impl Iterator<Item = &String> {
        self.models.iter().chain(&self.rules).map(|(_, digest)| digest)
    }
}

/// Loads models and rules as a first deployment would.
pub fn validate(files: &[Arc<SourceFile>]) -> Result<Catalog, Problems> {
    Ok(Catalog::default().deploy(files, false)?.0.unwrap_or_default())
}

impl Catalog {
    pub fn load(store: &mut Transaction, milestones: &[Text]) -> Result<Self, Fault> {
        let mut empty = Self::default();
        empty.rules.announce(milestones);
        Ok(empty.newer(store)?.unwrap_or(empty))
    }

    /// The catalog of a store that has had further deployments since this one was loaded from it.
    pub fn newer(&self, store: &mut Transaction) -> Result<Option<Self>, Fault> {
        let numbers = self.deployments() + 1..=store.get_json(&names::catalog()).unwrap_or(0);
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
        Ok(Some(next))
    }

    /// The catalog with these files deployed, unless they change nothing. A worker's own files come `at_start`: what
    /// was ever deployed is then not deployed again, so that a worker with older files rolls nothing back.
    pub(super) fn deploy(
        &self,
        files: &[Arc<SourceFile>],
        at_start: bool,
    ) -> Result<(Option<Self>, Vec<Deployed>), Problems> {
        let (mut next, mut deployment, mut report) = (self.successor(), Deployment::default(), Vec::new());
        for (process, digest) in load_models(files)? {
            let id = process.id.clone();
            let mut known = self.versions.of(&id).rev().take(if at_start { usize::MAX } else { 1 });
            let is_new = !known.any(|version| version.process.digest == process.digest);
            if is_new {
                deployment.models.push((id.clone(), digest));
                next.add_version(process);
            }
            let version = next.versions.newest(&id).map_or(0, |newest| newest.number);
            report.push(Deployed { version, process: id, is_new });
        }

        let earlier = self.deployments.iter().take(if at_start { usize::MAX } else { 0 });
        let earlier: BTreeSet<&String> = earlier.flat_map(|each| &each.rules).map(|(_, digest)| digest).collect();
        let mut ruled: BTreeMap<Text, &str> = BTreeMap::new();
        let mut problems = Vec::new();
        for file in files.iter().filter(|file| file.kind() == FileKind::Rules) {
            let digest = digest(file);
            if earlier.contains(&digest) {
                continue;
            }
            match next.load_rules(file) {
                Ok(set) => {
                    let process = set.process().clone();
                    if let Some(other) = ruled.insert(process.clone(), &file.name) {
                        let problem = Problem::new(file, 0..0, format!("{other} holds the rules of `{process}` too"));
                        problems.push(
                            problem.with_help("keep all rules of a process in one file, since their order matters"),
                        );
                    } else if self.ruled_by.get(&process) != Some(&digest) {
                        deployment.rules.push((process, digest.clone()));
                        next.set_rules(set, digest);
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
        next.deployments.push_back_mut(deployment);
        Ok((Some(next), report))
    }

    fn successor(&self) -> Self {
        Self {
            versions: self.versions.clone(),
            directory: self.directory.clone(),
            rules: self.rules.clone(),
            placement: OnceLock::new(),
            deployments: self.deployments.clone(),
            ruled_by: self.ruled_by.clone(),
        }
    }

    /// It belongs to the deployment that is pushed next.
    fn add_version(&mut self, process: Process) {
        let version = Arc::make_mut(&mut self.versions).add(process, self.deployments.len() as u32 + 1);
        self.directory.add(&version);
    }

    fn load_rules(&self, file: &Arc<SourceFile>) -> Result<RuleSet, Problems> {
        exceptions::load(file, &|id| self.versions.newest(id).cloned())
    }

    fn set_rules(&mut self, set: RuleSet, digest: String) {
        self.ruled_by.insert_mut(set.process().clone(), digest);
        self.rules.insert(set);
    }

    pub fn placement(&self) -> &Placement {
        self.placement.get_or_init(|| Placement::new(&self.versions, &self.rules))
    }

    /// The partitions that have a use for a message.
    pub fn route(&self, screening: &Screening, seat: Seat) -> Route {
        self.placement().route(&self.directory, screening, seat)
    }

    /// Drops the events that take the message in other partitions only, and tells whether there were any.
    pub(super) fn keep_local(&self, screening: &mut Screening, seat: Seat) -> bool {
        !seat.is_alone() && self.placement().keep_local(&self.directory, screening, seat)
    }

    /// How many there have been.
    pub fn deployments(&self) -> usize {
        self.deployments.len()
    }

    /// The digests of the files of all deployments but the first `known`.
    fn digests(&self, known: usize) -> BTreeSet<&String> {
        (known..self.deployments()).flat_map(|position| self.deployments[position].digests()).collect()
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
        for position in known..self.deployments() {
            store.put_json(names::deployment(position + 1), &self.deployments[position]);
        }
        store.put_json(names::catalog(), &self.deployments());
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
