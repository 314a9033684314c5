//! What `serve` can be told.

use crate::{
    Millis,
    engine::MilestoneKind,
    files::parse_duration,
    partition::Settings,
    runtime::Config,
    store::{Fault, Location, redis},
};
use clap::builder::{BoolishValueParser, PossibleValuesParser, RangedU64ValueParser};
use std::path::PathBuf;

/// Deploys the models, and runs until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Args {
    /// BPMN files, or folders of models, rule files and source files.
    #[arg(required = true, value_name = "MODEL")]
    pub models: Vec<PathBuf>,
    /// RabbitMQ, as amqp://USER:PASSWORD@HOST:5672/VHOST or amqps://…; several nodes with commas between them.
    /// Without it, messages and jobs go by HTTP alone.
    #[arg(long, env = "CORRELAY_AMQP", value_name = "URL", hide_env_values = true)]
    pub amqp: Option<String>,
    /// Begins the names of exchanges, queues and Redis keys.
    #[arg(long, env = "CORRELAY_NAMESPACE", value_name = "NAME", default_value = "correlay")]
    pub namespace: String,
    /// How many partitions share the work. The count is stored; `correlay resize` changes it.
    #[arg(long, env = "CORRELAY_PARTITIONS", value_name = "N", default_value_t = 1, value_parser = partition_count())]
    pub partitions: u32,
    /// Take in nothing new, and end once nothing is on its way between partitions, as `correlay resize` needs.
    #[arg(long, env = "CORRELAY_DRAIN", value_parser = BoolishValueParser::new())]
    pub drain: bool,
    /// How long to wait at start for a RabbitMQ or Redis that cannot be reached. Later outages may be of any length.
    #[arg(long, env = "CORRELAY_START_TIMEOUT", value_name = "DURATION", default_value = "PT15S", value_parser = parse_duration)]
    pub start_timeout: Millis,
    /// The most messages in one commit, up to 10,000. None waits for a batch to fill; smaller ones cost more syncs.
    #[arg(long, env = "CORRELAY_BATCH", value_name = "N", default_value_t = Config::default().batch, value_parser = between(1, 10_000))]
    pub batch: usize,
    #[command(flatten)]
    pub log: super::log::Options,
    #[command(flatten)]
    pub http: super::api::Options,
    #[command(flatten)]
    pub storage: Storage,
    #[command(flatten)]
    pub behaviour: Behaviour,
}

#[derive(clap::Args)]
#[command(next_help_heading = "State")]
pub struct Storage {
    /// Redis, as redis://USER:PASSWORD@HOST:6379 or rediss://…. Without it, state is in a file under --data.
    #[arg(long, env = "CORRELAY_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<String>,
    /// The folder for state when there is no Redis.
    #[arg(long, env = "CORRELAY_DATA", value_name = "DIR", default_value = "correlay-data")]
    data: PathBuf,
    /// Run on a Redis that may forget what it acknowledged, or that hides whether it may.
    #[arg(long, env = "CORRELAY_ACCEPT_DATA_LOSS", value_parser = BoolishValueParser::new())]
    accept_data_loss: bool,
    /// How many replicas must have a commit before its messages are acked [default: all that are up].
    #[arg(long, env = "CORRELAY_REDIS_REPLICAS", value_name = "N")]
    redis_replicas: Option<u32>,
}

impl Storage {
    pub fn location(&self, namespace: &str) -> Result<Location, Fault> {
        let options = redis::Options { accept_data_loss: self.accept_data_loss, replicas: self.redis_replicas };
        match &self.redis {
            Some(url) => Location::redis(url, namespace, options),
            None => Ok(Location::file(self.data.join(namespace))),
        }
    }
}

/// Durations are ISO 8601.
#[derive(clap::Args)]
#[command(next_help_heading = "Behaviour and bounds")]
pub struct Behaviour {
    /// How long an early message is buffered, unless it or its event says.
    #[arg(long, env = "CORRELAY_TTL", value_name = "DURATION", default_value = iso(defaults().ttl), value_parser = parse_duration)]
    ttl: Millis,
    /// How long a message's name and id make another a duplicate.
    #[arg(long, env = "CORRELAY_DUPLICATE_WINDOW", value_name = "DURATION", default_value = iso(defaults().duplicate_window), value_parser = parse_duration)]
    duplicate_window: Millis,
    /// How often a failed job is tried again before it goes on hold.
    #[arg(long, env = "CORRELAY_RETRIES", value_name = "N", default_value_t = defaults().retries)]
    retries: u32,
    /// The milestones that are published to the exchange NAMESPACE.events [default: none].
    #[arg(long, env = "CORRELAY_MILESTONES", value_name = "KIND,…", value_delimiter = ',', value_parser = milestone_kinds())]
    milestones: Vec<String>,
    /// The most messages in the buffer. Further ones are dead, as buffer-full.
    #[arg(long, env = "CORRELAY_BUFFER_LIMIT", value_name = "N", default_value_t = defaults().buffer_limit)]
    buffer_limit: u64,
    /// The most bytes of bodies in the buffer. Further messages are dead, as buffer-full.
    #[arg(long, env = "CORRELAY_BUFFER_BYTES", value_name = "N", default_value_t = defaults().buffer_bytes)]
    buffer_bytes: u64,
    /// The most entries in the journal. The oldest go, and with them what `why` knows of their messages.
    #[arg(long, env = "CORRELAY_JOURNAL_LIMIT", value_name = "N", default_value_t = defaults().journal_limit)]
    journal_limit: u64,
    /// The most dead messages that stay listed; the dead queue keeps all.
    #[arg(long, env = "CORRELAY_DEAD_LIMIT", value_name = "N", default_value_t = defaults().dead_limit)]
    dead_limit: u64,
    /// The most sent messages that are kept when there is no RabbitMQ. The oldest go, and readers are told.
    #[arg(long, env = "CORRELAY_SENT_LIMIT", value_name = "N", default_value_t = defaults().sent_limit)]
    sent_limit: u64,
    /// The most finished instances that are kept. The oldest go, even within --finished-retention.
    #[arg(long, env = "CORRELAY_FINISHED_LIMIT", value_name = "N", default_value_t = defaults().finished_limit)]
    finished_limit: u64,
    /// How long a finished instance is kept.
    #[arg(long, env = "CORRELAY_FINISHED_RETENTION", value_name = "DURATION", default_value = iso(defaults().finished_retention), value_parser = parse_duration)]
    finished_retention: Millis,
}

impl Behaviour {
    pub fn settings(&self) -> Settings {
        Settings {
            ttl: self.ttl,
            duplicate_window: self.duplicate_window,
            retries: self.retries,
            milestones: self.milestones.iter().map(Into::into).collect(),
            buffer_limit: self.buffer_limit,
            buffer_bytes: self.buffer_bytes,
            journal_limit: self.journal_limit,
            dead_limit: self.dead_limit,
            sent_limit: self.sent_limit,
            finished_limit: self.finished_limit,
            finished_retention: self.finished_retention,
            ..defaults()
        }
    }
}

fn defaults() -> Settings {
    Settings::default()
}

/// clap wants a default's text to last.
fn iso(time: Millis) -> &'static str {
    jiff::SignedDuration::from_millis(time).to_string().leak()
}

pub fn partition_count() -> RangedU64ValueParser<u32> {
    RangedU64ValueParser::new().range(1..=crate::state::MAX_PARTITIONS.into())
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn milestone_kinds() -> PossibleValuesParser {
    PossibleValuesParser::new(MilestoneKind::ALL.iter().map(|kind| kind.name()))
}
