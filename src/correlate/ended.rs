//! Finds finished instances by their last tags.
//!
//! A set for each tag would cost every instance two more writes. Instead, hashes of the tags are appended to packs in
//! the order in which instances end: a commit writes a pack or a few, and a search reads some hundreds at most.

use crate::{
    engine::{Instance, InstanceId},
    state::{State, names},
};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// Instances in a pack.
const PACK: u64 = 256;
/// The tags of one instance by which it can be found.
const MOST_TAGS: usize = 16;

/// What one commit appends, by pack: 4 bytes of a tag's hash and 8 of the instance's id, for each tag.
#[derive(Default)]
pub struct Endings(BTreeMap<u64, Vec<u8>>);

impl Endings {
    pub fn note(&mut self, state: &mut State, instance: &Instance) {
        for tag in instance.tags.iter().take(MOST_TAGS) {
            let pack = self.0.entry(state.totals.ended / PACK).or_default();
            pack.extend(hash(tag).into_iter().chain(instance.id.to_le_bytes()));
        }
        state.totals.ended += 1;
    }

    pub fn flush(&mut self, state: &mut State) {
        for (pack, added) in std::mem::take(&mut self.0) {
            let key = names::ended_pack(pack);
            let known = state.store.bytes(&key).unwrap_or_default();
            state.store.set(key, Some([&known[..], &added].concat().into()));
        }
    }
}

/// Call this after each finished instance that is forgotten: the last one of a pack takes the pack along.
pub fn forget_one(state: &mut State) {
    let forgotten = state.totals.ended.saturating_sub(state.totals.finished);
    if forgotten > 0 && (forgotten.is_multiple_of(PACK) || state.totals.finished == 0) {
        state.store.delete(names::ended_pack((forgotten - 1) / PACK));
    }
}

/// The finished instances that may have had this tag, oldest first. The caller checks each.
pub fn candidates(state: &mut State, tag: &str) -> Vec<InstanceId> {
    let packs = state.totals.ended.saturating_sub(state.totals.finished) / PACK..=state.totals.ended / PACK;
    state.store.preload(packs.clone().map(names::ended_pack));
    let (wanted, mut ids) = (hash(tag), Vec::new());
    for pack in packs.filter_map(|pack| state.store.bytes(&names::ended_pack(pack))) {
        let entries = pack.as_chunks::<12>().0.iter().filter(|entry| entry.starts_with(&wanted));
        ids.extend(entries.filter_map(|entry| entry.last_chunk().copied().map(u64::from_le_bytes)));
    }
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn hash(tag: &str) -> [u8; 4] {
    (xxh3_64(tag.as_bytes()) as u32).to_le_bytes()
}
