//! A process: its elements and flows, each known by its position.

use super::{Element, ElementIx, ItemType, Readings};
use crate::{
    feel::{Expression, Text},
    files::SourceFile,
};
use std::{collections::HashMap, ops::Range, sync::Arc};

/// A position in [`Process::flows`].
pub type FlowIx = u32;

#[derive(Debug)]
pub struct Process {
    pub id: Text,
    pub name: Option<Text>,
    pub file: Arc<SourceFile>,
    pub span: Range<usize>,
    /// Equal for two processes that run alike, whatever their layout, white space or neighbours in the file.
    pub digest: u128,
    pub version_tag: Option<Text>,
    pub tags: Option<Expression>,
    /// The elements of all scopes, in document order.
    pub elements: Vec<Element>,
    pub flows: Vec<Flow>,
    pub root: Container,
    pub readings: Readings,
    pub(super) index: HashMap<Text, ElementIx>,
    pub(super) watchers: HashMap<Text, Vec<ElementIx>>,
}

impl Process {
    pub fn element(&self, ix: ElementIx) -> &Element {
        &self.elements[ix as usize]
    }

    pub fn flow(&self, ix: FlowIx) -> &Flow {
        &self.flows[ix as usize]
    }

    /// The start event at which the process begins when it is called.
    pub fn plain_start(&self) -> Option<ElementIx> {
        self.root.starts.iter().copied().find(|&ix| self.element(ix).trigger().is_none())
    }

    /// The conditional events that read this variable, in order.
    pub fn watchers(&self, variable: &str) -> &[ElementIx] {
        self.watchers.get(variable).map_or(&[], Vec::as_slice)
    }

    /// An element, then the sub-processes around it.
    pub fn outwards(&self, from: ElementIx) -> impl Iterator<Item = ElementIx> {
        std::iter::successors(Some(from), |&ix| self.element(ix).parent)
    }

    pub fn find(&self, id: &str) -> Option<ElementIx> {
        self.index.get(id).copied()
    }
}

/// What a process or a sub-process directly holds. Every list is in document order.
#[derive(Debug, Default)]
pub struct Container {
    pub starts: Vec<ElementIx>,
    /// Event sub-processes; each has exactly one start event.
    pub handlers: Vec<ElementIx>,
    pub data_objects: Vec<DataObject>,
}

/// A variable that a scope declares, so that writes from inside stay in that scope.
#[derive(Debug)]
pub struct DataObject {
    pub name: Text,
    pub item_type: Option<ItemType>,
}

#[derive(Debug)]
pub struct Flow {
    pub id: Text,
    pub source: ElementIx,
    pub target: ElementIx,
    pub condition: Option<Expression>,
}
