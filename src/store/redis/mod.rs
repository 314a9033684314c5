//! State in Redis: one server, Sentinel or Cluster. A partition's keys share a hash slot, so one master has them all.

mod address;
mod commands;
mod commit;
mod erase;
mod keys;
mod lease;
mod link;
mod node;
mod read;
mod settings;
mod topology;
mod usage;

pub use usage::Usage;

use super::{Counters, Fault, Found, Glance, JournalEntry, Owner, Reader, Reads, Store, Writes};
use crate::feel::Text;
use address::Address;
use commands::Commands;
use keys::Name;
use link::Link;
use std::{fmt, sync::Arc, time::Duration};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Writes to a Redis that may forget what it acknowledged, or that hides whether it may. Off by default.
    pub accept_data_loss: bool,
    /// How many replicas must have a commit before it counts. By default all that are up.
    pub replicas: Option<u32>,
}

/// One namespace of one Redis deployment.
#[derive(Clone)]
pub struct Namespace {
    address: Arc<Address>,
    name: String,
    options: Options,
}

/// Only a writer depends on the server's settings and replicas.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Reader,
    Writer,
}

impl Namespace {
    pub(super) fn new(url: &str, name: &str, options: Options) -> Result<Self, Fault> {
        if name.contains(['{', '}']) {
            let problem = format!("the namespace `{name}` has a brace, which would end Redis's hash tag: leave it out");
            return Err(Fault::Unusable(problem));
        }
        Ok(Self { address: Arc::new(Address::parse(url)?), name: name.into(), options })
    }

    pub(super) fn open(&self, partition: u32, role: Role) -> Result<Partition, Fault> {
        let commands = Commands::new(keys::prefix(&self.name, partition));
        let mut link = Link::new(self.address.clone(), self.options, role, commands);
        link.run(|_, _| Ok(()))?;
        Ok(Partition(link))
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

pub(super) struct Partition(Link);

impl Partition {
    pub fn attend(&mut self, worker: uuid::Uuid, term: Duration) -> Result<Vec<uuid::Uuid>, Fault> {
        let worker = worker.to_string();
        let all =
            self.0.run(|master, commands| lease::attend(&mut master.node, commands, Name::Workers, &worker, term))?;
        Ok(all.iter().filter_map(|worker| worker.parse().ok()).collect())
    }

    pub fn stand_by(&mut self, label: &str, term: Duration) -> Result<Vec<String>, Fault> {
        self.0.run(|master, commands| lease::attend(&mut master.node, commands, Name::Standbys, label, term))
    }
}

impl Reader for Partition {
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault> {
        self.0.run(|master, commands| read::read(&mut master.node, commands, reads))
    }

    fn glance(&mut self, tag: &Text, after: u64, limit: usize) -> Result<Glance, Fault> {
        self.0.run(|master, commands| read::glance(&mut master.node, commands, tag, after, limit))
    }

    fn carrying(&mut self, tag: &Text, instances: &[u64]) -> Result<Vec<u64>, Fault> {
        self.0.run(|master, commands| read::carrying(&mut master.node, commands, tag, instances))
    }

    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault> {
        self.0.run(|master, commands| read::counters(&mut master.node, commands, group))
    }

    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault> {
        self.0.run(|master, commands| read::journal(&mut master.node, commands, from, limit))
    }

    fn owner(&mut self) -> Result<Option<Owner>, Fault> {
        self.0.run(|master, commands| lease::holder(&mut master.node, commands))
    }
}

impl Store for Partition {
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault> {
        self.0.run(|master, commands| lease::take(master, commands, owner, term))
    }

    fn release(&mut self, owner: &Owner) -> Result<(), Fault> {
        self.0.run(|master, commands| lease::release(&mut master.node, commands, owner))
    }

    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault> {
        let commit = commit::Commit::new(owner, number, writes);
        self.0.run(|master, commands| commit.send(master, commands))
    }
}
