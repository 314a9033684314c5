//! Warnings about models that can run, but probably not as their author meant.

mod names;

use super::{Address, Element, ElementIx, Kind, MessageEvent, Process, Throw};
use crate::{
    feel::Expression,
    files::{Problem, did_you_mean},
};
use names::{known_variables, message_name_as_field, payload_field_as_variable};
use std::collections::BTreeSet;

/// For how many waits the whole process is searched for what could change their variables.
const MAX_WALKS: usize = 100;

/// A warning's message and its way out.
type Finding = (String, String);

/// The likely mistakes in `process`. `deployed` holds the ids of the processes that are loaded with it.
pub fn warnings(process: &Process, deployed: &BTreeSet<&str>) -> Vec<Problem> {
    let reached = reachable(process, beginnings(process), None);
    let variables = known_variables(process);
    let tag_sources = tag_sources(process);
    let (mut warnings, mut walks) = (Vec::new(), MAX_WALKS);
    for (element, ix) in process.elements.iter().zip(0..) {
        let mut findings = Vec::new();
        findings.extend(unreachable(ix, element, &reached));
        findings.extend(missing_callee(element, deployed));
        findings.extend(decision(element));
        if let Some(event) = element.message_event() {
            findings.extend(constant_filter(event));
            findings.extend(payload_field_as_variable(process, ix, &variables, &mut walks));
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

fn beginnings(process: &Process) -> Vec<ElementIx> {
    [process.root.starts.as_slice(), &process.root.handlers].concat()
}

/// Where tokens can get to from `pending`, if none leaves `end` by a flow.
fn reachable(process: &Process, mut pending: Vec<ElementIx>, end: Option<ElementIx>) -> BTreeSet<ElementIx> {
    let mut reached = BTreeSet::new();
    while let Some(ix) = pending.pop() {
        if reached.insert(ix) {
            let element = process.element(ix);
            pending.extend(element.outgoing.iter().filter(|_| end != Some(ix)).map(|&flow| process.flow(flow).target));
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
    let help = did_you_mean(called, deployed.iter().copied())
        .unwrap_or_else(|| "unless it is deployed by the time of the call, the token goes on hold".into());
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

fn tag_filter(event: &MessageEvent) -> Option<&Expression> {
    if let Address::Tag(filter) = &event.address { Some(filter) } else { None }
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
