//! Lays out a model that has no diagram: each scope's flow, with its handlers below it.

use super::{
    placement::{Block, Link, Outline, arrange},
    sheet::{Area, Line, Nodes, Shape, Sheet},
    text::{LABEL_WIDTH, Label},
};
use crate::model::{
    Element, ElementIx, Kind, Trigger,
    xml::{self, bpmn_name},
};
use std::collections::BTreeMap;

const EVENT: f64 = 36.0;
const GATEWAY: f64 = 50.0;
const TASK: (f64, f64) = (110.0, 76.0);
/// The room along an activity's lower edge for one boundary event and its label.
const BOUNDARY_ROOM: f64 = 100.0;
const PADDING: f64 = 28.0;
const HEADER: f64 = 14.0;
/// How wide a row of handlers may grow below a narrower flow.
const HANDLERS_WIDTH: f64 = 900.0;

pub fn sheet<'a>(nodes: &Nodes<'a>) -> Sheet<'a> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (element, ix) in nodes.process.elements.iter().zip(0..) {
        if !matches!(element.kind, Kind::Boundary { .. }) {
            members.entry(element.parent).or_default().push(ix);
        }
    }
    Planner { nodes, members }.scope(None)
}

struct Planner<'n, 'a> {
    nodes: &'n Nodes<'a>,
    /// The elements of each scope in document order, without boundary events.
    members: BTreeMap<Option<ElementIx>, Vec<ElementIx>>,
}

impl<'a> Planner<'_, 'a> {
    fn element(&self, ix: ElementIx) -> &'a Element {
        self.nodes.process.element(ix)
    }

    fn scope(&self, scope: Option<ElementIx>) -> Sheet<'a> {
        let members = self.members.get(&scope).into_iter().flatten();
        let (handlers, flow): (Vec<_>, Vec<_>) = members.partition(|&&ix| self.element(ix).is_handler());
        let mut sheet = arrange(flow.iter().map(|&ix| self.block(ix)).collect(), self.links(&flow));

        let flow = sheet.extent();
        let (mut x, mut y, mut bottom) = (flow.x, flow.bottom() + PADDING, flow.bottom());
        for handler in handlers.into_iter().map(|ix| self.block(ix)) {
            if x > flow.x && x + handler.area.width > flow.x + flow.width.max(HANDLERS_WIDTH) {
                (x, y) = (flow.x, bottom + PADDING);
            }
            bottom = bottom.max(y + handler.area.height);
            sheet.place(handler.sheet, (x, y));
            x += handler.area.width + PADDING;
        }
        sheet
    }

    fn block(&self, ix: ElementIx) -> Block<'a> {
        let (element, outline) = (self.element(ix), self.outline(ix));
        let mut sheet = Sheet::default();
        let least_width = element.boundaries.len() as f64 * BOUNDARY_ROOM;
        let (width, height) = match (&element.kind, outline) {
            (Kind::SubProcess { .. }, _) => {
                let content = self.scope(Some(ix));
                let inner = content.extent();
                sheet.place(content, (-inner.width / 2.0, (HEADER - inner.height) / 2.0));
                ((inner.width + 2.0 * PADDING).max(least_width), inner.height + 2.0 * PADDING + HEADER)
            }
            (_, Outline::Circle) => (EVENT, EVENT),
            (_, Outline::Diamond) => (GATEWAY, GATEWAY),
            (_, Outline::Box) => (TASK.0.max(least_width), TASK.1),
        };
        let area = Area::around((0.0, 0.0), width, height);
        sheet.shapes.extend(self.shape(ix, area));
        let mut exits = Vec::new();
        for (&boundary, place) in element.boundaries.iter().zip(0..) {
            let x = area.right() - 26.0 - f64::from(place) * BOUNDARY_ROOM;
            sheet.shapes.extend(self.shape(boundary, Area::around((x, area.bottom()), EVENT, EVENT)));
            exits.push((x, area.bottom() + EVENT / 2.0));
        }
        Block { sheet, area, outline, exits }
    }

    fn outline(&self, ix: ElementIx) -> Outline {
        match self.nodes.get(&self.element(ix).id).map_or("", bpmn_name) {
            name if name.ends_with("Event") => Outline::Circle,
            name if name.ends_with("Gateway") => Outline::Diamond,
            _ => Outline::Box,
        }
    }

    fn shape(&self, ix: ElementIx, area: Area) -> Option<Shape<'a>> {
        let element = self.element(ix);
        // A model that was written as text often has telling ids and no names.
        let caption = element.name.as_ref().unwrap_or(&element.id).as_str();
        let mut label = Label::below(caption, (area.centre().0, area.bottom() + 4.0), LABEL_WIDTH - 4.0);
        // Lines leave boundary events and gateways vertically too, so their labels keep to the left.
        match (&mut label, self.outline(ix)) {
            (Some(label), Outline::Circle) if matches!(element.kind, Kind::Boundary { .. }) => {
                label.area.shift(-label.area.width / 2.0 - 5.0, -2.0);
            }
            (_, Outline::Circle) => {}
            (Some(label), Outline::Diamond) if element.name.is_some() => {
                label.area.shift(-label.area.width / 2.0 - 8.0, -GATEWAY - label.area.height);
            }
            _ => label = None,
        }
        let is_expanded = matches!(element.kind, Kind::SubProcess { .. });
        Some(Shape { node: self.nodes.get(&element.id)?, area, caption, label, is_expanded, is_upright: false })
    }

    /// The flows and compensation associations between these members of a scope.
    fn links(&self, members: &[ElementIx]) -> Vec<Link<'a>> {
        let mut links = Vec::new();
        for (source, element) in members.iter().map(|&ix| self.element(ix)).enumerate() {
            let boundaries = element.boundaries.iter().enumerate().map(|(exit, &ix)| (Some(exit), self.element(ix)));
            for (exit, from) in [(None, element)].into_iter().chain(boundaries) {
                let flows = from.outgoing.iter().map(|&flow| self.nodes.process.flow(flow));
                let undoes = matches!(from.trigger(), Some(Trigger::Compensation));
                let handler = element.compensation_handler.filter(|_| undoes).map(|handler| (handler, None));
                for (target, node) in flows.map(|flow| (flow.target, self.nodes.get(&flow.id))).chain(handler) {
                    let Ok(target) = members.binary_search(&target) else { continue };
                    let label = node.and_then(|node| Label::below(xml::value(node, "name")?, (0.0, 0.0), LABEL_WIDTH));
                    links.push(Link { source, exit, target, line: Line { node, points: Vec::new(), label } });
                }
            }
        }
        links
    }
}
