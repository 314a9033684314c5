//! Paints events, activities, gateways, and the pools, data and notes around them.

use super::{
    sheet::{Area, Node, Nodes, Point, Shape, polyline, round},
    symbols,
    text::{LINE_HEIGHT, Label},
};
use crate::model::xml::{self, bpmn_name};
use maud::{Html, html};

/// The width of the strip that holds the name of a pool or lane.
const STRIP: f64 = 30.0;

pub fn paint<'a>(shape: &Shape<'a>, nodes: &Nodes<'a>) -> Html {
    let (name, area, id) = (bpmn_name(shape.node), shape.area, nodes.own_id(shape.node));
    html! {
        g.foreign[nodes.is_foreign(shape.node)] data-element=[id] {
            @if let Some(id) = id {
                title { @if let Some(name) = xml::value(shape.node, "name") { (name) " (" (id) ")" } @else { (id) } }
            }
            @match name {
                "participant" | "lane" | "process" => (band(shape)),
                "group" => {
                    (rectangle(area, 10.0, 1.0, Some("8 4 1 4"), Some("none")))
                    (heading(shape))
                }
                "textAnnotation" => (note(shape)),
                "dataStoreReference" | "dataStore" => (stretched(symbols::DATA_STORE, area)),
                "message" => g transform=(placed(area.centre(), 1.4)) { (sign(symbols::ENVELOPE, false)) },
                _ if name.starts_with("data") => (stretched(symbols::DATA_OBJECT, area)),
                _ if name.ends_with("Event") => (event(shape, nodes)),
                _ if name.ends_with("Gateway") => (gateway(name, area)),
                _ => (activity(shape)),
            }
            @if let Some(label) = &shape.label { (label.centred()) }
        }
    }
}

fn event<'a>(shape: &Shape<'a>, nodes: &Nodes<'a>) -> Html {
    let (node, name) = (shape.node, bpmn_name(shape.node));
    let definition = |child: Node<'a>| match bpmn_name(child) {
        "eventDefinitionRef" => nodes.get(child.text()?.trim()),
        _ => Some(child),
    };
    let symbol = node.children().find_map(|child| symbols::event(bpmn_name(definition(child)?)));
    let dashes = ["cancelActivity", "isInterrupting"]
        .iter()
        .any(|flag| xml::value(node, flag) == Some("false"))
        .then_some("5 4");
    html! {
        g transform=(placed(shape.area.centre(), shape.area.width.min(shape.area.height) / 36.0)) {
            @match name {
                "startEvent" => circle r="18" stroke-dasharray=[dashes] {},
                "endEvent" => circle r="17" stroke-width="3.5" {},
                _ => g stroke-width="1.2" stroke-dasharray=[dashes] { circle r="18" {} circle r="15" {} },
            }
            @if let Some(symbol) = symbol { (sign(symbol, matches!(name, "endEvent" | "intermediateThrowEvent"))) }
        }
    }
}

/// What throws or sends is filled.
fn sign(symbol: &str, is_filled: bool) -> Html {
    html! {
        path d=(symbol) stroke-width="1.1" fill=[is_filled.then_some("currentColor")] {}
        @if symbol == symbols::ENVELOPE {
            path.paper-line[is_filled] d=(symbols::ENVELOPE_FLAP) stroke-width="1.1" fill="none" stroke=[is_filled.then_some("#fff")] {}
        }
    }
}

fn gateway(name: &str, area: Area) -> Html {
    let (x, y) = area.centre();
    let (symbol, line) = symbols::gateway(name);
    html! {
        polygon points=(polyline(&[(x, area.y), (area.right(), y), (x, area.bottom()), (area.x, y)])) {}
        path d=(symbol) transform=(placed((x, y), area.width.min(area.height) / 50.0)) stroke-width=(line) fill="none" {}
    }
}

fn activity(shape: &Shape) -> Html {
    let (node, name, area) = (shape.node, bpmn_name(shape.node), shape.area);
    let is = |node, flag| xml::value(node, flag) == Some("true");
    let mut markers: Vec<_> = node
        .children()
        .filter_map(|child| match bpmn_name(child) {
            "multiInstanceLoopCharacteristics" if is(child, "isSequential") => Some(symbols::SEQUENTIAL),
            "multiInstanceLoopCharacteristics" => Some(symbols::PARALLEL),
            "standardLoopCharacteristics" => Some(symbols::LOOP),
            _ => None,
        })
        .collect();
    markers.extend(is(node, "isForCompensation").then_some(symbols::REWIND));
    markers.extend((!shape.is_expanded && matches!(name, "subProcess" | "callActivity")).then_some(symbols::COLLAPSED));
    let first_marker = area.centre().0 - 9.0 * (markers.len() as f64 - 1.0);
    let label = Label::within(shape.caption, Area::around(area.centre(), area.width - 10.0, area.height - 4.0));
    html! {
        (rectangle(area, 10.0, if name == "callActivity" { 3.5 } else { 1.5 }, is(node, "triggeredByEvent").then_some("1 4"), None))
        @if let Some(symbol) = symbols::task(name) {
            g transform=(placed((area.x + 14.0, area.y + 12.0), 0.85)) { (sign(symbol, name == "sendTask")) }
        }
        @for (marker, place) in markers.iter().zip(0..) {
            path d=(marker) transform=(placed((first_marker + 18.0 * f64::from(place), area.bottom() - 10.0), 1.0)) fill="none" {}
        }
        @if shape.is_expanded { (heading(shape)) } @else if let Some(label) = label { (label.centred()) }
    }
}

/// A caption in the top left corner.
fn heading(shape: &Shape) -> Html {
    let area = shape.area;
    let label =
        Label::within(shape.caption, Area { y: area.y + 5.0, width: area.width - 16.0, height: LINE_HEIGHT, ..area });
    html! { @if let Some(label) = label { (label.left_aligned(area.x + 10.0)) } }
}

/// A pool or a lane, with its name along its start.
fn band(shape: &Shape) -> Html {
    let area = shape.area;
    let (centre, length, angle, edge) = match shape.is_upright {
        true => (
            (area.centre().0, area.y + STRIP / 2.0),
            area.width,
            0,
            [(area.x, area.y + STRIP), (area.right(), area.y + STRIP)],
        ),
        false => (
            (area.x + STRIP / 2.0, area.centre().1),
            area.height,
            -90,
            [(area.x + STRIP, area.y), (area.x + STRIP, area.bottom())],
        ),
    };
    let is_pool = bpmn_name(shape.node) == "participant";
    let is_closed = is_pool && xml::value(shape.node, "processRef").is_none();
    html! {
        (rectangle(area, 0.0, 1.0, None, Some("none")))
        @if is_closed {
            @if let Some(label) = Label::within(shape.caption, area) { (label.centred()) }
        } @else {
            @if is_pool { polyline points=(polyline(&edge)) stroke-width="1" {} }
            @if let Some(label) = Label::within(shape.caption, Area::around((0.0, 0.0), length - 4.0, STRIP)) {
                g transform={ (placed(centre, 1.0)) " rotate(" (angle) ")" } { (label.centred()) }
            }
        }
    }
}

fn note(shape: &Shape) -> Html {
    let area = shape.area;
    let bracket = [(area.x + 10.0, area.y), (area.x, area.y), (area.x, area.bottom()), (area.x + 10.0, area.bottom())];
    let label =
        Label::within(shape.caption, Area::around(area.centre(), area.width - 8.0, area.height + 2.0 * LINE_HEIGHT));
    html! {
        polyline points=(polyline(&bracket)) fill="none" stroke-width="1" {}
        @if let Some(label) = label { (label.left_aligned(area.x + 6.0)) }
    }
}

fn stretched(symbol: &str, area: Area) -> Html {
    let transform = format!("{} scale({:.2} {:.2})", placed(area.centre(), 1.0), area.width / 50.0, area.height / 50.0);
    html! { path d=(symbol) transform=(transform) stroke-width="1.3" {} }
}

fn rectangle(area: Area, radius: f64, line: f64, dashes: Option<&str>, fill: Option<&str>) -> Html {
    html! {
        rect x=(round(area.x)) y=(round(area.y)) width=(round(area.width)) height=(round(area.height)) rx=(radius)
            stroke-width=(line) stroke-dasharray=[dashes] fill=[fill] {}
    }
}

fn placed((x, y): Point, scale: f64) -> String {
    let moved = format!("translate({} {})", round(x), round(y));
    if scale == 1.0 { moved } else { format!("{moved} scale({scale:.2})") }
}
