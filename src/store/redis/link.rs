//! Keeps a connection to the partition's master, wherever that goes.

use super::{
    Options, Role,
    address::Address,
    commands::Commands,
    node::Trouble,
    settings,
    topology::{self, Master},
};
use crate::store::Fault;
use redis::ConnectionInfo;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How long one call waits for a moving slot, before its caller is told.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Link {
    address: Arc<Address>,
    options: Options,
    role: Role,
    commands: Commands,
    master: Option<Master>,
}

impl Link {
    pub fn new(address: Arc<Address>, options: Options, role: Role, commands: Commands) -> Self {
        Self { address, options, role, commands, master: None }
    }

    /// Runs `attempt`, which must be safe to repeat, on the master.
    pub fn run<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Master, &mut Commands) -> Result<T, Trouble>,
    ) -> Result<T, Fault> {
        let start = Instant::now();
        let mut moved_to = None;
        let mut was_idle = self.master.is_some();
        loop {
            let result = self.connect(moved_to.take()).and_then(|mut master| {
                let result = attempt(&mut master, &mut self.commands);
                // After any other trouble a reply may still be on its way, or the server no longer the master.
                if let Ok(_) | Err(Trouble::Busy(_) | Trouble::Fault(Fault::Fenced | Fault::Full(_))) = result {
                    self.master = Some(master);
                }
                result
            });
            let delay = match result {
                Ok(value) => return Ok(value),
                Err(Trouble::Fault(fault)) => return Err(fault),
                Err(Trouble::Stray) => {
                    let (address, prefix) = (&self.address, self.commands.prefix());
                    let problem = format!("{address} has a key of the wrong type among `{prefix}*`: delete that key");
                    return Err(Fault::Unusable(problem));
                }
                Err(Trouble::Dropped(_)) if std::mem::take(&mut was_idle) => continue,
                Err(Trouble::Dropped(problem)) => return Err(Fault::Unreachable(problem)),
                Err(Trouble::Busy(reason)) => reason,
                Err(Trouble::Moved { host, port }) => {
                    moved_to = Some(self.address.at(&host, port));
                    "the nodes disagree on which has the partition's hash slot"
                }
            };
            if start.elapsed() > PATIENCE {
                return Err(Fault::Unreachable(format!("{}: {delay}", self.address)));
            }
            std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(100)));
        }
    }

    fn connect(&mut self, first: Option<ConnectionInfo>) -> Result<Master, Trouble> {
        if let Some(master) = self.master.take() {
            return Ok(master);
        }
        self.commands.clear();
        let mut master = topology::find_master(&self.address, first, &self.commands)?;
        if self.role == Role::Writer {
            // At each connection, since a failover can lead to a server that is set up differently.
            settings::check(&mut master.node, self.options)?;
            master.demand_replicas(self.options.replicas);
        }
        Ok(master)
    }
}
