//! Breaks text into lines, by an estimate of its width, since SVG does not.

use super::sheet::{Area, Point, round};
use maud::{Html, html};

pub const LINE_HEIGHT: f64 = 14.0;

/// The width at which modelers break a label that stands beside its element.
pub const LABEL_WIDTH: f64 = 90.0;

const LABEL_LINES: usize = 8;

/// Lines of text, and the area that they fill.
pub struct Label {
    lines: Vec<String>,
    pub area: Area,
}

impl Label {
    /// Text beside an element, hanging from the middle of its top. `None` for blank text.
    pub fn below(text: &str, (x, y): Point, width: f64) -> Option<Self> {
        let mut label = Self::within(text, Area::around((x, y), width, LABEL_LINES as f64 * LINE_HEIGHT))?;
        label.area.y = y;
        Some(label)
    }

    /// Text in the middle of an area. What does not fit ends in an ellipsis.
    pub fn within(text: &str, room: Area) -> Option<Self> {
        let most = ((room.height / LINE_HEIGHT) as usize).max(1);
        let mut lines = wrap(text, room.width, most + 1);
        if lines.len() > most {
            lines.truncate(most);
            lines.last_mut()?.push('…');
        }
        let widest = lines.iter().map(|line| width(line)).reduce(f64::max)?;
        Some(Self { area: Area::around(room.centre(), widest, lines.len() as f64 * LINE_HEIGHT), lines })
    }

    pub fn centred(&self) -> Html {
        self.paint(self.area.centre().0, "middle")
    }

    pub fn left_aligned(&self, x: f64) -> Html {
        self.paint(x, "start")
    }

    fn paint(&self, x: f64, anchor: &str) -> Html {
        html! {
            text.label text-anchor=(anchor) fill="currentColor" stroke="none" {
                @for (line, row) in self.lines.iter().zip(1..) {
                    tspan x=(round(x)) y=(round(self.area.y + f64::from(row) * LINE_HEIGHT - 3.0)) { (line) }
                }
            }
        }
    }
}

/// At most `most` lines. A word that is too long breaks after punctuation if it can, else anywhere.
fn wrap(text: &str, room: f64, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut rest = paragraph.trim();
        while !rest.is_empty() && lines.len() < most {
            let mut used = 0.0;
            let overflow = rest.char_indices().find(|&(at, c)| {
                used += advance(c);
                at > 0 && used > room
            });
            let end = overflow.map_or(rest.len(), |(at, c)| {
                let fitting = &rest[..at];
                let word_end = rest[at..].find(' ').map_or(rest.len(), |end| at + end);
                let space = if c == ' ' { Some(at) } else { fitting.rfind(' ') };
                // A word that is only a little too long stays whole.
                let whole = || (word_end - at <= 2).then_some(word_end);
                let joint = || fitting.rfind(['-', '_', '/', '.']).map(|sign| sign + 1);
                let hump = || fitting.rfind(char::is_uppercase).filter(|&capital| capital > 3);
                space.or_else(whole).or_else(joint).or_else(hump).unwrap_or(at)
            });
            lines.push(rest[..end].trim_end().to_owned());
            rest = rest[end..].trim_start();
        }
    }
    lines
}

pub fn width(text: &str) -> f64 {
    text.chars().map(advance).sum()
}

/// Roughly, in 12-pixel Arial. The text is set in 11, which leaves room for a wider stand-in font.
fn advance(c: char) -> f64 {
    match c {
        'i' | 'j' | 'l' | '\'' | '|' => 2.7,
        ' ' | 'f' | 't' | 'I' | '.' | ',' | ':' | ';' | '!' | '/' | '[' | ']' => 3.3,
        'r' | '-' | '(' | ')' | '"' => 4.0,
        'c' | 'k' | 's' | 'v' | 'x' | 'y' | 'z' => 6.0,
        'm' | 'M' | 'W' | '@' | '%' => 10.3,
        'w' | 'A'..='Z' => 8.4,
        '\u{2e80}'.. => 12.0,
        _ => 6.7,
    }
}
