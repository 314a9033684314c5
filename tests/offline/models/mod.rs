//! Reading, loading, checking and drawing models.

mod commands;
mod drawing;
mod examples;
mod loading;
mod mutations;
mod readers;
mod refusals;
mod schedules;
mod types;
mod warnings;

use correlay::{
    files::{Problem, SourceFile},
    model::{self, Element, MessageEvent, Process},
};
use std::sync::Arc;

/// A file with the process `p`, whose start event `s` is on line 2 and whose `body` begins on line 3.
fn xml(attributes: &str, body: &str, beside: &str) -> String {
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:c="urn:correlay:bpmn:1" xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" xmlns:camunda="http://camunda.org/schema/1.0/bpmn">
<process id="p" {attributes}><startEvent id="s"/>
{body}
</process><message id="m" name="M"/>{beside}</definitions>"#
    )
}

fn file(text: &str) -> Arc<SourceFile> {
    SourceFile::from_bytes("test.bpmn", text.as_bytes()).unwrap()
}

fn load(text: &str) -> Process {
    model::load(&file(text)).unwrap_or_else(|problems| panic!("{problems}")).remove(0)
}

fn problems(text: &str) -> Vec<Problem> {
    model::load(&file(text)).err().unwrap_or_else(|| panic!("this loads: {text}")).0
}

fn element<'a>(process: &'a Process, id: &str) -> &'a Element {
    process.element(process.find(id).unwrap())
}

fn event<'a>(process: &'a Process, id: &str) -> &'a MessageEvent {
    element(process, id).message_event().unwrap()
}

fn extended(tag: &str, attributes: &str, extensions: &str) -> String {
    format!("<{tag} {attributes}><extensionElements>{extensions}</extensionElements></{tag}>")
}

fn flow(source: &str, target: &str) -> String {
    format!(r#"<sequenceFlow id="{source}_{target}" sourceRef="{source}" targetRef="{target}"/>"#)
}

/// Tasks `t0`, `t1`, … in a row after the start event.
fn chain(length: usize) -> String {
    let link = |n: usize| flow(&n.checked_sub(1).map_or("s".into(), |before| format!("t{before}")), &format!("t{n}"));
    xml("", &(0..length).map(|n| format!("<task id=\"t{n}\"/>{}\n", link(n))).collect::<String>(), "")
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/{name}/{name}.bpmn", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The example with no diagram.
fn bare_example(name: &str) -> String {
    example(name).split("<bpmndi:BPMNDiagram").next().unwrap().to_owned() + "</definitions>"
}
