//! How the server is doing as a whole, and the switches that pause it.

use super::{Manager, Moment, Result, schedule::GRACE, shard::Shard};
use crate::{
    Millis,
    correlate::dead,
    engine::State,
    feel::Text,
    lock,
    message::{Outcome, Reason},
    partition::{Command, QueuedJob, Turn},
    runtime::{self, Role},
    sources,
    state::roster::Roster,
    store::{Counters, Index},
};
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// The whole namespace at a glance. Counts are as of the last commit.
#[derive(Debug, Serialize, ToSchema)]
pub struct Overview {
    /// Of this worker's `correlay`.
    pub version: &'static str,
    pub now: Moment,
    /// Whether there is a broker. Without one, jobs and sent messages wait in the store.
    pub has_broker: bool,
    pub intake_paused: bool,
    pub scheduler_paused: bool,
    /// Messages from outside, ever.
    pub received: u64,
    /// How often such a message has got each outcome. One that left the buffer counts twice.
    pub outcomes: BTreeMap<String, u64>,
    /// Messages in the broker's queues, as far as this worker holds the leases.
    pub backlog: u64,
    pub in_buffer: u64,
    pub buffer_bytes: u64,
    /// The dead messages that are listed, by reason.
    pub dead: BTreeMap<String, u64>,
    /// Instances by state.
    pub instances: BTreeMap<String, u64>,
    /// Instances on hold, counted once for each element.
    pub on_hold: u64,
    pub oldest_hold: Option<Moment>,
    pub next_timer: Option<Moment>,
    /// How late the most overdue timer is.
    pub overdue_ms: u64,
    /// The jobs that wait in the store, by type.
    pub jobs: BTreeMap<String, u64>,
    pub partitions: Vec<PartitionStatus>,
    /// The workers that hold no lease, and are ready to take one. One that has died stays listed for 10 seconds.
    pub standbys: Vec<String>,
    /// This worker's table and folder sources.
    pub sources: Vec<sources::Status>,
}

/// One partition, as this worker sees it.
#[derive(Debug, Serialize, ToSchema)]
pub struct PartitionStatus {
    pub partition: usize,
    /// This worker's: `starting`, `standby`, `owner` or `stopped`.
    pub role: &'static str,
    /// Who holds the lease.
    pub owner: Option<String>,
    /// Null if there is no broker, or unless this worker is the owner: only that one is connected for the partition.
    pub broker_connected: Option<bool>,
    pub backlog: u64,
    /// What is published and not yet confirmed by the broker.
    pub unconfirmed: usize,
    /// Why this worker cannot do its work.
    pub trouble: Option<String>,
}

/// Counters by name.
#[derive(Default)]
pub(super) struct Counts(BTreeMap<Text, i64>);

impl Counts {
    pub fn read(turn: &mut Turn, group: Counters) -> Self {
        Self(turn.state.store.counters(group).into_iter().collect())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).map_or(0, |count| (*count).max(0) as u64)
    }

    /// Those whose names begin with `prefix`, by the rest of their names.
    fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (String, u64)> {
        self.0.keys().filter_map(move |name| Some((name.strip_prefix(prefix)?.to_owned(), self.get(name))))
    }
}

impl Manager {
    pub fn overview(&self) -> Result<Overview> {
        self.overview_with(&self.counts(Counters::Stats)?, &self.counts(Counters::Elements)?)
    }

    /// How often a message has got each of [`Outcome::ALL`]. It costs one read for each partition.
    pub fn outcome_counts(&self) -> Result<Vec<u64>> {
        let stats = self.counts(Counters::Stats)?;
        Ok(Outcome::ALL.iter().map(|outcome| stats.get(outcome.name())).collect())
    }

    /// Why this worker should get no traffic now, if that is so. It does not block. One that stands by is ready.
    pub fn unreadiness(&self) -> Option<String> {
        self.0.shards.iter().find_map(|shard| match shard.handle.status() {
            _ if shard.handle.is_stopping() => Some("the server is stopping".into()),
            status => trouble(&status),
        })
    }

    /// Whether this worker holds the lease of every partition. It does not block.
    pub fn owns_all(&self) -> bool {
        self.0.shards.iter().all(|shard| shard.handle.term().is_some())
    }

    /// Takes the labels of the workers that stand by, for the [`Overview`].
    pub fn set_standbys(&self, mut labels: Vec<String>) {
        labels.sort_unstable();
        *lock(&self.0.standbys) = labels;
    }

    /// While intake is paused, the broker keeps its messages and others are refused. It lasts across restarts.
    pub async fn pause_intake(&self, paused: bool) -> Result<()> {
        for shard in &self.0.shards {
            shard.handle.set_paused(paused).await?;
        }
        Ok(())
    }

    /// While the scheduler is paused, no timer fires. It lasts across restarts.
    pub fn pause_scheduler(&self, paused: bool) -> Result<()> {
        self.0.shards.iter().try_for_each(|shard| shard.order(Command::PauseScheduler(paused)).map(drop))
    }

    /// Summed over the partitions.
    pub(super) fn counts(&self, group: Counters) -> Result<Counts> {
        let mut sums = Counts::default();
        for shard in &self.0.shards {
            for (name, count) in shard.read(|reader| reader.counters(group))? {
                *sums.0.entry(name).or_default() += count;
            }
        }
        Ok(sums)
    }

    pub(super) fn overview_with(&self, stats: &Counts, elements: &Counts) -> Result<Overview> {
        let heads = self.look_at_all(|turn| {
            let mut head = |index| turn.state.store.first(index).map(|entry| Moment(entry.0 as Millis));
            (head(&Index::Schedule), head(&Index::Holds), turn.state.totals.clone())
        })?;
        let partitions = self.0.shards.iter().enumerate().map(partition_status).collect::<Result<Vec<_>>>()?;
        let paused = self.0.shards.iter().map(|shard| shard.read(runtime::is_paused)).collect::<Result<Vec<_>>>()?;
        let (now, next_timer) = (super::shard::now(), heads.iter().filter_map(|head| head.0).min());
        let listed = Reason::ALL.iter().map(|reason| (reason.to_string(), elements.get(&dead::counter(*reason))));
        Ok(Overview {
            version: env!("CARGO_PKG_VERSION"),
            now: Moment(now),
            has_broker: self.0.settings.has_broker,
            intake_paused: paused.contains(&true),
            scheduler_paused: heads.iter().any(|head| head.2.scheduler_paused),
            received: stats.get("received"),
            outcomes: Outcome::ALL.iter().map(|outcome| (outcome.to_string(), stats.get(outcome.name()))).collect(),
            backlog: partitions.iter().map(|partition| partition.backlog).sum(),
            in_buffer: heads.iter().map(|head| head.2.in_buffer).sum(),
            buffer_bytes: heads.iter().map(|head| head.2.buffer_bytes).sum(),
            dead: listed.filter(|(_, count)| *count > 0).collect(),
            instances: State::ALL.iter().map(|it| (it.to_string(), elements.get(Roster::state(*it).name()))).collect(),
            on_hold: elements.under("on_hold/").map(|(_, count)| count).sum(),
            oldest_hold: heads.iter().filter_map(|head| head.1).min(),
            next_timer,
            overdue_ms: next_timer.map(|due| now - due.0).filter(|late| *late > GRACE).unwrap_or(0) as u64,
            jobs: elements.under(&QueuedJob::counter("")).collect(),
            standbys: lock(&self.0.standbys).clone(),
            partitions,
            sources: self.0.sources.snapshot(),
        })
    }
}

fn partition_status((partition, shard): (usize, &Shard)) -> Result<PartitionStatus> {
    let status = shard.handle.status();
    Ok(PartitionStatus {
        partition,
        role: match status.role {
            Role::Starting => "starting",
            Role::Standby { .. } => "standby",
            Role::Owner { .. } => "owner",
            Role::Stopped => "stopped",
        },
        owner: shard.read(|reader| reader.owner())?.map(|owner| owner.label),
        broker_connected: status.connected.filter(|_| matches!(status.role, Role::Owner { .. })),
        backlog: status.backlog,
        unconfirmed: status.unconfirmed,
        trouble: trouble(&status),
    })
}

fn trouble(status: &runtime::Status) -> Option<String> {
    status.store_trouble.clone().or_else(|| match status.role {
        Role::Starting => Some("the server is starting".into()),
        Role::Stopped => Some("the writer has stopped".into()),
        Role::Owner { .. } if status.connected == Some(false) => {
            Some(status.broker_trouble.clone().unwrap_or_else(|| "the broker is not connected yet".into()))
        }
        Role::Owner { .. } | Role::Standby { .. } => None,
    })
}
