//! Events, and what each catches or throws.

use super::{
    graph::is_activity,
    process::Loader,
    reader::{Loaded, Node},
    unread::way_out,
};
use crate::{
    feel::{Expression, Text},
    model::{
        ElementIx, Kind, Schedule, Throw, Timer, Trigger,
        xml::{self, bpmn_name},
    },
};

impl<'a> Loader<'_, 'a> {
    pub fn event(&self, ix: ElementIx) -> Loaded<Kind> {
        let (reader, node) = (self.reader, self.graph.node(ix));
        let definition = self.definition(node)?;
        let sort = definition.map_or("plain", sort_of);
        let (place, allowed) = self.allowed(ix);
        if !allowed.contains(&sort) {
            let help = match sort {
                "cancel" => way_out("cancelEventDefinition").into(),
                _ => format!("it may be: {}", allowed.join(", ")),
            };
            return Err(reader.refuse(node, format!("{place} cannot be of the kind `{sort}`"), help));
        }
        Ok(match (bpmn_name(node), definition) {
            ("startEvent", _) => Kind::Start {
                interrupting: self.interrupts(node, "isInterrupting", sort)?,
                trigger: definition.map(|definition| self.trigger(ix, definition)).transpose()?,
            },
            ("boundaryEvent", Some(definition)) => {
                let (host, trigger) = (self.host(ix), self.trigger(ix, definition));
                Kind::Boundary {
                    host: host?,
                    trigger: trigger?,
                    interrupting: self.interrupts(node, "cancelActivity", sort)?,
                }
            }
            ("intermediateCatchEvent", Some(_)) if sort == "link" => Kind::Pass,
            ("intermediateCatchEvent", Some(definition)) => Kind::Catch(self.trigger(ix, definition)?),
            (_, Some(definition)) if sort == "message" && self.is_job(node) => {
                reader.attribute(definition, "messageRef");
                Kind::Job(self.job(node)?)
            }
            (name, _) => {
                let throw = definition.map(|definition| self.throw(ix, definition)).transpose()?;
                if name == "endEvent" { Kind::End(throw) } else { Kind::Throw(throw) }
            }
        })
    }

    /// What the event is called in a refusal, and the kinds that it may be.
    fn allowed(&self, ix: ElementIx) -> (&'static str, &'static [&'static str]) {
        const INTERRUPTIONS: &[&str] =
            &["message", "timer", "signal", "error", "escalation", "conditional", "compensate"];
        let parent = self.graph.parent(ix).map(|parent| self.graph.node(parent));
        match (bpmn_name(self.graph.node(ix)), parent) {
            ("startEvent", None) => ("a process's start event", &["plain", "message", "timer", "signal"]),
            ("startEvent", Some(parent)) if self.is_handler(parent) => ("a handler's start event", INTERRUPTIONS),
            ("startEvent", _) => ("the start event of a sub-process without triggeredByEvent=\"true\"", &["plain"]),
            ("boundaryEvent", _) => ("a boundary event", INTERRUPTIONS),
            ("intermediateCatchEvent", _) => ("a catch event", &["message", "timer", "signal", "conditional", "link"]),
            ("endEvent", _) => {
                ("an end event", &["plain", "message", "signal", "error", "escalation", "compensate", "terminate"])
            }
            _ => ("a throw event", &["plain", "message", "signal", "escalation", "compensate", "link"]),
        }
    }

    fn definition(&self, node: Node<'a>) -> Loaded<Option<Node<'a>>> {
        let reader = self.reader;
        let mut found: Vec<_> =
            node.children().filter(|child| bpmn_name(*child).ends_with("EventDefinition")).collect();
        for reference in reader.children(node, "eventDefinitionRef").filter_map(|reference| reader.text(reference)) {
            found.push(reader.resolve(&reference, "EventDefinition")?);
        }
        if found.len() > 1 {
            let help = "draw an event for each, behind an event gateway if they are alternatives";
            return Err(reader.refuse(node, "an event with several definitions is not supported", help));
        }
        Ok(found.pop().map(|definition| reader.accept(definition)))
    }

    fn interrupts(&self, node: Node<'a>, attribute: &'static str, sort: &str) -> Loaded<bool> {
        let interrupts = self.reader.flag(node, attribute, true);
        if sort == "error" && !interrupts {
            let help = format!("remove `{attribute}`, or use an escalation");
            return Err(self.reader.refuse(node, "an error event always interrupts", help));
        }
        Ok(interrupts && sort != "compensate")
    }

    fn host(&self, ix: ElementIx) -> Loaded<ElementIx> {
        let reference = self.reader.required(self.graph.node(ix), "attachedToRef")?;
        let host = self.graph.resolve_in(self.reader, &reference, self.graph.parent(ix))?;
        let node = self.graph.node(host);
        if !is_activity(node) || self.is_handler(node) {
            let message = format!("`{}` cannot have boundary events", reference.text());
            return Err(self.reader.reject(
                &reference,
                message,
                "attach it to a task, a call activity or a plain sub-process",
            ));
        }
        Ok(host)
    }

    fn trigger(&self, ix: ElementIx, definition: Node<'a>) -> Loaded<Trigger> {
        let reader = self.reader;
        Ok(match sort_of(definition) {
            "message" => self.message_trigger(ix, definition)?,
            "timer" => Trigger::Timer(self.timer(ix, definition)?),
            "signal" => Trigger::Signal(self.known_at_start(ix, self.signal_name(definition)?, "signal's name")?),
            "error" => Trigger::Error(self.caught_code(definition, ERROR)?),
            "escalation" => Trigger::Escalation(self.caught_code(definition, ESCALATION)?),
            "conditional" => Trigger::Condition(
                reader
                    .child_expression(definition, "condition")?
                    .ok_or_else(|| reader.refuse(definition, "it has no condition", "add a FEEL `condition`"))?,
            ),
            _ => Trigger::Compensation,
        })
    }

    fn throw(&self, ix: ElementIx, definition: Node<'a>) -> Loaded<Throw> {
        Ok(match sort_of(definition) {
            "message" => self.message_throw(self.graph.node(ix), definition)?,
            "signal" => Throw::Signal(self.signal_name(definition)?),
            "error" => Throw::Error(self.thrown_code(definition, ERROR)?),
            "escalation" => Throw::Escalation(self.thrown_code(definition, ESCALATION)?),
            "compensate" => Throw::Compensation { activity: self.compensated(ix, definition)? },
            "link" => {
                let name = self.link_name(ix, definition);
                let help = "add a link catch event of that name in the same scope";
                let target = self.links.get(&(self.graph.parent(ix), name));
                Throw::Link(*target.ok_or_else(|| {
                    self.reader.refuse(definition, format!("nothing catches the link `{name}`"), help)
                })?)
            }
            _ => Throw::Terminate,
        })
    }

    pub fn starts_process(&self, ix: ElementIx) -> bool {
        bpmn_name(self.graph.node(ix)) == "startEvent" && self.graph.parent(ix).is_none()
    }

    /// A process's start event has no variables to read.
    pub fn known_at_start(&self, ix: ElementIx, expression: Expression, what: &str) -> Loaded<Expression> {
        if self.starts_process(ix) && expression.as_constant().is_none() {
            let message = format!("the {what} `{}` is not constant, and no instance exists yet", expression.source());
            return Err(self.reader.refuse(self.graph.node(ix), message, "write it out"));
        }
        Ok(expression)
    }

    fn timer(&self, ix: ElementIx, definition: Node<'a>) -> Loaded<Timer> {
        let reader = self.reader;
        // Some tools write all three, two of them empty.
        let forms = ["timeDuration", "timeDate", "timeCycle"];
        let given: Vec<_> = forms.iter().filter_map(|form| reader.text(reader.child(definition, form)?)).collect();
        let [written] = given.as_slice() else {
            let message = "a timer needs exactly one of `timeDuration`, `timeDate` and `timeCycle`";
            return Err(reader.refuse(definition, message, "for example, <timeDuration>PT15M</timeDuration>"));
        };
        reader.attribute(written.owner, "language");
        let expression = reader.text_or_expression(written)?;
        let constant = expression.as_constant().cloned();
        if self.starts_process(ix) && !expression.reads().is_empty() {
            return Err(reader.reject(written, "it reads variables, and no instance exists yet", "write it out"));
        }
        let timer = match written.name {
            "timeDuration" => Timer::Duration(expression),
            "timeDate" => Timer::Date(expression),
            _ => Timer::Cycle(expression),
        };
        if let Some(value) = constant {
            Schedule::parse(&timer, &value)
                .map_err(|why| reader.reject(written, why, "if it is FEEL, begin it with `=`"))?;
        }
        Ok(timer)
    }

    fn signal_name(&self, definition: Node<'a>) -> Loaded<Expression> {
        let signal = self.reader.resolve(&self.reader.required(definition, "signalRef")?, "signal")?;
        self.reader.text_or_expression(&self.reader.required(signal, "name")?)
    }

    fn thrown_code(&self, definition: Node<'a>, [kind, reference, code]: Coded) -> Loaded<Expression> {
        let thrown = self.reader.resolve(&self.reader.required(definition, reference)?, kind)?;
        self.reader.text_or_expression(&self.reader.required(thrown, code)?)
    }

    fn caught_code(&self, definition: Node<'a>, [kind, reference, code]: Coded) -> Loaded<Option<Text>> {
        let reader = self.reader;
        let Some(code) =
            reader.referent(definition, reference, kind)?.and_then(|caught| reader.attribute(caught, code))
        else {
            return Ok(None);
        };
        match reader.text_or_expression(&code)?.as_constant().and_then(|value| value.as_str()) {
            Some(text) => Ok(Some(text.into())),
            None => Err(reader.reject(
                &code,
                "a code that is caught must be constant text",
                "write it out, or leave it empty to catch all",
            )),
        }
    }

    /// The activity stands in the scope of the throw or, from within a handler, in the scope around that.
    fn compensated(&self, ix: ElementIx, definition: Node<'a>) -> Loaded<Option<ElementIx>> {
        let Some(reference) = self.reader.attribute(definition, "activityRef") else { return Ok(None) };
        let activity = self.graph.resolve(self.reader, &reference)?;
        let scope = self.graph.parent(ix);
        let handler = scope.filter(|&scope| self.is_handler(self.graph.node(scope)));
        let home = self.graph.parent(activity);
        if !is_activity(self.graph.node(activity))
            || (home != scope && handler.is_none_or(|handler| home != self.graph.parent(handler)))
        {
            let message = format!("`{}` is not an activity of this scope", reference.text());
            return Err(self.reader.reject(&reference, message, "name one that is, or none to compensate them all"));
        }
        Ok(Some(activity))
    }

    pub fn find_links(&mut self) {
        for (&(node, scope), ix) in self.graph.nodes.iter().zip(0..) {
            if bpmn_name(node) == "intermediateCatchEvent"
                && let Ok(Some(definition)) = self.definition(node)
                && sort_of(definition) == "link"
                && self.links.insert((scope, self.link_name(ix, definition)), ix).is_some()
            {
                self.reader.refuse(node, "another event of this scope catches the same link", "give each its own name");
            }
        }
    }

    fn link_name(&self, ix: ElementIx, definition: Node<'a>) -> &'a str {
        xml::value(definition, "name").or(xml::value(self.graph.node(ix), "name")).unwrap_or_default()
    }
}

/// A kind of definition, the attribute that refers to one, and the attribute that holds its code.
type Coded = [&'static str; 3];
const ERROR: Coded = ["error", "errorRef", "errorCode"];
const ESCALATION: Coded = ["escalation", "escalationRef", "escalationCode"];

fn sort_of<'a>(definition: Node<'a>) -> &'a str {
    bpmn_name(definition).trim_end_matches("EventDefinition")
}
