//! Splitting and joining.

use crate::{
    engine::{
        HoldKind,
        holds::{Progress, Stuck},
        instance::Phase,
        run::Run,
        step::Data,
    },
    model::{ElementIx, FlowIx, Kind, Process, Throw},
};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeSet;

type Flows = SmallVec<[FlowIx; 4]>;

impl Run<'_> {
    /// The flows that a token leaves by. Conditions on an activity's flows work as at an inclusive gateway.
    pub(in crate::engine) fn choose_flows(&self, token: u64) -> Progress<Flows> {
        let element = self.element(token);
        let is_gateway = matches!(element.kind, Kind::ExclusiveGateway | Kind::InclusiveGateway);
        let (mut chosen, mut needs_default) = (Flows::new(), true);
        for &ix in element.outgoing.iter().filter(|&&flow| Some(flow) != element.default_flow) {
            let flow = self.process.flow(ix);
            if let Some(condition) = flow.condition.as_ref().filter(|_| !matches!(element.kind, Kind::ParallelGateway))
                && !self.truth(
                    format_args!("the condition of the flow `{}`", flow.id),
                    condition,
                    &self.scope(token),
                )?
            {
                continue;
            }
            if matches!(element.kind, Kind::ExclusiveGateway) {
                return Ok(smallvec![ix]);
            }
            needs_default &= flow.condition.is_none() && !is_gateway;
            chosen.push(ix);
        }
        if let Some(default) = element.default_flow.filter(|_| needs_default) {
            let is_taken = |flow: &FlowIx| *flow == default || chosen.contains(flow);
            return Ok(element.outgoing.iter().copied().filter(is_taken).collect());
        }
        if chosen.is_empty() && !element.outgoing.is_empty() {
            let reason = format!("no condition on the flows from `{}` is true, and it has no default flow", element.id);
            return Err(Stuck::new(HoldKind::NoWayOut, reason));
        }
        Ok(chosen)
    }

    /// Turns a token that came by a flow into a mark on that flow; `false` for one that the join itself has made.
    pub(in crate::engine) fn join(&mut self, token: u64) -> bool {
        let current = self.token(token);
        let (Phase::Arrived(Some(flow)), scope, gateway) = (&current.phase, current.parent, current.element) else {
            return false;
        };
        let flow = *flow;
        *self.token_mut(scope).rare_mut().joins.entry(flow).or_default() += 1;
        self.discard(token);
        if !self.fire_join(scope, gateway) {
            self.retry_inclusive_joins(scope);
        }
        true
    }

    /// An inclusive join also goes on when the last token that could have reached it goes elsewhere.
    pub(super) fn retry_inclusive_joins(&mut self, scope: u64) {
        let marks = self.token(scope).rare.iter().flat_map(|rare| rare.joins.keys());
        let gateways = marks.map(|&flow| self.process.flow(flow).target);
        let is_inclusive = |&gateway: &ElementIx| matches!(self.process.element(gateway).kind, Kind::InclusiveGateway);
        for gateway in gateways.filter(is_inclusive).collect::<BTreeSet<_>>() {
            self.fire_join(scope, gateway);
        }
    }

    fn fire_join(&mut self, scope: u64, gateway: ElementIx) -> bool {
        let element = self.process.element(gateway);
        let is_marked =
            |flow: &FlowIx| self.token(scope).rare.as_ref().is_some_and(|rare| rare.joins.contains_key(flow));
        let is_ready = match element.kind {
            Kind::InclusiveGateway => {
                let empty: Flows = element.incoming.iter().copied().filter(|flow| !is_marked(flow)).collect();
                empty.len() < element.incoming.len() && !self.may_still_arrive(scope, gateway, &empty)
            }
            _ => element.incoming.iter().all(is_marked),
        };
        if is_ready {
            self.instance.token_mut(scope).rare_mut().joins.retain(|flow, count| {
                *count -= u32::from(self.process.flow(*flow).target == gateway);
                *count > 0
            });
            self.arrive(scope, gateway, None, Data::None);
        }
        is_ready
    }

    /// Whether a token of the scope has a path to one of the `empty` flows that does not lead through the gateway.
    fn may_still_arrive(&self, scope: u64, gateway: ElementIx, empty: &[FlowIx]) -> bool {
        let scope = self.token(scope);
        let is_on_empty_flow = |id| matches!(self.token(id).phase, Phase::Arrived(Some(flow)) if empty.contains(&flow));
        if scope.children_at(gateway).any(is_on_empty_flow) {
            return true;
        }
        let marks = scope.rare.iter().flat_map(|rare| rare.joins.keys());
        let joins: BTreeSet<_> =
            marks.map(|&flow| self.process.flow(flow).target).filter(|ix| *ix != gateway).collect();
        let has_token = |element| scope.children_at(element).next().is_some() || joins.contains(&element);
        (scope.has_own_flow() || !joins.is_empty()) && is_any_upstream(self.process, gateway, empty, has_token)
    }
}

/// Whether an element is `wanted` from which one of `flows` can be reached without passing `gateway`.
fn is_any_upstream(
    process: &Process,
    gateway: ElementIx,
    flows: &[FlowIx],
    wanted: impl Fn(ElementIx) -> bool,
) -> bool {
    let mut found = BTreeSet::new();
    let mut pending: Vec<ElementIx> = flows.iter().map(|&flow| process.flow(flow).source).collect();
    while let Some(ix) = pending.pop() {
        if ix == gateway || !found.insert(ix) {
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
