//! Names in filters that seem meant as something else: a variable as a field, or a field as the message.

use super::{Finding, beginnings, reachable, tag_filter};
use crate::{
    feel::{Expression, Value},
    model::{Element, ElementIx, Kind, MessageEvent, Process, Trigger},
};
use std::collections::BTreeSet;

/// The first name of each path that an expression reads.
fn names(expression: &Expression) -> impl Iterator<Item = &str> {
    expression.reads().iter().filter_map(|path| Some(path.first()?.as_str()))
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
pub fn known_variables(process: &Process) -> BTreeSet<&str> {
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

/// The elements that may run before a wait is over: all but those that only its end leads to.
fn not_after(process: &Process, wait: ElementIx) -> impl Iterator<Item = &Element> {
    let element = process.element(wait);
    let next = element.outgoing.iter().map(|flow| process.flow(*flow).target);
    let may_recur = element.parent.is_some()
        || matches!(element.kind, Kind::Boundary { .. })
        || reachable(process, next.collect(), None).contains(&wait);
    reachable(process, beginnings(process), (!may_recur).then_some(wait)).into_iter().map(|ix| process.element(ix))
}

/// The variables that can change between an instance's start and the end of a wait. `None` if any can, since results
/// are written unmapped.
fn written_variables(process: &Process, wait: ElementIx) -> Option<BTreeSet<&str>> {
    let mut written = BTreeSet::new();
    let is_start = |element: &Element| element.parent.is_none() && matches!(element.kind, Kind::Start { .. });
    for element in not_after(process, wait).filter(|element| !is_start(element)) {
        written.extend(
            element.inputs.iter().chain(&element.outputs).filter_map(|mapping| Some(mapping.target.first()?.as_str())),
        );
        let each = element
            .multi_instance
            .iter()
            .flat_map(|each| [each.element.as_deref(), each.output_collection.as_deref(), Some("loopCounter")]);
        written.extend(each.flatten());
        match (&element.kind, element.trigger()) {
            _ if !element.outputs.is_empty() => {}
            (Kind::Script { result, .. }, _) => written.extend([result.as_deref()?]),
            (_, Some(Trigger::Message(event))) if !event.merges_payload => {
                written.extend([event.name.as_constant()?.as_str()?]);
            }
            (_, Some(Trigger::Timer(_) | Trigger::Condition(_) | Trigger::Compensation)) => {}
            (Kind::Job(_) | Kind::Call(_), _) | (_, Some(_)) => return None,
            _ => {}
        }
    }
    Some(written)
}

pub fn payload_field_as_variable(
    process: &Process,
    wait: ElementIx,
    variables: &BTreeSet<&str>,
    walks: &mut usize,
) -> Option<Finding> {
    let element = process.element(wait);
    let event = element.message_event()?;
    let filter = event.data_filter.as_ref()?;
    let equalities: Vec<_> = filter.conjuncts().iter().filter_map(Expression::as_equality).collect();
    let compared_with_itself = equalities
        .iter()
        .find(|(left, right)| left.source().trim() == right.source().trim())
        .and_then(|(left, _)| names(left).next());
    let is_field = |name: &&str| {
        let is_read_from_payload =
            filter.reads().iter().any(|path| path.len() > 1 && path[0] == "payload" && path[1] == *name);
        let is_shown = payload_fields(event).any(|field| field == *name)
            || event.item_type.as_ref().is_some_and(|item_type| item_type.has_field(name));
        !variables.contains(name) && !is_read_from_payload && is_shown
    };
    // A filter that reads neither the message nor anything that changes says the same of every message. If it holds
    // a variable against an unknown name, it means a field by that.
    let stranger = || {
        let has_variable = names(filter).any(|name| variables.contains(name));
        let reads_message = names(filter).any(|name| ["payload", "envelope"].contains(&name));
        let unknown = names(filter).find(|name| has_variable && !reads_message && !variables.contains(name))?;
        *walks = walks.checked_sub(1)?;
        let written = written_variables(process, wait)?;
        (!names(filter).any(|name| written.contains(name))).then_some(unknown)
    };
    let name = compared_with_itself.or_else(|| names(filter).find(is_field)).or_else(stranger)?;
    let message = format!("in a dataFilter `{name}` is a variable of the instance, never a field of the payload");
    Some((message, format!("for the field, write `payload.{name}`")))
}

pub fn message_name_as_field(event: &MessageEvent) -> Option<Finding> {
    let name = event.name.as_constant().and_then(Value::as_str)?;
    let mut paths = event.payload_filter.iter().chain(tag_filter(event)).flat_map(Expression::reads);
    let field = paths.find(|path| path.len() > 1 && path[0] == name)?.get(1)?;
    let message = format!("in Filters 1 and 2 `{name}` is a field of the payload, not the message");
    Some((message, format!("write `{field}`, unless the payload has a field `{name}`")))
}
