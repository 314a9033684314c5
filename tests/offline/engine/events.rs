//! Boundary events, timers, signals, errors, escalations and conditions.

use super::{
    notation::*,
    play,
    solo::{Solo, json},
};
use correlay::{engine::Command, message::Message};

#[test]
fn an_interrupting_boundary_event_ends_all_that_is_inside_its_activity() {
    let bpmn = model(&[
        run_of([scope("sub", &[run_of([task("work")])])]),
        line([boundary("stop", "sub").awaits("Stop"), task("clean")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1}}
        {"message": "Stop", "payload": {"k": 1}}
        {"expect": {"waiting": ["clean"], "completed": {"stop": 1, "sub": 0, "work": 0}}}"#,
    );
}

#[test]
fn a_non_interrupting_cycle_fires_as_often_as_it_says_and_a_duration_once() {
    let bpmn = model(&[
        run_of([task("work")]),
        line([boundary("tick", "work").timer("Cycle", "R2/PT1H").non_interrupting()]),
        line([boundary("once", "work").after("PT1H").non_interrupting()]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"advance": "PT1H"}
        {"expect": {"waiting": ["work", "tick"]}}
        {"advance": "P1D"}
        {"expect": {"waiting": ["work"], "completed": {"tick": 2, "once": 1}}}"#,
    );
}

#[test]
fn after_downtime_a_cycle_fires_once_and_stays_on_its_grid() {
    let tick = boundary("tick", "work").timer("Cycle", "R/PT10S").non_interrupting();
    let mut solo = Solo::with(&model(&[run_of([task("work")]), line([tick])]));
    let instance = solo.start(&(), &Message::new("start.p", json("{}")));
    let timer = solo.instance(instance).timers().next().unwrap().id;
    solo.now = 75_000;
    solo.apply(&(), Command::Fire { instance, timer }).unwrap();
    assert_eq!(solo.instance(instance).timers().map(|timer| timer.due).collect::<Vec<_>>(), [80_000]);
    assert!(solo.instance(instance).completed().any(|count| count == ("tick", 1)));
}

#[test]
fn timers_that_are_due_together_fire_boundary_first_then_handler_then_own() {
    let on_time = |event: Node, name: &str| {
        line([event.after("PT1H").non_interrupting(), end(&format!("{name}_end")).sends(name)])
    };
    let inner = [
        run_of([catch("own").after("PT1H"), throw("tell").sends("Own")]),
        handler("h", &[on_time(start("on"), "Handler")]),
    ];
    let bpmn = model(&[run_of([scope("sub", &inner)]), on_time(boundary("edge", "sub"), "Boundary")]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"advance": "PT1H"}
        {"expect": {"sent": ["Boundary", "Handler", "Own"], "state": "completed"}}"#,
    );
}

#[test]
fn a_date_is_computed_from_variables_and_a_bad_one_holds() {
    play(
        &model(&[run_of([catch("until").timer("Date", "=due")])]),
        r#"{"start": "p", "variables": {"due": "soon"}}
        {"expect": {"on_hold": ["until"], "waiting": []}}
        {"replay": "all", "variables": {"due": "2030-01-02T00:00:00Z"}}
        {"advance": "PT23H"}
        {"expect": {"waiting": ["until"]}}
        {"advance": "PT1H"}
        {"expect": {"state": "completed"}}"#,
    );
}

#[test]
fn a_signal_reaches_every_instance_that_waits_and_starts_others() {
    let bpmn = file(&[
        process("p", &[run_of([catch("hear").named("signal", "Go")])]),
        process("q", &[line([start("begin").named("signal", "Go"), task("work")])]),
        process("sender", &[run_of([throw("go").named("signal", "Go").input("n", "7")])]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1}}
        {"start": "p", "variables": {"k": 2}}
        {"start": "sender"}
        {"expect": {"tag": "1", "state": "completed", "variables": {"n": 7}}}
        {"expect": {"tag": "2", "state": "completed", "sent": []}}
        {"expect": {"process": "q", "waiting": ["work"], "variables": {"n": 7}}}"#,
    );
}

#[test]
fn an_error_is_caught_by_the_nearest_event_and_by_its_code_before_a_catch_all() {
    let inner = [run_of([task("work")]), line([boundary("near", "work").named("error", "A"), task("after_near")])];
    let bpmn = model(&[
        run_of([scope("sub", &inner)]),
        line([boundary("any", "sub").event("error", ""), task("after_any")]),
        line([boundary("coded", "sub").named("error", "B"), task("after_coded")]),
    ]);
    for (code, next) in [("A", "after_near"), ("B", "after_coded"), ("C", "after_any")] {
        play(
            &bpmn,
            &format!(
                r#"{{"start": "p"}}
            {{"error": "work", "code": "{code}", "variables": {{"why": 1}}}}
            {{"expect": {{"waiting": ["{next}"], "variables": {{"why": 1}}}}}}"#
            ),
        );
    }
}

#[test]
fn an_error_that_nothing_catches_holds_its_token_only() {
    let bpmn = model(&[line([start("s"), end("bad").named("error", "E")]), line([at("s"), task("beside")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"complete": "beside"}
        {"expect": {"state": "active", "on_hold": ["bad"], "completed": {"bad": 0, "beside": 1}}}"#,
    );
}

#[test]
fn an_escalation_interrupts_only_if_its_event_does_and_may_go_uncaught() {
    let with = |edge: Node| {
        let inner = [run_of([throw("up").named("escalation", "Late"), task("on")])];
        model(&[run_of([scope("sub", &inner)]), line([edge, task("boss")])])
    };
    let edge = |code| boundary("edge", "sub").named("escalation", code);
    for (edge, waiting) in [
        (edge("Late"), r#"["boss"]"#),
        (edge("Late").non_interrupting(), r#"["boss", "on"]"#),
        (edge("Other"), r#"["on"]"#),
    ] {
        play(
            &with(edge),
            &format!(
                r#"{{"start": "p"}}
            {{"expect": {{"waiting": {waiting}, "on_hold": [], "completed": {{"up": 1}}}}}}"#
            ),
        );
    }
}

#[test]
fn a_conditional_event_fires_when_its_condition_is_or_becomes_true() {
    let bpmn = model(&[line([start("s"), catch("enough").once("n > 5"), task("next")]), line([at("s"), task("set")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"waiting": ["set"], "on_hold": []}}
        {"complete": "set", "variables": {"n": 6}}
        {"expect": {"waiting": ["next"]}}
        {"start": "p", "variables": {"n": 9}}
        {"expect": {"waiting": ["next", "set"]}}"#,
    );
}

#[test]
fn a_non_interrupting_condition_fires_at_each_change_of_what_it_reads() {
    let bpmn = model(&[
        run_of([task("work")]),
        line([boundary("high", "work").once("n > 5").non_interrupting()]),
        line([at("before_work"), task("set"), at("set")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"complete": "set", "variables": {"n": 6}}
        {"complete": "set", "variables": {"n": 6, "other": 1}}
        {"expect": {"completed": {"high": 1}}}
        {"complete": "set", "variables": {"n": 7}}
        {"complete": "set", "variables": {"n": 1}}
        {"expect": {"completed": {"high": 2}}}"#,
    );
}

#[test]
fn an_interrupting_condition_lets_the_writer_complete_but_not_go_on() {
    let alarm = handler("h", &[line([start("high").once("n > 5"), task("calm")])]);
    play(
        &model(&[run_of([script("set", "n", "9"), task("next")]), alarm]),
        r#"{"start": "p"}
        {"expect": {"waiting": ["calm"], "completed": {"set": 1}}}"#,
    );
}

#[test]
fn a_subscription_without_a_key_holds_its_token_with_nothing_open() {
    let keyed = r#"<message id="M" name="M"><extensionElements><zeebe:subscription correlationKey="=id"/></extensionElements></message>"#;
    let content = [
        run_of([task("work")]),
        line([boundary("late", "work").after("PT1H")]),
        line([boundary("m", "work").named("message", "M")]),
    ];
    play(
        &file(&[process("p", &content), keyed.into()]),
        r#"{"start": "p", "variables": {"id": ""}}
        {"expect": {"on_hold": ["work"], "waiting": []}}
        {"replay": "all", "variables": {"id": 4}}
        {"expect": {"on_hold": [], "waiting": ["work", "late", "m"]}}"#,
    );
}
