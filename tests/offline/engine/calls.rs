//! Call activities.

use super::{
    notation::*,
    play,
    solo::{Solo, json, source},
};
use correlay::{engine::Command, message::Message, partition::validate};

fn calling(activity: Node, more: &[String], child: &[String]) -> String {
    file(&[process("p", &[&[run_of([activity, task("next")])], more].concat()), process("child", child)])
}

fn working(activity: Node, more: &[String]) -> String {
    calling(activity, more, &[run_of([task("work")])])
}

const CHILD: &str = r#"processId="child""#;

#[test]
fn a_called_instance_gets_a_copy_of_the_variables_and_gives_its_own_back() {
    play(
        &working(call("call", CHILD).input("local", "1"), &[]),
        r#"{"start": "p", "variables": {"a": 1}}
        {"expect": {"process": "child", "variables": {"a": 1, "local": 1}}}
        {"complete": "work", "variables": {"a": 2, "b": 3}}
        {"expect": {"process": "p", "waiting": ["next"], "variables": {"a": 2, "b": 3, "local": null}}}"#,
    );
}

#[test]
fn propagation_can_be_switched_off_both_ways_and_mappings_still_apply() {
    let closed =
        || call("call", r#"processId="child" propagateAllParentVariables="false" propagateAllChildVariables="false""#);
    for (activity, kept) in [(closed(), "null"), (closed().output("kept", "b"), "3")] {
        play(
            &working(activity.input("local", "1"), &[]),
            &format!(
                r#"{{"start": "p", "variables": {{"a": 1}}}}
            {{"expect": {{"process": "child", "variables": {{"a": null, "local": 1}}}}}}
            {{"complete": "work", "variables": {{"b": 3}}}}
            {{"expect": {{"process": "p", "variables": {{"b": null, "kept": {kept}}}}}}}"#
            ),
        );
    }
}

#[test]
fn an_error_rises_to_the_caller_or_else_holds_where_it_was_raised() {
    let bpmn = working(call("call", CHILD), &[line([boundary("failed", "call").named("error", "E"), task("clean")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"error": "work", "code": "other"}
        {"expect": {"process": "child", "on_hold": ["work"]}}
        {"replay": "all"}
        {"error": "work", "code": "E"}
        {"expect": {"process": "child", "state": "terminated"}}
        {"expect": {"process": "p", "waiting": ["clean"]}}"#,
    );
}

#[test]
fn an_escalation_rises_to_the_caller() {
    let edge = line([boundary("edge", "call").named("escalation", "Late").non_interrupting(), task("boss")]);
    let child = [line([start("s"), end("up").named("escalation", "Late")])];
    play(
        &calling(call("call", CHILD), &[edge], &child),
        r#"{"start": "p"}
        {"expect": {"process": "p", "waiting": ["boss", "next"]}}"#,
    );
}

#[test]
fn terminating_an_instance_terminates_those_that_it_called() {
    play(
        &working(call("call", CHILD).input("k", "2"), &[]),
        r#"{"start": "p", "variables": {"k": 1}}
        {"cancel": "1"}
        {"expect": {"process": "child", "state": "terminated", "waiting": []}}"#,
    );
}

#[test]
fn a_caller_whose_child_was_cancelled_is_held_and_a_replay_calls_again() {
    play(
        &working(call("call", CHILD).input("k", "2"), &[]),
        r#"{"start": "p", "variables": {"k": 1}}
        {"cancel": "2"}
        {"expect": {"process": "p", "on_hold": ["call"]}}
        {"replay": "all"}
        {"complete": "work"}
        {"expect": {"process": "p", "waiting": ["next"]}}"#,
    );
}

#[test]
fn a_call_of_an_unknown_process_holds() {
    play(
        &working(call("call", r#"processId="=which""#), &[]),
        r#"{"start": "p", "variables": {"which": "nobody"}}
        {"expect": {"on_hold": ["call"]}}
        {"replay": "all", "variables": {"which": "child"}}
        {"expect": {"process": "child", "waiting": ["work"]}}"#,
    );
}

#[test]
fn a_process_that_calls_itself_without_end_is_held_and_can_be_cancelled() {
    play(
        &model(&[run_of([call("again", r#"processId="p""#).input("k", "k + 1")])]),
        r#"{"start": "p", "variables": {"k": 0}}
        {"expect": {"on_hold": ["again"], "tags": ["1000"]}}
        {"cancel": "0"}
        {"expect": {"state": "terminated", "on_hold": []}}"#,
    );
}

#[test]
fn calls_that_would_copy_too_much_go_on_hold_and_a_replay_makes_as_many_again() {
    let (caller, callee) = (run_of([call("each", r#"processId="q""#).each(false, None)]), run_of([task("work")]));
    let mut solo = Solo::with(&file(&[process("p", &[caller]), process("q", &[callee])]));
    solo.loop_limit = Some(1_000_000);
    let variables = format!(r#"{{"items": {:?}, "blob": "{}"}}"#, [0; 300], "x".repeat(4 << 20));
    let instance = solo.start(&(), &Message::new("start.p", json(&variables)));
    assert!(solo.instance(instance).holds().all(|hold| hold.reason.contains("propagateAllParentVariables")));
    for called in [128, 256, 300] {
        assert_eq!((solo.instances.len() - 1, solo.instance(instance).holds().count()), (called, 300 - called));
        let _ = solo.apply(&(), Command::Replay { instance, hold: None });
    }
}

#[test]
fn what_rules_start_counts_against_that_limit_unless_their_instance_has_ended() {
    let processes = [("p", task("each").each(false, None)), ("q", task("work")), ("undo", task("mend"))];
    let bpmn = file(&processes.map(|(id, activity)| process(id, &[run_of([activity])])));
    let files = [
        source("model.bpmn", &bpmn),
        source("p.rules.yaml", "process: p\nrules: [{on: task-start, then: [replace q]}]"),
        source("q.rules.yaml", "process: q\nrules: [{on: instance-cancel, then: [compensate undo]}]"),
    ];
    let (mut solo, rules) = (Solo::with(&bpmn), validate(&files).unwrap().rules);
    solo.loop_limit = Some(1_000_000);
    let variables = format!(r#"{{"items": {:?}, "blob": "{}"}}"#, [0; 150], "x".repeat(4 << 20));
    let instance = solo.start(&rules, &Message::new("start.p", json(&variables)));
    assert_eq!((solo.instances.len() - 1, solo.instance(instance).holds().count()), (128, 22));
    solo.apply(&rules, Command::Replay { instance, hold: None }).unwrap();
    solo.apply(&rules, Command::Cancel { instance }).unwrap();
    assert_eq!(solo.instances.len() - 1, 300);
}
