//! A short way to write BPMN. Every process has the tag `k`, and every message event waits for it.

use std::{collections::BTreeSet, fmt::Write};

#[derive(Clone, Default)]
pub struct Node {
    tag: &'static str,
    id: String,
    attributes: String,
    extensions: String,
    mappings: String,
    content: String,
    /// On the flow that leads here.
    condition: Option<String>,
}

pub fn node(tag: &'static str, id: &str) -> Node {
    Node { tag, id: id.into(), ..Node::default() }
}

/// An element that another line declares.
pub fn at(id: &str) -> Node {
    node("", id)
}

pub fn start(id: &str) -> Node {
    node("startEvent", id)
}

pub fn end(id: &str) -> Node {
    node("endEvent", id)
}

pub fn task(id: &str) -> Node {
    node("serviceTask", id)
}

pub fn catch(id: &str) -> Node {
    node("intermediateCatchEvent", id)
}

pub fn throw(id: &str) -> Node {
    node("intermediateThrowEvent", id)
}

pub fn boundary(id: &str, host: &str) -> Node {
    node("boundaryEvent", id).with("attachedToRef", host)
}

pub fn script(id: &str, result: &str, expression: &str) -> Node {
    let expression = escaped(expression);
    node("scriptTask", id)
        .extension(&format!(r#"<zeebe:script expression="={expression}" resultVariable="{result}"/>"#))
}

pub fn call(id: &str, attributes: &str) -> Node {
    node("callActivity", id).extension(&format!("<zeebe:calledElement {attributes}/>"))
}

pub fn scope(id: &str, content: &[String]) -> Node {
    node("subProcess", id).content(&content.concat())
}

pub fn handler(id: &str, content: &[String]) -> String {
    line([scope(id, content).with("triggeredByEvent", "true")])
}

/// Declares the nodes, and joins each to the next.
pub fn line(nodes: impl IntoIterator<Item = Node>) -> String {
    let (mut xml, mut previous) = (String::new(), None);
    for Node { tag, id, attributes, mut extensions, mappings, content, condition } in nodes {
        if !mappings.is_empty() {
            write!(extensions, "<zeebe:ioMapping>{mappings}</zeebe:ioMapping>").unwrap();
        }
        if !tag.is_empty() {
            let extensions = format!("<extensionElements>{extensions}</extensionElements>");
            writeln!(xml, r#"<{tag} id="{id}"{attributes}>{extensions}{content}</{tag}>"#).unwrap();
        }
        if let Some(from) = previous.replace(id.clone()) {
            let condition = condition.map(|text| format!("<conditionExpression>={text}</conditionExpression>"));
            let ends = format!(r#"id="{from}_{id}" sourceRef="{from}" targetRef="{id}""#);
            writeln!(xml, "<sequenceFlow {ends}>{}</sequenceFlow>", condition.unwrap_or_default()).unwrap();
        }
    }
    xml
}

/// A line with a plain start event before the nodes and an end event after them, both named after the first node.
pub fn run_of(nodes: impl IntoIterator<Item = Node>) -> String {
    let nodes: Vec<Node> = nodes.into_iter().collect();
    let (first, last) = (start(&format!("before_{}", nodes[0].id)), end(&format!("after_{}", nodes[0].id)));
    line([first].into_iter().chain(nodes).chain([last]))
}

pub fn process(id: &str, content: &[String]) -> String {
    format!("<process id=\"{id}\" correlay:tags=\"k\">\n{}</process>\n", content.concat())
}

/// A file with these root elements, and with a declaration of each message, signal, error and escalation in use.
pub fn file(roots: &[String]) -> String {
    let mut body = roots.concat();
    for (tag, key) in
        [("message", "name"), ("signal", "name"), ("error", "errorCode"), ("escalation", "escalationCode")]
    {
        let marker = format!("{tag}Ref=\"");
        let used = body.split(&marker).skip(1).filter_map(|rest| Some(rest.split_once('"')?.0.to_string()));
        for name in used.collect::<BTreeSet<_>>() {
            if !body.contains(&format!("<{tag} id=\"{name}\"")) {
                writeln!(body, r#"<{tag} id="{name}" {key}="{name}"/>"#).unwrap();
            }
        }
    }
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:correlay="urn:correlay:bpmn:1"
    xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" id="definitions" targetNamespace="urn:test">
{body}</definitions>"#
    )
}

/// A file with the one process `p`.
pub fn model(content: &[String]) -> String {
    file(&[process("p", content)])
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

impl Node {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        write!(self.attributes, r#" {name}="{}""#, escaped(value)).unwrap();
        self
    }

    pub fn extension(mut self, xml: &str) -> Self {
        self.extensions.push_str(xml);
        self
    }

    pub fn content(mut self, xml: &str) -> Self {
        self.content.push_str(xml);
        self
    }

    pub fn when(self, condition: &str) -> Self {
        Self { condition: Some(escaped(condition)), ..self }
    }

    pub fn input(self, target: &str, source: &str) -> Self {
        self.mapping("input", target, source)
    }

    pub fn output(self, target: &str, source: &str) -> Self {
        self.mapping("output", target, source)
    }

    fn mapping(mut self, way: &str, target: &str, source: &str) -> Self {
        write!(self.mappings, r#"<zeebe:{way} source="={}" target="{target}"/>"#, escaped(source)).unwrap();
        self
    }

    /// An event definition, such as `error` with `errorRef="E"`.
    pub fn event(self, kind: &str, attributes: &str) -> Self {
        self.content(&format!("<{kind}EventDefinition {attributes}/>"))
    }

    /// A message, signal, error or escalation of this name.
    pub fn named(self, kind: &str, name: &str) -> Self {
        self.event(kind, &format!(r#"{kind}Ref="{name}""#))
    }

    pub fn sends(self, message: &str) -> Self {
        self.named("message", message)
    }

    pub fn awaits(self, message: &str) -> Self {
        self.named("message", message).with("correlay:tagFilter", "k")
    }

    /// `kind` is `Duration`, `Date` or `Cycle`.
    pub fn timer(self, kind: &str, value: &str) -> Self {
        self.content(&format!("<timerEventDefinition><time{kind}>{value}</time{kind}></timerEventDefinition>"))
    }

    pub fn after(self, duration: &str) -> Self {
        self.timer("Duration", duration)
    }

    pub fn once(self, condition: &str) -> Self {
        let condition = format!("<condition>={}</condition>", escaped(condition));
        self.content(&format!("<conditionalEventDefinition>{condition}</conditionalEventDefinition>"))
    }

    pub fn non_interrupting(self) -> Self {
        let attribute = if self.tag == "startEvent" { "isInterrupting" } else { "cancelActivity" };
        self.with(attribute, "false")
    }

    /// Multi-instance over `items`, each as `item`, collecting `result` in `results`.
    pub fn each(self, sequential: bool, completion: Option<&str>) -> Self {
        let completion =
            completion.map(|text| format!("<completionCondition>={}</completionCondition>", escaped(text)));
        let content = format!(
            r#"<multiInstanceLoopCharacteristics isSequential="{sequential}"><extensionElements>
<zeebe:loopCharacteristics inputCollection="=items" inputElement="item" outputCollection="results" outputElement="=result"/>
</extensionElements>{}</multiInstanceLoopCharacteristics>{}"#,
            completion.unwrap_or_default(),
            self.content
        );
        Self { content, ..self }
    }
}
