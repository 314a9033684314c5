//! Paints sequence flows, message flows and associations.

use super::sheet::{Line, Node, Nodes, Point, polyline, round};
use crate::model::xml::{self, bpmn_name};
use maud::{Html, html};

const ARROW: &str = "M-9 -4.5L0 0L-9 4.5";

pub fn paint<'a>(line: &Line<'a>, nodes: &Nodes<'a>) -> Html {
    let kind = line.node.map_or("", bpmn_name);
    let is_directed =
        kind != "association" || line.node.is_some_and(|node| xml::value(node, "associationDirection") == Some("One"));
    let (start, end) = (tip(line.points.iter().copied()), tip(line.points.iter().rev().copied()));
    let dashes = match kind {
        "sequenceFlow" => None,
        "messageFlow" => Some("7 6"),
        _ => Some("0.5 5"),
    };
    html! {
        g.foreign[line.node.is_some_and(|node| nodes.is_foreign(node))] {
            polyline points=(polyline(&line.points)) fill="none" stroke-dasharray=[dashes] {}
            @match (kind, line.node) {
                ("sequenceFlow", Some(flow)) => {
                    path d={ (ARROW) "z" } transform=[end] fill="currentColor" {}
                    @if let Some(mark) = source_mark(flow, nodes) { path d=(mark) transform=[start] {} }
                }
                ("messageFlow", _) => {
                    circle r="3.5" transform=[start] {}
                    path d={ (ARROW) "z" } transform=[end] {}
                }
                _ => @if is_directed { path d=(ARROW) transform=[end] fill="none" {} },
            }
            @if let Some(label) = &line.label { (label.centred()) }
        }
    }
}

/// The slash of a default flow, or the diamond of a condition that no gateway tests.
fn source_mark<'a>(flow: Node<'a>, nodes: &Nodes<'a>) -> Option<&'static str> {
    let source = nodes.referent(flow, "sourceRef")?;
    if nodes.referent(source, "default") == Some(flow) {
        return Some("M-7 5L-13 -5");
    }
    let is_conditional = flow.children().any(|child| bpmn_name(child) == "conditionExpression");
    (is_conditional && !bpmn_name(source).ends_with("Gateway")).then_some("M0 0L-8 4.5L-16 0L-8 -4.5z")
}

/// A transform to the first of the points, with the x axis pointing out of the line.
fn tip(mut points: impl Iterator<Item = Point>) -> Option<String> {
    let (x, y) = points.next()?;
    let inner = points.find(|&point| point != (x, y)).unwrap_or((x, y));
    Some(format!(
        "translate({} {}) rotate({})",
        round(x),
        round(y),
        round((y - inner.1).atan2(x - inner.0).to_degrees())
    ))
}
