//! What each action does.

use super::{ruled, shop};
use crate::support::play_files;

/// Lets the deadline of `pack` pass under a rule with these actions, and plays the steps.
fn on_timeout(actions: &str, steps: &str) {
    ruled(&[&format!("on: task-timeout, then: [{actions}]")], &format!("{}\n{steps}", r#"{"advance": "PT1H"}"#));
}

#[test]
fn a_suspended_instance_receives_nothing_until_it_continues() {
    on_timeout(
        "suspend instance, compensate helper, continue instance",
        r#"{"complete": "pack"}
        {"message": "Change", "id": "m", "payload": {"k": 1, "total": 5}}
        {"advance": "P1D"}
        {"expect": {"process": "p", "state": "suspended", "outcome": "buffered", "completed": {"pack": 0}}}
        {"complete": "review"}
        {"expect": {"process": "p", "id": "m", "outcome": "delivered", "waiting": ["c", "change"], "variables": {"total": 5}}}"#,
    );
}

#[test]
fn a_suspended_task_keeps_its_answer_while_the_instance_lives_on() {
    on_timeout(
        "suspend task, compensate helper, continue task",
        r#"{"complete": "pack"}
        {"message": "Change", "payload": {"k": 1, "total": 5}}
        {"expect": {"process": "p", "state": "active", "outcome": "delivered", "completed": {"pack": 0}}}
        {"complete": "review", "variables": {"verdict": 1}}
        {"expect": {"process": "p", "waiting": ["c", "change"], "variables": {"total": 5, "verdict": 1}}}"#,
    );
}

#[test]
fn an_operator_can_continue_a_task_that_a_rule_left_suspended() {
    on_timeout(
        "suspend task",
        r#"{"complete": "pack"}
        {"resume": "1"}
        {"expect": {"waiting": ["c", "change"]}}"#,
    );
}

#[test]
fn removing_a_task_removes_its_token() {
    on_timeout("remove task", r#"{"expect": {"state": "completed", "completed": {"pack": 0, "e": 0}}}"#);
}

#[test]
fn a_procedure_goes_on_after_removing_its_instance() {
    on_timeout(
        "remove instance, compensate helper",
        r#"{"expect": {"process": "p", "state": "terminated", "waiting": []}}
        {"expect": {"process": "helper", "waiting": ["review"]}}"#,
    );
}

#[test]
fn restarting_offers_one_new_job_with_a_new_deadline() {
    on_timeout(
        "restart task, compensate helper",
        r#"{"complete": "review"}
        {"advance": "PT1H"}
        {"expect": {"process": "helper", "waiting": ["review"]}}
        {"expect": {"process": "p", "waiting": ["pack", "change"]}}
        {"complete": "pack"}
        {"expect": {"process": "p", "waiting": ["c", "change"]}}"#,
    );
}

#[test]
fn both_forcings_let_the_flow_go_on_but_only_one_counts_the_task() {
    on_timeout("force-complete task", r#"{"expect": {"waiting": ["c", "change"], "completed": {"pack": 1}}}"#);
    on_timeout("force-fail task", r#"{"expect": {"waiting": ["c", "change"], "completed": {"pack": 0}}}"#);
}

#[test]
fn compensate_waits_for_all_its_processes_and_merges_nothing_without_a_suspension() {
    on_timeout(
        "compensate helper other, force-complete task",
        r#"{"complete": "audit", "variables": {"total": 1}}
        {"expect": {"process": "p", "waiting": ["pack", "change"]}}
        {"complete": "review"}
        {"expect": {"process": "p", "waiting": ["c", "change"], "variables": {"total": 100}}}"#,
    );
}

#[test]
fn one_compensations_untouched_copy_does_not_undo_anothers_change() {
    on_timeout(
        "suspend instance, compensate helper other, continue instance",
        r#"{"complete": "audit", "variables": {"total": 1}}
        {"complete": "review", "variables": {"verdict": 2}}
        {"expect": {"process": "p", "variables": {"total": 1, "verdict": 2}}}"#,
    );
}

#[test]
fn an_action_on_a_task_that_has_ended_is_skipped() {
    on_timeout(
        "compensate helper, force-fail task, compensate other",
        r#"{"complete": "pack"}
        {"complete": "review"}
        {"expect": {"process": "p", "waiting": ["c", "change"], "completed": {"pack": 1}}}
        {"expect": {"process": "other", "waiting": ["audit"]}}"#,
    );
}

#[test]
fn replacing_an_offered_job_withdraws_it() {
    on_timeout(
        "replace helper",
        r#"{"expect": {"process": "p", "waiting": ["change"]}}
        {"complete": "review"}
        {"expect": {"process": "p", "waiting": ["c", "change"], "completed": {"pack": 1}}}"#,
    );
}

#[test]
fn cancelling_terminates_compensations_and_stand_ins() {
    on_timeout(
        "replace helper, compensate other",
        r#"{"cancel": "1"}
        {"expect": {"process": "helper", "state": "terminated"}}
        {"expect": {"process": "other", "state": "terminated"}}"#,
    );
}

#[test]
fn a_cancelled_compensation_lets_the_procedure_go_on() {
    on_timeout(
        "suspend instance, compensate helper, continue instance",
        r#"{"cancel": "helper"}
        {"expect": {"process": "p", "state": "active"}}"#,
    );
}

#[test]
fn an_instance_stays_suspended_until_every_procedure_that_suspended_it_continues() {
    ruled(
        &["on: external, then: [suspend instance, compensate helper, continue instance]"],
        r#"{"raise": "a", "tag": "1"}
        {"raise": "b", "tag": "1"}
        {"complete": "review"}
        {"expect": {"process": "p", "state": "suspended"}}
        {"complete": "review"}
        {"expect": {"process": "p", "state": "active"}}"#,
    );
}

#[test]
fn compensations_raise_exceptions_of_their_own_to_a_depth_of_eight() {
    let rules = "process: helper\nrules: [{on: select, then: [replace helper]}]";
    let records = play_files(
        &[("shop.bpmn", &shop()), ("helper.rules.yaml", rules)],
        r#"{"start": "helper"}
        {"expect": {"on_hold": ["review"], "waiting": []}}"#,
        Default::default(),
    );
    assert_eq!(records.len(), 9);
}
