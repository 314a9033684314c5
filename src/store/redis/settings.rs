//! Refuses a Redis that could lose what it has acknowledged.

use super::{
    Options,
    node::{Node, Trouble},
};
use redis::InfoDict;
use std::collections::HashMap;

const OLDEST_VERSION: u32 = 7;

/// With these, Redis has synced a write to disk before it answers.
const DURABLE: [(&str, &str); 3] =
    [("appendonly", "yes"), ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];

const ACCEPT: &str = "or pass --accept-data-loss if a crash of Redis may lose messages";

pub fn check(node: &mut Node, options: Options) -> Result<(), Trouble> {
    let info: InfoDict = node.ask(&["INFO"])?;
    let field = |name| info.get::<String>(name).unwrap_or_default();
    let version = field("redis_version");
    if version.split('.').next().and_then(|major| major.parse().ok()).is_some_and(|major: u32| major < OLDEST_VERSION) {
        return Err(node.unusable(format_args!("is version {version}: correlay needs {OLDEST_VERSION}.0 or later")));
    }
    // The `volatile-` policies take only keys that expire, and none of ours does.
    let policy = field("maxmemory_policy");
    if !policy.is_empty() && policy != "noeviction" && !policy.starts_with("volatile-") {
        let mend = mend(&[("maxmemory-policy", "noeviction")]);
        return Err(node.unusable(format_args!("may evict our keys (its maxmemory-policy is `{policy}`). {mend}")));
    }
    if options.accept_data_loss {
        return Ok(());
    }
    let query: Vec<_> = ["CONFIG", "GET"].into_iter().chain(DURABLE.map(|(name, _)| name)).collect();
    let found: HashMap<String, String> = node.try_ask(&query)?.unwrap_or_default();
    if found.len() < DURABLE.len() || policy.is_empty() {
        return Err(node.unusable(format_args!(
            "does not show whether it keeps what it has acknowledged. Allow this user INFO and CONFIG GET, {ACCEPT}"
        )));
    }
    let wrong: Vec<_> =
        DURABLE.into_iter().filter(|(name, safe)| found.get(*name).is_none_or(|is| is != safe)).collect();
    if wrong.is_empty() {
        return Ok(());
    }
    Err(node.unusable(format_args!("can forget what it has acknowledged. {}, {ACCEPT}", mend(&wrong))))
}

fn mend(settings: &[(&str, &str)]) -> String {
    let words: Vec<_> = settings.iter().flat_map(|(name, value)| [*name, *value]).collect();
    format!("Run `redis-cli CONFIG SET {}` there and keep that in redis.conf", words.join(" "))
}
