//! Our own attributes, in both of their forms: `correlay:name="…"` and `<zeebe:property name="correlay:name"/>`.

use super::reader::{Loaded, Node, Reader, Written};
use crate::{
    Millis,
    files::{nearest, parse_duration, suggestion},
    model::xml::{self, CORRELAY, ZEEBE},
};
use std::{cell::RefCell, collections::BTreeMap, ops::Range};

const ON_MESSAGE_EVENT: &str = "a message start, catch or boundary event, or a receive task";
const ON_WAITING_EVENT: &str = "a message event or receive task that waits in a running instance";

/// Each name, and where it belongs.
const SETTINGS: [(&str, &str); 9] = [
    ("tags", "a process"),
    ("payloadFilter", ON_MESSAGE_EVENT),
    ("tagFilter", ON_MESSAGE_EVENT),
    ("dataFilter", ON_WAITING_EVENT),
    ("deliver", ON_WAITING_EVENT),
    ("ttl", ON_MESSAGE_EVENT),
    ("replyTo", "a message throw or end event, or a send task, that names a message and is not a job"),
    ("isolated", "a sub-process"),
    ("deadline", "a task"),
];

/// The settings of a whole file that no element has taken yet, ordered by the position of their element.
#[derive(Default)]
pub struct Settings<'a>(RefCell<BTreeMap<(usize, &'a str), Written<'a>>>);

impl<'a> Settings<'a> {
    /// Gathers those on `root` and everything in it, and reports names that are misspelt.
    pub fn gather(&self, reader: &Reader<'a>, root: Node<'a>) {
        for node in root.descendants().filter(Node::is_element) {
            for attribute in node.attributes() {
                let qualified = &reader.file.text[attribute.range_qname()];
                let namespace = attribute.namespace();
                if namespace == Some(CORRELAY) {
                    self.add(reader, node, attribute.name(), attribute.range(), Written::of(node, attribute));
                } else if qualified.starts_with("correlay:")
                    || namespace.is_some_and(|uri| uri.to_lowercase().contains("correlay"))
                    || (matches!(namespace, None | Some(ZEEBE))
                        && is_setting(attribute.name())
                        && !xml::bpmn_name(node).is_empty())
                {
                    let help = format!("write `correlay:{}`, with xmlns:correlay=\"{CORRELAY}\"", attribute.name());
                    reader.report(node, attribute.range(), &format!("`{qualified}` is not in our namespace"), help);
                }
            }
            if !xml::bpmn_name(node).is_empty() {
                self.gather_properties(reader, node);
            }
        }
    }

    fn gather_properties(&self, reader: &Reader<'a>, owner: Node<'a>) {
        for property in reader.extensions(owner, "properties").flat_map(|list| reader.zeebe_children(list, "property"))
        {
            let (Some(name), value) = (reader.attribute(property, "name"), reader.attribute(property, "value")) else {
                continue;
            };
            match name.text().split_once(':') {
                Some(("correlay", setting)) => self.add(reader, owner, setting, name.span.clone(), value),
                Some((prefix, setting)) if nearest(prefix, ["correlay"]).is_some() => {
                    reader.reject(&name, "its prefix is misspelt", format!("write `correlay:{setting}`"));
                }
                None if name.text().ends_with("Filter") && is_setting(name.text()) => {
                    reader.reject(&name, "it has no prefix", format!("write `correlay:{}`", name.text()));
                }
                None if name.text() == "inbound.type" => {
                    let help = "publish the message to RabbitMQ or POST it to /messages, and remove the connector";
                    reader.refuse(property, "Camunda's inbound connectors are not supported", help);
                }
                _ => {}
            }
        }
    }

    fn add(&self, reader: &Reader<'a>, owner: Node<'a>, name: &'a str, span: Range<usize>, value: Option<Written<'a>>) {
        if !is_setting(name) {
            let help = suggestion(name, &SETTINGS.map(|(known, _)| known));
            reader.report(owner, span, &format!("`correlay:{name}` is unknown"), help);
        } else if let Some(value) = value.filter(|value| value.text() != "=") {
            // Camunda Modeler leaves a lone `=` in a FEEL field that was emptied.
            let value = Written { name, owner, ..value };
            let earlier = self.0.borrow_mut().insert((owner.range().start, name), value.clone());
            if earlier.is_some_and(|earlier| earlier.text() != value.text()) {
                reader.reject(&value, "it is given twice, with different values", "keep one");
            }
        }
    }

    pub fn take(&self, node: Node<'a>, name: &'a str) -> Option<Written<'a>> {
        self.0.borrow_mut().remove(&(node.range().start, name))
    }

    pub fn take_duration(&self, reader: &Reader<'a>, node: Node<'a>, name: &'a str) -> Loaded<Option<Millis>> {
        let parse = |written: Written<'a>| {
            parse_duration(written.text())
                .map_err(|why| reader.reject(&written, why, "write a fixed length, such as PT10M"))
        };
        self.take(node, name).map(parse).transpose()
    }

    /// Drops the settings of an element that was refused: whether they are in their place cannot be told.
    pub fn forget(&self, node: Node<'a>) {
        for (name, _) in SETTINGS {
            self.take(node, name);
        }
    }

    /// Reports those that nothing took.
    pub fn refuse_misplaced(self, reader: &Reader<'a>) {
        for written in self.0.into_inner().values() {
            let place = SETTINGS.iter().find(|(name, _)| *name == written.name).map_or("", |(_, place)| place);
            let message = format!("it has no meaning on this `{}`", written.owner.tag_name().name());
            reader.reject(written, message, format!("it belongs on {place}"));
        }
    }
}

pub fn is_setting(name: &str) -> bool {
    SETTINGS.iter().any(|(known, _)| *known == name)
}
