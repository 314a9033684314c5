//! Reads a tag's carriers through its shortlists.

use super::Transaction;
use crate::{
    engine::InstanceId,
    feel::Text,
    state::Sieve,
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
}
