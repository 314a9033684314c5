//! Remembers which carriers of a crowded tag are worth a look, so that a message costs its receivers and not all who
//! share their tag. This is cache: the store knows nothing of it, and a list that is lost costs one more full look.

use super::Versions;
use crate::{
    engine::{Instance, InstanceId, State},
    feel::Text,
    model::ElementIx,
};
use foldhash::HashMap;
use std::collections::BTreeSet;

/// About what a list takes in memory, and each id in it.
const LIST_BYTES: usize = 400;
const ID_BYTES: usize = 16;

/// What is sought among a tag's carriers. Versions and processes are given by their positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sieve {
    /// At that event, or at the one with its id in an earlier version, from the number `since` on.
    WaitsAt {
        version: usize,
        event: ElementIx,
        since: u32,
    },
    Runs {
        process: usize,
    },
    IsSuspended {
        process: usize,
    },
}

impl Sieve {
    pub fn passes(self, instance: &Instance, versions: &Versions) -> bool {
        let (own, state) = (&instance.version, instance.state);
        match self {
            Self::WaitsAt { version, event, since } => {
                let event = own.counterpart(&versions.all()[version], event, since);
                state == State::Active && event.is_some_and(|event| instance.waits_at(event).next().is_some())
            }
            Self::Runs { process } => state.is_running() && own.process_position == process,
            Self::IsSuspended { process } => state == State::Suspended && own.process_position == process,
        }
    }
}

/// Holds every carrier up to `through` that passes its sieve, and perhaps some that no longer do.
#[derive(Default)]
struct List {
    ids: BTreeSet<InstanceId>,
    through: InstanceId,
    /// How many looks it spares at each use.
    struck: usize,
    /// How many it has spared, halved whenever room is short.
    worth: usize,
}

/// A list as it was before a change that the open transaction made.
struct Undo {
    tag: Text,
    sieve: Sieve,
    through: InstanceId,
    struck: Vec<InstanceId>,
}

#[derive(Default)]
pub(super) struct Shortlists {
    by_tag: HashMap<Text, HashMap<Sieve, List>>,
    undo: Vec<Undo>,
    /// An estimate on the high side.
    bytes: usize,
}

impl Shortlists {
    /// The ids after `after`, up to `limit`, and the id through which the list is complete. `None` without a list.
    pub fn read(
        &mut self,
        tag: &Text,
        sieve: Sieve,
        after: InstanceId,
        limit: usize,
    ) -> Option<(Vec<InstanceId>, InstanceId)> {
        let list = self.consult(tag, sieve)?;
        Some((list.ids.range(after + 1..).take(limit).copied().collect(), list.through))
    }

    /// The ids before `before`, newest first. `None` without a whole list.
    pub fn read_back(&mut self, tag: &Text, sieve: Sieve, before: InstanceId, limit: usize) -> Option<Vec<InstanceId>> {
        let list = self.consult(tag, sieve).filter(|list| list.through == InstanceId::MAX)?;
        Some(list.ids.range(..before).rev().take(limit).copied().collect())
    }

    fn consult(&mut self, tag: &Text, sieve: Sieve) -> Option<&List> {
        let list = self.by_tag.get_mut(tag)?.get_mut(&sieve)?;
        list.worth = list.worth.saturating_add(list.struck + 1);
        Some(list)
    }

    /// Adds the carriers that come next, which are all up to `through`.
    pub fn extend(&mut self, tag: &Text, sieve: Sieve, carriers: &[InstanceId], through: InstanceId) {
        let list = self.by_tag.entry(tag.clone()).or_default().entry(sieve).or_insert_with(|| {
            self.bytes += LIST_BYTES + tag.len();
            List::default()
        });
        self.undo.push(Undo { tag: tag.clone(), sieve, through: list.through, struck: Vec::new() });
        self.bytes += ID_BYTES * carriers.len();
        list.ids.extend(carriers);
        list.through = through;
    }

    pub fn strike(&mut self, tag: &Text, sieve: Sieve, mut struck: Vec<InstanceId>) {
        let Some(list) = self.by_tag.get_mut(tag).and_then(|lists| lists.get_mut(&sieve)) else { return };
        struck.retain(|id| list.ids.remove(id));
        list.struck += struck.len();
        list.worth = list.worth.saturating_add(struck.len());
        self.undo.push(Undo { tag: tag.clone(), sieve, through: list.through, struck });
    }

    /// Puts an instance on each list whose sieve it now passes. That needs no undoing: a list may hold too many.
    pub fn enlist(&mut self, instance: &Instance, versions: &Versions) {
        if self.by_tag.is_empty() {
            return;
        }
        for tag in &instance.tags {
            for (sieve, list) in self.by_tag.get_mut(tag).into_iter().flatten() {
                if instance.id <= list.through && sieve.passes(instance, versions) && list.ids.insert(instance.id) {
                    self.bytes += ID_BYTES;
                }
            }
        }
    }

    /// What was learnt so far stands.
    pub fn keep(&mut self) {
        self.undo.clear();
    }

    /// Forgets what was learnt since [`Self::keep`].
    pub fn roll_back(&mut self) {
        for Undo { tag, sieve, through, struck } in self.undo.drain(..).rev() {
            if let Some(list) = self.by_tag.get_mut(&tag).and_then(|lists| lists.get_mut(&sieve)) {
                list.struck -= struck.len();
                list.ids.extend(struck);
                if std::mem::replace(&mut list.through, through) > through {
                    list.ids.split_off(&(through + 1));
                }
            }
        }
    }

    /// Past `bytes`, drops the lists that have spared least, until there is room to grow again.
    pub fn shrink_to(&mut self, bytes: usize) {
        if self.bytes <= bytes {
            return;
        }
        let size = |tag: &Text, list: &List| LIST_BYTES + tag.len() + ID_BYTES * list.ids.len();
        loop {
            self.bytes = self.by_tag.iter().flat_map(|(tag, lists)| lists.values().map(|list| size(tag, list))).sum();
            if self.bytes <= bytes / 4 * 3 {
                return;
            }
            self.by_tag.retain(|_, lists| {
                lists.retain(|_, list| {
                    list.worth /= 2;
                    list.worth > 0
                });
                !lists.is_empty()
            });
        }
    }
}
