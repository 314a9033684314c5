//! Loads one process: each element by itself, then what joins them.

use super::{
    digest::digest,
    graph::{Graph, is_activity, is_flow_node},
    reader::{Loaded, Node, Reader},
    settings::Settings,
    unread::way_out,
};
use crate::{
    feel::Text,
    model::{
        Element, ElementIx, Kind, Process, Readings,
        xml::{self, bpmn_name},
    },
};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

pub struct Loader<'r, 'a> {
    pub reader: &'r Reader<'a>,
    pub graph: Graph<'a>,
    pub settings: Settings<'a>,
    /// The catch events of links, by scope and name.
    pub links: BTreeMap<(Option<ElementIx>, &'a str), ElementIx>,
    /// The variable that each data object stands for, by its position. One that is only drawn has none.
    pub variables: RefCell<BTreeMap<usize, Text>>,
    /// Elements that failed to load. Nothing more is said of them, since it would follow from what was said.
    pub refused: BTreeSet<ElementIx>,
}

pub fn load<'a>(reader: &Reader<'a>, node: Node<'a>) -> Loaded<Process> {
    let mut loader = Loader {
        reader,
        graph: Graph::of(reader, node),
        settings: Settings::default(),
        links: BTreeMap::new(),
        variables: RefCell::default(),
        refused: BTreeSet::new(),
    };
    loader.settings.gather(reader, node);
    loader.find_links();

    let mut elements = loader.elements();
    let flows = loader.flows(&mut elements);
    let root = loader.wire(node, &mut elements, &flows);
    let tags = loader.settings.take(node, "tags").map(|tags| reader.tag_expression(&tags)).transpose();
    let version_tag = reader.extension(node, "versionTag").and_then(|tag| reader.attribute(tag, "value"));
    let id = reader.required(node, "id");

    let referenced = reader.take_referenced();
    loader.refuse_the_rest(node, &referenced);
    Ok(Process {
        id: id?.text().into(),
        name: label(node),
        file: reader.file.clone(),
        span: xml::tag_span(node),
        digest: digest([node].into_iter().chain(referenced)),
        version_tag: version_tag.map(|tag| tag.text().into()),
        readings: Readings::new(tags.as_ref().ok().and_then(Option::as_ref), &elements),
        tags: tags?,
        watchers: watchers(&elements),
        index: elements.iter().zip(0..).map(|(element, ix)| (element.id.clone(), ix)).collect(),
        elements,
        flows,
        root,
    })
}

impl<'a> Loader<'_, 'a> {
    fn elements(&mut self) -> Vec<Element> {
        let mut elements = Vec::with_capacity(self.graph.nodes.len());
        for ix in 0..self.graph.nodes.len() as ElementIx {
            let node = self.graph.node(ix);
            let mut element = Element {
                id: xml::value(node, "id").unwrap_or_default().into(),
                name: label(node),
                span: xml::tag_span(node),
                parent: self.graph.parent(ix),
                kind: Kind::Pass,
                incoming: Vec::new(),
                outgoing: Vec::new(),
                default_flow: None,
                boundaries: Vec::new(),
                inputs: Vec::new(),
                outputs: Vec::new(),
                multi_instance: None,
                compensation_handler: None,
                deadline: None,
            };
            if self.fill(ix, &mut element).is_err() {
                self.settings.forget(node);
                self.refused.insert(ix);
            }
            elements.push(element);
        }
        elements
    }

    fn fill(&self, ix: ElementIx, element: &mut Element) -> Loaded<()> {
        let node = self.graph.node(ix);
        let kind = match bpmn_name(node) {
            "exclusiveGateway" => Ok(Kind::ExclusiveGateway),
            "inclusiveGateway" => Ok(Kind::InclusiveGateway),
            "parallelGateway" => Ok(Kind::ParallelGateway),
            "eventBasedGateway" => Ok(Kind::EventGateway),
            name @ ("complexGateway" | "adHocSubProcess" | "transaction") => {
                return Err(self.reader.refuse(node, "this kind of element is not supported", way_out(name)));
            }
            _ if is_activity(node) => self.activity(ix),
            _ => self.event(ix),
        };
        let kind = kind.map(|kind| element.kind = kind);
        if bpmn_name(node).ends_with("Gateway") {
            return kind;
        }
        let mappings = self.mappings(node, element);
        if is_activity(node) {
            element.multi_instance = self.multi_instance(node)?.map(Box::new);
            if !matches!(bpmn_name(node), "subProcess" | "callActivity") {
                element.deadline = self.settings.take_duration(self.reader, node, "deadline")?;
            }
        }
        kind.and(mappings)
    }

    /// Refuses the settings, attributes and elements that no part of the loader has read.
    fn refuse_the_rest(self, process: Node<'a>, referenced: &[Node<'a>]) {
        let loaded = self.graph.nodes.iter().zip(0..).filter(|(_, ix)| !self.refused.contains(ix));
        for node in loaded.map(|((node, _), _)| *node).chain([process]) {
            let is_scope = matches!(bpmn_name(node), "process" | "subProcess");
            self.reader.refuse_unread(node, if is_scope { is_flow_node } else { |_| false });
        }
        for &definition in referenced {
            self.settings.gather(self.reader, definition);
            if self.refused.is_empty() {
                self.reader.refuse_unread(definition, |_| false);
            }
        }
        self.settings.refuse_misplaced(self.reader);
    }
}

fn label(node: Node) -> Option<Text> {
    xml::value(node, "name").map(Text::from)
}

fn watchers(elements: &[Element]) -> HashMap<Text, Vec<ElementIx>> {
    let mut watchers = HashMap::<_, Vec<_>>::new();
    for (ix, element) in (0..).zip(elements) {
        for path in element.condition().iter().flat_map(|condition| condition.reads()) {
            watchers.entry(path[0].clone()).or_default().push(ix);
        }
    }
    watchers
}
