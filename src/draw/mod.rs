//! A process as SVG, with what waits where.
//!
//! The places come from the file's diagram `interchange` or, failing that, from an automatic `layout`. Either gives
//! a `sheet` of shapes and lines, which `shapes` and `lines` paint.

mod interchange;
mod layout;
mod lines;
mod overlay;
mod placement;
mod shapes;
mod sheet;
mod symbols;
mod text;

pub use overlay::Overlay;

use crate::{
    feel::Text,
    model::{Process, xml},
};
use maud::{Html, html};
use sheet::{Area, Sheet};
use std::collections::BTreeMap;

/// The rules that an SVG file embeds, and that a page has to serve.
pub const STYLE: &str = include_str!("diagram.css");

const MARGIN: f64 = 24.0;
const HEADING: f64 = 36.0;

/// A process as an SVG file.
pub fn svg(process: &Process, overlay: &Overlay) -> String {
    Drawing::of(process).paint(overlay, Some(STYLE)).into_string()
}

/// A process, laid out and painted once, for any number of overlays.
pub struct Drawing {
    title: Text,
    sheets: Vec<Html>,
    places: BTreeMap<Text, Area>,
    width: f64,
    height: f64,
}

impl Drawing {
    pub fn of(process: &Process) -> Self {
        let title = process.name.clone().unwrap_or_else(|| process.id.clone());
        let mut drawing = Self { title, sheets: Vec::new(), places: BTreeMap::new(), width: 0.0, height: 0.0 };
        // The file parsed when the process was loaded from it.
        if let Ok(document) = xml::parse(&process.file) {
            let nodes = sheet::Nodes::of(&document, process);
            for sheet in interchange::sheets(&document, &nodes).unwrap_or_else(|| vec![layout::sheet(&nodes)]) {
                drawing.append(sheet, &nodes);
            }
        }
        drawing
    }

    /// Paints a sheet below those that are there.
    fn append(&mut self, mut sheet: Sheet, nodes: &sheet::Nodes) {
        let heading = sheet.heading.filter(|_| self.height > 0.0);
        let top = self.height + MARGIN + if heading.is_some() { HEADING } else { 0.0 };
        let extent = sheet.extent();
        sheet.shift(MARGIN - extent.x, top - extent.y);
        // Tools list shapes in any order, but a container must not cover what it holds.
        sheet.shapes.sort_by(|a, b| (b.area.width * b.area.height).total_cmp(&(a.area.width * a.area.height)));
        let (containers, figures): (Vec<_>, Vec<_>) = sheet.shapes.iter().partition(|shape| shape.is_container());
        let painted = html! {
            @if let Some(heading) = heading {
                text.heading x=(MARGIN) y=(top - HEADING / 2.0) fill="currentColor" stroke="none" { (heading) }
            }
            @for shape in containers { (shapes::paint(shape, nodes)) }
            @for line in &sheet.lines { (lines::paint(line, nodes)) }
            @for shape in figures { (shapes::paint(shape, nodes)) }
        };
        self.sheets.push(painted);
        for shape in &sheet.shapes {
            if let Some(id) = nodes.own_id(shape.node) {
                self.places.entry(id.into()).or_insert(shape.area);
            }
        }
        self.width = self.width.max(extent.width + 2.0 * MARGIN).ceil();
        self.height = (top + extent.height + MARGIN).ceil();
    }

    /// For a page that has [`STYLE`] in its stylesheet.
    pub fn markup(&self, overlay: &Overlay) -> Html {
        self.paint(overlay, None)
    }

    pub fn width(&self) -> f64 {
        self.width
    }

    fn paint(&self, overlay: &Overlay, style: Option<&'static str>) -> Html {
        let (width, height) = (self.width, self.height);
        // The attributes give the light colours to viewers that know no CSS variables.
        html! {
            svg.diagram xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) } width=(width) height=(height)
                role="img" aria-label=(self.title) color="#22262e" fill="#fff" stroke="currentColor" stroke-width="1.5"
                stroke-linejoin="round" stroke-linecap="round" font-family="Arial, Helvetica, sans-serif" font-size="11" {
                @if let Some(style) = style { style { (Html::from_already_escaped_const(style)) } }
                rect width=(width) height=(height) stroke="none" {}
                @for sheet in &self.sheets { (sheet) }
                (overlay.paint(&self.places))
            }
        }
    }
}
