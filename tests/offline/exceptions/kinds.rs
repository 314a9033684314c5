//! When each kind of milestone is announced, and which rule concludes.

use super::{rule_file, ruled, shop};
use crate::{
    engine::solo::{Solo, json, source},
    support::play_files,
};
use correlay::{
    engine::{Command, Effect},
    exceptions::{self, Service},
    message::Message,
};

#[test]
fn instance_start_comes_before_the_flow() {
    ruled(
        &["on: instance-start, when: total > 50, then: [suspend instance, compensate helper, continue instance]"],
        r#"{"expect": {"process": "p", "state": "suspended", "waiting": [], "tags": ["1"]}}
        {"complete": "review"}
        {"expect": {"process": "p", "state": "active", "waiting": ["pack", "change"]}}"#,
    );
}

#[test]
fn instance_end_lets_its_procedure_outlive_the_instance() {
    ruled(
        &["on: instance-end, then: [compensate helper, compensate other]"],
        r#"{"complete": "pack"}
        {"message": "M", "payload": {"k": 1}}
        {"expect": {"process": "p", "state": "completed"}}
        {"complete": "review", "variables": {"late": true}}
        {"expect": {"process": "other", "waiting": ["audit"], "variables": {"total": 100, "late": null}}}"#,
    );
}

#[test]
fn instance_cancel_is_for_cancelling_and_not_for_a_rules_removal() {
    let rules = ["on: instance-cancel, then: [compensate helper]", "on: external, then: [remove instance]"];
    ruled(
        &rules,
        r#"{"cancel": "1"}
        {"expect": {"process": "p", "state": "terminated"}}
        {"expect": {"process": "helper", "waiting": ["review"], "variables": {"total": 100}}}"#,
    );
    let records = ruled(
        &rules,
        r#"{"raise": "stop", "tag": "1"}
        {"expect": {"state": "terminated"}}"#,
    );
    assert_eq!(records.len(), 1);
}

#[test]
fn task_start_comes_before_the_offer() {
    ruled(
        &["on: task-start, task: pack, then: [suspend task, compensate helper, continue task]"],
        r#"{"expect": {"process": "p", "state": "active", "waiting": ["change"]}}
        {"complete": "review", "variables": {"checked": true}}
        {"expect": {"process": "p", "waiting": ["pack", "change"], "variables": {"checked": true}}}"#,
    );
}

#[test]
fn task_end_sees_the_results_and_comes_before_the_flow_goes_on() {
    ruled(
        &["on: task-end, when: weight > 10, then: [restart task]"],
        r#"{"complete": "pack", "variables": {"weight": 11}}
        {"expect": {"waiting": ["pack", "change"], "completed": {"pack": 1}}}
        {"complete": "pack", "variables": {"weight": 9}}
        {"expect": {"waiting": ["c", "change"], "completed": {"pack": 2}}}"#,
    );
}

#[test]
fn a_failure_counts_as_an_attempt_unless_a_rule_concludes_with_an_action() {
    for (kind, answer) in [("task-abort", "fail"), ("resource-unavailable", "unavailable")] {
        let known = format!(r#"on: {kind}, when: exception.reason = "known", then: [force-fail task]"#);
        let fine = format!(r#"on: {kind}, when: exception.reason = "fine", then: []"#);
        ruled(
            &[&known, &fine],
            &format!(
                r#"{{"{answer}": "pack", "reason": "new"}}
            {{"expect": {{"waiting": ["change"]}}}}
            {{"advance": "PT1M"}}
            {{"{answer}": "pack", "reason": "fine"}}
            {{"advance": "PT1M"}}
            {{"{answer}": "pack", "reason": "known"}}
            {{"expect": {{"waiting": ["c", "change"]}}}}"#
            ),
        );
    }
}

#[test]
fn a_task_that_a_failures_procedure_leaves_in_place_is_offered_again() {
    ruled(
        &["on: task-abort, then: [compensate helper]"],
        r#"{"fail": "pack"}
        {"advance": "PT30M"}
        {"expect": {"process": "p", "waiting": ["change"]}}
        {"complete": "review"}
        {"expect": {"process": "p", "waiting": ["pack", "change"]}}"#,
    );
}

#[test]
fn rules_cannot_excuse_a_failing_worker_for_ever() {
    let failures = "{\"fail\": \"pack\"}\n".repeat(100);
    ruled(
        &["on: task-abort, then: [restart task]"],
        &(failures
            + r#"{"expect": {"waiting": ["pack", "change"]}}
        {"fail": "pack"}
        {"expect": {"waiting": ["change"]}}"#),
    );
}

#[test]
fn task_timeout_comes_at_the_deadline_and_only_while_the_task_is_open() {
    let rule = ["on: task-timeout, task: pack, then: [remove instance]"];
    ruled(
        &rule,
        r#"{"advance": "PT59M"}
        {"expect": {"state": "active", "waiting": ["pack", "change"]}}
        {"advance": "PT1M"}
        {"expect": {"state": "terminated"}}"#,
    );
    ruled(
        &rule,
        r#"{"complete": "pack"}
        {"advance": "P1D"}
        {"expect": {"state": "active"}}"#,
    );
}

#[test]
fn constraint_violation_is_for_changes_while_the_task_is_open() {
    let rule = ["on: constraint-violation, task: pack, when: total >= 100, then: [remove instance]"];
    ruled(
        &rule,
        r#"{"message": "Change", "payload": {"k": 1, "total": 5}}
        {"expect": {"state": "active"}}
        {"message": "Change", "payload": {"k": 1, "total": 500}}
        {"expect": {"state": "terminated"}}"#,
    );
    ruled(
        &rule,
        r#"{"complete": "pack", "variables": {"total": 200}}
        {"message": "Change", "payload": {"k": 1, "total": 500}}
        {"expect": {"state": "active"}}"#,
    );
}

#[test]
fn what_a_constraints_procedure_merges_back_does_not_set_it_off_again() {
    let rule = "on: constraint-violation, when: total > 100, then: [suspend task, compensate helper, continue task]";
    ruled(
        &[rule],
        r#"{"message": "Change", "payload": {"k": 1, "total": 500}}
        {"complete": "review", "variables": {"total": 400}}
        {"expect": {"process": "helper", "state": "completed"}}
        {"expect": {"process": "p", "variables": {"total": 400}}}"#,
    );
}

#[test]
fn external_gives_its_name_and_may_be_for_an_open_task() {
    let rules = [
        r#"on: external, when: exception.name = "stop" and exception.kind = "external", then: [suspend instance]"#,
        r#"on: external, when: exception.name = "go", then: [continue instance]"#,
        r#"on: external, task: pack, when: exception.name = "skip" and exception.task = "pack", then: [force-complete task]"#,
    ];
    ruled(
        &rules,
        r#"{"raise": "stop", "tag": "1"}
        {"raise": "unknown", "tag": "1"}
        {"expect": {"state": "suspended"}}
        {"raise": "go", "tag": "1"}
        {"raise": "skip", "tag": "1"}
        {"expect": {"state": "active", "waiting": ["c", "change"]}}"#,
    );
}

#[test]
fn select_puts_a_process_in_the_tasks_place() {
    ruled(
        &["on: select, task: pack, when: total > 50, then: [replace helper]"],
        r#"{"expect": {"process": "p", "waiting": ["change"]}}
        {"message": "Change", "payload": {"k": 1, "total": 7}}
        {"complete": "review", "variables": {"wrapped": true}}
        {"expect": {"process": "p", "waiting": ["c", "change"], "completed": {"pack": 1}, "variables": {"wrapped": true, "total": 7}}}"#,
    );
}

#[test]
fn rules_can_be_deployed_again_and_apply_to_running_instances() {
    let [first, later] = ["remove instance", "force-complete task"]
        .map(|action| rule_file(&[&format!("on: task-timeout, then: [{action}]")]));
    let steps = r#"{"start": "p"}
        {"deploy": "later.rules.yaml"}
        {"advance": "PT1H"}
        {"expect": {"waiting": ["c", "change"]}}"#;
    play_files(
        &[("shop.bpmn", &shop()), ("shop.rules.yaml", &first), ("later.rules.yaml", &later)],
        steps,
        Default::default(),
    );
}

/// Raises an exception on a new instance with this total.
fn raised(rules: &[&str], published: &[&str], total: u32) -> Solo {
    let (mut solo, mut service) = (Solo::with(&shop()), Service::default());
    service.insert(exceptions::load(&source("shop.rules.yaml", &rule_file(rules)), &|id| solo.newest(id)).unwrap());
    service.announce(&published.iter().map(|&kind| kind.into()).collect::<Vec<_>>());
    let instance = solo.start(&service, &Message::new("start.p", json(&format!(r#"{{"total": {total}}}"#))));
    solo.apply(&service, Command::Raise { instance, name: "audit" }).unwrap();
    solo
}

#[test]
fn the_last_true_rule_concludes_and_the_history_tells_how() {
    let rules = [
        "on: external, when: missing > 1, then: [remove instance]",
        "on: external, when: total > 10, then: [remove instance], except: [{when: total > 1000, then: []}, \
         {name: mid, when: total > 100, then: [suspend instance], except: [{when: total = 102, then: []}]}]",
        "on: external, when: total > 5, then: [compensate helper]",
    ];
    for (total, told) in [
        (1, &["external: tried 1-3; none is true"][..]),
        (
            11,
            &[
                "external: tried 1-2, 2.1-2.2; rule 2 (shop.rules.yaml:4) concluded",
                "terminated",
                "terminated",
                "action: remove instance",
            ],
        ),
        (
            101,
            &[
                "external: tried 1-2, 2.1-2.2, 2.2.1; rule 2.2 (mid, shop.rules.yaml:4) concluded",
                "action: suspend instance",
            ],
        ),
        (102, &["external: tried 1-2, 2.1-2.2, 2.2.1; rule 2.2.1 (shop.rules.yaml:4) concluded"]),
        (1001, &["external: tried 1-2, 2.1; rule 2.1 (shop.rules.yaml:4) concluded"]),
    ] {
        let history = raised(&rules, &[], total).instance(1).history();
        let history =
            history.iter().map(|entry| entry.what.to_string()).skip_while(|what| !what.starts_with("external"));
        assert_eq!(history.collect::<Vec<_>>(), told);
    }
}

#[test]
fn only_the_chosen_milestones_are_published() {
    let solo = raised(&["on: external, then: [suspend instance]"], &["task-start", "external"], 1);
    let published = solo.effects.iter().filter_map(|effect| match effect {
        Effect::Announced { name, body } => Some(format!(
            "{name} {}",
            ["task", "name", "actions"].map(|field| body.field(field).unwrap().to_string()).join(" ")
        )),
        _ => None,
    });
    assert_eq!(
        published.collect::<Vec<_>>(),
        [r#"task-start "pack" null []"#, r#"external null "audit" ["suspend instance"]"#]
    );
}
