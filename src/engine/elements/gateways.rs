//! Splitting: the flows that a token leaves by.

use crate::{
    engine::{
        HoldKind,
        holds::{Progress, Stuck},
        run::Run,
    },
    model::{FlowIx, Kind},
};
use smallvec::SmallVec;

type Flows = SmallVec<FlowIx, 4>;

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
                return Ok(SmallVec::from([ix]));
            }
            needs_default &= flow.condition.is_none() && !is_gateway;
            chosen.push(ix);
        }
        if let Some(default) = element.default_flow.filter(|_| needs_default) {
            chosen.insert(chosen.partition_point(|&flow| flow < default), default);
        }
        if chosen.is_empty() && !element.outgoing.is_empty() {
            let reason = format!("no condition on the flows from `{}` is true, and it has no default flow", element.id);
            return Err(Stuck::new(HoldKind::NoWayOut, reason));
        }
        Ok(chosen)
    }
}
