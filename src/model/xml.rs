//! A model file as an XML tree, for the loader and for the drawing.

use crate::files::{Problem, SourceFile};
use roxmltree::{Attribute, Document, Error, Node, ParsingOptions};
use std::{collections::BTreeSet, ops::Range, sync::Arc};

pub const BPMN: &str = "http://www.omg.org/spec/BPMN/20100524/MODEL";
pub const ZEEBE: &str = "http://camunda.org/schema/zeebe/1.0";
pub const CORRELAY: &str = "urn:correlay:bpmn:1";

const MAX_NODES: u32 = 2_000_000;
/// Checking an element's attributes for doubles costs the square of their number.
const MAX_ATTRIBUTES: u32 = 256;
/// Each element that declares a namespace gets a copy of all that it inherits, and these are counted.
const MAX_NAMESPACES: u32 = 5_000_000;
/// The parser compares each declaration, and each name, with all prefixes that are in scope.
const MAX_PREFIXES: usize = 1000;
const MAX_DEPTH: usize = 128;
const FEWER_NAMESPACES: &str = "declare only those that it uses, once, at `definitions`";

/// Parses a BPMN file. A DTD is refused, so no entity can expand or name another file.
pub fn parse(file: &Arc<SourceFile>) -> Result<Document<'_>, Problem> {
    check_prefixes(file)?;
    let options = ParsingOptions {
        nodes_limit: MAX_NODES,
        attributes_limit: MAX_ATTRIBUTES,
        namespaces_limit: MAX_NAMESPACES,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(&file.text, options).map_err(|error| malformed(file, &error))?;
    let root = document.root_element();
    if !root.has_tag_name((BPMN, "definitions")) {
        return Err(Problem::new(file, tag_span(root), "this is not a BPMN 2.0 model")
            .with_help(format!("its outermost element must be `definitions`, in the namespace {BPMN}")));
    }
    match document.descendants().find(|node| node.is_element() && node.ancestors().nth(MAX_DEPTH + 1).is_some()) {
        Some(deep) => Err(Problem::new(file, tag_span(deep), format!("XML may nest at most {MAX_DEPTH} levels deep"))
            .with_help("move inner sub-processes into processes of their own, and call them")),
        None => Ok(document),
    }
}

fn check_prefixes(file: &Arc<SourceFile>) -> Result<(), Problem> {
    let (mut prefixes, mut declarations) = (BTreeSet::new(), file.text.match_indices("xmlns:"));
    let one_too_many = declarations.find(|(at, word)| {
        let prefix = file.text[at + word.len()..].split(['=', ':']).next();
        prefixes.insert(prefix) && prefixes.len() > MAX_PREFIXES
    });
    let Some((at, word)) = one_too_many else { return Ok(()) };
    Err(Problem::new(file, at..at + word.len(), format!("a model may have at most {MAX_PREFIXES} namespace prefixes"))
        .with_help(FEWER_NAMESPACES))
}

fn malformed(file: &Arc<SourceFile>, error: &Error) -> Problem {
    let text = &file.text;
    let position = error.pos();
    let line_start: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    let column: usize = text[line_start..].chars().take(position.col as usize - 1).map(char::len_utf8).sum();
    let at = |offset: usize, message: String| Problem::new(file, offset..offset + 1, message);
    let broken = format!("the XML is not well-formed: {error}");
    match error {
        Error::DtdDetected => at(text.find("<!DOCTYPE").unwrap_or(0), "a model may not have a DOCTYPE".into())
            .with_help("remove it, and write out any entities that it defines"),
        // The parser also says this of a depth far past ours.
        Error::NodesLimitReached => {
            at(0, format!("a model may have at most {MAX_NODES} XML nodes, nested at most {MAX_DEPTH} levels deep"))
                .with_help("split it into several files")
        }
        // The parser names no place.
        Error::AttributesLimitReached => {
            let fullest = text.split('<').max_by_key(|tag| tag.matches('=').count());
            let start = fullest.and_then(|tag| text.substr_range(tag)).map_or(0, |range| range.start);
            at(start, format!("an element may have at most {MAX_ATTRIBUTES} attributes"))
                .with_help("move the rest into `extensionElements`")
        }
        Error::NamespacesLimitReached => {
            let sum = format!("{MAX_NAMESPACES} in scope, summed over the elements that declare one");
            at(0, format!("a model may have at most 65536 namespaces, and {sum}")).with_help(FEWER_NAMESPACES)
        }
        Error::UnexpectedEndOfStream | Error::UnclosedRootNode => {
            at(text.trim_end().len().saturating_sub(1), broken).with_help("the file seems to be cut short")
        }
        Error::UnknownNamespace(prefix, _) if prefix == "correlay" || prefix == "zeebe" => {
            let uri = if prefix == "zeebe" { ZEEBE } else { CORRELAY };
            at(line_start + column, broken).with_help(format!("add xmlns:{prefix}=\"{uri}\" to `definitions`"))
        }
        Error::UnexpectedCloseTag(open, ..) => {
            at(line_start + column, broken).with_help(format!("close the `{open}` before this, or mend this end tag"))
        }
        _ if text[line_start + column..].starts_with(['<', '&']) => {
            at(line_start + column, broken).with_help("within a value, write `<` as `&lt;` and `&` as `&amp;`")
        }
        _ => at(line_start + column, broken),
    }
}

/// The attribute of this name that has no prefix. roxmltree's own look-up takes a vendor's `x:name` for `name`.
pub fn attribute<'a, 'i>(node: Node<'a, 'i>, name: &str) -> Option<Attribute<'a, 'i>> {
    node.attributes().find(|attribute| attribute.namespace().is_none() && attribute.name() == name)
}

/// An attribute's trimmed value, unless it is blank.
pub fn value<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    attribute(node, name).map(|attribute| attribute.value().trim()).filter(|value| !value.is_empty())
}

/// The id in a reference, which may be a qualified name such as `tns:order`.
pub fn unqualified(reference: &str) -> &str {
    reference.rsplit(':').next().unwrap_or(reference)
}

/// An element's name, if it is one of BPMN's; else the empty text.
pub fn bpmn_name<'a>(node: Node<'a, '_>) -> &'a str {
    if node.tag_name().namespace() == Some(BPMN) { node.tag_name().name() } else { "" }
}

/// The `<` and the name of an element's opening tag.
pub fn tag_span(node: Node) -> Range<usize> {
    let start = node.range().start;
    let rest = &node.document().input_text()[start..];
    start..start + rest.find(|c: char| c.is_whitespace() || c == '>' || c == '/').unwrap_or(0)
}

/// Where in `raw`, which is XML as written, the byte at `offset` of its decoded text stands.
pub fn raw_offset(raw: &str, offset: usize) -> usize {
    let (mut rest, mut decoded, mut in_cdata) = (raw, 0, false);
    loop {
        if let Some(after) = rest.strip_prefix(if in_cdata { "]]>" } else { "<![CDATA[" }) {
            (rest, in_cdata) = (after, !in_cdata);
            continue;
        }
        let Some(first) = rest.chars().next().filter(|_| decoded < offset) else { return raw.len() - rest.len() };
        let (written, meant) = match first {
            '&' if !in_cdata => rest.find(';').map_or((1, 1), |end| (end + 1, entity_length(&rest[1..end]))),
            '\r' if rest.starts_with("\r\n") => (2, 1),
            _ => (first.len_utf8(), first.len_utf8()),
        };
        rest = &rest[written..];
        decoded += meant;
    }
}

fn entity_length(name: &str) -> usize {
    let code = match name.strip_prefix("#x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => name.strip_prefix('#').and_then(|decimal| decimal.parse().ok()),
    };
    code.and_then(char::from_u32).map_or(1, char::len_utf8)
}
