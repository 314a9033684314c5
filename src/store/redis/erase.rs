//! Walks all the keys of a partition. Only maintenance does; serving never scans.

use super::{
    Partition,
    commands::{CHUNK, Commands},
    keys::{self, Name},
};
use crate::store::{Entry, Fault, Index, IndexChange, Key, Page, Reader, Reads, Space, Visit, Writes};
use redis::FromRedisValue;

impl Partition {
    pub fn scan(&mut self, visit: Visit) -> Result<(), Fault> {
        self.walk_keys(|this, names| {
            let instances = names.iter().filter_map(|name| keys::instance_named(name));
            let indexes = names.iter().filter_map(|name| keys::index_named(name));
            let records = instances.map(|id| Key::new(Space::Instance, id)).collect();
            this.copy(Reads { records, pages: indexes.map(|index| page(index, None)).collect() }, visit)
        })?;
        for space in keys::hashed_spaces() {
            let ask = |commands: &mut Commands, cursor| {
                commands.command("HSCAN", 4).key(Name::Records(space)).number(cursor).word("COUNT").number(CHUNK);
            };
            self.walk(ask, |_, fields: Vec<(String, Vec<u8>)>| {
                let records = fields.into_iter().map(|(name, value)| (Key::new(space, name), Some(value.into())));
                visit(Writes { records: records.collect(), ..Writes::default() })
            })?;
        }
        Ok(())
    }

    pub fn erase(&mut self) -> Result<(), Fault> {
        self.walk_keys(|this, names| {
            this.0.run(|master, commands| {
                let prefix = commands.prefix().to_owned();
                for name in &names {
                    commands.command("UNLINK", 1).joined(&[prefix.as_bytes(), name.as_bytes()]);
                }
                master.node.exchange(commands).map(drop)
            })
        })
    }

    /// Visits what `reads` finds, and then the rest of each index.
    fn copy(&mut self, mut reads: Reads, visit: Visit) -> Result<(), Fault> {
        while !reads.records.is_empty() || !reads.pages.is_empty() {
            let found = self.read(&reads)?;
            let Reads { records, pages } = std::mem::take(&mut reads);
            let mut writes = Writes { records: records.into_iter().zip(found.records).collect(), ..Writes::default() };
            for (asked, add) in pages.into_iter().zip(found.pages) {
                if add.len() == asked.bounds().1 {
                    reads.pages.push(page(asked.index.clone(), add.last().copied()));
                }
                writes.indexes.push(IndexChange { index: asked.index, add, remove: Vec::new() });
            }
            visit(writes)?;
        }
        Ok(())
    }

    /// Gives the keys without their prefix, each once within a piece.
    fn walk_keys(&mut self, mut visit: impl FnMut(&mut Self, Vec<String>) -> Result<(), Fault>) -> Result<(), Fault> {
        let prefix = self.0.run(|_, commands| Ok(commands.prefix().to_owned()))?;
        let pattern = prefix.chars().fold(String::new(), |mut pattern, letter| {
            pattern.extend("*?[]\\".contains(letter).then_some('\\').into_iter().chain([letter]));
            pattern
        }) + "*";
        let ask = |commands: &mut Commands, cursor| {
            commands.command("SCAN", 5).number(cursor).word("MATCH").word(&pattern).word("COUNT").number(CHUNK);
        };
        self.walk(ask, |this, keys: Vec<String>| {
            let mut names: Vec<_> = keys.iter().filter_map(|key| key.strip_prefix(&prefix)).map(Into::into).collect();
            names.sort_unstable();
            names.dedup();
            visit(this, names)
        })
    }

    /// Follows a cursor to its end. A cursor means nothing to another server, so a change of master is a fault.
    fn walk<T: FromRedisValue>(
        &mut self,
        ask: impl Fn(&mut Commands, u64),
        mut visit: impl FnMut(&mut Self, Vec<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut cursor, mut server) = (0, None);
        loop {
            let (next, items) = self.0.run(|master, commands| {
                let node = &mut master.node;
                let connection: u64 = node.ask(&["CLIENT", "ID"])?;
                if *server.get_or_insert((connection, node.address.clone())) != (connection, node.address.clone()) {
                    return Err(node.unreachable("was lost during a scan: start it again"));
                }
                // Fails while the slot is elsewhere or on its way, which SCAN would not notice.
                commands.command("EXISTS", 1).key(Name::Nothing);
                ask(commands, cursor);
                node.call::<(u64, Vec<T>)>(commands)
            })?;
            visit(self, items)?;
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }
}

fn page(index: Index, after: Option<Entry>) -> Page {
    Page { index, after, limit: CHUNK }
}
