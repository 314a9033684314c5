//! Short forms of BPMN.

use regex::Regex;
use std::{collections::BTreeSet, sync::LazyLock};

/// A BPMN file around `body`, in which `c:` and `zeebe:` are declared, and with these short forms:
///
/// - `flow(a b c)` is the sequence flows from `a` to `b` to `c`;
/// - `message(Name)` is a message event definition, and the message is declared unless `body` does so;
/// - `timer(PT1M)` is a timer event definition with a duration;
/// - `script(name = expression);` is a script task's extension.
pub fn model(body: &str) -> String {
    static SHORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(flow|message|timer)\(([\w .-]+)\)|\bscript\((\w+) = (.*?)\);").unwrap());
    let (mut flows, mut messages) = (0, BTreeSet::new());
    let body = SHORT.replace_all(body, |found: &regex::Captures| {
        match (found.get(1).map(|kind| kind.as_str()), found.get(2)) {
            (Some("flow"), Some(ids)) => {
                let ids: Vec<&str> = ids.as_str().split(' ').collect();
                let flow = |pair: &[&str]| {
                    flows += 1;
                    format!(r#"<sequenceFlow id="f{flows}" sourceRef="{}" targetRef="{}"/>"#, pair[0], pair[1])
                };
                ids.windows(2).map(flow).collect()
            }
            (Some("message"), Some(name)) => {
                messages.insert(name.as_str().to_string());
                format!(r#"<messageEventDefinition messageRef="{}"/>"#, name.as_str())
            }
            (_, Some(length)) => {
                format!("<timerEventDefinition><timeDuration>{}</timeDuration></timerEventDefinition>", length.as_str())
            }
            _ => format!(
                "<extensionElements><zeebe:script expression='={}' resultVariable='{}'/></extensionElements>",
                &found[4], &found[3]
            ),
        }
    });
    let undeclared = messages.iter().filter(|name| !body.contains(&format!(r#"<message id="{name}""#)));
    let messages: String = undeclared.map(|name| format!(r#"<message id="{name}" name="{name}"/>"#)).collect();
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:c="urn:correlay:bpmn:1"
 xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" id="definitions" targetNamespace="urn:test">{body}{messages}</definitions>"#
    )
}
