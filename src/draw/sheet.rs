//! Shapes and lines in their places, before they are painted.

use super::text::Label;
use crate::model::{
    Process,
    xml::{self, bpmn_name},
};
use roxmltree::Document;
use std::collections::HashMap;

pub type Node<'a> = roxmltree::Node<'a, 'a>;
pub type Point = (f64, f64);

#[derive(Debug, Clone, Copy, Default)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub fn around((x, y): Point, width: f64, height: f64) -> Self {
        Self { x: x - width / 2.0, y: y - height / 2.0, width, height }
    }

    pub fn right(self) -> f64 {
        self.x + self.width
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub fn centre(self) -> Point {
        (self.x + self.width / 2.0, self.y + self.height / 2.0)
    }

    fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        Self { x, y, width: self.right().max(other.right()) - x, height: self.bottom().max(other.bottom()) - y }
    }

    pub fn shift(&mut self, dx: f64, dy: f64) {
        (self.x, self.y) = (self.x + dx, self.y + dy);
    }
}

pub struct Shape<'a> {
    pub node: Node<'a>,
    pub area: Area,
    /// What is written on it.
    pub caption: &'a str,
    /// The caption of an event, a gateway or data, which stands outside.
    pub label: Option<Label>,
    /// Whether a sub-process shows what it holds.
    pub is_expanded: bool,
    /// Whether a pool or a lane runs from top to bottom.
    pub is_upright: bool,
}

impl Shape<'_> {
    pub fn is_container(&self) -> bool {
        self.is_expanded || matches!(bpmn_name(self.node), "participant" | "lane" | "process" | "group")
    }
}

pub struct Line<'a> {
    /// `None` for the association that leads to a compensation handler in an automatic layout.
    pub node: Option<Node<'a>>,
    pub points: Vec<Point>,
    pub label: Option<Label>,
}

#[derive(Default)]
pub struct Sheet<'a> {
    /// The name of the collapsed sub-process that it shows.
    pub heading: Option<&'a str>,
    pub shapes: Vec<Shape<'a>>,
    pub lines: Vec<Line<'a>>,
}

impl Sheet<'_> {
    pub fn extent(&self) -> Area {
        let labels = self.shapes.iter().map(|shape| &shape.label).chain(self.lines.iter().map(|line| &line.label));
        let points = self.lines.iter().flat_map(|line| &line.points).map(|&point| Area::around(point, 0.0, 0.0));
        let areas = self.shapes.iter().map(|shape| shape.area).chain(labels.flatten().map(|label| label.area));
        areas.chain(points).reduce(Area::union).unwrap_or_default()
    }

    pub fn shift(&mut self, dx: f64, dy: f64) {
        for shape in &mut self.shapes {
            shape.area.shift(dx, dy);
            shape.label.iter_mut().for_each(|label| label.area.shift(dx, dy));
        }
        for line in &mut self.lines {
            line.points.iter_mut().for_each(|point| *point = (point.0 + dx, point.1 + dy));
            line.label.iter_mut().for_each(|label| label.area.shift(dx, dy));
        }
    }

    /// Takes in another sheet, with the top left corner of its extent at the given point.
    pub fn place(&mut self, mut other: Self, (x, y): Point) {
        let extent = other.extent();
        other.shift(x - extent.x, y - extent.y);
        self.shapes.append(&mut other.shapes);
        self.lines.append(&mut other.lines);
    }
}

/// The BPMN elements of a file by id. A diagram also shows what never runs: pools, lanes, data and notes.
pub struct Nodes<'a> {
    pub process: &'a Process,
    by_id: HashMap<&'a str, Node<'a>>,
}

impl<'a> Nodes<'a> {
    pub fn of(document: &'a Document<'a>, process: &'a Process) -> Self {
        // Two processes of a file may use one id, so ours come last.
        let own = document.root_element().children().filter(|node| node.range().start == process.span.start);
        let nodes = document.descendants().chain(own.flat_map(|node| node.descendants()));
        let by_id =
            nodes.filter(|node| !bpmn_name(*node).is_empty()).filter_map(|node| Some((xml::value(node, "id")?, node)));
        Self { process, by_id: by_id.collect() }
    }

    pub fn get(&self, id: &str) -> Option<Node<'a>> {
        self.by_id.get(id).or_else(|| self.by_id.get(xml::unqualified(id))).copied()
    }

    /// What an attribute such as `sourceRef` names.
    pub fn referent(&self, node: Node<'a>, attribute: &str) -> Option<Node<'a>> {
        self.get(xml::value(node, attribute)?)
    }

    /// The id, if this is an element of the process that is drawn.
    pub fn own_id(&self, node: Node<'a>) -> Option<&'a str> {
        xml::value(node, "id").filter(|id| self.process.find(id).is_some())
    }

    /// Whether it belongs to another pool's process.
    pub fn is_foreign(&self, node: Node<'a>) -> bool {
        let process = node.ancestors().find(|holder| bpmn_name(*holder) == "process");
        process.is_some_and(|process| process.range().start != self.process.span.start)
    }
}

/// A coordinate as SVG text, without the noise of binary fractions.
pub fn round(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

pub fn polyline(points: &[Point]) -> String {
    points.iter().map(|&(x, y)| format!("{},{}", round(x), round(y))).collect::<Vec<_>>().join(" ")
}
