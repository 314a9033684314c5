//! Places the blocks of one scope as a layered graph, and routes the lines between them.

use super::sheet::{Area, Line, Point, Sheet};
use graphlay::{
    Edge, Effort, Graph, GroupId, LayoutOptions, Margins, MergeEdges, NodeId, PortHint, PortSides, Side, Size,
};
use std::collections::VecDeque;

/// Past these counts of blocks, and of layers that lines cross, a scope is set out in plain rows, which is quick.
const MAX_BLOCKS: usize = 500;
const MAX_CROSSED_LAYERS: usize = 5000;
const ROW_LENGTH: usize = 12;

const GAP: f64 = 44.0;
/// Between the lines that leave the boundary events of one activity.
const TRACK: f64 = 14.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Outline {
    Circle,
    Diamond,
    Box,
}

/// An element with all that moves with it: its label, its boundary events and its content. Its centre is the origin.
pub struct Block<'a> {
    pub sheet: Sheet<'a>,
    pub area: Area,
    pub outline: Outline,
    /// The lowest point of each boundary event, from right to left.
    pub exits: Vec<Point>,
}

/// A line between two blocks, by their positions, that has no points yet.
pub struct Link<'a> {
    pub source: usize,
    /// The position among the source's exits, if it leaves a boundary event.
    pub exit: Option<usize>,
    pub target: usize,
    pub line: Line<'a>,
}

pub fn arrange<'a>(mut blocks: Vec<Block<'a>>, mut links: Vec<Link<'a>>) -> Sheet<'a> {
    let centres = in_layers(&blocks, &mut links).unwrap_or_else(|| in_rows(&blocks, &mut links));
    for link in &links {
        if let Some(&(x, y)) = link.line.points.last() {
            blocks[link.target].make_way((x - centres[link.target].0, y - centres[link.target].1));
        }
    }
    let mut sheet = Sheet { lines: links.into_iter().map(|link| link.line).collect(), ..Sheet::default() };
    for (block, (x, y)) in blocks.into_iter().zip(centres) {
        let extent = block.sheet.extent();
        sheet.place(block.sheet, (x + extent.x, y + extent.y));
    }
    sheet
}

impl Block<'_> {
    /// The height at which the line from an exit turns right, below all labels.
    fn track(&self, exit: usize) -> f64 {
        self.sheet.extent().bottom() + (exit as f64 + 0.5) * TRACK
    }

    /// The layout's box. It takes in the tracks, and as much above, so that the centres of both agree.
    fn size(&self) -> Size {
        let height =
            if self.exits.is_empty() { self.area.height } else { 2.0 * (self.track(self.exits.len()) + TRACK) };
        Size::new(self.area.width, height)
    }

    fn node(&self, (depth, key): (u32, i64)) -> graphlay::Node {
        let (size, extent) = (self.size(), self.sheet.extent());
        let beyond = |reach: f64, half: f64| if reach > half { reach - half + 12.0 } else { 0.0 };
        graphlay::Node {
            size,
            shape: if self.outline == Outline::Box { graphlay::Shape::Box } else { graphlay::Shape::Ellipse },
            margin: Margins {
                along_neg: beyond(-extent.x, size.width / 2.0 + 16.0),
                along_pos: beyond(extent.right(), size.width / 2.0 + 16.0),
                cross_neg: beyond(-extent.y, size.height / 2.0),
                cross_pos: beyond(extent.bottom(), size.height / 2.0),
            },
            port_sides: Some(if self.outline == Outline::Diamond { PortSides::Any } else { PortSides::FacingOnly }),
            group: Some(GroupId(depth)),
            lane_key: (depth > 0).then_some(key),
            ..Default::default()
        }
    }

    /// Where a line meets the box, if the layout must not choose: beside the activity, or at an exit's track.
    fn port(&self, side: Side, exit: Option<usize>) -> Option<PortHint> {
        let t = exit.map_or(0.0, |exit| self.track(exit) / (self.size().height / 2.0));
        (!self.exits.is_empty()).then_some(PortHint::Offset { side, t })
    }

    /// Moves an event's label aside if it would hide an arrow that ends at this point.
    fn make_way(&mut self, (x, y): Point) {
        let label = self.sheet.shapes.first_mut().and_then(|shape| shape.label.as_mut());
        if let Some(label) = label.filter(|_| self.outline == Outline::Circle && y > self.area.height / 3.0) {
            label.area.x = x + 8.0;
        }
    }

    /// The layout knows no diamonds, so a line starts on the circle around a gateway: this draws it on to the edge.
    fn touch(&self, points: &mut [Point], (x, y): Point) {
        let ([start, next, ..], Outline::Diamond) = (points, self.outline) else { return };
        let (dx, dy, reach) = (start.0 - x, start.1 - y, self.area.width / 2.0);
        if (next.1 - start.1).abs() < 0.5 {
            start.0 = x + (reach - dy.abs()).copysign(dx);
        } else {
            start.1 = y + (reach - dx.abs()).copysign(dy);
        }
    }
}

fn in_layers(blocks: &[Block], links: &mut [Link]) -> Option<Vec<Point>> {
    let edge = |link: &Link| Edge {
        source_port: blocks[link.source].port(Side::Right, link.exit),
        target_port: blocks[link.target].port(Side::Left, None),
        label_size: link.line.label.as_ref().map(|label| Size::new(label.area.width, label.area.height)),
        weight: if link.exit.is_some() { 1.0 } else { 4.0 },
        ..Edge::new(NodeId(link.source as u32), NodeId(link.target as u32))
    };
    let nodes = blocks.iter().zip(lanes(blocks.len(), links)).map(|(block, lane)| block.node(lane)).collect();
    let graph = Graph { nodes, edges: links.iter().map(edge).collect() };
    let mut options = LayoutOptions { effort: Effort::Fast, ..LayoutOptions::layered_default() };
    (options.spacing.layer_gap, options.spacing.node_gap) = (GAP, GAP / 2.0);
    (options.limits.max_nodes, options.limits.max_dummies) = (Some(MAX_BLOCKS), Some(MAX_CROSSED_LAYERS));
    options.cycles.strategy = graphlay::CycleStrategy::FollowFlow;
    (options.order.group_lane_budget_percent, options.order.group_lane_area_percent) = (100, 100);
    (options.routing.bundle_parallel, options.routing.merge_edges) = (false, MergeEdges::Both);
    let layout = graphlay::layout(&graph, &options).ok()?;

    let centres: Vec<_> = layout.nodes.iter().map(|node| (node.center.x, node.center.y)).collect();
    for (link, route) in links.iter_mut().zip(layout.edges) {
        let mut points: Vec<_> = route.points.iter().map(|point| (point.x, point.y)).collect();
        for end in [link.source, link.target] {
            blocks[end].touch(&mut points, centres[end]);
            points.reverse();
        }
        if let (Some(exit), Some(&(_, track))) = (link.exit, points.first()) {
            let ((x, y), (dx, dy)) = (centres[link.source], blocks[link.source].exits[exit]);
            // A line that only goes on downwards needs no step to the right, unless a block is in its way.
            let is_clear = |depth: f64| {
                !centres.iter().zip(blocks).any(|(&(other, at), block)| {
                    (other - x).abs() < 1.0 && at > y && at - block.area.height / 2.0 < depth + TRACK
                })
            };
            match points[..] {
                [_, _, (turn, depth), (onward, _), ..] if depth > track && onward > turn && is_clear(depth) => {
                    points.splice(..3, [(x + dx, y + dy), (x + dx, depth)])
                }
                _ => points.splice(..0, [(x + dx, y + dy), (x + dx, track)]),
            };
        }
        link.line.points = points;
        if let (Some(label), Some(anchor)) = (&mut link.line.label, route.label_anchor) {
            label.area.shift(anchor.x, anchor.y - label.area.height / 2.0);
            lift_off(&mut label.area, &link.line.points);
        }
    }
    Some(centres)
}

/// The layout centres a label on its line, which would strike it through.
fn lift_off(label: &mut Area, points: &[Point]) {
    let (x, y) = label.centre();
    let runs_through = |from: Point, to: Point| {
        (from.1 - to.1).abs() < 0.5 && (from.1 - y).abs() < label.height / 2.0 && (from.0 - x) * (to.0 - x) <= 0.0
    };
    if let Some(segment) = points.windows(2).find(|segment| runs_through(segment[0], segment[1])) {
        label.y = segment[0].1 - label.height - 2.0;
    }
}

/// For each block, how many boundary events lie on the way to it, and the last of them. Each count gets a lane, so
/// that the usual path runs along the top and the exceptions below it.
fn lanes(count: usize, links: &[Link]) -> Vec<(u32, i64)> {
    let mut leaving = vec![Vec::new(); count];
    let mut is_entered = vec![false; count];
    for link in links {
        leaving[link.source].push(link);
        is_entered[link.target] = true;
    }
    let mut lanes = vec![None; count];
    let mut pending: VecDeque<_> =
        (0..count).filter(|&block| !is_entered[block]).map(|block| (block, (0, 0))).collect();
    while let Some((block, lane)) = pending.pop_front() {
        if lanes[block].is_none() {
            lanes[block] = Some(lane);
            for link in &leaving[block] {
                match link.exit {
                    Some(exit) => pending.push_back((link.target, (lane.0 + 1, exit as i64))),
                    None => pending.push_front((link.target, lane)),
                }
            }
        }
    }
    lanes.into_iter().map(Option::unwrap_or_default).collect()
}

/// In document order, joined by straight lines.
fn in_rows(blocks: &[Block], links: &mut [Link]) -> Vec<Point> {
    let mut centres = Vec::with_capacity(blocks.len());
    let mut y = 0.0;
    for row in blocks.chunks(ROW_LENGTH) {
        let height = row.iter().map(|block| block.size().height).fold(0.0, f64::max) + 2.0 * GAP;
        let mut x = 0.0;
        for block in row {
            let width = block.area.width + 1.5 * GAP;
            centres.push((x + width / 2.0, y + height / 2.0));
            x += width;
        }
        y += height;
    }
    for link in links {
        let (source, from, to) = (&blocks[link.source], centres[link.source], centres[link.target]);
        let (dx, dy) = link.exit.map_or((source.area.right(), 0.0), |exit| source.exits[exit]);
        link.line.points = vec![(from.0 + dx, from.1 + dy), (to.0 + blocks[link.target].area.x, to.1)];
        link.line.label = None;
    }
    centres
}
