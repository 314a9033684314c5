//! Gateways, branches and loops.

use super::{
    notation::*,
    play,
    solo::{Solo, json},
};
use correlay::message::Message;

#[test]
fn branches_run_in_the_order_of_their_flows_each_until_it_waits() {
    let bpmn = model(&[
        line([start("s"), node("parallelGateway", "fork")]),
        line([at("fork"), throw("a1").sends("A1"), throw("a2").sends("A2"), task("a3"), throw("a4").sends("A4")]),
        line([at("fork"), throw("b1").sends("B1")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"sent": ["A1", "A2", "B1"], "waiting": ["a3"]}}"#,
    );
}

fn choice(gateway: Node) -> String {
    model(&[
        line([start("s"), gateway, task("small").when("n > 1")]),
        line([at("g"), task("large").when("n > 10")]),
        line([at("g"), task("other").when("n = 0")]),
    ])
}

#[test]
fn an_exclusive_gateway_takes_the_first_true_flow() {
    play(
        &choice(node("exclusiveGateway", "g")),
        r#"{"start": "p", "variables": {"n": 50}}
        {"expect": {"waiting": ["small"], "completed": {"g": 1}}}"#,
    );
}

#[test]
fn an_inclusive_gateway_and_an_activity_take_every_true_flow() {
    for element in ["inclusiveGateway", "task"] {
        play(
            &choice(node(element, "g")),
            r#"{"start": "p", "variables": {"n": 50}}
            {"expect": {"waiting": ["small", "large"]}}"#,
        );
    }
}

#[test]
fn the_default_flow_is_taken_only_when_no_other_is() {
    for element in ["exclusiveGateway", "inclusiveGateway", "task"] {
        let split = node(element, "g").with("default", "g_other");
        let bpmn = model(&[line([start("s"), split, task("other")]), line([at("g"), task("large").when("n > 10")])]);
        play(
            &bpmn,
            r#"{"start": "p", "variables": {"n": 50}}
            {"expect": {"waiting": ["large"]}}
            {"start": "p", "variables": {"n": 5}}
            {"expect": {"waiting": ["other"]}}"#,
        );
    }
}

#[test]
fn a_gateway_with_no_way_out_or_no_truth_holds_until_it_is_mended() {
    for wrong in ["1", r#""many""#] {
        play(
            &choice(node("exclusiveGateway", "g")),
            &format!(
                r#"{{"start": "p", "variables": {{"n": {wrong}}}}}
            {{"replay": "all"}}
            {{"expect": {{"waiting": [], "on_hold": ["g"], "completed": {{"g": 0}}}}}}
            {{"replay": "all", "variables": {{"n": 0}}}}
            {{"expect": {{"waiting": ["other"], "on_hold": [], "completed": {{"g": 1}}}}}}"#
            ),
        );
    }
}

#[test]
fn a_parallel_join_needs_a_token_on_each_flow_however_many_came_by_one() {
    let bpmn = model(&[
        line([
            start("s"),
            node("parallelGateway", "fork"),
            task("slow"),
            node("parallelGateway", "join"),
            task("next"),
        ]),
        line([at("fork"), node("task", "a"), node("exclusiveGateway", "merge"), at("join")]),
        line([at("fork"), node("task", "b"), at("merge")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"waiting": ["slow"], "completed": {"merge": 2, "join": 0}}}
        {"complete": "slow"}
        {"expect": {"waiting": ["next"], "completed": {"join": 1}}}"#,
    );
}

fn inclusive_join() -> String {
    model(&[
        line([start("s"), node("inclusiveGateway", "split"), node("task", "quick").when("true")]),
        line([at("quick"), node("inclusiveGateway", "join"), task("next")]),
        line([at("split"), task("slow").when("slow"), at("join")]),
        line([boundary("late", "slow").after("PT1H"), end("gave_up")]),
    ])
}

#[test]
fn an_inclusive_join_waits_only_for_the_branches_that_were_taken() {
    play(
        &inclusive_join(),
        r#"{"start": "p", "variables": {"slow": false}}
        {"expect": {"waiting": ["next"]}}
        {"start": "p", "variables": {"slow": true}}
        {"expect": {"waiting": ["slow", "late"]}}
        {"complete": "slow"}
        {"expect": {"waiting": ["next"], "completed": {"join": 1}}}"#,
    );
}

#[test]
fn an_inclusive_join_goes_on_when_the_token_that_it_waits_for_goes_elsewhere() {
    play(
        &inclusive_join(),
        r#"{"start": "p", "variables": {"slow": true}}
        {"advance": "PT1H"}
        {"expect": {"waiting": ["next"], "completed": {"gave_up": 1, "join": 1}}}"#,
    );
}

#[test]
fn the_first_event_behind_an_event_gateway_closes_the_others() {
    let receive = node("receiveTask", "yes").with("messageRef", "Yes").with("correlay:tagFilter", "k");
    let bpmn = model(&[
        line([start("s"), node("eventBasedGateway", "g"), receive, task("next")]),
        line([at("g"), catch("late").after("PT1H"), end("e")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1}}
        {"expect": {"waiting": ["yes", "late"]}}
        {"message": "Yes", "payload": {"k": 1}}
        {"advance": "PT2H"}
        {"expect": {"waiting": ["next"], "completed": {"g": 1, "yes": 1, "late": 0}, "variables": {"Yes": {"k": 1}}}}"#,
    );
}

#[test]
fn a_link_goes_on_at_its_catch_event() {
    let link = |event: Node| event.event("link", r#"name="L""#);
    let bpmn = model(&[line([start("s"), link(throw("from"))]), line([link(catch("to")), task("next")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"waiting": ["next"], "completed": {"from": 1, "to": 1}}}"#,
    );
}

#[test]
fn a_terminate_event_ends_its_own_scope_which_completes() {
    let inner = [
        line([start("i"), node("parallelGateway", "fork"), task("a"), end("stop").event("terminate", "")]),
        line([at("fork"), task("b")]),
    ];
    let outer = line([start("s"), scope("sub", &inner), task("next"), end("all").event("terminate", "")]);
    play(
        &model(&[outer, line([at("s"), task("beside")])]),
        r#"{"start": "p"}
        {"complete": "a"}
        {"expect": {"waiting": ["next", "beside"], "completed": {"sub": 1, "stop": 1, "b": 0}}}
        {"complete": "next"}
        {"expect": {"state": "completed", "waiting": []}}"#,
    );
}

#[test]
fn a_long_loop_that_ends_is_not_held() {
    let bpmn = model(&[
        line([start("s"), script("add", "n", "n + 1"), node("exclusiveGateway", "g"), at("add").when("n < 10000")]),
        line([at("g"), end("e").when("n >= 10000")]),
    ]);
    crate::support::play_files(
        &[("model.bpmn", &bpmn)],
        r#"{"start": "p", "variables": {"n": 0}}
        {"expect": {"state": "completed", "completed": {"add": 10000}}}"#,
        Default::default(),
    );
}

#[test]
fn a_loop_that_never_waits_is_held_and_the_branch_beside_it_runs() {
    let bpmn = model(&[line([start("s"), node("task", "again"), at("again")]), line([at("s"), task("beside")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"on_hold": ["again"], "waiting": ["beside"]}}"#,
    );
}

#[test]
fn a_loop_that_nests_a_variable_ever_deeper_is_held() {
    for nest in [script("nest", "v", "[v]"), script("nest", "n", "1").output("v.inner", "v")] {
        let mut solo = Solo::with(&model(&[line([start("s"), nest, at("nest")])]));
        let id = solo.start(&(), &Message::new("start.p", json("{}")));
        let stored = solo.encode(id);
        let instance = solo.decode(id, &stored).unwrap();
        assert!(instance.holds().next().unwrap().reason.ends_with("nested past the limit of 160 levels"));
        assert!(!instance.variables()["v"].value().is_null());
    }
}

#[test]
fn a_loop_through_a_timer_of_no_length_is_held() {
    let bpmn = model(&[line([start("s"), catch("now").after("PT0S"), node("task", "again"), at("now")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"on_hold": ["now"], "waiting": []}}"#,
    );
}

#[test]
fn an_endless_chain_of_thrown_messages_is_held_at_the_throw() {
    let ping = throw("ping").sends("Ping").input("k", "k");
    let bpmn = model(&[line([start("s"), ping, catch("pong").awaits("Ping"), at("ping")])]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1}}
        {"expect": {"on_hold": ["ping"], "waiting": []}}"#,
    );
}

#[test]
fn a_wide_join_goes_on_at_the_last_arrival_of_each_round_in_any_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    for gateway in ["parallelGateway", "inclusiveGateway"] {
        let is_taken = |n: &usize| gateway == "parallelGateway" || !n.is_multiple_of(3);
        let branch = |n| {
            let work = task(&format!("t{n}"));
            let work = if gateway == "inclusiveGateway" { work.when(&is_taken(&n).to_string()) } else { work };
            line([at("split"), work, at("join")])
        };
        let mut parts = vec![line([start("s"), node("task", "lap"), node(gateway, "split")])];
        parts.push(line([node(gateway, "join"), at("lap")]));
        parts.extend((0..20).map(branch));
        let mut steps = vec![r#"{"start": "p"}"#.to_string()];
        for round in 0..3 {
            let mut order: Vec<usize> = (0..20).filter(is_taken).collect();
            rng.shuffle(&mut order);
            for n in order {
                steps.push(format!(r#"{{"expect": {{"completed": {{"join": {round}}}}}}}"#));
                steps.push(format!(r#"{{"complete": "t{n}"}}"#));
            }
        }
        steps.push(r#"{"expect": {"completed": {"join": 3}}}"#.into());
        play(&model(&parts), &steps.join("\n"));
    }
}
