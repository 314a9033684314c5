//! The names that an expression has bound at the place being compiled, and their slots.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use crate::feel::{
    Text,
    tree::{Node, Op},
};

#[derive(Default)]
pub(super) struct Bindings {
    /// The name of each slot.
    names: Vec<Text>,
    /// The slots of each name, innermost last.
    slots: BTreeMap<Text, Vec<usize>>,
    /// The slots that hold the item of a filter, whose fields are names too.
    items: Vec<usize>,
    /// The slots that are called as functions.
    called: BTreeSet<usize>,
}

impl Bindings {
    /// The count of slots, which is also the next slot.
    pub(super) fn count(&self) -> usize {
        self.names.len()
    }

    pub(super) fn bind(&mut self, name: Text) {
        self.slots.entry(name.clone()).or_default().push(self.names.len());
        self.names.push(name);
    }

    pub(super) fn bind_item(&mut self) {
        self.items.push(self.count());
        self.bind("item".into());
    }

    pub(super) fn note_call(&mut self, slot: Option<usize>) {
        self.called.extend(slot);
    }

    /// Forgets the slots from `first` on, and gives those of them that were called.
    pub(super) fn release(&mut self, first: usize) -> BTreeSet<usize> {
        for name in self.names.drain(first..) {
            self.slots.get_mut(&name).and_then(Vec::pop);
        }
        self.items.retain(|slot| *slot < first);
        self.called.split_off(&first)
    }

    pub(super) fn slot(&self, name: &str) -> Option<usize> {
        self.slots.get(name)?.last().copied()
    }

    /// The node that reads a name here.
    pub(super) fn resolve(&self, name: Text, span: Range<usize>) -> Node {
        let slot = self.slot(&name);
        let items: Vec<usize> = self.items.iter().rev().copied().filter(|item| Some(*item) >= slot).collect();
        let plain = Node::new(slot.map_or_else(|| Op::Name(name.clone()), Op::Slot), Vec::new(), span.clone());
        if items.is_empty() { plain } else { Node::new(Op::ItemField(name, items), vec![plain], span) }
    }
}
