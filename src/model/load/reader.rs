//! Reads a model's XML, keeps the problems found in it, and remembers what was read.
//!
//! Whatever the loader has not read by the end is refused (see `unread`), so nothing is ignored by oversight.

use super::graph::is_flow_node;
use crate::{
    files::{Problem, SourceFile, did_you_mean},
    model::xml::{self, BPMN, ZEEBE},
};
use roxmltree::{Attribute, Document};
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

/// More than anyone mends in one go; it also bounds the work on a file that is wrong throughout.
const MAX_PROBLEMS: usize = 100;

pub type Node<'a> = roxmltree::Node<'a, 'a>;

/// Proof that a problem has been reported.
#[derive(Debug, Clone, Copy)]
pub struct Reported(());

pub type Loaded<T> = Result<T, Reported>;

/// An attribute's value or an element's text, which is not blank.
#[derive(Clone)]
pub struct Written<'a> {
    pub owner: Node<'a>,
    pub name: &'a str,
    /// Decoded, with its white space.
    pub whole: &'a str,
    /// Where it stands in the file, undecoded.
    pub span: Range<usize>,
}

impl<'a> Written<'a> {
    pub fn of(owner: Node<'a>, attribute: Attribute<'a, 'a>) -> Option<Self> {
        let span = attribute.range_value();
        let written = Self { owner, name: attribute.name(), whole: attribute.value(), span };
        (!written.text().is_empty()).then_some(written)
    }

    pub fn text(&self) -> &'a str {
        self.whole.trim()
    }
}

pub struct Reader<'a> {
    pub file: &'a Arc<SourceFile>,
    /// The messages, errors, signals and other definitions beside the processes, by id.
    roots: BTreeMap<&'a str, Node<'a>>,
    /// Names from the model that FEEL would otherwise take for several words, such as `order-id`.
    pub known_names: BTreeSet<&'a str>,
    /// The associations that stand in a collaboration, and so may belong to any process.
    pub loose_associations: Vec<Node<'a>>,
    /// Each element that was read, by its position, with the attributes that it was asked for.
    read: RefCell<BTreeMap<usize, Vec<&'static str>>>,
    /// The definitions that the current process refers to, by id.
    referenced: RefCell<BTreeMap<&'a str, Node<'a>>>,
    problems: RefCell<Vec<Problem>>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Arc<SourceFile>, document: &'a Document<'a>) -> Self {
        let roots = document.root_element().children().filter_map(|node| Some((xml::value(node, "id")?, node)));
        let collaborations = document.root_element().children().filter(|node| xml::bpmn_name(*node) == "collaboration");
        let loose = collaborations.flat_map(|holder| holder.descendants());
        Self {
            file,
            loose_associations: loose.filter(|node| xml::bpmn_name(*node) == "association").collect(),
            roots: roots.collect(),
            known_names: super::expression::known_names(document),
            read: RefCell::default(),
            referenced: RefCell::default(),
            problems: RefCell::default(),
        }
    }

    pub fn accept(&self, node: Node<'a>) -> Node<'a> {
        self.read.borrow_mut().entry(node.range().start).or_default();
        node
    }

    /// The attributes that an element was asked for; `None` if it was never read.
    pub fn asked_of(&self, node: Node<'a>) -> Option<Vec<&'static str>> {
        self.read.borrow().get(&node.range().start).cloned()
    }

    pub fn attribute(&self, node: Node<'a>, name: &'static str) -> Option<Written<'a>> {
        self.read.borrow_mut().entry(node.range().start).or_default().push(name);
        Written::of(node, xml::attribute(node, name)?)
    }

    pub fn required(&self, node: Node<'a>, name: &'static str) -> Loaded<Written<'a>> {
        self.attribute(node, name).ok_or_else(|| {
            self.refuse(node, format!("`{}` has no `{name}`", node.tag_name().name()), format!("give it a `{name}`"))
        })
    }

    pub fn flag(&self, node: Node<'a>, name: &'static str, default: bool) -> bool {
        self.attribute(node, name).map_or(default, |written| self.boolean(&written).unwrap_or(default))
    }

    pub fn boolean(&self, written: &Written<'a>) -> Loaded<bool> {
        match written.text().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(self.reject(written, format!("`{}` is not a truth value", written.text()), "write true or false")),
        }
    }

    pub fn text(&self, node: Node<'a>) -> Option<Written<'a>> {
        let mut pieces = node.children().filter(|child| child.text().is_some_and(|text| !text.trim().is_empty()));
        let piece = pieces.find(Node::is_text)?;
        if pieces.any(|other| other.is_text()) {
            self.refuse(node, "a comment or tag splits this text in two", "move it out");
        }
        let span = piece.range().start..node.range().end;
        Some(Written { owner: node, name: node.tag_name().name(), whole: piece.text()?, span })
    }

    /// The BPMN children of this name.
    pub fn children(&self, node: Node<'a>, name: &'static str) -> impl Iterator<Item = Node<'a>> {
        node.children().filter(move |child| child.has_tag_name((BPMN, name))).map(|child| self.accept(child))
    }

    /// The first such child. A second stays unread, and so is refused.
    pub fn child(&self, node: Node<'a>, name: &'static str) -> Option<Node<'a>> {
        self.children(node, name).next()
    }

    /// The Camunda 8 children of this name.
    pub fn zeebe_children(&self, node: Node<'a>, name: &'static str) -> impl Iterator<Item = Node<'a>> {
        node.children().filter(move |child| child.has_tag_name((ZEEBE, name))).map(|child| self.accept(child))
    }

    /// The Camunda 8 extension elements of this name.
    pub fn extensions(&self, node: Node<'a>, name: &'static str) -> impl Iterator<Item = Node<'a>> {
        self.children(node, "extensionElements").flat_map(move |holder| self.zeebe_children(holder, name))
    }

    pub fn extension(&self, node: Node<'a>, name: &'static str) -> Option<Node<'a>> {
        self.extensions(node, name).next()
    }

    /// The definition with this id, whose element name ends in `kind`.
    pub fn root(&self, reference: &str, kind: &str) -> Option<Node<'a>> {
        let found =
            self.roots.get_key_value(reference).or_else(|| self.roots.get_key_value(xml::unqualified(reference)));
        let (&id, &node) = found.filter(|(_, node)| xml::bpmn_name(**node).ends_with(kind))?;
        self.referenced.borrow_mut().insert(id, node);
        Some(self.accept(node))
    }

    /// As [`Self::root`], reporting a reference that leads nowhere.
    pub fn resolve(&self, reference: &Written<'a>, kind: &str) -> Loaded<Node<'a>> {
        self.root(reference.text(), kind).ok_or_else(|| {
            let ids = self.roots.iter().filter(|(_, node)| xml::bpmn_name(**node).ends_with(kind));
            self.dangling(reference, kind, ids.map(|(id, _)| *id))
        })
    }

    /// The definition that an optional attribute such as `messageRef` names.
    pub fn referent(&self, node: Node<'a>, name: &'static str, kind: &str) -> Loaded<Option<Node<'a>>> {
        self.attribute(node, name).map(|reference| self.resolve(&reference, kind)).transpose()
    }

    pub fn take_referenced(&self) -> Vec<Node<'a>> {
        self.referenced.take().into_values().collect()
    }

    pub fn dangling<'k>(&self, reference: &Written<'a>, kind: &str, ids: impl Iterator<Item = &'k str>) -> Reported {
        if self.is_full() {
            return Reported(());
        }
        let help = did_you_mean(reference.text(), ids).unwrap_or_else(|| format!("give the id of an existing {kind}"));
        self.reject(reference, format!("no {kind} has the id `{}`", reference.text()), help)
    }

    pub fn refuse(&self, node: Node<'a>, message: impl AsRef<str>, help: impl Into<String>) -> Reported {
        self.report(node, xml::tag_span(node), message.as_ref(), help.into())
    }

    pub fn reject(&self, written: &Written<'a>, message: impl AsRef<str>, help: impl Into<String>) -> Reported {
        let message = format!("{}: {}", written.name, message.as_ref());
        self.report(written.owner, written.span.clone(), &message, help.into())
    }

    /// Records a problem under the name of the model element that holds `node`.
    pub fn report(&self, node: Node<'a>, span: Range<usize>, message: &str, help: String) -> Reported {
        if !self.is_full() {
            let message = match node.ancestors().find_map(title) {
                Some(title) => format!("{title}: {message}"),
                None => message.to_owned(),
            };
            let mut problems = self.problems.borrow_mut();
            // A message that several events share is read once for each.
            if !problems.iter().any(|known| known.span == span && known.message == message) {
                problems.push(Problem::new(self.file, span, message).with_help(help));
            }
        }
        Reported(())
    }

    fn is_full(&self) -> bool {
        self.problems.borrow().len() >= MAX_PROBLEMS
    }

    /// In the order of the file.
    pub fn into_problems(self) -> Vec<Problem> {
        let mut problems = self.problems.into_inner();
        problems.sort_by_key(|problem| problem.span.start);
        problems
    }
}

/// How a problem names a flow node, a sequence flow or a definition. Their parts have ids too, which nobody knows.
fn title(node: Node) -> Option<String> {
    let name = xml::bpmn_name(node);
    let is_definition = node.parent().is_some_and(|parent| xml::bpmn_name(parent) == "definitions");
    let id = xml::value(node, "id").filter(|_| is_flow_node(node) || name == "sequenceFlow" || is_definition)?;
    Some(format!("{name} `{id}`"))
}
