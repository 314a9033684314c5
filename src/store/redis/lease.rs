//! The lease, timed by Redis's clock so that the workers' clocks need not agree.

use super::{
    commands::Commands,
    keys::Name,
    node::{Node, Trouble},
    topology::Master,
};
use crate::store::{FORMAT, Owner, check_format};
use std::time::Duration;

const TAKE: &str = include_str!("lease.lua");
const ATTEND: &str = include_str!("roll.lua");
const RELEASE: &str =
    "if redis.call('HGET', KEYS[1], 'owner') == ARGV[2] then redis.call('HDEL', KEYS[1], 'until') end";

pub fn take(
    master: &mut Master,
    commands: &mut Commands,
    owner: &Owner,
    term: Duration,
) -> Result<Option<u64>, Trouble> {
    master.notice_new_replica()?;
    commands.script(TAKE, |arguments| {
        arguments
            .key(Name::Lease)
            .word(owner.id.to_string())
            .word(&owner.label)
            .number(term.as_millis())
            .number(FORMAT);
    });
    let (reply, replicated) = master.write(commands)?;
    let (format, last): (u64, Option<u64>) = master.node.parse(reply)?;
    check_format(format)?;
    // The new owner acts on all that it reads, so that must outlast a failover too.
    last.map(|last| replicated.map(|()| last)).transpose()
}

pub fn release(node: &mut Node, commands: &mut Commands, owner: &Owner) -> Result<(), Trouble> {
    commands.script(RELEASE, |arguments| {
        arguments.key(Name::Lease).word(owner.id.to_string());
    });
    node.call(commands)
}

pub fn holder(node: &mut Node, commands: &mut Commands) -> Result<Option<Owner>, Trouble> {
    commands.command("TIME", 0);
    commands.command("HMGET", 4).key(Name::Lease).word("owner").word("label").word("until");
    let mut replies = node.exchange(commands)?;
    let (id, label, until): (Option<String>, Option<String>, Option<u64>) = node.parse(replies.pop())?;
    let (seconds, micros): (u64, u64) = node.parse(replies.pop())?;
    if until.is_none_or(|until| until <= seconds * 1000 + micros / 1000) {
        return Ok(None);
    }
    let id = id.and_then(|id| id.parse().ok()).ok_or_else(|| node.damaged(&commands.spell(Name::Lease)))?;
    Ok(Some(Owner { id, label: label.unwrap_or_default() }))
}

/// Puts `member` on the `roll` for a `term`, and gives all whose term lasts.
pub fn attend(
    node: &mut Node,
    commands: &mut Commands,
    roll: Name,
    member: &str,
    term: Duration,
) -> Result<Vec<String>, Trouble> {
    commands.script(ATTEND, |arguments| {
        arguments.key(roll).word(member).number(term.as_millis());
    });
    node.call(commands)
}
