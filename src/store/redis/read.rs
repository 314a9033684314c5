//! Reads, each in one round trip.

use super::{
    commands::{CHUNK, Commands},
    keys::{self, Name},
    node::{Node, Trouble},
};
use crate::{
    feel::Text,
    message::Outcome,
    store::{Counters, Entry, Found, Glance, Index, JournalEntry, Page, Reads, Space, ordered},
};
use redis::Value;
use std::collections::BTreeMap;

const PAGE: &str = include_str!("page.lua");

/// A query reads a tag whole if it has fewer carriers than this.
const SMALL_TAG: usize = 1000;

pub fn read(node: &mut Node, commands: &mut Commands, reads: &Reads) -> Result<Found, Trouble> {
    // Records are fetched space by space; `order` has the place in `reads` of each.
    let space_of = |place: &usize| reads.records[*place].space;
    let mut order: Vec<usize> = (0..reads.records.len()).collect();
    order.sort_by_key(space_of);
    let groups = || order.chunk_by(|a, b| space_of(a) == space_of(b)).flat_map(|places| places.chunks(CHUNK));
    for places in groups() {
        let names = places.iter().map(|place| &reads.records[*place].name);
        match space_of(&places[0]) {
            Space::Instance => {
                names.fold(commands.command("MGET", places.len()), |all, id| all.key(Name::Instance(id)))
            }
            space => names.fold(commands.command("HMGET", 1 + places.len()).key(Name::Records(space)), Commands::word),
        };
    }
    for page in &reads.pages {
        ask_for_page(commands, page);
    }

    let mut replies = (node.exchange(commands).map(Vec::into_iter)).map_err(|trouble| {
        let indexes = reads.pages.iter().map(|page| Name::Index(&page.index));
        node.name_stray(trouble, commands, keys::hashed_spaces().map(Name::Records).chain(indexes))
    })?;
    let mut records = vec![None; order.len()];
    for places in groups() {
        for (place, value) in places.iter().zip(node.parse::<Vec<Value>>(replies.next())?) {
            if let Value::BulkString(bytes) = value {
                records[*place] = Some(bytes.into());
            }
        }
    }
    let pages = reads.pages.iter().zip(replies).map(|(page, reply)| {
        entries(&page.index, reply).ok_or_else(|| node.damaged(&commands.spell(Name::Index(&page.index))))
    });
    Ok(Found { records, pages: pages.collect::<Result<_, _>>()? })
}

fn ask_for_page(commands: &mut Commands, &Page { ref index, after, limit }: &Page) {
    let key = Name::Index(index);
    match (index, after) {
        (Index::Tag(_), _) => _ = commands.command("SMEMBERS", 1).key(key),
        (Index::Private(_), _) => {
            commands.command("ZRANGEBYLEX", 6).key(key);
            match after {
                Some(after) => commands.joined(&[b"(", &keys::member(index, after)]),
                None => commands.word("-"),
            };
            commands.word("+").word("LIMIT").word("0").limit(limit);
        }
        // To the script's ZRANGE, a range that ends at -1 would be everything.
        (_, Some(after)) if limit > 0 => commands.script(PAGE, |arguments| {
            arguments.key(key).number(keys::score(index, after)).word(keys::member(index, after)).limit(limit);
        }),
        _ => {
            commands.command("ZRANGEBYSCORE", 7).key(key).word("-inf").word("+inf").word("WITHSCORES");
            commands.word("LIMIT").word("0").limit(limit);
        }
    }
}

fn entries(index: &Index, reply: Value) -> Option<Vec<Entry>> {
    let values = reply.as_sequence()?;
    match index {
        Index::Tag(_) => {
            let entries = values.iter().map(|member| keys::tag_entry(bytes(member)?));
            let mut entries: Vec<_> = entries.collect::<Option<_>>()?;
            entries.sort_unstable();
            Some(entries)
        }
        Index::Private(_) => values.iter().map(|member| ordered::decode(bytes(member)?)).collect(),
        Index::Schedule | Index::Holds => (values.as_chunks().0.iter())
            .map(|[member, score]| keys::scored_entry(bytes(member)?, text(score)?.parse().ok()?))
            .collect(),
    }
}

pub fn glance(
    node: &mut Node,
    commands: &mut Commands,
    tag: &Text,
    after: u64,
    limit: usize,
) -> Result<Glance, Trouble> {
    let index = Index::Tag(tag.clone());
    let key = Name::Index(&index);
    // Asked for more members than there are, it gives them all.
    commands.command("SRANDMEMBER", 2).key(key).limit(SMALL_TAG);
    commands.command("SCARD", 1).key(key);
    let mut replies = node.exchange(commands).map_err(|trouble| node.name_stray(trouble, commands, [key]))?;
    let size = node.parse(replies.pop())?;
    match replies.pop().and_then(|reply| entries(&index, reply)) {
        Some(all) if all.len() < SMALL_TAG => Ok(Glance::cut(all, after, limit)),
        Some(_) => Ok(Glance::Unordered { size }),
        None => Err(node.damaged(&commands.spell(key))),
    }
}

pub fn carrying(node: &mut Node, commands: &mut Commands, tag: &Text, instances: &[u64]) -> Result<Vec<u64>, Trouble> {
    if instances.is_empty() {
        return Ok(Vec::new());
    }
    commands.command("SMISMEMBER", 1 + instances.len()).key(Name::Index(&Index::Tag(tag.clone())));
    for id in instances {
        commands.number(*id);
    }
    let are_in: Vec<bool> = node.call(commands)?;
    Ok(instances.iter().zip(are_in).filter_map(|(id, is_in)| is_in.then_some(*id)).collect())
}

pub fn counters(node: &mut Node, commands: &mut Commands, group: Counters) -> Result<Vec<(Text, i64)>, Trouble> {
    commands.command("HGETALL", 1).key(Name::Counters(group));
    let counters: BTreeMap<String, i64> = node.call(commands)?;
    Ok(counters.into_iter().map(|(name, sum)| (name.into(), sum)).collect())
}

pub fn journal(
    node: &mut Node,
    commands: &mut Commands,
    from: u64,
    limit: usize,
) -> Result<Vec<JournalEntry>, Trouble> {
    commands.command("XREVRANGE", 5).key(Name::Journal).number(from).word("-").word("COUNT").limit(limit);
    let entries: Vec<Value> = node.call(commands)?;
    let entries: Option<_> = entries.iter().map(journal_entry).collect();
    entries.ok_or_else(|| node.damaged(&commands.spell(Name::Journal)))
}

fn journal_entry(entry: &Value) -> Option<JournalEntry> {
    let [stream_id, fields] = entry.as_sequence()? else { return None };
    let [_, id, _, name, _, outcome, _, evidence] = fields.as_sequence()? else { return None };
    Some(JournalEntry {
        number: text(stream_id)?.strip_suffix("-0")?.parse().ok()?,
        id: text(id)?.into(),
        name: text(name)?.into(),
        outcome: Outcome::parse(text(outcome)?)?,
        evidence: bytes(evidence)?.to_vec().into(),
    })
}

fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::BulkString(bytes) => Some(bytes),
        _ => None,
    }
}

fn text(value: &Value) -> Option<&str> {
    str::from_utf8(bytes(value)?).ok()
}
