//! A page of a tag's carriers, without reading all of them.
//!
//! Redis keeps a tag as a plain set, which has no order. But a tag that is too large to read whole is a large share of
//! the running instances, so those are taken in their order and the set is asked about each.

use crate::{
    engine::{self, InstanceId},
    feel::Text,
    state::{State, roster::Roster},
    store::Glance,
};

/// The fewest and the most instances that are asked about at a time.
const PROBES: (usize, usize) = (256, 16_384);

/// The first `limit` running instances above `after` that carry the tag.
pub fn carriers(state: &mut State, tag: &Text, after: InstanceId, limit: usize) -> Vec<InstanceId> {
    let found = match state.store.glance(tag, after, limit) {
        Glance::Page(ids) => Some(ids),
        // Where the carriers lie far ahead, reading all is cheaper than asking on.
        Glance::Unordered { size } => probe(state, tag, after, limit, size / 2),
    };
    found.unwrap_or_else(|| state.store.carriers(tag, after, limit))
}

/// `None` if it would have to ask about more than `budget` instances.
fn probe(state: &mut State, tag: &Text, mut after: InstanceId, limit: usize, mut budget: usize) -> Option<Vec<u64>> {
    let (mut found, mut count) = (Vec::new(), limit.clamp(PROBES.0, PROBES.1));
    loop {
        budget = budget.checked_sub(count)?;
        let rosters = engine::State::ALL.iter().filter(|it| it.is_running()).map(|it| Roster::state(*it));
        let mut running: Vec<_> = rosters.flat_map(|roster| roster.page(&mut state.store, after, count)).collect();
        running.sort_unstable();
        running.dedup();
        running.truncate(count);
        found.extend(state.store.carrying(tag, &running));
        match running.last() {
            Some(last) if found.len() < limit && running.len() == count => after = *last,
            _ => break,
        }
        count = (count * 2).min(PROBES.1);
    }
    found.truncate(limit);
    Some(found)
}
