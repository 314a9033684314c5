//! Handlers, requests and isolated scopes.

use super::{notation::*, play};

/// A scope with the task `main`, and a handler for `M` that does `work` and answers.
fn serving(more: &[String]) -> String {
    let answer = end("answer").sends("Answer").with("correlay:replyTo", "on").input("n", "M.n");
    let serve = handler("h", &[line([start("on").awaits("M").non_interrupting(), task("work"), answer])]);
    let inner = [&[run_of([task("main")]), serve], more].concat();
    model(&[
        run_of([scope("sub", &inner), task("next")]),
        line([boundary("failed", "sub").named("error", "E"), task("clean")]),
    ])
}

const TWO_REQUESTS: &str = r#"{"start": "p", "variables": {"k": 1}}
    {"message": "M", "payload": {"k": 1, "n": 1}, "reply_to": "r", "correlation_id": "x"}
    {"message": "M", "payload": {"k": 1, "n": 2}, "reply_to": "r", "correlation_id": "y"}
"#;

#[test]
fn runs_overlap_with_private_data_and_finish_after_the_scopes_own_flow() {
    play(
        &serving(&[]),
        &(TWO_REQUESTS.to_string()
            + r#"{"complete": "main"}
        {"expect": {"waiting": ["work", "work"], "variables": {"M": null}}}
        {"complete": "work"}
        {"expect": {"sent": [{"name": "Answer", "payload": {"n": 1}, "correlation_id": "x"}], "completed": {"sub": 0}}}
        {"complete": "work"}
        {"expect": {"sent": [{"name": "Answer", "payload": {"n": 2}, "correlation_id": "y"}], "waiting": ["next"]}}"#),
    );
}

#[test]
fn a_caught_error_in_the_scope_or_in_a_run_ends_all_runs_and_tells_their_callers() {
    for failing in ["main", "work"] {
        play(
            &serving(&[]),
            &format!(
                r#"{TWO_REQUESTS}{{"error": "{failing}", "code": "E"}}
            {{"expect": {{"waiting": ["clean"], "sent": [{{"name": "error", "correlation_id": "x"}}, {{"name": "error", "correlation_id": "y"}}]}}}}"#
            ),
        );
    }
}

#[test]
fn an_error_that_is_not_caught_leaves_the_handlers_alone() {
    play(
        &serving(&[]),
        &(TWO_REQUESTS.to_string()
            + r#"{"error": "main", "code": "other"}
        {"expect": {"waiting": ["on", "work", "work"], "on_hold": ["main"], "sent": []}}"#),
    );
}

#[test]
fn the_scopes_error_handler_takes_an_error_of_a_run_even_after_its_own_flow_has_ended() {
    let mend = handler("mend", &[line([start("caught").named("error", "E"), task("repair")])]);
    play(
        &serving(&[mend]),
        &(TWO_REQUESTS.to_string()
            + r#"{"complete": "main"}
        {"error": "work", "code": "E"}
        {"expect": {"waiting": ["repair"]}}
        {"error": "repair", "code": "E"}
        {"expect": {"waiting": ["clean"]}}"#),
    );
}

#[test]
fn an_interrupting_handler_takes_the_scope_over_and_the_scope_then_completes() {
    let late = handler("timeout", &[line([start("late").after("PT1H"), task("give_up")])]);
    play(
        &serving(&[late]),
        &(TWO_REQUESTS.to_string()
            + r#"{"advance": "PT1H"}
        {"expect": {"waiting": ["give_up"], "sent": ["error", "error"]}}
        {"complete": "give_up"}
        {"expect": {"waiting": ["next"], "completed": {"sub": 1, "timeout": 1, "main": 0}}}"#),
    );
}

#[test]
fn a_run_whose_message_was_no_request_answers_nobody() {
    play(
        &serving(&[]),
        r#"{"start": "p", "variables": {"k": 1}}
        {"message": "M", "payload": {"k": 1, "n": 1}}
        {"message": "M", "payload": {"k": 1, "n": 2}, "reply_to": "r", "correlation_id": "y"}
        {"complete": "work"}
        {"expect": {"sent": [], "completed": {"answer": 1}}}"#,
    );
}

#[test]
fn cancelling_tells_each_caller() {
    play(
        &serving(&[]),
        &(TWO_REQUESTS.to_string()
            + r#"{"cancel": "1"}
        {"expect": {"state": "terminated", "waiting": [], "tags": ["1"], "sent": ["error", "error"]}}"#),
    );
}

const REPEAT: &str = r#"{"message": "M", "payload": {"k": 1, "n": 3}, "reply_to": "r", "correlation_id": "x"}"#;

#[test]
fn a_second_request_with_the_same_ids_raises_conflicting_request() {
    let mend = handler("mend", &[line([start("caught").named("error", "conflictingRequest"), task("repair")])]);
    play(
        &serving(&[mend]),
        &format!(
            r#"{TWO_REQUESTS}{REPEAT}
        {{"expect": {{"waiting": ["repair"], "sent": ["error", "error", "error"]}}}}"#
        ),
    );
}

#[test]
fn an_uncaught_conflicting_request_can_be_replayed_once_the_first_is_answered() {
    play(
        &serving(&[]),
        &format!(
            r#"{TWO_REQUESTS}{REPEAT}
        {{"expect": {{"on_hold": ["on"], "waiting": ["main", "on", "work", "work"]}}}}
        {{"complete": "work"}}
        {{"replay": "all"}}
        {{"expect": {{"on_hold": [], "waiting": ["main", "on", "work", "work"], "sent": ["Answer"]}}}}"#
        ),
    );
}

#[test]
fn a_request_is_answered_once_and_an_unanswered_one_gets_an_error_when_its_scope_ends() {
    let reply = |id| throw(id).sends("Answer").with("correlay:replyTo", "ask");
    let asked = line([start("s"), catch("ask").awaits("M"), node("exclusiveGateway", "g")]);
    let bpmn =
        model(&[asked, line([at("g"), reply("first").when("M.polite"), reply("second")]), line([at("g"), end("e")])]);
    for (polite, name) in [(true, "Answer"), (false, "error")] {
        play(
            &bpmn,
            &format!(
                r#"{{"start": "p", "variables": {{"k": 1}}}}
            {{"message": "M", "payload": {{"k": 1, "polite": {polite}}}, "reply_to": "r", "correlation_id": "x"}}
            {{"expect": {{"state": "completed", "sent": [{{"name": "{name}", "correlation_id": "x"}}]}}}}"#
            ),
        );
    }
}

#[test]
fn handlers_conflict_only_with_the_same_filters_and_no_data_filter() {
    let with = |event: Node| {
        let listening = |id: &str, event: Node| handler(id, &[line([event.awaits("M").non_interrupting()])]);
        model(&[
            run_of([scope("sub", &[run_of([task("main")]), listening("inner", event)])]),
            listening("outer", start("first")),
            line([boundary("conflict", "sub").named("error", "conflictingReceive"), task("refused")]),
        ])
    };
    for (event, waiting) in [
        (start("second"), r#"["first", "refused"]"#),
        (start("second").with("correlay:payloadFilter", "n = 1"), r#"["first", "second", "main"]"#),
        (start("second").with("correlay:dataFilter", "k = 1"), r#"["first", "second", "main"]"#),
    ] {
        play(
            &with(event),
            &format!(
                r#"{{"start": "p"}}
            {{"expect": {{"waiting": {waiting}}}}}"#
            ),
        );
    }
}

#[test]
fn a_handler_conflicts_with_itself_in_parallel_runs_but_not_in_sequential_ones() {
    let with = |sequential| {
        let inner = [run_of([task("main")]), handler("h", &[line([start("on").awaits("M").non_interrupting()])])];
        model(&[run_of([scope("sub", &inner).each(sequential, None)])])
    };
    play(
        &with(false),
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"expect": {"waiting": ["main", "on"], "on_hold": ["sub"]}}"#,
    );
    play(
        &with(true),
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"complete": "main"}
        {"expect": {"waiting": ["main", "on"], "on_hold": []}}"#,
    );
}

fn adding(id: &str, amount: &str) -> Node {
    let inner =
        [run_of([task(&format!("{id}_work")), script(&format!("{id}_add"), "total", &format!("before + {amount}"))])];
    scope(id, &inner).with("correlay:isolated", "true").input("before", "total")
}

#[test]
fn isolated_scopes_run_in_the_order_of_arrival_and_map_their_inputs_at_their_turn() {
    let bpmn = model(&[
        line([start("s"), adding("a", "1")]),
        line([at("s"), adding("b", "10")]),
        line([at("s"), adding("c", "100")]),
        line([boundary("late", "b").after("PT1H")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"total": 0}}
        {"expect": {"waiting": ["a_work"]}}
        {"complete": "a_work"}
        {"expect": {"waiting": ["b_work", "late"]}}
        {"advance": "PT1H"}
        {"complete": "c_work"}
        {"expect": {"state": "completed", "variables": {"total": 101}}}"#,
    );
}

#[test]
fn an_isolated_scope_within_another_does_not_wait_for_it() {
    let outer = scope("outer", &[run_of([adding("a", "1")])]).with("correlay:isolated", "true");
    play(
        &model(&[run_of([outer])]),
        r#"{"start": "p", "variables": {"total": 0}}
        {"complete": "a_work"}
        {"expect": {"state": "completed", "variables": {"total": 1}}}"#,
    );
}
