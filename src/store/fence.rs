//! Who may commit, and which commit comes next: the rules that every store applies.

use super::{Fault, Owner, Writes};
use crate::Millis;
use std::{hash::BuildHasher, time::Duration};

/// Identifies a commit. The digest tells a commit that is sent again from another with the same number, which a
/// writer makes if it reloads while its earlier commit is still on its way.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Stamp {
    pub number: u64,
    pub digest: u64,
}

impl Stamp {
    pub fn of(number: u64, writes: &Writes) -> Self {
        Self { number, digest: foldhash::quality::FixedState::default().hash_one(writes) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Admission {
    Apply,
    AlreadyApplied,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Fence {
    /// The last to take the lease. It may commit even after `until`, as long as no other has taken over.
    pub taker: Option<Owner>,
    pub until: Millis,
    pub last: Stamp,
}

impl Fence {
    pub fn holder(&self, now: Millis) -> Option<&Owner> {
        self.taker.as_ref().filter(|_| now < self.until)
    }

    pub fn lease(&mut self, owner: &Owner, term: Duration, now: Millis) -> Option<u64> {
        if self.holder(now).is_some_and(|holder| holder.id != owner.id) {
            return None;
        }
        self.taker = Some(owner.clone());
        self.until = now.saturating_add_unsigned(term.as_millis() as u64);
        Some(self.last.number)
    }

    pub fn release(&mut self, owner: &Owner) {
        if self.was_taken_by(owner) {
            self.until = Millis::MIN;
        }
    }

    pub fn admit(&self, owner: &Owner, stamp: Stamp) -> Result<Admission, Fault> {
        match self.was_taken_by(owner) {
            true if stamp.number == self.last.number + 1 => Ok(Admission::Apply),
            true if stamp == self.last => Ok(Admission::AlreadyApplied),
            _ => Err(Fault::Fenced),
        }
    }

    fn was_taken_by(&self, owner: &Owner) -> bool {
        self.taker.as_ref().is_some_and(|taker| taker.id == owner.id)
    }
}
