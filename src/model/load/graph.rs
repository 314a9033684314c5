//! The flow nodes of a process, numbered, so that any of them can refer to any other while it loads.

use super::reader::{Loaded, Node, Reader, Written};
use crate::model::{
    ElementIx,
    xml::{self, bpmn_name},
};
use std::collections::BTreeMap;

#[rustfmt::skip]
const FLOW_NODES: &[&str] = &[
    "startEvent", "endEvent", "intermediateCatchEvent", "intermediateThrowEvent", "boundaryEvent", "task", "manualTask",
    "serviceTask", "sendTask", "receiveTask", "userTask", "businessRuleTask", "scriptTask", "callActivity",
    "subProcess", "adHocSubProcess", "transaction", "exclusiveGateway", "inclusiveGateway", "parallelGateway",
    "eventBasedGateway", "complexGateway",
];

pub fn is_flow_node(node: Node) -> bool {
    FLOW_NODES.contains(&bpmn_name(node))
}

pub fn is_activity(node: Node) -> bool {
    is_flow_node(node) && !bpmn_name(node).ends_with("Event") && !bpmn_name(node).ends_with("Gateway")
}

#[derive(Default)]
pub struct Graph<'a> {
    /// Each flow node with its sub-process, in document order.
    pub nodes: Vec<(Node<'a>, Option<ElementIx>)>,
    /// The same for sequence flows.
    pub flows: Vec<(Node<'a>, Option<ElementIx>)>,
    pub ids: BTreeMap<&'a str, ElementIx>,
    /// Everything in the process that has an id.
    all: BTreeMap<&'a str, Node<'a>>,
}

impl<'a> Graph<'a> {
    pub fn of(reader: &Reader<'a>, process: Node<'a>) -> Self {
        let mut graph = Self::default();
        for node in process.descendants().skip(1).filter(|node| !bpmn_name(*node).is_empty()) {
            let counts = |node: Node| is_flow_node(node) || bpmn_name(node) == "sequenceFlow";
            let Some(id) = xml::value(node, "id") else { continue };
            match graph.all.get(id) {
                Some(&first) if counts(first) && counts(node) => {
                    reader.refuse(node, "its id is used twice in this process", "give each element its own id");
                }
                Some(_) => {}
                None => drop(graph.all.insert(id, node)),
            }
        }
        graph.add(reader, process, None);
        graph
    }

    fn add(&mut self, reader: &Reader<'a>, scope: Node<'a>, parent: Option<ElementIx>) {
        for node in scope.children() {
            if bpmn_name(node) == "sequenceFlow" {
                self.flows.push((reader.accept(node), parent));
            } else if is_flow_node(node)
                && let Ok(id) = reader.required(node, "id")
            {
                let ix = self.nodes.len() as ElementIx;
                self.ids.entry(id.text()).or_insert(ix);
                self.nodes.push((node, parent));
                if matches!(bpmn_name(node), "subProcess" | "adHocSubProcess" | "transaction") {
                    self.add(reader, node, Some(ix));
                }
            }
        }
    }

    pub fn node(&self, ix: ElementIx) -> Node<'a> {
        self.nodes[ix as usize].0
    }

    pub fn parent(&self, ix: ElementIx) -> Option<ElementIx> {
        self.nodes[ix as usize].1
    }

    /// Anything in the process, such as a data object, by its id.
    pub fn any(&self, reference: &str) -> Option<Node<'a>> {
        self.all.get(reference).or_else(|| self.all.get(xml::unqualified(reference))).copied()
    }

    pub fn find(&self, reference: &str) -> Option<ElementIx> {
        self.ids.get(reference).or_else(|| self.ids.get(xml::unqualified(reference))).copied()
    }

    pub fn resolve(&self, reader: &Reader<'a>, reference: &Written<'a>) -> Loaded<ElementIx> {
        self.find(reference.text()).ok_or_else(|| reader.dangling(reference, "element", self.ids.keys().copied()))
    }

    /// As [`Self::resolve`], for an element that must stand directly in `scope`.
    pub fn resolve_in(
        &self,
        reader: &Reader<'a>,
        reference: &Written<'a>,
        scope: Option<ElementIx>,
    ) -> Loaded<ElementIx> {
        let ix = self.resolve(reader, reference)?;
        if self.parent(ix) != scope {
            let message = format!("`{}` is in another scope", reference.text());
            return Err(reader.reject(reference, message, "nothing may cross the border of a sub-process"));
        }
        Ok(ix)
    }
}
