//! Turns the files of a deployment into the next catalog, or says what is wrong with them.

use super::{Catalog, Deployment, digest};
use crate::{
    feel::Text,
    files::{FileKind, Problem, Problems, SourceFile},
    model::{self, Process},
    partition::Deployed,
};
use indexmap::IndexMap;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Loads models and rules as a first deployment would.
pub fn validate(files: &[Arc<SourceFile>]) -> Result<Catalog, Problems> {
    Ok(Catalog::default().deploy(files, false)?.0.unwrap_or_default())
}

impl Catalog {
    /// The catalog with these files deployed, unless they change nothing. A worker's own files come `at_start`: what
    /// was ever deployed is then not deployed again, so that a worker with older files rolls nothing back.
    pub(in crate::partition) fn deploy(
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
        Ok((Some(next.finished()), report))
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
