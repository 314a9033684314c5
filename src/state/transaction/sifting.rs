//! Reads crowded indexes through what is remembered of them: shortlists and floors.

use super::{PAGE, Transaction};
use crate::{
    engine::InstanceId,
    feel::Text,
    state::{Level, Row, Sieve, View},
    store::{Entry, Index},
};

/// With fewer carriers, a list would cost more than it spares.
pub const CROWD: usize = 4;

impl Transaction<'_> {
    /// The running instances after `after` that carry a tag, oldest first.
    pub fn carriers(&mut self, tag: &Text, after: InstanceId, limit: usize) -> Vec<InstanceId> {
        let entries = self.entries(&Index::Tag(tag.clone()), (after > 0).then_some(Entry(after, 0, 0)), limit);
        entries.into_iter().map(|entry| entry.0).collect()
    }

    /// As [`Self::carriers`], without those that are known to fail the sieve. Any of the rest may fail it too, or have
    /// lost the tag: check them, and [`Self::strike`] those.
    pub fn sift(&mut self, tag: &Text, sieve: Sieve, after: InstanceId, limit: usize) -> Vec<InstanceId> {
        let listed = self.cache.shortlists.read(tag, sieve, after, limit);
        let is_listed = listed.is_some();
        let (mut ids, through) = listed.unwrap_or_default();
        if ids.len() < limit && through < InstanceId::MAX {
            let wanted = limit - ids.len();
            let further = self.carriers(tag, after.max(through), wanted);
            // A list grows only without a gap.
            if after <= through && (is_listed || further.len() >= CROWD) {
                let through = further.get(wanted - 1).copied().unwrap_or(InstanceId::MAX);
                self.cache.shortlists.extend(tag, sieve, &further, through);
            }
            ids.extend(further);
        }
        ids
    }

    /// As [`Self::sift`], newest first.
    pub fn sift_back(&mut self, tag: &Text, sieve: Sieve, before: InstanceId, limit: usize) -> Vec<InstanceId> {
        self.cache.shortlists.read_back(tag, sieve, before, limit).unwrap_or_else(|| {
            self.sift(tag, sieve, 0, usize::MAX).into_iter().rev().filter(|id| *id < before).take(limit).collect()
        })
    }

    pub fn strike(&mut self, tag: &Text, sieve: Sieve, ids: Vec<InstanceId>) {
        if !ids.is_empty() {
            self.cache.shortlists.strike(tag, sieve, ids);
        }
    }

    /// What [`Self::sift`] gives first, if that needs no read.
    pub fn sifted(&mut self, tag: &Text, sieve: Sieve, limit: usize) -> Option<Vec<InstanceId>> {
        let (ids, through) = self.cache.shortlists.read(tag, sieve, 0, limit)?;
        (ids.len() == limit || through == InstanceId::MAX).then_some(ids)
    }

    /// As [`Self::entries`], without those whose floor is known not to be under `ceiling`. Measure those that come with
    /// the lowest floor.
    pub fn under(&mut self, view: &View, ceiling: Level, after: Option<Entry>, limit: usize) -> Vec<Row> {
        let (mut found, mut from) = (Vec::new(), after);
        while let Err(through) = self.cache.floors.search(view, from, ceiling, limit, &mut found) {
            let further = self.entries(&view.0, through, PAGE);
            self.cache.floors.extend(view, &further, further.len() < PAGE);
            from = after.max(through);
        }
        found
    }
}
