//! What an instance has open, by element. A large instance keeps an index of it; a small one simply looks.

use super::{Instance, JobState, Purpose};
use crate::{engine::Wait, model::ElementIx};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default)]
pub struct Census {
    by_id: BTreeMap<u64, ElementIx>,
    by_element: BTreeSet<(ElementIx, u64)>,
}

impl Instance {
    /// An element for each open event that a message, timer or signal can trigger, and for each offered job; oldest first.
    pub fn waiting(&self) -> Vec<ElementIx> {
        let mut open: SmallVec<_, 4> = self.open().collect();
        open.sort_unstable();
        open.into_iter().map(|(_, element)| element).collect()
    }

    /// The elements of [`Self::waiting`], each once, in the order of the model.
    pub fn waiting_elements(&self) -> SmallVec<ElementIx, 4> {
        let Some(log) = &self.live.log else {
            let mut elements = SmallVec::new();
            self.open().for_each(|(_, element)| elements.push(element));
            elements.sort_unstable();
            elements.dedup();
            return elements;
        };
        let first_from = |from| log.census.by_element.range((from, 0)..).next().map(|(element, _)| *element);
        std::iter::successors(first_from(0), |element| first_from(element + 1)).collect()
    }

    /// The open waits of one event, oldest first.
    pub fn waits_at(&self, event: ElementIx) -> impl Iterator<Item = &Wait> {
        let indexed = self.live.log.iter().flat_map(move |log| log.census.by_element.range((event, 0)..(event + 1, 0)));
        let unindexed = self.live.log.is_none().then(|| self.waits()).into_iter().flatten();
        indexed.filter_map(|(_, id)| self.wait(*id)).chain(unindexed.filter(move |wait| wait.element == event))
    }

    fn open(&self) -> impl Iterator<Item = (u64, ElementIx)> {
        let others = self.live.timers.keys().chain(self.live.jobs.keys());
        let waits = self.live.waits.iter().map(|(id, wait)| (*id, wait.element));
        waits.chain(others.filter_map(|&id| Some((id, self.shown_at(id)?))))
    }

    fn shown_at(&self, id: u64) -> Option<ElementIx> {
        if let Some(wait) = self.wait(id) {
            Some(wait.element)
        } else if let Some(job) = self.live.jobs.get(&id) {
            (job.state == JobState::Offered).then(|| self.token(job.token).element)
        } else if let Purpose::Event { event, .. } = self.live.timers.get(&id)?.purpose {
            Some(event)
        } else {
            None
        }
    }

    pub(super) fn take_census(&mut self) {
        let by_id: BTreeMap<u64, ElementIx> = self.open().collect();
        let by_element = by_id.iter().map(|(id, element)| (*element, *id)).collect();
        if let Some(log) = &mut self.live.log {
            log.census = Census { by_id, by_element };
        }
    }

    /// Must follow every command.
    pub(in crate::engine) fn update_census(&mut self) {
        let Some(mut log) = self.live.log.take() else { return };
        let Census { by_id, by_element } = &mut log.census;
        for id in [self.live.waits.news(), self.live.timers.news(), self.live.jobs.news()].concat() {
            if let Some(element) = by_id.remove(&id) {
                by_element.remove(&(element, id));
            }
            if let Some(element) = self.shown_at(id) {
                by_id.insert(id, element);
                by_element.insert((element, id));
            }
        }
        self.live.log = Some(log);
    }
}
