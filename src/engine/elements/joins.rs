//! Parallel and inclusive gateways that wait for several flows.

use crate::{
    engine::{instance::Phase, run::Run, step::Data},
    model::{ElementIx, FlowIx, Kind, Process, Throw},
};
use std::collections::BTreeSet;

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
            self.retry_inclusive_joins(scope);
        }
        true
    }

    /// An inclusive join also goes on when the last token that could have reached it goes elsewhere.
    pub(super) fn retry_inclusive_joins(&mut self, scope: u64) {
        let gateways = self.token(scope).rare.iter().flat_map(|rare| rare.joins.keys().copied());
        let is_inclusive = |&gateway: &ElementIx| matches!(self.process.element(gateway).kind, Kind::InclusiveGateway);
        for gateway in gateways.filter(is_inclusive).collect::<Vec<_>>() {
            self.fire_join(scope, gateway);
        }
    }

    fn fire_join(&mut self, scope: u64, gateway: ElementIx) -> bool {
        let Some(join) = self.token(scope).join(gateway) else { return false };
        let (awaited_before, awaited) = (join.awaited, self.awaited_flow(scope, gateway));
        // To borrow the scope for a change is to store it again.
        if awaited == Some(awaited_before) {
            return false;
        }
        let joins = &mut self.token_mut(scope).rare_mut().joins;
        let join = joins.entry(gateway).or_default();
        if let Some(flow) = awaited {
            join.awaited = flow;
            return false;
        }
        join.take_one_of_each();
        if join.marks.is_empty() {
            joins.remove(&gateway);
        }
        self.arrive(scope, gateway, None, Data::None);
        true
    }

    /// A flow without a mark that the join has to wait for: at an inclusive one, only if a token can still take it.
    fn awaited_flow(&self, scope: u64, gateway: ElementIx) -> Option<FlowIx> {
        let (scope, element) = (self.token(scope), self.process.element(gateway));
        let join = scope.join(gateway)?;
        let mut unmarked = join.in_turn(&element.incoming).filter(|flow| !join.marks.contains_key(flow));
        if !matches!(element.kind, Kind::InclusiveGateway) {
            return unmarked.next();
        }
        let about_to_arrive = scope.children_at(gateway).find_map(|id| match self.token(id).phase {
            Phase::Arrived(flow) => flow.filter(|flow| !join.marks.contains_key(flow)),
            _ => None,
        });
        let has_token = |element| scope.children_at(element).next().is_some() || scope.join(element).is_some();
        let mut searched = BTreeSet::from([gateway]);
        about_to_arrive.or_else(|| unmarked.find(|&flow| is_any_upstream(self.process, flow, &mut searched, has_token)))
    }
}

/// Whether an element is `wanted` from which `flow` can be reached without passing one that was `searched` before.
fn is_any_upstream(
    process: &Process,
    flow: FlowIx,
    searched: &mut BTreeSet<ElementIx>,
    wanted: impl Fn(ElementIx) -> bool,
) -> bool {
    let mut pending = vec![process.flow(flow).source];
    while let Some(ix) = pending.pop() {
        if !searched.insert(ix) {
            continue;
        } else if wanted(ix) {
            return true;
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
    false
}
