//! Moving instances to another version.

use super::{
    notation::*,
    solo::{Solo, json},
};
use crate::support::play_files;
use correlay::{engine::Command, message::Message};

/// Plays `before` on the first model, migrates to the second, and plays `after`.
fn migrate(first: &str, before: &str, second: &str, mapping: &str, after: &str) {
    let steps = format!(
        r#"{before}
        {{"deploy": "later.bpmn"}}
        {{"migrate": "p", "mapping": {mapping}}}
        {after}"#
    );
    play_files(&[("model.bpmn", first), ("later.bpmn", second)], &steps, Default::default());
}

const START: &str = r#"{"start": "p", "variables": {"k": 1}}"#;

#[test]
fn an_open_wait_takes_the_new_filter_and_so_a_buffered_message() {
    let with = |filter| model(&[run_of([catch("paid").awaits("M").with("correlay:dataFilter", filter)])]);
    let before = format!("{START}\n{}", r#"{"message": "M", "id": "m", "payload": {"k": 1, "sum": 5}}"#);
    let after = r#"{"expect": {"id": "m", "outcome": "delivered", "state": "completed"}}"#;
    migrate(&with("payload.total > 1"), &before, &with("payload.sum > 1"), "{}", after);
}

#[test]
fn a_renamed_task_keeps_its_job_and_counts_of_removed_elements_stay() {
    let first = model(&[line([start("s"), node("task", "gone"), task("old"), end("e")])]);
    let second = model(&[line([start("s"), task("new"), task("added")])]);
    migrate(
        &first,
        START,
        &second,
        r#"{"old": "new"}"#,
        r#"{"expect": {"waiting": ["new"], "completed": {"gone": 1}}}
        {"complete": "old"}
        {"expect": {"waiting": ["added"]}}"#,
    );
}

#[test]
fn events_are_added_and_removed_and_a_changed_timer_counts_from_when_it_was_set() {
    let edge = |id, duration| line([boundary(id, "work").after(duration).non_interrupting()]);
    let first =
        model(&[run_of([task("work")]), edge("spent", "PT1M"), edge("removed", "PT2H"), edge("changed", "PT9H")]);
    let second =
        model(&[run_of([task("work")]), edge("added", "PT2H"), edge("changed", "PT2H"), edge("spent", "PT1M")]);
    migrate(
        &first,
        &format!("{START}\n{}", r#"{"advance": "PT1H"}"#),
        &second,
        "{}",
        r#"{"advance": "PT1H"}
        {"expect": {"waiting": ["work", "added"], "completed": {"spent": 1, "removed": 0, "changed": 1}}}"#,
    );
}

#[test]
fn tokens_at_a_join_and_on_hold_move_too() {
    let with = |condition, extra: &[String]| {
        let join = line([start("s"), node("task", "a"), node("parallelGateway", "join"), task("next")]);
        model(&[extra, &[join, line([at("s"), node("exclusiveGateway", "g"), at("join").when(condition)])]].concat())
    };
    let added = handler("h", &[line([start("on").after("P1D")])]);
    migrate(
        &with("missing", &[]),
        START,
        &with("true", &[added]),
        "{}",
        r#"{"replay": "all"}
        {"expect": {"waiting": ["next", "on"], "on_hold": []}}"#,
    );
}

#[test]
fn a_migration_that_cannot_be_made_says_why_and_changes_nothing() {
    let keyed = r#"<message id="M" name="M"><extensionElements><zeebe:subscription correlationKey="=id"/></extensionElements></message>"#;
    let with_key = process("p", &[run_of([task("work")]), line([boundary("m", "work").named("message", "M")])]);
    for (second, why) in [
        (model(&[run_of([task("other")])]), "`work` is active, and that version has no such element"),
        (model(&[run_of([catch("work").after("PT1H")])]), "`work` is another kind of element"),
        (model(&[run_of([scope("sub", &[run_of([task("work")])])])]), "`work` is in another scope"),
        (file(&[with_key, keyed.into()]), "the correlation key of `m`"),
    ] {
        let mut solo = Solo::with(&model(&[run_of([task("work")])]));
        let instance = solo.start(&(), &Message::new("start.p", json("{}")));
        solo.deploy(&second);
        let before = (format!("{:?}", solo.instance(instance)), solo.effects.len());
        let refusal = solo.apply(&(), Command::Migrate { instance, to: solo.newest("p").unwrap(), renames: &[] });
        assert!(refusal.as_ref().is_err_and(|refusal| refusal.0.contains(why)), "{refusal:?}");
        assert_eq!((format!("{:?}", solo.instance(instance)), solo.effects.len()), before);
    }
}

#[test]
fn a_join_goes_on_when_the_new_version_lacks_the_flow_that_it_waited_for() {
    for gateway in ["parallelGateway", "inclusiveGateway"] {
        let with_slow_going_to = |last| {
            model(&[
                line([start("s"), node("parallelGateway", "fork"), node(gateway, "join"), task("next")]),
                line([at("fork"), node("task", "quick"), at("join")]),
                line([at("fork"), task("slow"), last]),
            ])
        };
        let before = format!("{START}\n{}", r#"{"expect": {"waiting": ["slow"]}}"#);
        let after = r#"{"expect": {"waiting": ["slow", "next"]}}"#;
        migrate(&with_slow_going_to(at("join")), &before, &with_slow_going_to(end("aside")), "{}", after);
    }
}

#[test]
fn what_is_done_can_be_compensated_by_its_name_in_a_version_that_numbers_it_otherwise() {
    let undoable = |id: &str| {
        let (edge, undo) = (format!("edge_{id}"), format!("undo_{id}"));
        line([node("task", id)])
            + &line([boundary(&edge, id).event("compensate", "")])
            + &line([task(&undo).with("isForCompensation", "true")])
            + &format!(r#"<association sourceRef="{edge}" targetRef="{undo}"/>"#)
    };
    let flow =
        line([start("s"), at("a"), at("b"), task("work"), throw("back").event("compensate", r#"activityRef="a""#)]);
    let [first, second] = [["a", "b"], ["b", "a"]].map(|ids| model(&[ids.map(undoable).concat(), flow.clone()]));
    let after = r#"{"complete": "work"}
        {"expect": {"waiting": ["undo_a"]}}"#;
    migrate(&first, START, &second, "{}", after);
}
