//! Leads from a message's internal id to its later journal entries, which only a buffered or a retried one has.
//!
//! Pairs of the two numbers are appended to packs in the order of the entries. A commit writes a pack or a few, and
//! none unless a message leaves the buffer or is retried. A search reads one small record where it would read a
//! hundred entries.

use crate::state::{State, names};

/// Pairs in a pack.
const PACK: u64 = 128;
/// Packs that a search reads at a time.
const STRETCH: usize = 64;

/// The message's internal id and the entry's number.
type Pair = [[u8; 8]; 2];

/// What one commit appends.
#[derive(Default)]
pub struct Sequels(Vec<Pair>);

impl Sequels {
    pub fn note(&mut self, message: u64, entry: u64) {
        self.0.push([message, entry].map(u64::to_le_bytes));
    }

    /// Keeps as many as the journal keeps entries, so none is lost before its entry.
    pub fn flush(&mut self, state: &mut State, journal_limit: u64) {
        if self.0.is_empty() {
            return;
        }
        let mut left = &self.0[..];
        while !left.is_empty() {
            let (key, filled) = (names::sequel_pack(state.totals.sequels / PACK), state.totals.sequels % PACK);
            let (added, rest) = left.split_at(left.len().min((PACK - filled) as usize));
            let known = if filled > 0 { state.store.bytes(&key).unwrap_or_default() } else { Default::default() };
            state.store.set(key, Some([&known[..], added.as_flattened().as_flattened()].concat().into()));
            state.totals.sequels += added.len() as u64;
            left = rest;
        }
        self.0.clear();
        while state.totals.first_sequel_pack < state.totals.sequels.saturating_sub(journal_limit) / PACK {
            state.store.delete(names::sequel_pack(state.totals.first_sequel_pack));
            state.totals.first_sequel_pack += 1;
        }
    }
}

/// The entries about a message that are newer than the entry `above`, oldest first. The journal may have let some go.
pub fn of(state: &mut State, message: u64, above: u64) -> Vec<u64> {
    let packs = (state.totals.first_sequel_pack..state.totals.sequels.div_ceil(PACK)).rev();
    let mut entries = Vec::new();
    'packs: for (place, pack) in packs.clone().enumerate() {
        if place % STRETCH == 0 {
            state.store.preload(packs.clone().skip(place).take(STRETCH).map(names::sequel_pack));
        }
        let bytes = state.store.bytes(&names::sequel_pack(pack)).unwrap_or_default();
        let pairs: &[Pair] = bytes.as_chunks().0.as_chunks().0;
        for [about, entry] in pairs.iter().rev().map(|pair| pair.map(u64::from_le_bytes)) {
            if entry <= above {
                break 'packs;
            }
            entries.extend((about == message).then_some(entry));
        }
    }
    entries.reverse();
    entries
}
