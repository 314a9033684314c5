//! Refuses what the loader did not read, unless it is known to have no effect on execution.

use super::{
    reader::{Node, Reader},
    settings::is_setting,
};
use crate::{
    files::did_you_mean,
    model::xml::{self, BPMN, CORRELAY, ZEEBE},
};
use roxmltree::Attribute;

/// BPMN elements that describe and do not act.
#[rustfmt::skip]
const DESCRIPTIVE_ELEMENTS: &[&str] = &[
    "documentation", "incoming", "outgoing", "laneSet", "textAnnotation", "association", "group", "auditing",
    "monitoring", "categoryValueRef", "dataStoreReference", "dataState", "inputSet", "outputSet", "rendering",
    "supportedInterfaceRef", "supports", "operationRef", "performer", "humanPerformer", "potentialOwner", "source",
    "target",
];

#[rustfmt::skip]
const DESCRIPTIVE_ATTRIBUTES: &[&str] = &[
    "id", "name", "processType", "isClosed", "definitionalCollaborationRef", "gatewayDirection", "isImmediate",
    "implementation", "operationRef", "evaluatesToTypeRef", "itemKind", "isCollection", "structureRef",
    "itemSubjectRef", "parallelMultiple",
];

/// Attributes that we run only with the value that they have by default.
const DEFAULTS: &[(&str, &str)] = &[
    ("startQuantity", "1"),
    ("completionQuantity", "1"),
    ("instantiate", "false"),
    ("eventGatewayType", "Exclusive"),
    ("behavior", "All"),
    ("waitForCompletion", "true"),
];

/// Camunda 8 elements for its task list and its modeler.
const DESCRIPTIVE_ZEEBE: &[&str] = &["userTaskForm", "formDefinition", "userTask"];

/// Parts of the namespaces of other engines, whose extensions say how to run a model.
const ENGINES: &[&str] =
    &["camunda.org/schema/1.0/bpmn", "activiti.org", "flowable.org", "operaton.org", "jboss.org/drools"];

/// What those engines are told about transactions, history and tools.
#[rustfmt::skip]
const ENGINE_HINTS: &[&str] = &[
    "async", "asyncBefore", "asyncAfter", "exclusive", "jobPriority", "historyTimeToLive", "isStartableInTasklist",
    "diagramRelationId", "modelerTemplate", "modelerTemplateVersion", "properties", "metaData",
];

impl<'a> Reader<'a> {
    /// Looks through an element that has been loaded, but for the children that `is_checked_apart`.
    pub fn refuse_unread(&self, node: Node<'a>, is_checked_apart: fn(Node) -> bool) {
        let asked = self.asked_of(node).unwrap_or_default();
        for attribute in node.attributes() {
            self.check_attribute(node, attribute, &asked);
        }
        for child in node.children().filter(|child| child.is_element() && !is_checked_apart(*child)) {
            if self.asked_of(child).is_some() || xml::bpmn_name(child) == "extensionElements" {
                self.refuse_unread(child, |_| false);
            } else {
                self.check_element(child);
            }
        }
    }

    fn check_attribute(&self, node: Node<'a>, attribute: Attribute, asked: &[&str]) {
        let (name, value) = (attribute.name(), attribute.value().trim());
        let written = &self.file.text[attribute.range_qname()];
        let (message, help) = match attribute.namespace() {
            _ if value.is_empty() => return,
            // `Settings` reports these, with the right prefix.
            None | Some(ZEEBE) if is_setting(name) && !xml::bpmn_name(node).is_empty() => return,
            None if asked.contains(&name) || DESCRIPTIVE_ATTRIBUTES.contains(&name) => return,
            None => match DEFAULTS.iter().find(|(known, _)| *known == name) {
                Some((_, default)) if value.eq_ignore_ascii_case(default) => return,
                Some((_, default)) => {
                    (format!("{name}=\"{value}\" is not supported"), format!("leave it at {default}"))
                }
                None => (
                    format!("`{}` takes no attribute `{name}` here", node.tag_name().name()),
                    did_you_mean(name, asked.iter().copied()).unwrap_or_else(|| "remove it".into()),
                ),
            },
            Some(ZEEBE) if !name.starts_with("modelerTemplate") => {
                (format!("`{written}` is not supported"), "remove it".into())
            }
            Some(namespace) if namespace != ZEEBE && is_meant_for_zeebe(namespace, written) => near_zeebe(written),
            Some(namespace) if instructs_other_engine(namespace, name) => other_engine(written),
            Some(_) => return,
        };
        self.report(node, attribute.range(), &message, help);
    }

    fn check_element(&self, node: Node<'a>) {
        let name = node.tag_name().name();
        let written = &self.file.text[xml::tag_span(node)][1..];
        let (message, help) = match node.tag_name().namespace().unwrap_or_default() {
            BPMN if DESCRIPTIVE_ELEMENTS.contains(&name) => return,
            ZEEBE if DESCRIPTIVE_ZEEBE.contains(&name) => return,
            ZEEBE if name.ends_with("Listeners") && node.first_element_child().is_none() => return,
            BPMN | ZEEBE | "" => (format!("`{written}` is not supported here"), way_out(name).into()),
            CORRELAY => (format!("`{written}` is not an element"), "write it as an attribute".into()),
            namespace if is_meant_for_zeebe(namespace, written) => near_zeebe(written),
            namespace if instructs_other_engine(namespace, name) => other_engine(written),
            _ => return,
        };
        self.refuse(node, message, help);
    }
}

fn is_meant_for_zeebe(namespace: &str, written: &str) -> bool {
    written.starts_with("zeebe:") || namespace.to_lowercase().contains("zeebe")
}

fn near_zeebe(written: &str) -> (String, String) {
    (format!("`{written}` is not in the namespace of Camunda 8"), format!("declare xmlns:zeebe=\"{ZEEBE}\""))
}

fn instructs_other_engine(namespace: &str, name: &str) -> bool {
    ENGINES.iter().any(|engine| namespace.contains(engine)) && !ENGINE_HINTS.contains(&name)
}

fn other_engine(written: &str) -> (String, String) {
    let help =
        "we read the extensions of Camunda 8 (`zeebe:`), not those of Camunda 7 and its kin: convert or remove it";
    (format!("`{written}` is an instruction to another engine"), help.into())
}

/// What to draw in place of an element that we do not run.
pub fn way_out(name: &str) -> &'static str {
    match name {
        "standardLoopCharacteristics" => "draw the loop with an exclusive gateway, or use a multi-instance activity",
        "executionListeners" | "taskListeners" => "put a service task before or after the element",
        "adHocSubProcess" => "use a sub-process with an inclusive gateway, or with handlers",
        "complexGateway" => "use an inclusive gateway",
        "transaction" | "cancelEventDefinition" => "use a sub-process with error and compensation events",
        "assignment" => "give the association a FEEL `transformation`",
        _ => "check its spelling and its place, and that it is given only once; docs/models.md lists what runs",
    }
}
