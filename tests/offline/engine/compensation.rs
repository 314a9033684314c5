//! Compensation events.

use super::{notation::*, play};

/// The handler of an activity: a task `undo_<activity>`, which first sends `item`.
fn undoable(activity: &str) -> String {
    let id = |part| format!("{part}_{activity}");
    let tell = throw(&id("tell")).sends(&id("Undo")).input("item", "item");
    let undo = scope(&id("handler"), &[run_of([tell, task(&id("undo"))])]).with("isForCompensation", "true");
    let association = format!(r#"<association sourceRef="{}" targetRef="{}"/>"#, id("edge"), id("handler"));
    [line([boundary(&id("edge"), activity).event("compensate", "")]), line([undo]), association].concat()
}

fn compensate(id: &str, attributes: &str) -> Node {
    throw(id).event("compensate", attributes)
}

#[test]
fn completed_activities_are_undone_latest_first_and_only_once_and_the_event_waits() {
    let flow = run_of([task("a"), task("b"), compensate("all", ""), compensate("again", ""), task("c")]);
    play(
        &model(&[flow, undoable("a"), undoable("b"), undoable("c")]),
        r#"{"start": "p"}
        {"complete": "a"}
        {"complete": "b"}
        {"expect": {"sent": ["Undo_b", "Undo_a"], "waiting": ["undo_a", "undo_b"]}}
        {"complete": "undo_a"}
        {"complete": "undo_b"}
        {"expect": {"sent": [], "waiting": ["c"]}}"#,
    );
}

#[test]
fn an_event_may_name_one_activity() {
    let flow = run_of([task("a"), task("b"), compensate("one", r#"activityRef="a""#)]);
    play(
        &model(&[flow, undoable("a"), undoable("b")]),
        r#"{"start": "p"}
        {"complete": "a"}
        {"complete": "b"}
        {"expect": {"waiting": ["undo_a"]}}"#,
    );
}

#[test]
fn compensation_reaches_into_completed_sub_processes_with_their_variables() {
    let each = scope("each", &[run_of([task("a")]), undoable("a")]).each(true, None);
    play(
        &model(&[run_of([each, compensate("all", "")])]),
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"complete": "a"}
        {"complete": "a"}
        {"expect": {"sent": [{"name": "Undo_a", "payload": {"item": 2}}, {"name": "Undo_a", "payload": {"item": 1}}]}}"#,
    );
}

#[test]
fn a_multi_instance_activity_is_undone_once() {
    let flow = run_of([task("a").each(false, None), compensate("all", "")]);
    play(
        &model(&[flow, undoable("a")]),
        r#"{"start": "p", "variables": {"items": [1, 2]}}
        {"complete": "a"}
        {"complete": "a"}
        {"expect": {"waiting": ["undo_a"]}}"#,
    );
}

#[test]
fn a_handler_compensates_the_scope_that_it_serves() {
    let failed = handler("h", &[line([start("failed").named("error", "E"), end("all").event("compensate", "")])]);
    play(
        &model(&[run_of([task("a"), task("b")]), undoable("a"), undoable("b"), failed]),
        r#"{"start": "p"}
        {"complete": "a"}
        {"error": "b", "code": "E"}
        {"expect": {"waiting": ["undo_a"]}}
        {"complete": "undo_a"}
        {"expect": {"state": "completed"}}"#,
    );
}

#[test]
fn the_compensation_handler_of_a_sub_process_decides_when_its_activities_are_undone() {
    let own = handler("h", &[line([start("undo").event("compensate", ""), task("first"), compensate("inside", "")])]);
    let sub = scope("sub", &[run_of([task("a")]), undoable("a"), own]);
    play(
        &model(&[run_of([sub, compensate("all", "")])]),
        r#"{"start": "p"}
        {"complete": "a"}
        {"expect": {"waiting": ["first"]}}
        {"complete": "first"}
        {"complete": "undo_a"}
        {"expect": {"state": "completed"}}"#,
    );
}
