//! Seeded damage to users' files.

use fastrand::Rng;
use regex::Regex;
use std::{ops::Range, sync::LazyLock};

/// Values at the edge of what some attribute, key or field takes.
const EDGES: &str = r#"; ; =; =null; =[]; ={}; =[1, [2]]; =x; =1e6144; ="é"; true; false; 0; -1; 1.5; 4294967295; 18446744073709551616; 1e400; NaN; é😀; a.b; a:b; `; [; {}; []; null; *a; all; PT0S; -PT1S; P9999Y; P7304484D; R3/PT1S; R0/P1D; R2/9999-12-31T23:00:00Z/P1M; 0 0 30 2 *; 0001-01-01; 9999-12-31T23:59:59Z; list&lt;"#;
const TAGS: &str = "startEvent endEvent intermediateCatchEvent intermediateThrowEvent boundaryEvent task serviceTask sendTask \
receiveTask scriptTask callActivity subProcess exclusiveGateway inclusiveGateway parallelGateway eventBasedGateway \
errorEventDefinition escalationEventDefinition compensateEventDefinition terminateEventDefinition linkEventDefinition";
const ATTRIBUTES: [&str; 7] = [
    r#" triggeredByEvent="true""#,
    r#" isInterrupting="false""#,
    r#" cancelActivity="false""#,
    r#" isForCompensation="true""#,
    r#" correlay:isolated="true""#,
    r#" correlay:deadline="PT1M""#,
    r#" correlay:deliver="one""#,
];

/// The seeds of a property test: so many, times `CORRELAY_TEST_SCALE`.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let count = count * std::env::var("CORRELAY_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    (0..count).inspect(|seed| println!("seed {seed}"))
}

fn edge(rng: &mut Rng) -> &'static str {
    rng.choice(Vec::from_iter(EDGES.split("; "))).unwrap()
}

fn replaced(text: &str, place: Range<usize>, with: &str) -> String {
    [&text[..place.start], with, &text[place.end..]].concat()
}

/// Changes a word or a line.
pub fn text(rng: &mut Rng, text: &str) -> String {
    static PARTS: LazyLock<[Regex; 3]> =
        LazyLock::new(|| [r"[\w.-]+", r#""[^"]*""#, r".*\n"].map(|part| Regex::new(part).unwrap()));
    let parts: Vec<_> = PARTS[rng.usize(..3)].find_iter(text).collect();
    let (Some(part), Some(other)) = (rng.choice(&parts), rng.choice(&parts)) else { return text.into() };
    let with = if rng.bool() { other.as_str() } else { edge(rng) };
    replaced(text, part.range(), with)
}

/// Cuts the file short, or changes a byte.
pub fn bytes(rng: &mut Rng, text: &str) -> Vec<u8> {
    let (mut bytes, at) = (text.as_bytes().to_vec(), rng.usize(..text.len()));
    match rng.u8(..3) {
        0 => bytes.truncate(at),
        1 => bytes[at] = rng.choice(*b"\0\r\n\t\"'<>&:[{\\\xff").unwrap(),
        _ => drop(bytes.splice(at..at, "é\u{feff}😀".bytes())),
    }
    bytes
}

/// Changes an element or an attribute, mostly so that the XML stays well-formed and the model may still load.
pub fn xml(rng: &mut Rng, text: &str) -> String {
    let Ok(document) = roxmltree::Document::parse(text) else { return text.into() };
    let elements: Vec<_> = document.root_element().descendants().filter(|node| node.is_element()).collect();
    let (node, other) = (rng.choice(&elements).unwrap(), rng.choice(&elements).unwrap());
    let whole = &text[node.range()];
    let name = whole[1..].split([' ', '\n', '/', '>']).next().unwrap();
    let attribute = rng.choice(Vec::from_iter(node.attributes()));
    match (rng.u8(..9), attribute) {
        (0..3, Some(attribute)) => {
            let values = elements.iter().filter_map(|element| element.attribute(attribute.name()));
            replaced(text, attribute.range_value(), rng.choice(Vec::from_iter(values)).unwrap_or_default())
        }
        (3, Some(attribute)) => replaced(text, attribute.range_value(), &edge(rng).replace('"', "&quot;")),
        (4, _) => {
            let tag = rng.choice(Vec::from_iter(TAGS.split(' '))).unwrap();
            let new = name.replace(node.tag_name().name(), tag);
            let renamed = format!("<{new}{}", &whole[1 + name.len()..]);
            let closed = renamed.strip_suffix(&format!("</{name}>")).map(|open| format!("{open}</{new}>"));
            replaced(text, node.range(), &closed.unwrap_or(renamed))
        }
        (5, _) => {
            let at = node.range().start + 1 + name.len();
            replaced(text, at..at, rng.choice(ATTRIBUTES).unwrap())
        }
        (6, _) => replaced(text, node.range(), &[whole, &text[other.range()]].concat()),
        _ => match node.first_child().filter(|child| child.text().is_some_and(|text| !text.trim().is_empty())) {
            Some(content) => replaced(text, content.range(), edge(rng)),
            None => replaced(text, node.range(), ""),
        },
    }
}
