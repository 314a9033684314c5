//! Tasks, sub-processes and call activities.

use super::{
    expression::text_constant,
    process::Loader,
    reader::{Loaded, Node, Written},
};
use crate::{
    feel::{Expression, Text},
    files::suggestion,
    model::{Binding, Call, Container, ElementIx, Job, Kind, xml},
};

/// What Camunda tells the worker of a user task, in headers named `io.camunda.zeebe:` and the attribute.
const USER_TASK_HEADERS: [(&str, &[&str]); 4] = [
    ("assignmentDefinition", &["assignee", "candidateGroups", "candidateUsers"]),
    ("taskSchedule", &["dueDate", "followUpDate"]),
    ("priorityDefinition", &["priority"]),
    ("formDefinition", &["formKey", "formId", "externalReference", "bindingType", "versionTag"]),
];

impl<'a> Loader<'_, 'a> {
    pub fn activity(&self, ix: ElementIx) -> Loaded<Kind> {
        let (reader, node) = (self.reader, self.graph.node(ix));
        match xml::bpmn_name(node) {
            "task" | "manualTask" => Ok(Kind::Pass),
            "receiveTask" => Ok(Kind::Receive(self.message_trigger(ix, node)?)),
            "callActivity" => Ok(Kind::Call(self.call(node)?)),
            "subProcess" => Ok(Kind::SubProcess {
                body: Container::default(),
                is_handler: self.is_handler(node),
                isolated: self.settings.take(node, "isolated").map_or(Ok(false), |flag| reader.boolean(&flag))?,
            }),
            "scriptTask" if !self.is_job(node) => self.script(node),
            "sendTask" if reader.attribute(node, "messageRef").is_some() && !self.is_job(node) => {
                Ok(Kind::Throw(Some(self.message_throw(node, node)?)))
            }
            _ => Ok(Kind::Job(self.job(node)?)),
        }
    }

    pub fn is_handler(&self, node: Node<'a>) -> bool {
        xml::bpmn_name(node) == "subProcess" && self.reader.flag(node, "triggeredByEvent", false)
    }

    pub fn is_job(&self, node: Node<'a>) -> bool {
        self.reader.extension(node, "taskDefinition").is_some()
    }

    pub fn job(&self, node: Node<'a>) -> Loaded<Job> {
        let reader = self.reader;
        let definition = reader.extension(node, "taskDefinition");
        let job_type = match definition.and_then(|definition| reader.attribute(definition, "type")) {
            Some(job_type) => reader.text_or_expression(&job_type),
            None => Ok(text_constant(xml::value(node, "id").unwrap_or_default())),
        };
        let retries = definition.and_then(|definition| reader.attribute(definition, "retries"));
        let attempts = retries.map(|retries| self.attempts(&retries)).transpose();

        let mut headers = Vec::new();
        for header in reader.extensions(node, "taskHeaders").flat_map(|list| reader.zeebe_children(list, "header")) {
            // A header is never an expression: connectors get text that begins with `=` as it stands.
            if let (Some(key), Some(value)) = (reader.attribute(header, "key"), reader.attribute(header, "value")) {
                headers.push((key.text().into(), text_constant(value.whole)));
            }
        }
        let mut result = None;
        match xml::bpmn_name(node) {
            "userTask" => {
                for (extension, names) in USER_TASK_HEADERS {
                    self.add_headers(reader.extension(node, extension), names, &mut headers)?;
                }
            }
            "businessRuleTask" => {
                let decision = reader.extension(node, "calledDecision");
                self.add_headers(decision, &["decisionId", "bindingType", "versionTag"], &mut headers)?;
                result = decision.and_then(|decision| self.name(decision, "resultVariable"));
            }
            _ => {}
        }
        Ok(Job { job_type: job_type?, attempts: attempts?, headers, result })
    }

    fn attempts(&self, retries: &Written<'a>) -> Loaded<Expression> {
        if !retries.text().starts_with('=') && retries.text().parse::<u32>().is_err() {
            let help = "write how often the job is tried in all, or an expression that begins with `=`";
            return Err(self.reader.reject(retries, format!("`{}` is not a count", retries.text()), help));
        }
        self.reader.expression(retries)
    }

    fn add_headers(
        &self,
        from: Option<Node<'a>>,
        names: &[&'static str],
        headers: &mut Vec<(Text, Expression)>,
    ) -> Loaded<()> {
        for written in names.iter().filter_map(|name| self.reader.attribute(from?, name)) {
            let value = if written.name.starts_with("candidate") && !written.text().starts_with('=') {
                let list: Vec<_> = written.text().split(',').map(str::trim).collect();
                text_constant(&serde_json::Value::from(list).to_string())
            } else {
                self.reader.text_or_expression(&written)?
            };
            headers.push((format!("io.camunda.zeebe:{}", written.name).into(), value));
        }
        Ok(())
    }

    fn script(&self, node: Node<'a>) -> Loaded<Kind> {
        let reader = self.reader;
        if let Some(format) = reader.attribute(node, "scriptFormat") {
            reader.require_feel(&format)?;
        }
        let (source, result) = match reader.extension(node, "script") {
            Some(script) => (reader.required(script, "expression")?, self.name(script, "resultVariable")),
            None => {
                let help = "add <zeebe:script expression=\"=…\" resultVariable=\"…\"/>, or a `zeebe:taskDefinition`";
                let script = reader.child(node, "script").and_then(|script| reader.text(script));
                (script.ok_or_else(|| reader.refuse(node, "it has no script", help))?, None)
            }
        };
        Ok(Kind::Script { expression: reader.expression(&source)?, result })
    }

    fn call(&self, node: Node<'a>) -> Loaded<Call> {
        let reader = self.reader;
        let standard = reader.attribute(node, "calledElement");
        let Some(called) = reader.extension(node, "calledElement") else {
            let help = "add <zeebe:calledElement processId=\"…\"/>";
            let id = standard.ok_or_else(|| reader.refuse(node, "it names no process to call", help))?;
            let process = text_constant(xml::unqualified(id.text()));
            return Ok(Call {
                process,
                binding: Binding::Latest,
                pass_all_variables: true,
                return_all_variables: true,
            });
        };
        reader.attribute(called, "versionTag");
        let binding = match reader.attribute(called, "bindingType") {
            None => Binding::Latest,
            Some(binding) => match binding.text() {
                "latest" => Binding::Latest,
                "deployment" => Binding::Deployment,
                "versionTag" => Binding::VersionTag(reader.required(called, "versionTag")?.text().into()),
                other => {
                    let help = suggestion(other, &["latest", "deployment", "versionTag"]);
                    return Err(reader.reject(&binding, format!("`{other}` is unknown"), help));
                }
            },
        };
        Ok(Call {
            process: reader.text_or_expression(&reader.required(called, "processId")?)?,
            binding,
            pass_all_variables: reader.flag(called, "propagateAllParentVariables", true),
            return_all_variables: reader.flag(called, "propagateAllChildVariables", true),
        })
    }

    /// An attribute that names a variable.
    pub fn name(&self, node: Node<'a>, attribute: &'static str) -> Option<Text> {
        let name = self.reader.attribute(node, attribute)?;
        if name.text().starts_with('=') {
            self.reader.reject(&name, "this is a variable's name, not an expression", "remove the `=`");
        }
        Some(name.text().into())
    }
}
