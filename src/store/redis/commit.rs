//! The commit. Redis cannot roll back, so what could make a write fail is checked before the first.
//!
//! The same checks and writes travel in one of two ways. A script takes one round trip, and only a script can delete
//! in a full Redis. A transaction takes two, but costs Redis less for each word.

use super::{
    commands::{CHUNK, Commands},
    keys::{self, JOURNAL_FIELDS, Name},
    node::{Node, Trouble, first_error},
    topology::Master,
};
use crate::store::{Counters, Fault, Index, IndexChange, Owner, Space, Writes, fence::Stamp};
use redis::Value;

const SCRIPT: &str = include_str!("commit.lua");

/// With more changes than this, a transaction's second round trip pays.
const SMALL: usize = 64;

pub struct Commit<'a> {
    owner: String,
    stamp: Stamp,
    writes: &'a Writes,
}

impl<'a> Commit<'a> {
    pub fn new(owner: &Owner, number: u64, writes: &'a Writes) -> Self {
        Self { owner: owner.id.to_string(), stamp: Stamp::of(number, writes), writes }
    }

    pub fn send(&self, master: &mut Master, commands: &mut Commands) -> Result<(), Trouble> {
        let sent = self.try_send(master, commands);
        sent.map_err(|trouble| master.node.name_stray(trouble, commands, self.typed_keys()))
    }

    fn try_send(&self, master: &mut Master, commands: &mut Commands) -> Result<(), Trouble> {
        if self.changes() > SMALL && !self.makes_room() && self.begin(&mut master.node, commands)? {
            commands.command("HSET", 5).key(Name::Lease);
            commands.word("commit").number(self.stamp.number).word("digest").number(self.stamp.digest);
            self.add_writes(commands);
            commands.command("EXEC", 0);
            match master.write(commands)? {
                (Some(Value::Array(replies)), replicated) => {
                    return self.all_applied(&master.node, &replies).and(replicated);
                }
                // The lease was touched meanwhile, perhaps only renewed.
                (Some(Value::Nil), _) => {}
                _ => return Err(master.node.unusable("gave an unexpected reply to EXEC")),
            }
        }
        self.run_script(master, commands)
    }

    /// Opens a transaction that any change of the lease will abort, if all is as expected.
    /// If not, the script finds out why.
    fn begin(&self, node: &mut Node, commands: &mut Commands) -> Result<bool, Trouble> {
        commands.command("WATCH", 1).key(Name::Lease);
        commands.command("HMGET", 3).key(Name::Lease).word("owner").word("commit");
        self.add_checks(commands);
        // Sent ahead of the writes: if it were refused in their pipeline, they would run one by one.
        commands.command("MULTI", 0);
        let ready = node.exchange(commands).and_then(|replies| {
            let mut replies = replies.into_iter().skip(1);
            let (owner, last): (Option<String>, Option<u64>) = node.parse(replies.next())?;
            let is_next = owner.as_ref() == Some(&self.owner) && last.unwrap_or_default() + 1 == self.stamp.number;
            Ok(is_next && replies.all(|reply| reply.as_sequence().is_none_or(<[_]>::is_empty)))
        });
        if let Ok(false) | Err(Trouble::Stray | Trouble::Busy(_) | Trouble::Fault(Fault::Full(_))) = ready {
            node.ask::<()>(&["DISCARD"])?;
        }
        ready
    }

    fn run_script(&self, master: &mut Master, commands: &mut Commands) -> Result<(), Trouble> {
        let Stamp { number, digest } = self.stamp;
        commands.script(SCRIPT, |arguments| {
            arguments.key(Name::Lease).key(Name::Nothing).word(&self.owner);
            arguments.number(number.wrapping_sub(1)).number(number).number(digest).number(u8::from(self.makes_room()));
            self.add_checks(arguments);
            arguments.number(0);
            self.add_writes(arguments);
        });
        match master.write(commands)? {
            (Some(Value::Array(replies)), _) if matches!(replies.first(), Some(Value::Array(_))) => {
                Err(master.node.damaged(&commands.spell(Name::Journal)))
            }
            (Some(Value::Array(errors)), replicated) => self.all_applied(&master.node, &errors).and(replicated),
            _ => Err(Fault::Fenced.into()),
        }
    }

    /// Fails only for what the checks cannot see, such as a counter that someone has overwritten with a word.
    fn all_applied(&self, node: &Node, replies: &[Value]) -> Result<(), Trouble> {
        let Some(error) = first_error(replies) else { return Ok(()) };
        Err(node.unusable(format_args!(
            "refused a part of commit {} and applied the rest ({} {}): something else has changed correlay's keys",
            self.stamp.number,
            error.code(),
            error.details().unwrap_or_default()
        )))
    }

    fn changes(&self) -> usize {
        let Writes { records, indexes, counts, journal, .. } = self.writes;
        let entries: usize = indexes.iter().map(|change| change.add.len() + change.remove.len()).sum();
        records.len() + entries + counts.len() + journal.len()
    }

    /// It deletes, and otherwise only keeps the books, so a full Redis should take it.
    fn makes_room(&self) -> bool {
        let Writes { records, indexes, journal, .. } = self.writes;
        journal.is_empty()
            && indexes.iter().all(|change| change.add.is_empty())
            && records.iter().all(|(key, value)| value.is_none() || matches!(key.space, Space::Meta | Space::Runtime))
            && (!indexes.is_empty() || records.iter().any(|(_, value)| value.is_none()))
    }

    /// The keys at which another type would make a write fail. A whole instance replaces whatever is there.
    fn typed_keys(&self) -> impl Iterator<Item = Name<'a>> {
        let Writes { records, unchanged, indexes, counts, journal, journal_floor } = self.writes;
        let spaces = keys::hashed_spaces().filter(|space| records.iter().any(|(key, _)| key.space == *space));
        let groups = Counters::ALL.iter().copied().filter(|group| counts.iter().any(|(of, ..)| of == group));
        (spaces.map(Name::Records).chain(groups.map(Name::Counters)))
            .chain((!journal.is_empty() || *journal_floor > 0).then_some(Name::Journal))
            .chain(unchanged.keys().map(|key| Name::Instance(&key.name)))
            .chain(indexes.iter().map(|change| Name::Index(&change.index)))
    }

    /// Reads that fail on a key of the wrong type, or give a non-empty array for a journal that is ahead of us.
    fn add_checks(&self, commands: &mut Commands) {
        let mut tags = Vec::new();
        for name in self.typed_keys() {
            match (name, self.writes.journal.first()) {
                (Name::Index(Index::Tag(_)), _) => tags.push(name),
                (Name::Index(_), _) => _ = commands.command("ZCARD", 1).key(name),
                (Name::Instance(_), _) => _ = commands.command("STRLEN", 1).key(name),
                (Name::Journal, None) => _ = commands.command("XLEN", 1).key(name),
                (Name::Journal, Some(first)) => {
                    commands.command("XRANGE", 5).key(name).number(first.number).word("+").word("COUNT").word("1");
                }
                _ => _ = commands.command("HLEN", 1).key(name),
            }
        }
        // An intersection with nothing is free, yet looks at the type of every key.
        for tags in tags.chunks(CHUNK) {
            commands.command("SINTER", 1 + tags.len()).key(Name::Nothing);
            for tag in tags {
                commands.key(*tag);
            }
        }
    }

    fn add_writes(&self, commands: &mut Commands) {
        for space in Space::ALL {
            self.add_records(commands, *space);
        }
        for change in &self.writes.indexes {
            add_index_change(commands, change);
        }
        for (group, name, amount) in &self.writes.counts {
            commands.command("HINCRBY", 3).key(Name::Counters(*group)).word(name).number(*amount);
        }
        for entry in &self.writes.journal {
            commands.command("XADD", 2 + 2 * JOURNAL_FIELDS.len()).key(Name::Journal).number(entry.number);
            let values = [entry.id.as_bytes(), entry.name.as_bytes(), entry.outcome.name().as_bytes(), &entry.evidence];
            for (field, value) in JOURNAL_FIELDS.into_iter().zip(values) {
                commands.word(field).word(value);
            }
        }
        if self.writes.journal_floor > 0 {
            // `~` drops whole nodes of the stream only, which is far cheaper.
            commands.command("XTRIM", 6).key(Name::Journal).word("MINID").word("~").number(self.writes.journal_floor);
            commands.word("LIMIT").word("0");
        }
    }

    fn add_records(&self, commands: &mut Commands, space: Space) {
        let (mut set, mut deleted) = (Vec::new(), Vec::new());
        for record @ (key, value) in self.writes.records.iter().filter(|(key, _)| key.space == space) {
            match (value, self.writes.unchanged.get(key)) {
                (Some(value), Some(&front)) => {
                    commands.command("SETRANGE", 3).key(Name::Instance(&key.name)).number(front).word(&value[front..]);
                }
                (Some(_), None) => set.push(record),
                (None, _) => deleted.push(record),
            }
        }
        for (records, width, for_strings, for_hash) in [(set, 2, "MSET", "HSET"), (deleted, 1, "DEL", "HDEL")] {
            for records in records.chunks(CHUNK) {
                match space {
                    Space::Instance => commands.command(for_strings, width * records.len()),
                    _ => commands.command(for_hash, 1 + width * records.len()).key(Name::Records(space)),
                };
                for (key, value) in records {
                    match space {
                        Space::Instance => commands.key(Name::Instance(&key.name)),
                        _ => commands.word(&key.name),
                    };
                    if let Some(value) = value {
                        commands.word(value);
                    }
                }
            }
        }
    }
}

fn add_index_change(commands: &mut Commands, IndexChange { index, add, remove }: &IndexChange) {
    let steps = match index {
        Index::Tag(_) => [(add, "SADD", false), (remove, "SREM", false)],
        _ => [(add, "ZADD", true), (remove, "ZREM", false)],
    };
    // Removals go first: a timer that is put off keeps its member, and changes only its score.
    for (entries, command, scored) in steps.into_iter().rev() {
        for entries in entries.chunks(CHUNK) {
            commands.command(command, 1 + entries.len() * (1 + usize::from(scored))).key(Name::Index(index));
            for entry in entries {
                if scored {
                    commands.number(keys::score(index, *entry));
                }
                commands.word(keys::member(index, *entry));
            }
        }
    }
}
