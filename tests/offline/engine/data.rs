//! Variables, mappings and data objects.

use super::{notation::*, play};

#[test]
fn a_variable_is_written_in_the_nearest_scope_that_has_it_else_at_the_top() {
    let sub = scope("sub", &[run_of([task("work")])]).input("near", "0").output("seen", "near");
    play(
        &model(&[run_of([sub])]),
        r#"{"start": "p", "variables": {"near": "outer"}}
        {"complete": "work", "variables": {"near": 1, "far": 2}}
        {"expect": {"variables": {"near": "outer", "seen": 1, "far": 2}}}"#,
    );
}

#[test]
fn output_mappings_let_out_only_what_they_map_even_under_an_inputs_name() {
    let work = task("work").input("total", "0").output("total", "total + extra");
    play(
        &model(&[run_of([work])]),
        r#"{"start": "p"}
        {"complete": "work", "variables": {"total": 1, "extra": 2}}
        {"expect": {"variables": {"total": 3, "extra": null}}}"#,
    );
}

#[test]
fn a_target_within_a_variable_keeps_its_other_fields() {
    let work = task("work").output("order.paid.by", "who").output("order.paid.sum", "5");
    play(
        &model(&[run_of([work])]),
        r#"{"start": "p", "variables": {"order": {"id": 1, "paid": {"sum": 0, "on": "day"}}}}
        {"complete": "work", "variables": {"who": "a"}}
        {"expect": {"variables": {"order": {"id": 1, "paid": {"sum": 5, "on": "day", "by": "a"}}}}}"#,
    );
}

#[test]
fn in_an_events_mapping_a_name_is_the_payloads_field_else_a_variable() {
    let paid = catch("paid").awaits("M").output("sum", "a + b").output("via", "envelope.name");
    play(
        &model(&[run_of([paid])]),
        r#"{"start": "p", "variables": {"k": 1, "a": 1, "b": 2}}
        {"message": "M", "payload": {"k": 1, "a": 10}}
        {"expect": {"variables": {"sum": 12, "via": "M", "a": 1, "M": null}}}"#,
    );
}

#[test]
fn a_handlers_start_event_writes_only_in_its_run() {
    let on = start("on").awaits("M").non_interrupting().output("n", "payload.n");
    let bpmn = model(&[run_of([task("main")]), handler("h", &[line([on, script("copy", "seen", "n")])])]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1, "n": 0}}
        {"message": "M", "payload": {"k": 1, "n": 5}}
        {"expect": {"variables": {"n": 0, "seen": 5}}}"#,
    );
}

#[test]
fn mappings_replace_the_payload_at_a_message_start_and_add_to_it_at_a_plain_one() {
    let bpmn = model(&[
        line([start("plain").output("b", "a + 1"), task("work")]),
        line([start("sent").named("message", "M").output("b", "a + 1"), at("work")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"a": 1}}
        {"expect": {"variables": {"a": 1, "b": 2}}}
        {"message": "M", "payload": {"a": 1}}
        {"expect": {"variables": {"a": null, "b": 2}}}"#,
    );
}

#[test]
fn a_thrown_message_carries_its_input_mappings_and_nothing_else() {
    let send = node("sendTask", "send").with("messageRef", "Each").input("a.b", "item").each(false, None);
    play(
        &model(&[run_of([throw("bare").sends("Bare"), send])]),
        r#"{"start": "p", "variables": {"items": [7]}}
        {"expect": {"sent": [{"name": "Bare", "payload": {}}, {"name": "Each", "payload": {"a": {"b": 7}}}]}}"#,
    );
}

#[test]
fn a_failed_assertion_holds_the_token_and_keeps_the_workers_answer() {
    let work = task("work").output("sum", "assert(n + base, base != null)");
    play(
        &model(&[run_of([work])]),
        r#"{"start": "p"}
        {"complete": "work", "variables": {"n": 1}}
        {"expect": {"on_hold": ["work"], "waiting": []}}
        {"replay": "all", "variables": {"base": 10}}
        {"expect": {"state": "completed", "variables": {"sum": 11}}}"#,
    );
}

fn with_data_object() -> String {
    let write = "<dataOutputAssociation><targetRef>count_ref</targetRef><transformation>n</transformation></dataOutputAssociation>";
    let object = r#"<dataObject id="count_object" name="count" itemSubjectRef="Number"/>
        <dataObjectReference id="count_ref" dataObjectRef="count_object"/>"#;
    let inner = [object.into(), run_of([task("work").content(write), script("copy", "seen", "count")])];
    file(&[
        process("p", &[run_of([scope("sub", &inner)])]),
        r#"<itemDefinition id="Number" structureRef="number"/>"#.into(),
    ])
}

#[test]
fn a_data_object_lives_in_the_scope_that_declares_it() {
    play(
        &with_data_object(),
        r#"{"start": "p"}
        {"complete": "work", "variables": {"n": 3}}
        {"expect": {"state": "completed", "variables": {"seen": 3, "count": null}}}"#,
    );
}

#[test]
fn a_value_of_the_wrong_type_holds_the_token_that_wrote_it() {
    play(
        &with_data_object(),
        r#"{"start": "p"}
        {"complete": "work", "variables": {"n": "three"}}
        {"replay": "all"}
        {"expect": {"on_hold": ["work"]}}
        {"replay": "all", "variables": {"count": 3}}
        {"expect": {"state": "completed", "variables": {"seen": 3}}}"#,
    );
}

#[test]
fn a_write_reaches_the_conditions_and_constraints_on_it_wherever_they_are_open() {
    let compensating = [
        line([start("c"), node("task", "done"), throw("undo").event("compensate", "")]),
        line([boundary("edge", "done").event("compensate", "")]),
        line([task("refund").with("isForCompensation", "true")]),
        r#"<association sourceRef="edge" targetRef="refund"/>"#.into(),
    ];
    let inner = [
        line([start("i"), node("eventBasedGateway", "either"), catch("gated").once("go")]),
        line([at("either"), catch("never").after("P1D")]),
        line([at("i"), catch("plain").once("go")]),
        line([at("i"), task("host").each(false, None)]),
        line([boundary("on_host", "host").once("go")]),
        line([at("i"), scope("compensating", &compensating)]),
        handler("handler", &[line([start("on_scope").once("go").non_interrupting()])]),
        handler("running", &[line([start("soon").after("PT1S").non_interrupting(), catch("in_run").once("go")])]),
    ];
    let bpmn = model(&[line([start("s"), scope("inner", &inner)]), line([at("s"), task("writer")])]);
    let rules = "process: p\nrules: [{on: constraint-violation, task: refund, when: go, then: [force-complete task]}]";
    let steps = r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"advance": "PT1S"}
        {"complete": "writer", "variables": {"go": true}}
        {"expect": {"completed": {"gated": 1, "plain": 1, "on_host": 1, "on_scope": 1, "in_run": 1, "refund": 1}}}"#;
    crate::support::play_files(&[("model.bpmn", &bpmn), ("p.rules.yaml", rules)], steps, Default::default());
}
