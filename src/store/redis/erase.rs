//! Removes all the keys of a partition. Nothing else scans Redis.

use super::{Partition, commands::CHUNK, keys::Name};
use crate::store::Fault;

impl Partition {
    pub fn erase(&mut self) -> Result<(), Fault> {
        // After a lost connection the scan begins again, since its cursor means nothing to another server.
        self.0.run(|master, commands| {
            let escaped = |letter| "*?[]\\".contains(letter).then_some('\\').into_iter().chain([letter]);
            let pattern: String = commands.prefix().chars().flat_map(escaped).chain(['*']).collect();
            let mut cursor = 0;
            loop {
                // Fails while the slot is elsewhere or on its way, which SCAN would not notice.
                commands.command("EXISTS", 1).key(Name::Nothing);
                commands.command("SCAN", 5).number(cursor).word("MATCH").word(&pattern).word("COUNT").number(CHUNK);
                let keys: Vec<Vec<u8>>;
                (cursor, keys) = master.node.call::<(u64, _)>(commands)?;
                for key in keys {
                    commands.command("UNLINK", 1).word(key);
                }
                master.node.exchange(commands)?;
                if cursor == 0 {
                    return Ok(());
                }
            }
        })
    }
}
