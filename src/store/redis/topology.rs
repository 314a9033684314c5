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
/// A replica that has been silent for this long is not waited for while another is up.
const SILENT_SECONDS: u32 = 10;
/// How often a master is asked whether a replica has come. One that has gone shows when a write misses it.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Master {
    pub node: Node,
    /// How many replicas must have a write. By default all that are up, since any of them may be promoted.
    replicas: usize,
    /// When they were last counted; absent if the user has fixed the number.
    counted: Option<Instant>,
}

impl Master {
    pub fn demand_replicas(&mut self, count: Option<u32>) {
        if let Some(count) = count {
            (self.replicas, self.counted) = (count as usize, None);
        }
    }

    pub fn notice_new_replica(&mut self) -> Result<(), Trouble> {
        if self.counted.is_some_and(|at| at.elapsed() > RECOUNT_INTERVAL) {
            self.replicas = self.replicas.max(replicas_up(&self.node.ask(&["INFO", "replication"])?));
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
        let reached: usize = self.node.parse(replies.pop())?;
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
    let could_take_over = |replica: &&HashMap<String, String>| {
        let says = |field, word| replica.get(field).is_some_and(|value: &String| value.contains(word));
        !says("flags", "s_down") && (says("master-link-status", "ok") || says("role-reported", "master"))
    };
    master.replicas = master.replicas.max(replicas.iter().filter(could_take_over).count());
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
    let listed = if says("cluster_enabled", "1") { survey_cluster(address, &mut node, lease)? } else { 0 };
    Ok(Master { node, replicas: listed.max(replicas_up(&info)), counted: Some(Instant::now()) })
}

/// By the master's own account, in lines such as `ip=…,port=…,state=online,offset=…,lag=0`.
fn replicas_up(info: &InfoDict) -> usize {
    let lines =
        (0..info.get("connected_slaves").unwrap_or(0u32)).filter_map(|n| info.get::<String>(&format!("slave{n}")));
    let online: Vec<_> = lines.filter(|line| line.contains("state=online")).collect();
    let lag = |line: &str| line.split(',').find_map(|field| field.strip_prefix("lag=")?.parse::<u32>().ok());
    let heard = online.iter().filter(|line| lag(line).is_none_or(|lag| lag < SILENT_SECONDS)).count();
    heard.max(online.len().min(1))
}

/// Learns the cluster's nodes, and how many replicas of the slot of `key` are not marked as failed.
fn survey_cluster(address: &Address, node: &mut Node, key: &str) -> Result<usize, Trouble> {
    let slot: u16 = node.ask(&["CLUSTER", "KEYSLOT", key])?;
    let ranges: Vec<Vec<Value>> = node.ask(&["CLUSTER", "SLOTS"])?;
    let (mut known, mut replicas) = (Vec::new(), 0);
    for range in ranges {
        let mut fields = range.into_iter();
        let slots = node.parse::<u16>(fields.next())?..=node.parse(fields.next())?;
        if slots.contains(&slot) {
            replicas = fields.len().saturating_sub(1);
        }
        for server in fields {
            let mut fields = node.parse::<Vec<Value>>(Some(server))?.into_iter();
            let host: Option<String> = node.parse(fields.next())?;
            known.push(address.at(&host_or_same(&host.unwrap_or_default(), &node.address), node.parse(fields.next())?));
        }
    }
    address.learn(known);
    Ok(replicas)
}
