//! Multi-instance activities.

use super::{notation::*, play};

#[test]
fn parallel_runs_collect_their_outputs_in_the_order_of_the_collection() {
    let picked =
        catch("picked").awaits("M").with("correlay:dataFilter", "payload.n = item").output("result", "loopCounter");
    let bpmn = model(&[run_of([scope("each", &[run_of([picked])]).each(false, None)])]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1, "items": ["a", "b"]}}
        {"message": "M", "payload": {"k": 1, "n": "b"}}
        {"expect": {"waiting": ["picked"], "variables": {"results": null}}}
        {"message": "M", "payload": {"k": 1, "n": "a"}}
        {"expect": {"state": "completed", "completed": {"each": 2}, "variables": {"results": [1, 2], "result": null, "item": null}}}"#,
    );
}

#[test]
fn sequential_runs_start_one_after_the_other() {
    let work = task("work").input("twice", "item * 2").output("result", "twice + n").each(true, None);
    play(
        &model(&[run_of([work])]),
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"expect": {"waiting": ["work"]}}
        {"complete": "work", "variables": {"n": 10}}
        {"complete": "work", "variables": {"n": 20}}
        {"expect": {"state": "completed", "variables": {"results": [12, 24]}}}"#,
    );
}

#[test]
fn an_empty_collection_completes_at_once_and_anything_but_a_list_holds() {
    play(
        &model(&[run_of([task("work").each(false, None)])]),
        r#"{"start": "p", "variables": {"items": 3}}
        {"expect": {"on_hold": ["work"]}}
        {"replay": "all", "variables": {"items": []}}
        {"expect": {"state": "completed", "variables": {"results": []}}}"#,
    );
}

#[test]
fn the_completion_condition_ends_the_other_runs() {
    for condition in ["numberOfCompletedInstances >= 2", "list contains(results, 20)", "result = 20"] {
        for sequential in [false, true] {
            play(
                &model(&[run_of([task("work").each(sequential, Some(condition))])]),
                r#"{"start": "p", "variables": {"items": [1, 2, 3]}}
                {"complete": "work", "variables": {"result": 10}}
                {"complete": "work", "variables": {"result": 20}}
                {"expect": {"state": "completed", "variables": {"results": [10, 20, null]}}}"#,
            );
        }
    }
}

#[test]
fn a_boundary_event_belongs_to_the_whole_activity() {
    let bpmn = model(&[
        run_of([task("work").each(false, None)]),
        line([boundary("late", "work").after("PT1H")]),
        line([boundary("failed", "work").named("error", "E"), task("clean")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"expect": {"waiting": ["work", "work", "late"]}}
        {"error": "work", "code": "E"}
        {"expect": {"waiting": ["clean"], "variables": {"results": null}}}"#,
    );
}

#[test]
fn a_collection_longer_than_an_endless_loop_is_not_taken_for_one() {
    let each = scope("each", &[run_of([script("work", "result", "item")])]).each(false, None);
    let bpmn = model(&[run_of([
        script("list", "items", "for i in 1..3000 return i"),
        each,
        script("sum", "total", "sum(results)"),
    ])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"state": "completed", "variables": {"total": 4501500}}}"#,
    );
}

#[test]
fn the_highest_loop_limit_is_no_limit() {
    let bpmn = model(&[run_of([task("work").each(false, None)])]);
    let steps = r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"expect": {"waiting": ["work", "work"]}}"#;
    crate::support::play_files(
        &[("model.bpmn", &bpmn)],
        steps,
        super::Settings { loop_limit: u64::MAX, ..Default::default() },
    );
}
