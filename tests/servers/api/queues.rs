use super::{Desk, MODELS, close, column};
use crate::support::{System, Worker, eventually, redis_url};
use serde_json::{Value, json};
use std::thread;

on_both_stores! {
    a_job_goes_to_one_worker_until_it_is_answered_or_withdrawn,
    a_failed_job_is_retried_and_then_held,
    sent_messages_are_a_log_and_a_request_gets_its_reply,
}

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn fetch(desk: &Desk, wanted: Value) -> Value {
    desk.post("/jobs/fetch", wanted).json(200)
}

fn answer(desk: &Desk, job: &Value, kind: &str, body: Value) -> super::Answer {
    desk.post(&format!("/jobs/{}/{kind}", job["id"].as_str().unwrap()), body)
}

fn a_job_goes_to_one_worker_until_it_is_answered_or_withdrawn(mut desk: Desk) {
    let first = thread::scope(|scope| {
        let waiting = scope.spawn(|| fetch(&desk, json!({"type": "work", "wait": 60})));
        let start = json!({"message": "start.ticket", "payload": {"n": 1, "urgent": true}});
        desk.send("POST", "/messages", &[("traceparent", TRACE)], start.to_string()).json(200);
        waiting.join().unwrap()[0].take()
    });
    assert_eq!((&first["variables"]["n"], &first["traceparent"]), (&json!(1), &json!(TRACE)));
    desk.open_all(2..=4, json!(true));
    let numbers = |jobs: &Value| column(jobs, "/variables/n");
    assert_eq!(numbers(&fetch(&desk, json!({"type": "work", "lock": 0}))), json!([2]));
    let rest = fetch(&desk, json!({"type": "work", "limit": 9}));
    assert_eq!(numbers(&rest), json!([2, 3, 4]));
    assert_eq!(fetch(&desk, json!({"type": "work"})), json!([]));

    assert_eq!(answer(&desk, &first, "complete", json!({"done": true})).json(200)["changed"], 1);
    assert_eq!(answer(&desk, &first, "complete", json!({"done": false})).json(200)["changed"], 0);
    assert_eq!(desk.get("/instances/1")["variables"]["done"], true);
    answer(&desk, &rest[0], "error", json!({"code": "no"})).json(200);
    assert_eq!(desk.get("/instances/2")["completed"]["given_up"], 1);
    desk.post("/instances/3/cancel", json!({})).json(200);
    answer(&desk, &rest[1], "complete", json!({})).fails(409, "dead message");
    assert_eq!(numbers(&desk.walk("/jobs?limit=1")), json!([4]));
    assert_eq!(desk.get("/monitor")["jobs"], json!({"work": 1}));

    desk.worker.terminate();
    desk.worker.restart();
    assert_eq!(fetch(&desk, json!({"type": "work", "limit": 9})), json!([rest[2]]));
}

fn a_failed_job_is_retried_and_then_held(desk: Desk) {
    desk.open(json!({"n": 1, "urgent": true}));
    desk.post("/scheduler/pause", json!({})).json(204);
    answer(&desk, &fetch(&desk, json!({"type": "work"}))[0], "fail", json!({"reason": "jammed"})).json(200);
    let retry = &desk.get("/schedule")[0];
    assert_eq!([&retry["kind"], &retry["detail"]], ["retry", "job failed: jammed"]);
    desk.post("/scheduler/resume", json!({})).json(204);
    let second = &fetch(&desk, json!({"type": "work", "wait": 60}))[0];
    assert_eq!(second["attempt"], 2);
    answer(&desk, second, "unavailable", json!({})).json(200);
    assert_eq!(desk.get("/holds")[0]["kind"], "job-failed");
    assert_eq!(desk.get("/jobs"), json!([]));
}

fn sent_messages_are_a_log_and_a_request_gets_its_reply(desk: Desk) {
    desk.open_all(1..=4, json!(false));
    let ask = json!({"message": "Ask", "id": "q", "correlation_id": "c", "payload": {"n": 1}});
    let reply = &desk.post("/requests", ask.clone()).json(200)["reply"];
    assert_eq!((&reply["payload"], &reply["correlation_id"]), (&json!({"n": 1}), &json!("c")));
    assert_eq!(&desk.post("/requests", ask).json(200)["reply"], reply);

    let early = desk.post("/requests?wait=0", json!({"message": "Ask", "payload": {"n": 5}})).json(202);
    desk.open(json!({"n": 5, "urgent": false}));
    let late = desk.get(&format!("/sent?reply_to={}", early["reply_to"].as_str().unwrap()));
    assert_eq!(column(&late, "/payload/n"), json!([5]));

    desk.publish(json!([close(1), close(2), close(3)]));
    assert_eq!(column(&desk.walk("/sent?name=Closed&limit=2"), "/payload/n"), json!([1, 2, 3]));
    let position = desk.ask("/sent").header("correlay-position").unwrap().to_owned();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| desk.get(&format!("/sent?after={position}&wait=60")));
        desk.publish(close(4));
        assert_eq!(column(&waiting.join().unwrap(), "/payload/n"), json!([4]));
    });
}

#[test]
fn a_reader_that_fell_behind_the_log_is_told_so() {
    let desk = Desk::in_a_file(&["--sent-limit", "2"]);
    desk.open_all(1..=5, json!(false));
    desk.publish((1..=5).map(close).collect());
    let page = desk.ask("/sent?after=1");
    assert_eq!((column(&page.json(200), "/payload/n"), page.header("correlay-missed")), (json!([4, 5]), Some("2")));
}

#[test]
fn a_server_that_is_given_a_broker_moves_its_jobs_there_and_still_answers_requests() {
    let system = System::shared();
    let mut alone = Desk { worker: Worker::serve([MODELS, "--redis", &redis_url(), "--namespace", &system.namespace]) };
    alone.open(json!({"n": 1, "urgent": true}));
    alone.worker.terminate();

    let desk = Desk { worker: system.serve([MODELS]) };
    eventually("the job has left the store", || desk.ask("/jobs").status == 409);
    assert_eq!(serde_json::from_slice::<Value>(&system.amqp.take(&system.name("jobs.work")).data).unwrap()["n"], 1);
    desk.post("/jobs/fetch", json!({"type": "work"})).fails(409, "broker's queues");
    assert_eq!(
        desk.post("/requests", json!({"message": "Ask", "payload": {"n": 1}})).json(200)["reply"]["name"],
        "Told"
    );

    let amqp = format!("--amqp {} --namespace {}", crate::support::amqp_url(), system.namespace);
    desk.says(&format!(r#"publish Close --id c --payload '{{"n": 1}}' {amqp}"#), "1 confirmed by the broker");
    system.await_stat("buffered", 1);
}
