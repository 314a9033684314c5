//! JSON for reading. It is indented token by token, so that numbers keep every digit and fields their order.

use super::count;
use crate::feel::Json;
use maud::{Html, html};
use regex::Regex;
use std::sync::LazyLock;

const MOST_SHOWN_BYTES: usize = 64 << 10;

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}\[\],]|[^\s{}\[\],"]+"#).expect("the pattern is valid")
});

/// With colours, and cut short if it is long.
pub fn json(json: &Json) -> Html {
    let mut room = Some(MOST_SHOWN_BYTES);
    let shown = tokens(json).map_while(|(gap, token)| {
        let left = room?;
        room = left.checked_sub(gap.len() + token.len());
        let class = match token.as_bytes() {
            [.., b':'] => Some("key"),
            [b'"', ..] => Some("string"),
            [b'{' | b'}' | b'[' | b']' | b',', ..] => None,
            _ => Some("literal"),
        };
        let token = &token[..token.floor_char_boundary(left)];
        Some(html! { (gap) @if let Some(class) = class { span class=(class) { (token) } } @else { (token) } })
    });
    let shown: Vec<Html> = shown.collect();
    html! {
        pre.json tabindex="0" { @for piece in shown { (piece) } }
        @if room.is_none() {
            p.note { "This is the beginning of " (count(json.as_str().len() as u64)) " bytes. The API gives all." }
        }
    }
}

/// Whole, for editing.
pub fn indented(json: &Json) -> String {
    if json.as_str().len() > MOST_SHOWN_BYTES {
        return json.as_str().into();
    }
    tokens(json).map(|(gap, token)| gap + token).collect()
}

/// Each token, with the white space that goes before it. A key includes its colon.
fn tokens(json: &Json) -> impl Iterator<Item = (String, &str)> {
    const DEEPEST_INDENT: usize = 24;
    let (mut depth, mut last) = (0_usize, "");
    TOKEN.find_iter(json.as_str()).map(move |found| {
        let token = found.as_str();
        let (follows_opening, closes) = (matches!(last, "{" | "["), matches!(token, "}" | "]"));
        depth = (depth + usize::from(follows_opening)).saturating_sub(usize::from(closes));
        let gap = match std::mem::replace(&mut last, token) {
            before if follows_opening || closes || before == "," => {
                format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT)))
            }
            before if before.ends_with(':') => " ".into(),
            _ => String::new(),
        };
        (gap, token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_changes_only_white_space() {
        let text = r#"{"id":123456789012345678901234567890,"a:\"{":["x\\",1.10,{}],"e":[]}"#;
        let expected = r#"{
  "id": 123456789012345678901234567890,
  "a:\"{": [
    "x\\",
    1.10,
    {}
  ],
  "e": []
}"#;
        assert_eq!(indented(&Json::parse(text.into()).unwrap()), expected);
    }

    #[test]
    fn a_long_value_is_cut_short() {
        let page = json(&Json::parse(format!("[\"{}\", 1]", "é".repeat(1 << 20)).into()).unwrap()).into_string();
        assert!(page.len() < 2 * MOST_SHOWN_BYTES && page.contains("This is the beginning"));
    }
}
