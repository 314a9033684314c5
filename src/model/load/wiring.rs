//! What joins elements: sequence flows, boundary events, compensation, replies and scopes; and the rules for each.

use super::{
    graph::is_activity,
    process::Loader,
    reader::{Loaded, Node, Written},
};
use crate::feel::{Expression, Value};
use crate::model::{
    Container, Element, ElementIx, Flow, FlowIx, Kind, Throw, Trigger,
    xml::{self, bpmn_name},
};
use std::collections::{BTreeMap, BTreeSet};

impl<'a> Loader<'_, 'a> {
    pub fn flows(&self, elements: &mut [Element]) -> Vec<Flow> {
        let mut flows = Vec::with_capacity(self.graph.flows.len());
        for &(node, scope) in &self.graph.flows {
            let Ok(mut flow) = self.flow(node, scope) else { continue };
            let ix = flows.len() as FlowIx;
            let source = &mut elements[flow.source as usize];
            source.outgoing.push(ix);
            if self.default_of(flow.source).is_some_and(|default| flow.id == default.text()) {
                source.default_flow = Some(ix);
                // BPMN and Camunda agree that a default flow's condition does not count.
                flow.condition = None;
            }
            elements[flow.target as usize].incoming.push(ix);
            flows.push(flow);
        }
        flows
    }

    fn flow(&self, node: Node<'a>, scope: Option<ElementIx>) -> Loaded<Flow> {
        let reader = self.reader;
        let end = |name| self.graph.resolve_in(reader, &reader.required(node, name)?, scope);
        let (source, target, condition) =
            (end("sourceRef"), end("targetRef"), reader.child_expression(node, "conditionExpression"));
        let (source, target) = (source?, target?);
        let from = bpmn_name(self.graph.node(source));
        if matches!(condition, Ok(Some(_))) && matches!(from, "parallelGateway" | "eventBasedGateway") {
            reader.refuse(
                node,
                format!("a flow out of a `{from}` cannot have a condition"),
                "use an exclusive or inclusive gateway",
            );
        }
        // After a syntax error a stand-in keeps the flow conditional, so that no second problem follows from the first.
        let condition = condition.unwrap_or(Some(Expression::constant(Value::Null)));
        Ok(Flow { id: xml::value(node, "id").unwrap_or_default().into(), source, target, condition })
    }

    fn default_of(&self, ix: ElementIx) -> Option<Written<'a>> {
        let node = self.graph.node(ix);
        let may_choose = is_activity(node) || matches!(bpmn_name(node), "exclusiveGateway" | "inclusiveGateway");
        may_choose.then(|| self.reader.attribute(node, "default")).flatten()
    }

    /// Joins the elements, checks each in its surroundings, and gives the process's own container.
    pub fn wire(&self, process: Node<'a>, elements: &mut [Element], flows: &[Flow]) -> Container {
        let mut scopes: BTreeMap<Option<ElementIx>, Container> = BTreeMap::new();
        let associated = self.associations(process);
        for ix in 0..elements.len() as ElementIx {
            let scope = scopes.entry(self.graph.parent(ix)).or_default();
            match elements[ix as usize].kind {
                _ if bpmn_name(self.graph.node(ix)) == "startEvent" => scope.starts.push(ix),
                Kind::SubProcess { is_handler: true, .. } => scope.handlers.push(ix),
                Kind::Boundary { host, ref trigger, .. } => {
                    if matches!(trigger, Trigger::Compensation) {
                        self.attach_compensation(ix, host, associated.get(&ix).map_or(&[], Vec::as_slice), elements);
                    }
                    elements[host as usize].boundaries.push(ix);
                }
                Kind::Throw(Some(Throw::Message { reply_to: Some(request), .. }))
                | Kind::End(Some(Throw::Message { reply_to: Some(request), .. })) => {
                    self.mark_request(ix, request, elements)
                }
                _ => {}
            }
        }
        for ix in (0..elements.len() as ElementIx).filter(|ix| !self.refused.contains(ix)) {
            self.check_flows(ix, elements, flows);
            self.check_distinct_codes(elements[ix as usize].boundaries.iter().copied(), elements);
        }
        for (&scope, container) in &scopes {
            let starts = container.handlers.iter().filter_map(|handler| scopes.get(&Some(*handler))?.starts.first());
            self.check_distinct_codes(starts.copied(), elements);
            let mut plain = container.starts.iter().filter(|&&start| {
                scope.is_some() || matches!(elements[start as usize].kind, Kind::Start { trigger: None, .. })
            });
            if let Some(&second) = plain.nth(1) {
                let what = if scope.is_some() {
                    "a sub-process has one start event"
                } else {
                    "a process has at most one plain start event"
                };
                self.reader.refuse(self.graph.node(second), what, "keep one, and branch with a gateway");
            }
        }
        for (element, ix) in elements.iter_mut().zip(0..) {
            if let Kind::SubProcess { body, .. } = &mut element.kind {
                *body = self.container(self.graph.node(ix), scopes.remove(&Some(ix)));
            }
        }
        self.container(process, scopes.remove(&None))
    }

    fn container(&self, node: Node<'a>, container: Option<Container>) -> Container {
        let container = container.unwrap_or_default();
        if container.starts.is_empty() {
            let or_skip =
                if bpmn_name(node) == "process" { ", or mark the process isExecutable=\"false\"" } else { "" };
            self.reader.refuse(node, "it has no start event", format!("add one{or_skip}"));
        }
        Container { data_objects: self.data_objects(node), ..container }
    }

    /// The elements that associations join each element to, in either direction. Modelers put an association in
    /// any scope, or in the collaboration.
    fn associations(&self, process: Node<'a>) -> BTreeMap<ElementIx, Vec<ElementIx>> {
        let mut joined: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in self.reader.loose_associations.iter().copied().chain(process.descendants()) {
            let end = |name| self.graph.find(xml::value(node, name)?);
            if bpmn_name(node) == "association"
                && let (Some(source), Some(target)) = (end("sourceRef"), end("targetRef"))
            {
                joined.entry(source).or_default().push(target);
                joined.entry(target).or_default().push(source);
            }
        }
        joined
    }

    fn attach_compensation(
        &self,
        event: ElementIx,
        host: ElementIx,
        associated: &[ElementIx],
        elements: &mut [Element],
    ) {
        let node = self.graph.node(event);
        match *associated {
            [handler]
                if handler != host
                    && is_activity(self.graph.node(handler))
                    && self.graph.parent(handler) == self.graph.parent(event) =>
            {
                let element = &elements[handler as usize];
                if !element.incoming.is_empty() || !element.outgoing.is_empty() {
                    self.reader.refuse(
                        self.graph.node(handler),
                        "a compensation handler cannot have sequence flows",
                        "remove them",
                    );
                }
                if elements[host as usize].compensation_handler.replace(handler).is_some() {
                    self.reader.refuse(node, "its activity already has a compensation event", "keep one");
                }
            }
            _ => {
                let help = "join it by an association to one activity of its scope that has isForCompensation=\"true\"";
                self.reader.refuse(node, "it needs exactly one compensation handler", help);
            }
        }
    }

    fn mark_request(&self, reply: ElementIx, request: ElementIx, elements: &mut [Element]) {
        let element = &mut elements[request as usize];
        match &mut element.kind {
            Kind::Start { trigger: Some(Trigger::Message(event)), .. }
            | Kind::Catch(Trigger::Message(event))
            | Kind::Receive(Trigger::Message(event))
            | Kind::Boundary { trigger: Trigger::Message(event), .. } => event.is_request = true,
            _ if self.refused.contains(&request) => {}
            _ => {
                let message = format!("replyTo: `{}` does not receive a message", element.id);
                self.reader.refuse(
                    self.graph.node(reply),
                    message,
                    "name the event or receive task that takes the request",
                );
            }
        }
    }

    fn check_flows(&self, ix: ElementIx, elements: &[Element], flows: &[Flow]) {
        let (reader, node, element) = (self.reader, self.graph.node(ix), &elements[ix as usize]);
        let (may_enter, may_leave) = match element.kind {
            _ if is_activity(node) && reader.flag(node, "isForCompensation", false) => (false, false),
            Kind::SubProcess { is_handler: true, .. } | Kind::Boundary { trigger: Trigger::Compensation, .. } => {
                (false, false)
            }
            Kind::Start { .. } | Kind::Boundary { .. } => (false, true),
            Kind::Throw(Some(Throw::Link(_))) => (true, false),
            _ => (true, bpmn_name(node) != "endEvent"),
        };
        for (allowed, list, verb) in [(may_enter, &element.incoming, "enter"), (may_leave, &element.outgoing, "leave")]
        {
            if let (false, Some(&flow)) = (allowed, list.first()) {
                reader.refuse(
                    node,
                    format!("no sequence flow may {verb} it"),
                    format!("remove `{}`", flows[flow as usize].id),
                );
            }
        }
        if let Some(default) = self.default_of(ix).filter(|_| element.default_flow.is_none()) {
            let message = format!("`{}` is not a flow out of this element", default.text());
            reader.reject(&default, message, "name one that is");
        }
        let outgoing = || element.outgoing.iter().map(|&flow| &flows[flow as usize]);
        match element.kind {
            Kind::SubProcess { is_handler: true, .. } if element.multi_instance.is_some() => {
                reader.refuse(node, "a handler cannot be multi-instance", "put a multi-instance sub-process inside it");
            }
            Kind::ExclusiveGateway => {
                // The last flow may stand in for a default.
                let mut tested = element.outgoing.iter().filter(|&&flow| Some(flow) != element.default_flow);
                if element.default_flow.is_none() {
                    tested.next_back();
                }
                if let Some(flow) = tested.map(|&flow| &flows[flow as usize]).find(|flow| flow.condition.is_none()) {
                    let message = format!("its flow `{}` has no condition, so another could never be taken", flow.id);
                    reader.refuse(node, message, "give it a condition, or make it the gateway's `default`");
                }
            }
            Kind::EventGateway => {
                if element.outgoing.is_empty() {
                    reader.refuse(node, "no event follows it", "add the events that it waits for");
                }
                for flow in outgoing().filter(|flow| !self.refused.contains(&flow.target)) {
                    let target = &elements[flow.target as usize];
                    let is_bare = target.boundaries.is_empty() && target.multi_instance.is_none();
                    if !(is_bare && matches!(target.kind, Kind::Catch(_) | Kind::Receive(_))) {
                        let help =
                            "follow it with catch events, or with receive tasks that have no loop or boundary event";
                        reader.refuse(node, format!("an event gateway cannot wait for `{}`", target.id), help);
                    }
                }
            }
            _ => {}
        }
    }

    /// Of two events in one place that catch the same error or escalation, the second could never fire.
    fn check_distinct_codes(&self, events: impl Iterator<Item = ElementIx>, elements: &[Element]) {
        let mut seen = BTreeSet::new();
        for event in events {
            let caught = match elements[event as usize].trigger() {
                Some(Trigger::Error(code)) => ("error", code),
                Some(Trigger::Escalation(code)) => ("escalation", code),
                _ => continue,
            };
            if !seen.insert(caught) {
                let message = format!("an earlier event catches the same {}", caught.0);
                self.reader.refuse(self.graph.node(event), message, "give each its own code");
            }
        }
    }
}
