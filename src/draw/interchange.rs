//! Reads the diagram that a modeler saved with the model (BPMN DI).

use super::{
    sheet::{Area, Line, Node, Nodes, Point, Shape, Sheet},
    text::{LABEL_WIDTH, Label},
};
use crate::model::xml::{self, bpmn_name};
use roxmltree::Document;
use std::collections::HashSet;

/// No real diagram is this large; a coordinate beyond it counts as missing.
const MAX_COORDINATE: f64 = 1e7;

/// The planes that show the process: its own, then those of collapsed sub-processes. `None` if they leave out an
/// element or a flow, as they do once a model has been extended in a text editor.
pub fn sheets<'a>(document: &'a Document<'a>, nodes: &Nodes<'a>) -> Option<Vec<Sheet<'a>>> {
    let process = nodes.process;
    let ids = process.elements.iter().map(|element| &element.id).chain(process.flows.iter().map(|flow| &flow.id));
    let mut missing: HashSet<&str> = ids.map(|id| id.as_str()).collect();
    let mut sheets: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("BPMNPlane")).map(|plane| read(plane, nodes)).collect();
    sheets.sort_by_key(|sheet| sheet.heading.is_some());
    sheets.retain(|sheet| {
        let drawn = sheet.shapes.iter().map(|shape| shape.node).chain(sheet.lines.iter().filter_map(|line| line.node));
        drawn.filter_map(|node| xml::value(node, "id")).filter(|id| missing.remove(id)).count() > 0
    });
    missing.is_empty().then_some(sheets)
}

fn read<'a>(plane: Node<'a>, nodes: &Nodes<'a>) -> Sheet<'a> {
    let owner = nodes.referent(plane, "bpmnElement").filter(|owner| bpmn_name(*owner) == "subProcess");
    let mut sheet = Sheet {
        heading: owner.and_then(|owner| xml::value(owner, "name").or(xml::value(owner, "id"))),
        ..Sheet::default()
    };
    for (place, node) in plane.children().filter_map(|place| Some((place, nodes.referent(place, "bpmnElement")?))) {
        let caption = caption(node, nodes);
        let label_at =
            |fallback: Point| match child(place, "BPMNLabel").and_then(bounds).filter(|area| area.width > 0.0) {
                Some(area) => Label::below(caption, (area.centre().0, area.y), (area.width + 4.0).max(LABEL_WIDTH)),
                None => Label::below(caption, fallback, LABEL_WIDTH),
            };
        if let Some(area) = bounds(place) {
            let name = bpmn_name(node);
            let stands_outside = name.ends_with("Event") || name.ends_with("Gateway") || name.starts_with("data");
            let label = stands_outside.then(|| label_at((area.centre().0, area.bottom() + 5.0))).flatten();
            let is_expanded = xml::value(place, "isExpanded") == Some("true")
                && matches!(name, "subProcess" | "transaction" | "adHocSubProcess" | "callActivity");
            let is_upright =
                xml::value(place, "isHorizontal").map_or(area.height > 2.0 * area.width, |given| given == "false");
            sheet.shapes.push(Shape { node, area, caption, label, is_expanded, is_upright });
        } else {
            let waypoints = place.children().filter(|child| child.has_tag_name("waypoint"));
            let points: Vec<_> =
                waypoints.filter_map(|point| Some((number(point, "x")?, number(point, "y")?))).collect();
            if points.len() >= 2 {
                let (from, to) = (points[points.len() / 2 - 1], points[points.len() / 2]);
                let label = label_at((f64::midpoint(from.0, to.0), f64::midpoint(from.1, to.1) + 3.0));
                sheet.lines.push(Line { node: Some(node), points, label });
            }
        }
    }
    // Some tools leave out `isExpanded`; a sub-process whose elements are on the same sheet is open.
    let parents: HashSet<_> = sheet.shapes.iter().filter_map(|shape| Some(shape.node.parent()?.id())).collect();
    for shape in sheet.shapes.iter_mut().filter(|shape| bpmn_name(shape.node) == "subProcess") {
        shape.is_expanded |= parents.contains(&shape.node.id());
    }
    sheet
}

fn caption<'a>(node: Node<'a>, nodes: &Nodes<'a>) -> &'a str {
    match bpmn_name(node) {
        "textAnnotation" => child(node, "text").and_then(|text| text.text()),
        name if name.ends_with("Task") || name == "callActivity" => xml::value(node, "name").or(xml::value(node, "id")),
        "group" => nodes.referent(node, "categoryValueRef").and_then(|category| xml::value(category, "value")),
        _ => xml::value(node, "name").or_else(|| xml::value(nodes.referent(node, "dataObjectRef")?, "name")),
    }
    .unwrap_or_default()
}

fn child<'a>(node: Node<'a>, name: &str) -> Option<Node<'a>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn bounds(place: Node) -> Option<Area> {
    let bounds = child(place, "Bounds")?;
    let [x, y, width, height] = ["x", "y", "width", "height"].map(|name| number(bounds, name));
    Some(Area { x: x?, y: y?, width: width?.max(0.0), height: height?.max(0.0) })
}

fn number(node: Node, name: &str) -> Option<f64> {
    xml::value(node, name)?.parse().ok().filter(|number: &f64| number.abs() < MAX_COORDINATE)
}
