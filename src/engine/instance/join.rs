//! The tokens that wait at a joining gateway, and which of a scope's joins are worth another try.

use crate::model::{ElementIx, FlowIx};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Join {
    /// How many wait at the end of each flow; never zero.
    pub marks: BTreeMap<FlowIx, u32>,
    /// The flow that held the join up when it was last tried. It decides only where the next try begins.
    pub awaited: FlowIx,
}

impl Join {
    pub fn mark(&mut self, flow: FlowIx) {
        let count = self.marks.entry(flow).or_default();
        *count = count.saturating_add(1);
    }

    pub fn take_one_of_each(&mut self) {
        self.marks.retain(|_, count| {
            *count = count.saturating_sub(1);
            *count > 0
        });
    }

    /// All of the gateway's flows, from the awaited one on, so that a try does not pass again what the last has passed.
    pub fn in_turn(&self, incoming: &[FlowIx]) -> impl Iterator<Item = FlowIx> {
        let (passed, ahead) = incoming.split_at(incoming.partition_point(|&flow| flow < self.awaited));
        ahead.iter().chain(passed).copied()
    }
}

/// An inclusive join that has to wait watches one element whose token could still reach it. It cannot go on before
/// that element is empty, so a step tries only the joins that it may have freed.
#[derive(Debug, Clone, Default)]
pub struct Lookout {
    /// An element, and a gateway that watches it or once did.
    watchers: BTreeSet<(ElementIx, ElementIx)>,
    pub stirred: BTreeSet<ElementIx>,
}

impl Lookout {
    pub fn watch(&mut self, element: ElementIx, gateway: ElementIx) {
        self.watchers.insert((element, gateway));
    }

    pub fn emptied(&mut self, element: ElementIx) {
        let watchers = self.watchers.extract_if((element, 0)..=(element, ElementIx::MAX), |_| true);
        self.stirred.extend(watchers.map(|(_, gateway)| gateway));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_order_of_arrival_a_flow_is_looked_at_a_few_times() {
        let incoming = Vec::from_iter(0..1_000);
        let mut shuffled = incoming.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        for arrivals in [incoming.clone(), incoming.iter().copied().rev().collect(), shuffled] {
            let (mut join, mut looks) = (Join::default(), 0);
            for flow in arrivals {
                join.mark(flow);
                let awaited = join.in_turn(&incoming).inspect(|_| looks += 1).find(|at| !join.marks.contains_key(at));
                assert_eq!(awaited.is_none(), join.marks.len() == incoming.len());
                join.awaited = awaited.unwrap_or_default();
            }
            assert!(looks <= 3 * incoming.len(), "{looks}");
        }
    }
}
