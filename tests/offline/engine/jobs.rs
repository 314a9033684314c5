//! Jobs, their retries and their holds.

use super::{
    notation::*,
    play,
    solo::{Solo, json},
};
use correlay::{
    engine::{Command, Effect, HoldKind},
    message::{Answer, JobOffer, Message},
};

fn defined(attributes: &str) -> String {
    let headers = r#"<zeebe:taskHeaders><zeebe:header key="colour" value="red"/></zeebe:taskHeaders>"#;
    let definition = format!("<zeebe:taskDefinition {attributes}/>{headers}");
    model(&[run_of([task("work").extension(&definition).input("local", "n + 1")])])
}

fn started(bpmn: &str, variables: &str) -> Solo {
    let mut solo = Solo::with(bpmn);
    solo.start(&(), &Message::new("start.p", json(variables)));
    solo
}

fn last_offer(solo: &Solo) -> JobOffer {
    let offer = |effect: &Effect| if let Effect::JobOffered(offer) = effect { Some((**offer).clone()) } else { None };
    solo.effects.iter().rev().find_map(offer).unwrap()
}

#[test]
fn a_job_carries_its_type_its_headers_and_the_variables_that_the_task_sees() {
    let offer = last_offer(&started(&defined(r#"type="=kind""#), r#"{"n": 1, "kind": "paint"}"#));
    assert_eq!((offer.job_type.as_str(), offer.attempt), ("paint", 1));
    assert_eq!(offer.headers, [("colour".into(), "red".into())]);
    assert_eq!(offer.variables.to_json().as_str(), r#"{"kind":"paint","local":2,"n":1}"#);
}

#[test]
fn a_type_that_cannot_name_a_queue_holds_the_task_and_says_why() {
    for kind in ["null".to_string(), r#""""#.into(), format!("{:?}", "x".repeat(201))] {
        let solo = started(&defined(r#"type="=kind""#), &format!(r#"{{"kind": {kind}}}"#));
        let hold = solo.instance(1).holds().next().unwrap();
        assert!(hold.reason.starts_with("the job's type, `kind`, must give text of 1 to 200 bytes"), "{}", hold.reason);
    }
}

#[test]
fn a_failed_job_is_tried_five_more_times_with_growing_waits_and_a_fresh_id_each_time() {
    let mut solo = started(&defined(r#"type="paint""#), "{}");
    let (answer, mut waits) = (Answer::Fail { reason: "down".into() }, Vec::new());
    loop {
        let job = last_offer(&solo).job.job;
        solo.apply(&(), Command::Answer { instance: 1, job, answer: &answer }).unwrap();
        let Some(timer) = solo.instance(1).timers().next() else { break };
        waits.push(timer.due - std::mem::replace(&mut solo.now, timer.due));
        solo.apply(&(), Command::Fire { instance: 1, timer: timer.id }).unwrap();
        assert!(solo.apply(&(), Command::Answer { instance: 1, job, answer: &answer }).is_err());
    }
    assert_eq!(waits, [1_000, 4_000, 16_000, 64_000, 256_000]);
    let hold = solo.instance(1).holds().next().unwrap();
    assert_eq!(
        (hold.kind, hold.reason),
        (HoldKind::JobFailed, "attempt 6 at the job failed, and it was the last: down")
    );
}

#[test]
fn retries_counts_attempts_and_a_replay_gives_them_all_again() {
    play(
        &defined(r#"type="paint" retries="2""#),
        r#"{"start": "p"}
        {"fail": "paint"}
        {"expect": {"waiting": [], "on_hold": []}}
        {"advance": "PT10M"}
        {"unavailable": "paint"}
        {"expect": {"waiting": [], "on_hold": ["work"]}}
        {"replay": "all"}
        {"fail": "work"}
        {"advance": "PT10M"}
        {"complete": "work"}
        {"expect": {"state": "completed"}}"#,
    );
}

#[test]
fn no_wait_between_attempts_is_longer_than_ten_minutes() {
    let failures = "{\"fail\": \"work\"}\n{\"advance\": \"PT10M\"}\n".repeat(39);
    play(
        &defined(r#"type="paint" retries="40""#),
        &format!(
            r#"{{"start": "p"}}
        {failures}{{"expect": {{"waiting": ["work"]}}}}"#
        ),
    );
}

#[test]
fn a_workers_uncaught_error_holds_the_task_and_a_replay_offers_it_again() {
    play(
        &defined(r#"type="paint""#),
        r#"{"start": "p"}
        {"error": "work", "code": "E"}
        {"expect": {"waiting": [], "on_hold": ["work"]}}
        {"replay": "all"}
        {"expect": {"waiting": ["work"], "on_hold": []}}"#,
    );
}

#[test]
fn a_boundary_event_frees_a_task_that_is_on_hold() {
    let bpmn = model(&[run_of([task("work")]), line([boundary("late", "work").after("PT1H")])]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"error": "work", "code": "E"}
        {"advance": "PT1H"}
        {"expect": {"state": "completed", "on_hold": []}}"#,
    );
}

#[test]
fn a_throw_event_with_a_task_definition_is_a_job() {
    let mail = end("mail").sends("Mail").extension(r#"<zeebe:taskDefinition type="email"/>"#);
    play(
        &model(&[line([start("s"), mail])]),
        r#"{"start": "p"}
        {"expect": {"waiting": ["mail"]}}
        {"complete": "email"}
        {"expect": {"state": "completed", "sent": []}}"#,
    );
}

#[test]
fn a_suspended_instance_keeps_answers_and_timers_and_takes_its_messages_before_the_timers() {
    let bpmn = model(&[
        line([start("s"), task("work"), task("next")]),
        line([at("s"), node("eventBasedGateway", "g"), catch("paid").awaits("Paid")]),
        line([at("g"), catch("late").after("PT1H")]),
        line([at("s"), catch("tick").after("PT1H")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p", "variables": {"k": 1}}
        {"suspend": "1"}
        {"complete": "work", "variables": {"n": 1}}
        {"message": "Paid", "payload": {"k": 1}}
        {"advance": "PT2H"}
        {"expect": {"state": "suspended", "waiting": ["paid", "late", "tick"], "variables": {"n": null}}}
        {"resume": "1"}
        {"expect": {"waiting": ["next"], "variables": {"n": 1}, "completed": {"paid": 1, "late": 0, "tick": 1}}}"#,
    );
}
