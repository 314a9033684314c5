//! Places the elements of a model that has no diagram: each scope as a layered graph, its handlers below it.

use super::{
    sheet::{Area, Line, Nodes, Point, Shape, Sheet},
    text::{LABEL_WIDTH, Label},
};
use crate::model::{
    Element, ElementIx, Kind, Trigger,
    xml::{self, bpmn_name},
};
use graphlay::{Edge, Effort, Graph, LayoutOptions, Margins, NodeId, PortHint, PortSides, Side, Size};
use std::collections::BTreeMap;

const EVENT: f64 = 36.0;
const GATEWAY: f64 = 50.0;
const TASK: (f64, f64) = (110.0, 76.0);
/// The room along an activity's lower edge for one boundary event and its label.
const BOUNDARY_ROOM: f64 = 110.0;
const PADDING: f64 = 28.0;
const HEADER: f64 = 14.0;

/// Past these counts of elements, and of layers that flows cross, a scope is set out in plain rows, which is quick.
const MAX_ELEMENTS: usize = 500;
const MAX_CROSSED_LAYERS: usize = 5000;
const ROW_LENGTH: usize = 12;

pub fn sheet<'a>(nodes: &Nodes<'a>) -> Sheet<'a> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (element, ix) in nodes.process.elements.iter().zip(0..) {
        members.entry(element.parent).or_default().push(ix);
    }
    Planner { nodes, members }.scope(None)
}

struct Planner<'n, 'a> {
    nodes: &'n Nodes<'a>,
    members: BTreeMap<Option<ElementIx>, Vec<ElementIx>>,
}

#[derive(PartialEq)]
enum Outline {
    Circle,
    Diamond,
    Box,
}

/// An element with all that moves with it: its label, its boundary events and its content. Its centre is the origin.
struct Block<'a> {
    ix: ElementIx,
    sheet: Sheet<'a>,
    area: Area,
}

impl<'a> Planner<'_, 'a> {
    fn element(&self, ix: ElementIx) -> &'a Element {
        self.nodes.process.element(ix)
    }

    fn scope(&self, scope: Option<ElementIx>) -> Sheet<'a> {
        let members = self.members.get(&scope).into_iter().flatten().copied();
        let (handlers, blocks): (Vec<_>, Vec<_>) = members
            .filter(|&ix| !matches!(self.element(ix).kind, Kind::Boundary { .. }))
            .map(|ix| self.block(ix))
            .partition(|block| matches!(self.element(block.ix).kind, Kind::SubProcess { is_handler: true, .. }));
        let mut sheet = self.arrange(blocks);

        let flow = sheet.extent();
        let (mut x, mut y, mut bottom) = (flow.x, flow.bottom() + PADDING, flow.bottom());
        for handler in handlers {
            if x > flow.x && x + handler.area.width > flow.right().max(flow.x + 900.0) {
                (x, y) = (flow.x, bottom + PADDING);
            }
            bottom = bottom.max(y + handler.area.height);
            sheet.place(handler.sheet, (x, y));
            x += handler.area.width + PADDING;
        }
        sheet
    }

    fn block(&self, ix: ElementIx) -> Block<'a> {
        let element = self.element(ix);
        let mut sheet = Sheet::default();
        let least_width = element.boundaries.len() as f64 * BOUNDARY_ROOM;
        let (width, height) = match (&element.kind, self.outline(ix)) {
            (Kind::SubProcess { .. }, _) => {
                let content = self.scope(Some(ix));
                let inner = content.extent();
                sheet.place(content, (-inner.width / 2.0, (HEADER - inner.height) / 2.0));
                ((inner.width + 2.0 * PADDING).max(least_width), inner.height + 2.0 * PADDING + HEADER)
            }
            (_, Outline::Circle) => (EVENT, EVENT),
            (_, Outline::Diamond) => (GATEWAY, GATEWAY),
            _ => (TASK.0.max(least_width), TASK.1),
        };
        let area = Area::around((0.0, 0.0), width, height);
        sheet.shapes.extend(self.shape(ix, area));
        for (place, &boundary) in element.boundaries.iter().enumerate() {
            let centre = (boundary_x(place, element, width), area.bottom());
            sheet.shapes.extend(self.shape(boundary, Area::around(centre, EVENT, EVENT)));
        }
        Block { ix, sheet, area }
    }

    fn outline(&self, ix: ElementIx) -> Outline {
        match self.nodes.get(&self.element(ix).id).map_or("", bpmn_name) {
            name if name.ends_with("Event") => Outline::Circle,
            name if name.ends_with("Gateway") => Outline::Diamond,
            _ => Outline::Box,
        }
    }

    /// A model that was written as text often has telling ids and no names.
    fn shape(&self, ix: ElementIx, area: Area) -> Option<Shape<'a>> {
        let element = self.element(ix);
        let caption = element.name.as_ref().unwrap_or(&element.id).as_str();
        let below = || Label::below(caption, (area.centre().0, area.bottom() + 4.0), LABEL_WIDTH);
        let label = match self.outline(ix) {
            Outline::Circle => below().map(|mut label| {
                // Beside the flow that leaves a boundary event downwards.
                if matches!(element.kind, Kind::Boundary { .. }) {
                    label.area.shift(label.area.width / 2.0 + 7.0, -2.0);
                }
                label
            }),
            Outline::Diamond => below().map(|mut label| {
                label.area.shift(-label.area.width / 2.0 - 8.0, -GATEWAY - label.area.height);
                label
            }),
            _ => None,
        };
        let is_expanded = matches!(element.kind, Kind::SubProcess { .. });
        Some(Shape { node: self.nodes.get(&element.id)?, area, caption, label, is_expanded })
    }

    fn arrange(&self, blocks: Vec<Block<'a>>) -> Sheet<'a> {
        let (edges, mut lines) = self.connections(&blocks);
        let graph = Graph { nodes: blocks.iter().map(|block| self.graph_node(block)).collect(), edges };
        let mut options = LayoutOptions { effort: Effort::Fast, ..LayoutOptions::layered_default() };
        (options.spacing.layer_gap, options.spacing.node_gap) = (44.0, 28.0);
        (options.limits.max_nodes, options.limits.max_dummies) = (Some(MAX_ELEMENTS), Some(MAX_CROSSED_LAYERS));
        options.routing.bundle_parallel = false;
        let centres = match graphlay::layout(&graph, &options) {
            Ok(layout) => {
                for ((line, route), edge) in lines.iter_mut().zip(&layout.edges).zip(&graph.edges) {
                    line.points = route.points.iter().map(|point| (point.x, point.y)).collect();
                    for end in [edge.source, edge.target] {
                        if self.outline(blocks[end.index()].ix) == Outline::Diamond {
                            touch_diamond(&mut line.points, layout.nodes[end.index()].center);
                        }
                        line.points.reverse();
                    }
                    if let (Some(_), Some(start)) = (edge.source_port, line.points.first_mut()) {
                        start.1 += EVENT / 2.0;
                    }
                    if let (Some(label), Some(anchor)) = (&mut line.label, route.label_anchor) {
                        label.area.shift(anchor.x, anchor.y - label.area.height - 2.0);
                    }
                }
                layout.nodes.iter().map(|node| (node.center.x, node.center.y)).collect()
            }
            Err(_) => in_rows(&blocks, &graph.edges, &mut lines),
        };
        let mut sheet = Sheet { lines, ..Sheet::default() };
        for (block, (x, y)) in blocks.into_iter().zip(centres) {
            let extent = block.sheet.extent();
            sheet.place(block.sheet, (x + extent.x, y + extent.y));
        }
        sheet
    }

    fn graph_node(&self, block: &Block) -> graphlay::Node {
        let (area, extent) = (block.area, block.sheet.extent());
        let margin = Margins {
            along_neg: (area.x - extent.x - 12.0).max(0.0),
            along_pos: (extent.right() - area.right() - 12.0).max(0.0),
            cross_neg: (area.y - extent.y).max(0.0),
            cross_pos: (extent.bottom() - area.bottom()).max(0.0),
        };
        let outline = self.outline(block.ix);
        let shape = if outline == Outline::Box { graphlay::Shape::default() } else { graphlay::Shape::Ellipse };
        let port_sides = Some(if outline == Outline::Diamond { PortSides::Any } else { PortSides::FacingOnly });
        graphlay::Node { size: Size::new(area.width, area.height), shape, margin, port_sides, ..Default::default() }
    }

    /// The flows and compensation associations between blocks, each with its line, still without points.
    fn connections(&self, blocks: &[Block<'a>]) -> (Vec<Edge>, Vec<Line<'a>>) {
        let numbers: BTreeMap<_, _> =
            blocks.iter().zip(0..).map(|(block, number)| (block.ix, NodeId(number))).collect();
        let mut connections = Vec::new();
        for (block, source) in blocks.iter().zip((0..).map(NodeId)) {
            let element = self.element(block.ix);
            let boundaries = element.boundaries.iter().enumerate().map(|(place, &boundary)| {
                let t = boundary_x(place, element, block.area.width) / (block.area.width / 2.0);
                (self.element(boundary), Some(PortHint::Offset { side: Side::Bottom, t }))
            });
            for (from, source_port) in [(element, None)].into_iter().chain(boundaries) {
                let flows = from.outgoing.iter().map(|&flow| self.nodes.process.flow(flow));
                let undoes = matches!(from.trigger(), Some(Trigger::Compensation));
                let handler = element.compensation_handler.filter(|_| undoes).map(|handler| (handler, None));
                for (target, node) in flows.map(|flow| (flow.target, self.nodes.get(&flow.id))).chain(handler) {
                    let Some(&target) = numbers.get(&target) else { continue };
                    let label = node.and_then(|node| Label::below(xml::value(node, "name")?, (0.0, 0.0), LABEL_WIDTH));
                    let label_size = label.as_ref().map(|label| Size::new(label.area.width, 2.0 * label.area.height));
                    let weight = if source_port.is_some() { 1.0 } else { 4.0 };
                    let edge = Edge { source_port, label_size, weight, ..Edge::new(source, target) };
                    connections.push((edge, Line { node, points: Vec::new(), label }));
                }
            }
        }
        connections.into_iter().unzip()
    }
}

/// The layout knows no diamonds, so a line starts on the circle around a gateway: this draws it on to the edge.
fn touch_diamond(points: &mut [Point], centre: graphlay::Point) {
    let [start, next, ..] = points else { return };
    let (dx, dy) = (start.0 - centre.x, start.1 - centre.y);
    if (next.1 - start.1).abs() < 0.5 {
        start.0 = centre.x + (GATEWAY / 2.0 - dy.abs()).copysign(dx);
    } else {
        start.1 = centre.y + (GATEWAY / 2.0 - dx.abs()).copysign(dy);
    }
}

/// From the activity's centre, with room on the right for the event's label.
fn boundary_x(place: usize, host: &Element, width: f64) -> f64 {
    width / 2.0 - (host.boundaries.len() - place) as f64 * BOUNDARY_ROOM + BOUNDARY_ROOM - 32.0
}

/// The centres of blocks in document order, joined by straight lines.
fn in_rows(blocks: &[Block], edges: &[Edge], lines: &mut [Line]) -> Vec<Point> {
    let mut areas = Vec::with_capacity(blocks.len());
    let mut y = 0.0;
    for row in blocks.chunks(ROW_LENGTH) {
        let height = row.iter().map(|block| block.area.height).fold(0.0, f64::max) + 3.0 * PADDING;
        let mut x = 0.0;
        for block in row {
            let width = block.area.width.max(TASK.0) + 2.0 * PADDING;
            areas.push(Area::around((x + width / 2.0, y + height / 2.0), block.area.width, block.area.height));
            x += width;
        }
        y += height;
    }
    for (line, edge) in lines.iter_mut().zip(edges) {
        let (from, to) = (areas[edge.source.index()], areas[edge.target.index()]);
        (line.points, line.label) = (vec![(from.right(), from.centre().1), (to.x, to.centre().1)], None);
    }
    areas.into_iter().map(Area::centre).collect()
}
