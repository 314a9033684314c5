//! Where a partition's state lives. A store holds records, ordered indexes, counters and a journal, and knows
//! nothing of what they mean.

mod data;
mod fence;
pub mod file;
mod location;
mod memory;
mod ordered;
mod overlay;
pub mod redis;

pub use data::*;
pub use location::{Location, Roll};
pub use memory::{Contents, Memory};
pub use overlay::Overlay;

use crate::feel::Text;
use std::{cmp::Ordering, time::Duration};
use uuid::Uuid;

/// The layout of what is stored. A store that bears another number is refused.
pub const FORMAT: u32 = 4;

/// Our own infrastructure failed. Deliveries stay unacked, and the writer reconnects and reloads.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    #[error("the store is full: {0}")]
    Full(String),
    #[error("another worker owns this partition")]
    Fenced,
    /// Trying again cannot help: a newer format, damaged data, unsafe settings, wrong credentials.
    #[error("{0}")]
    Unusable(String),
}

/// Refuses a layout that is not ours. A store that is new bears 0.
fn check_format(found: u64) -> Result<(), Fault> {
    let way_out = match found.cmp(&FORMAT.into()) {
        Ordering::Greater => "run a newer correlay",
        Ordering::Less if found > 0 => "no release wrote that one, so start with a new store",
        _ => return Ok(()),
    };
    Err(Fault::Unusable(format!("the store has format {found}, and this correlay has format {FORMAT}: {way_out}")))
}

/// Reads committed state. Anyone may, with or without the lease.
pub trait Reader: Send {
    /// Answers all of `reads` in one round trip.
    fn read(&mut self, reads: &Reads) -> Result<Found, Fault>;

    /// A hint that a batch has read all that it could foresee, and will now compute for a while.
    fn foreseen(&mut self) {}

    /// The first `limit` instances above `after` in a tag's set. It is for queries: the writer caches a tag whole.
    fn glance(&mut self, tag: &Text, after: u64, limit: usize) -> Result<Glance, Fault> {
        Ok(Glance::cut(whole_tag(self, tag)?, after, limit))
    }

    /// Those of `instances` that are in a tag's set.
    fn carrying(&mut self, tag: &Text, instances: &[u64]) -> Result<Vec<u64>, Fault> {
        let all = whole_tag(self, tag)?;
        Ok(instances.iter().copied().filter(|id| all.binary_search(&Entry(*id, 0, 0)).is_ok()).collect())
    }

    /// Ordered by name.
    fn counters(&mut self, group: Counters) -> Result<Vec<(Text, i64)>, Fault>;

    /// Up to `limit` journal entries whose number is at most `from`, newest first.
    fn journal(&mut self, from: u64, limit: usize) -> Result<Vec<JournalEntry>, Fault>;

    /// Who holds the lease now.
    fn owner(&mut self) -> Result<Option<Owner>, Fault>;
}

fn whole_tag(reader: &mut (impl Reader + ?Sized), tag: &Text) -> Result<Vec<Entry>, Fault> {
    let pages = vec![Page { index: Index::Tag(tag.clone()), after: None, limit: usize::MAX }];
    Ok(reader.read(&Reads { records: Vec::new(), pages })?.pages.pop().unwrap_or_default())
}

/// One term of one worker as a partition's writer.
#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub id: Uuid,
    /// For operators: host, process id and HTTP address.
    pub label: String,
}

/// The one writer's view of a partition.
pub trait Store: Reader {
    /// Takes the lease if it is free or already `owner`'s, or extends it, for `term`. Gives the number of the last
    /// commit, or `None` if another holds the lease. Once a new owner has it, no commit of an earlier one can land.
    fn lease(&mut self, owner: &Owner, term: Duration) -> Result<Option<u64>, Fault>;

    /// Frees the lease if `owner` holds it.
    fn release(&mut self, owner: &Owner) -> Result<(), Fault>;

    /// Applies all of `writes` or none, if `owner` was the last to take the lease and `number` follows the last commit.
    /// `Ok` means that they survive a crash. After `Unreachable` they may or may not have landed; sending the same
    /// commit again is safe, and tells. Any other commit, a different one with the last number too, is `Fenced`.
    fn commit(&mut self, owner: &Owner, number: u64, writes: &Writes) -> Result<(), Fault>;

    /// A reader that answers during a commit, if the store can do both at once.
    fn beside(&self) -> Option<Box<dyn Reader>> {
        None
    }
}
