//! The counts and tokens that are shown on a drawing.

use super::{
    sheet::{Area, Point, round},
    text,
};
use crate::feel::Text;
use maud::{Html, html};
use std::collections::{BTreeMap, BTreeSet};

/// What to show at elements, by their ids. A count of zero, or an id that the process lacks, shows nothing.
#[derive(Debug, Clone, Default)]
pub struct Overlay {
    pub waiting: BTreeMap<Text, u64>,
    pub on_hold: BTreeMap<Text, u64>,
    pub tokens: BTreeSet<Text>,
    pub completed: BTreeSet<Text>,
}

impl Overlay {
    pub(super) fn paint(&self, places: &BTreeMap<Text, Area>) -> Html {
        let placed = |(id, &count): (&Text, &u64)| Some((id.clone(), count, *places.get(id).filter(|_| count > 0)?));
        html! {
            @for (id, area) in self.completed.iter().filter_map(|id| Some((id, places.get(id)?))) {
                g.completed data-completed=(id) color="#14804a" transform={ "translate(" (round(area.x + 3.0)) " " (round(area.y + 1.0)) ")" } {
                    title { "Completed" }
                    circle.paper-line r="7.5" fill="currentColor" stroke="#fff" {}
                    path.paper-line d="M-3.2 0.2l2.2 2.3l4.2 -4.8" fill="none" stroke="#fff" stroke-width="1.8" {}
                }
            }
            @for (id, area) in self.tokens.iter().filter_map(|id| Some((id, places.get(id)?))) {
                g.token.on-hold[self.on_hold.get(id).is_some_and(|count| *count > 0)] data-token=(id) color="#1d5fd1" {
                    title { "A token is here" }
                    rect x=(round(area.x - 5.0)) y=(round(area.y - 5.0)) width=(round(area.width + 10.0)) height=(round(area.height + 10.0))
                        rx=(if area.width < 45.0 { 23 } else { 14 }) fill="none" stroke="currentColor" stroke-width="2.5" {}
                    circle.paper-line cx=(round(area.centre().0)) cy=(round(area.y - 5.0)) r="6.5" fill="currentColor" stroke="#fff" {}
                }
            }
            @for (id, count, area) in self.waiting.iter().filter_map(placed) {
                g.waiting data-waiting=(id) color="#1d5fd1" {
                    title { (count) " waiting" }
                    (badge(&short(count), (area.x + 8.0, area.y - 4.0), -1.0))
                }
            }
            @for (id, count, area) in self.on_hold.iter().filter_map(placed) {
                g.on-hold data-on-hold=(id) color="#c22b21" {
                    title { (count) " on hold" }
                    // The sign tells it from a count of waits without the help of colour.
                    (badge(&format!("! {}", short(count)), (area.right() - 8.0, area.y - 4.0), 1.0))
                }
            }
        }
    }
}

/// A pill that grows from a point, to the left (-1) or to the right (1).
fn badge(words: &str, (x, y): Point, direction: f64) -> Html {
    let width = (text::width(words) + 12.0).max(20.0);
    let pill = Area::around((x + direction * width / 2.0, y), width, 20.0);
    html! {
        rect.paper-line x=(round(pill.x)) y=(round(pill.y)) width=(round(width)) height="20" rx="10" fill="currentColor" stroke="#fff" {}
        text x=(round(pill.centre().0)) y=(round(y + 4.0)) text-anchor="middle" font-weight="bold" stroke="none" { (words) }
    }
}

fn short(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{}.{}M", count / 1_000_000, count / 100_000 % 10),
    }
}
