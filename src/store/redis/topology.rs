//! Finds a partition's master, and how many of its replicas a write must reach.

use super::{
    address::Address,
    commands::Commands,
    keys::Name,
    node::{Node, Trouble, host_or_same},
};
use crate::store::{Fault, check_format};
use redis::{ConnectionInfo, InfoDict, Value};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const REPLICA_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a master without replicas is asked whether one has come.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Master {
    pub node: Node,
    /// How many replicas must have a write.
    replicas: u32,
    /// When they were last counted; absent if the user has fixed the number.
    counted: Option<Instant>,
}

impl Master {
    pub fn demand_replicas(&mut self, count: Option<u32>) {
        if let Some(count) = count {
            (self.replicas, self.counted) = (count, None);
        }
    }

    pub fn notice_new_replica(&mut self) -> Result<(), Trouble> {
        if self.replicas == 0 && self.counted.is_some_and(|at| at.elapsed() > RECOUNT_INTERVAL) {
            self.replicas = has_replica(&self.node.ask(&["INFO", "replication"])?).into();
            self.counted = Some(Instant::now());
        }
        Ok(())
    }

    /// Runs commands whose last one writes. Gives its reply, and whether enough replicas have what it wrote.
    pub fn write(&mut self, commands: &mut Commands) -> Result<(Option<Value>, Result<(), Trouble>), Trouble> {
        let wanted = self.replicas;
        if wanted == 0 {
            return Ok((self.node.exchange(commands)?.pop(), Ok(())));
        }
        commands.command("WAIT", 2).number(wanted).number(REPLICA_TIMEOUT.as_millis());
        let mut replies = self.node.exchange(commands)?;
        let reached: u32 = self.node.parse(replies.pop())?;
        let replicated = match reached >= wanted {
            true => Ok(()),
            false => {
                Err(self.node.unreachable(format_args!("got a write to {reached} of the {wanted} replicas it needs")))
            }
        };
        Ok((replies.pop(), replicated))
    }
}

/// Asks `first`, then each server that is known, until one is the master or points to it.
pub fn find_master(address: &Address, first: Option<ConnectionInfo>, commands: &Commands) -> Result<Master, Trouble> {
    let lease = commands.spell(Name::Lease);
    let mut failures = Vec::new();
    for candidate in first.into_iter().chain(address.candidates()) {
        let found = match &address.service {
            Some(service) => through_sentinel(address, &candidate, service, &lease),
            None => match greet(address, &candidate, &lease) {
                Err(Trouble::Moved { host, port }) => greet(address, &address.at(&host, port), &lease),
                found => found,
            },
        };
        match found {
            Err(Trouble::Dropped(failure) | Trouble::Fault(Fault::Unreachable(failure))) => failures.push(failure),
            found => return found,
        }
    }
    failures.sort();
    failures.dedup();
    Err(Fault::Unreachable(failures.join("; ")).into())
}

fn through_sentinel(address: &Address, at: &ConnectionInfo, service: &str, lease: &str) -> Result<Master, Trouble> {
    let mut sentinel = Node::connect(at)?;
    let Some((host, port)): Option<(String, u16)> = sentinel.ask(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", service])?
    else {
        return Err(sentinel.unreachable(format_args!("watches no service named `{service}`")));
    };
    let replicas: Vec<HashMap<String, String>> = sentinel.ask(&["SENTINEL", "REPLICAS", service])?;
    let mut master = greet(address, &address.at(&host, port), lease)?;
    // A replica that is being promoted has left this master, which must then acknowledge nothing more.
    let could_take_over = |replica: &HashMap<String, String>| {
        let says = |field, word| replica.get(field).is_some_and(|value: &String| value.contains(word));
        !says("flags", "s_down") && (says("master-link-status", "ok") || says("role-reported", "master"))
    };
    master.replicas |= u32::from(replicas.iter().any(could_take_over));
    Ok(master)
}

/// Connects to what should be the master.
fn greet(address: &Address, at: &ConnectionInfo, lease: &str) -> Result<Master, Trouble> {
    let mut node = Node::connect(at)?;
    let info: InfoDict = node.ask(&["INFO"])?;
    let says = |field, value: &str| info.get::<String>(field).is_some_and(|found| found == value);
    if says("redis_mode", "sentinel") || says("server_mode", "sentinel") {
        return Err(node.unusable("is a Sentinel: write its URL as redis+sentinel://HOST:PORT/SERVICE"));
    }
    // In a cluster, this is also what makes another node answer MOVED.
    let format: Option<u64> = node.ask(&["HGET", lease, "format"])?;
    if says("role", "slave") {
        return Err(node.unreachable("is a replica, not the master"));
    }
    check_format(format.unwrap_or_default())?;
    let listed_replica = says("cluster_enabled", "1") && survey_cluster(address, &mut node, lease)?;
    Ok(Master { node, replicas: (listed_replica || has_replica(&info)).into(), counted: Some(Instant::now()) })
}

fn has_replica(info: &InfoDict) -> bool {
    let online =
        |number| info.get::<String>(&format!("slave{number}")).is_some_and(|line| line.contains("state=online"));
    (0..info.get("connected_slaves").unwrap_or(0u32)).any(online)
}

/// Learns the cluster's nodes, and whether the slot of `key` has a replica that is not marked as failed.
fn survey_cluster(address: &Address, node: &mut Node, key: &str) -> Result<bool, Trouble> {
    let slot: u16 = node.ask(&["CLUSTER", "KEYSLOT", key])?;
    let ranges: Vec<Vec<Value>> = node.ask(&["CLUSTER", "SLOTS"])?;
    let (mut known, mut replicated) = (Vec::new(), false);
    for range in ranges {
        let mut fields = range.into_iter();
        let slots = node.parse::<u16>(fields.next())?..=node.parse(fields.next())?;
        replicated |= slots.contains(&slot) && fields.len() > 1;
        for server in fields {
            let mut fields = node.parse::<Vec<Value>>(Some(server))?.into_iter();
            let host: Option<String> = node.parse(fields.next())?;
            known.push(address.at(&host_or_same(&host.unwrap_or_default(), &node.address), node.parse(fields.next())?));
        }
    }
    address.learn(known);
    Ok(replicated)
}
