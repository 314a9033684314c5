//! Parallel and inclusive gateways that wait for several flows.

use crate::{
    engine::{instance::Phase, run::Run, step::Data},
    model::{ElementIx, FlowIx, Kind, Process, Throw},
};
use foldhash::HashSet;

impl Run<'_> {
    /// Turns a token that came by a flow into a mark on that flow; `false` for one that the join itself has made.
    pub(in crate::engine) fn join(&mut self, token: u64) -> bool {
        let current = self.token(token);
        let (&Phase::Arrived(Some(flow)), scope, gateway) = (&current.phase, current.parent, current.element) else {
            return false;
        };
        self.token_mut(scope).rare_mut().joins.entry(gateway).or_default().mark(flow);
        self.discard(token);
        if !self.fire_join(scope, gateway) {
            self.retry_joins(scope);
        }
        true
    }

    /// An inclusive join also goes on when the last token that could have reached it goes elsewhere, and any join when
    /// a migration has taken away the flows that it waited for.
    pub(super) fn retry_joins(&mut self, scope: u64) {
        let Some(rare) = &mut self.instance.unstored_mut(scope).rare else { return };
        let stirred = rare.lookout.as_mut().map(|lookout| std::mem::take(&mut lookout.stirred));
        rare.lookout.get_or_insert_default();
        for gateway in stirred.unwrap_or_else(|| rare.joins.keys().copied().collect()) {
            self.fire_join(scope, gateway);
        }
    }

    fn fire_join(&mut self, scope: u64, gateway: ElementIx) -> bool {
        let Some(join) = self.token(scope).join(gateway) else { return false };
        let (awaited_before, awaited) = (join.awaited, self.awaited(scope, gateway));
        if let Some((flow, watched)) = awaited {
            if let Some(lookout) = self.instance.unstored_mut(scope).lookout() {
                lookout.watch(watched, gateway);
            }
            // To borrow the scope for a change is to store it again.
            if flow != awaited_before {
                self.token_mut(scope).rare_mut().joins.entry(gateway).or_default().awaited = flow;
            }
            return false;
        }
        let rare = self.token_mut(scope).rare_mut();
        let join = rare.joins.entry(gateway).or_default();
        join.take_one_of_each();
        if join.marks.is_empty() {
            rare.joins.remove(&gateway);
        } else if let Some(lookout) = &mut rare.lookout {
            lookout.stirred.insert(gateway);
        }
        self.arrive(scope, gateway, None, Data::None);
        true
    }

    /// A flow without a mark that the join has to wait for: at an inclusive one, only if a token can still take it.
    /// With it comes the element of that token, or the gateway itself where only an arrival can change the answer.
    fn awaited(&self, scope: u64, gateway: ElementIx) -> Option<(FlowIx, ElementIx)> {
        let (scope, element) = (self.token(scope), self.process.element(gateway));
        let join = scope.join(gateway)?;
        let mut unmarked = join.in_turn(&element.incoming).filter(|flow| !join.marks.contains_key(flow));
        if !matches!(element.kind, Kind::InclusiveGateway) {
            return Some((unmarked.next()?, gateway));
        }
        let about_to_arrive = scope.children_at(gateway).find_map(|id| match self.token(id).phase {
            Phase::Arrived(Some(flow)) if !join.marks.contains_key(&flow) => Some((flow, gateway)),
            _ => None,
        });
        let mut searched = HashSet::from_iter([gateway]);
        let mut upstream = |flow| find_upstream(self.process, flow, &mut searched, |element| scope.occupies(element));
        about_to_arrive.or_else(|| unmarked.find_map(|flow| Some((flow, upstream(flow)?))))
    }
}

/// A `wanted` element from which `flow` can be reached without passing one that was `searched` before.
fn find_upstream(
    process: &Process,
    flow: FlowIx,
    searched: &mut HashSet<ElementIx>,
    wanted: impl Fn(ElementIx) -> bool,
) -> Option<ElementIx> {
    let mut pending = vec![process.flow(flow).source];
    while let Some(ix) = pending.pop() {
        if !searched.insert(ix) {
            continue;
        } else if wanted(ix) {
            return Some(ix);
        }
        let element = process.element(ix);
        pending.extend(element.incoming.iter().map(|&flow| process.flow(flow).source));
        match element.kind {
            Kind::Boundary { host, .. } => pending.push(host),
            Kind::Pass if element.incoming.is_empty() => {
                let links_here = |kind: &Kind| matches!(kind, Kind::Throw(Some(Throw::Link(target))) if *target == ix);
                let throws = (0..).zip(&process.elements).filter(|(_, other)| links_here(&other.kind));
                pending.extend(throws.map(|(throw, _)| throw));
            }
            _ => {}
        }
    }
    None
}
