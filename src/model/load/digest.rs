//! A fingerprint of a process that does not depend on how its file is written.

use super::reader::Node;
use crate::model::xml;
use xxhash_rust::xxh3::Xxh3Default;

/// Covers a process and the definitions that it refers to. Prefixes, the order of attributes, white space between
/// tags, comments and the diagram do not count.
pub fn digest<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> u128 {
    let mut hasher = Xxh3Default::new();
    nodes.into_iter().for_each(|node| feed(&mut hasher, node));
    hasher.digest128()
}

fn feed(hasher: &mut Xxh3Default, node: Node) {
    // XML holds no NUL, so it parts the words beyond doubt.
    let mut write = |words: &[&str]| {
        for word in words {
            hasher.update(word.as_bytes());
            hasher.update(&[0]);
        }
    };
    if node.is_text() {
        if let Some(text) = node.text().map(str::trim).filter(|text| !text.is_empty()) {
            write(&["text", text]);
        }
    // Modelers add and reorder `incoming` and `outgoing`, which only repeat what the flows say.
    } else if node.is_element() && !matches!(xml::bpmn_name(node), "incoming" | "outgoing") {
        write(&["open", node.tag_name().namespace().unwrap_or_default(), node.tag_name().name()]);
        let mut attributes: Vec<_> = node
            .attributes()
            .map(|attribute| {
                ["attribute", attribute.namespace().unwrap_or_default(), attribute.name(), attribute.value()]
            })
            .filter(|[_, namespace, ..]| !namespace.ends_with("XMLSchema-instance"))
            .collect();
        attributes.sort_unstable();
        write(attributes.as_flattened());
        node.children().for_each(|child| feed(hasher, child));
        hasher.update(b"close\0");
    }
}
