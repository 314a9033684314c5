//! Warnings about models that can run, but probably not as their author meant.

use super::{Address, Element, ElementIx, Kind, MessageEvent, Process, Throw};
use crate::{
    feel::{Expression, Value},
    files::{Problem, nearest},
};
use std::collections::BTreeSet;

/// A warning's message and its way out.
type Finding = (String, String);

/// The likely mistakes in `process`. `deployed` holds the ids of the processes that are loaded with it.
pub fn warnings(process: &Process, deployed: &BTreeSet<&str>) -> Vec<Problem> {
    let reached = reachable(process);
    let variables = known_variables(process);
    let tag_sources = tag_sources(process);
    let mut warnings = Vec::new();
    for (element, ix) in process.elements.iter().zip(0..) {
        let mut findings = Vec::new();
        findings.extend(unreachable(ix, element, &reached));
        findings.extend(missing_callee(element, deployed));
        findings.extend(decision(element));
        if let Some(event) = element.message_event() {
            findings.extend(constant_filter(event));
            findings.extend(payload_field_as_variable(event, &variables));
            findings.extend(message_name_as_field(event));
            findings.extend(unchecked_type(event));
            findings.extend(unmatched_tag(event, &tag_sources));
        }
        warnings.extend(findings.into_iter().map(|(message, help)| {
            Problem::new(&process.file, element.span.clone(), format!("`{}`: {message}", element.id)).with_help(help)
        }));
    }
    warnings
}

fn reachable(process: &Process) -> BTreeSet<ElementIx> {
    let mut reached = BTreeSet::new();
    let mut pending = [process.root.starts.as_slice(), &process.root.handlers].concat();
    while let Some(ix) = pending.pop() {
        if reached.insert(ix) {
            let element = process.element(ix);
            pending.extend(element.outgoing.iter().map(|&flow| process.flow(flow).target));
            pending.extend(element.boundaries.iter().chain(&element.compensation_handler));
            match &element.kind {
                Kind::SubProcess { body, .. } => pending.extend(body.starts.iter().chain(&body.handlers)),
                Kind::Throw(Some(Throw::Link(target))) => pending.push(*target),
                _ => {}
            }
        }
    }
    reached
}

/// Says nothing of what is out of reach only because its sub-process or activity is.
fn unreachable(ix: ElementIx, element: &Element, reached: &BTreeSet<ElementIx>) -> Option<Finding> {
    let follows = matches!(element.kind, Kind::Boundary { .. })
        || element.parent.is_some_and(|parent| !reached.contains(&parent));
    (!reached.contains(&ix) && !follows)
        .then(|| ("no path leads here from a start event".into(), "connect it, or remove it".into()))
}

fn missing_callee(element: &Element, deployed: &BTreeSet<&str>) -> Option<Finding> {
    let Kind::Call(call) = &element.kind else { return None };
    let called = call.process.as_constant()?.as_str().filter(|called| !deployed.contains(called))?;
    let help = match nearest(called, deployed.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "unless it is deployed by the time of the call, the token goes on hold".into(),
    };
    Some((format!("it calls the process `{called}`, which is not among these files"), help))
}

fn decision(element: &Element) -> Option<Finding> {
    let Kind::Job(job) = &element.kind else { return None };
    job.headers.iter().any(|(name, _)| name == "io.camunda.zeebe:decisionId").then(|| {
        let help = format!("run a worker for the jobs of type {}; a header names the decision", job.job_type.source());
        ("Correlay does not evaluate DMN decisions, so this task is a job".into(), help)
    })
}

fn constant_filter(event: &MessageEvent) -> Option<Finding> {
    let filters = [("payloadFilter", &event.payload_filter), ("dataFilter", &event.data_filter)];
    filters.into_iter().find_map(|(name, filter)| {
        let value = filter.as_ref()?.as_constant().filter(|value| !value.is_true())?;
        let help = "write a condition such as status = \"paid\", with no quotes around the whole";
        Some((format!("its {name} is always {}, so nothing passes", value.describe()), help.into()))
    })
}

/// The first name of each path that an expression reads.
fn names(expression: &Expression) -> impl Iterator<Item = &str> {
    expression.reads().iter().filter_map(|path| Some(path.first()?.as_str()))
}

fn tag_filter(event: &MessageEvent) -> Option<&Expression> {
    if let Address::Tag(filter) = &event.address { Some(filter) } else { None }
}

/// The fields of the payload that Filters 1 and 2 read.
fn payload_fields(event: &MessageEvent) -> impl Iterator<Item = &str> {
    let paths = event.payload_filter.iter().chain(tag_filter(event)).flat_map(Expression::reads);
    paths
        .filter_map(|path| path.get(usize::from(path.first()? == "payload")))
        .map(|name| name.as_str())
        .filter(|name| *name != "envelope")
}

/// Names that the model shows to be variables. There are more: payloads and workers bring their own.
fn known_variables(process: &Process) -> BTreeSet<&str> {
    let mut known: BTreeSet<&str> = process.root.data_objects.iter().map(|object| object.name.as_str()).collect();
    known.extend(
        process.tags.iter().chain(process.flows.iter().filter_map(|flow| flow.condition.as_ref())).flat_map(names),
    );
    for element in &process.elements {
        known.extend(element.inputs.iter().flat_map(|mapping| names(&mapping.source)));
        known.extend(
            element.inputs.iter().chain(&element.outputs).filter_map(|mapping| Some(mapping.target.first()?.as_str())),
        );
        known.extend(element.multi_instance.iter().filter_map(|each| each.element.as_deref()));
        known.extend(element.message_event().filter(|event| event.merges_payload).into_iter().flat_map(payload_fields));
        known.extend(element.message_event().and_then(|event| event.name.as_constant()?.as_str()));
        match &element.kind {
            Kind::Script { expression, result } => known.extend(names(expression).chain(result.as_deref())),
            Kind::SubProcess { body, .. } => known.extend(body.data_objects.iter().map(|object| object.name.as_str())),
            _ => {}
        }
    }
    known
}

fn payload_field_as_variable(event: &MessageEvent, variables: &BTreeSet<&str>) -> Option<Finding> {
    let filter = event.data_filter.as_ref()?;
    let equalities: Vec<_> = filter.conjuncts().iter().filter_map(Expression::as_equality).collect();
    let compared_with_itself = equalities
        .iter()
        .find(|(left, right)| left.source().trim() == right.source().trim())
        .and_then(|(left, _)| names(left).next());
    let is_field = |name: &&str| {
        let is_read_from_payload =
            filter.reads().iter().any(|path| path.len() > 1 && path[0] == "payload" && path[1] == *name);
        !variables.contains(name) && !is_read_from_payload && payload_fields(event).any(|field| field == *name)
    };
    // A filter that never looks at the message, and holds a variable against an unknown name, means a field by that.
    let is_blind = names(filter).all(|name| !["payload", "envelope"].contains(&name));
    let stranger = || {
        let has_variable = names(filter).any(|name| variables.contains(name));
        names(filter).find(|name| is_blind && has_variable && !variables.contains(name))
    };
    let name = compared_with_itself.or_else(|| names(filter).find(is_field)).or_else(stranger)?;
    let message = format!("in a dataFilter `{name}` is a variable of the instance, never a field of the payload");
    Some((message, format!("for the field, write `payload.{name}`")))
}

fn message_name_as_field(event: &MessageEvent) -> Option<Finding> {
    let name = event.name.as_constant().and_then(Value::as_str)?;
    let mut paths = event.payload_filter.iter().chain(tag_filter(event)).flat_map(Expression::reads);
    let field = paths.find(|path| path.len() > 1 && path[0] == name)?.get(1)?;
    let message = format!("in Filters 1 and 2 `{name}` is a field of the payload, not the message");
    Some((message, format!("write `{field}`, unless the payload has a field `{name}`")))
}

fn unchecked_type(event: &MessageEvent) -> Option<Finding> {
    let item_type = event.item_type.as_ref().filter(|item_type| !item_type.is_checked())?;
    let help = "give the `itemDefinition` a FEEL type as its `structureRef`, such as context<id: number>";
    Some((format!("the type `{}` is only a name, so payloads are not checked", item_type.name), help.into()))
}

/// The expressions that give instances their tags.
fn tag_sources(process: &Process) -> Vec<&Expression> {
    let starts = process.root.starts.iter().filter_map(|&start| tag_filter(process.element(start).message_event()?));
    process.tags.iter().chain(starts).collect()
}

fn unmatched_tag(event: &MessageEvent, sources: &[&Expression]) -> Option<Finding> {
    let filter = tag_filter(event)?;
    if sources.is_empty() {
        let help = "give the process correlay:tags, or its start event a tagFilter";
        return Some(("it has a tagFilter, but no instance of the process ever has a tag".into(), help.into()));
    }
    let literals = |expression: &'_ Expression| {
        expression.source().split('"').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>()
    };
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let given: Vec<_> = sources.iter().flat_map(|source| literals(source)).collect();
    literals(filter).into_iter().filter(|sought| !given.contains(sought) && !letters(sought).is_empty()).find_map(
        |sought| {
            let near = given.iter().find(|given| letters(given) == letters(&sought))?;
            let message = format!("its tagFilter has \"{sought}\" where the instances' tags have \"{near}\"");
            Some((message, "tags match only if they are the same text".into()))
        },
    )
}
