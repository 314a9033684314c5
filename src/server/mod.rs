//! One worker: puts the store, the broker, the writers and the sources together. `serve` and embedding programs run it.

mod standbys;
mod writers;

use crate::{
    amqp::{Address, Names},
    files,
    manager::Manager,
    partition,
    runtime::{Config, Handle, Role},
    sources::{self, Monitor, Readers, Sources},
    store::Location,
};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};
use tracing::info;
use writers::Writers;

/// What a worker is made from.
pub struct Plan {
    /// Of partitions.
    pub count: u32,
    /// It takes in nothing from outside, and ends when nothing is on its way between partitions.
    pub drains: bool,
    pub config: Config,
    location: Location,
    address: Option<Address>,
    names: Names,
    sources: Sources,
}

impl Plan {
    /// Reads and checks all that can be without connecting. `amqp` is the broker's URL.
    pub fn load(models: &[PathBuf], namespace: &str, amqp: Option<&str>, location: Location) -> Result<Self> {
        let files = files::collect(models)?;
        partition::validate(&files)?;
        let sources = sources::load(&files)?.resolved()?;
        let names = Names::new(namespace).map_err(|problem| miette!(problem))?;
        let address = amqp.map(Address::parse).transpose().map_err(|problem| miette!(problem))?;
        if address.is_none() && !sources.broker.is_empty() {
            bail!(help = "give its URL with --amqp", "a source names an exchange or a queue, but there is no RabbitMQ");
        }
        let config = Config { files, ..Config::default() };
        Ok(Self { count: 1, drains: false, config, location, address, names, sources })
    }
}

/// It needs tokio's runtime with several threads.
pub struct Server {
    pub manager: Manager,
    /// A drain has none. They stop before the writers, which have to commit what they last sent.
    readers: Option<Readers>,
    writers: Writers,
}

impl Server {
    /// Services that are started together come up in any order, so those that cannot be reached get some `patience`.
    pub async fn start(plan: Plan, patience: Duration) -> Result<Self> {
        info!(version = env!("CARGO_PKG_VERSION"), namespace = plan.names.namespace(), store = %plan.location, "starting");
        let (sources, settings, drains) = (plan.sources.clone(), plan.config.settings.clone(), plan.drains);
        let (location, label) = (plan.location.clone(), plan.config.label.clone());
        let mut writers = Writers::start(plan, Instant::now() + patience).await?;
        // Tables and folders are read where the first partition is, whose commits hold their checkpoints.
        let (leader, monitor) = (writers.handles[0].clone(), Monitor::default());
        let readers = (!drains).then(|| Readers::start(&sources, leader, &monitor)).transpose().into_diagnostic()?;
        let manager = Manager::new(writers.handles.clone(), settings, monitor);
        // A file has only the worker that holds it open.
        if let Location::Redis(_) = location {
            let (handles, manager) = (writers.handles.clone(), manager.clone());
            writers.beside("standbys", move || standbys::attend(&location, &label, &handles, &manager))?;
        }
        Ok(Self { manager, readers, writers })
    }

    /// Waits until the models are deployed, so that no caller finds them missing, or until it is clear that this
    /// worker cannot deploy them now.
    pub async fn deployed(&self) -> Result<()> {
        self.writers.deploy().await?;
        while matches!(self.leader().status(), status if status.role == Role::Starting && status.store_trouble.is_none())
        {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    /// The writer of the first partition.
    pub fn leader(&self) -> &Handle {
        &self.writers.handles[0]
    }

    /// Ends when a writer has ended by a fault, or when a drain is done.
    pub async fn ended(&self) {
        self.writers.ended().await;
    }

    /// Stops cleanly, and gives the first fault that ended a writer.
    pub async fn stop(self) -> Result<()> {
        tokio::task::block_in_place(|| drop(self.readers));
        self.writers.stop().await
    }
}
