//! Workers that are killed, that stand by, or that share a machine.

use super::{Desk, MODELS, assert_contains, close, send};
use crate::support::{Process, Redis, Scratch, System, Worker, correlay, eventually, namespace};
use serde_json::json;
use std::{collections::BTreeSet, sync::Mutex, thread};

on_both_stores!(nothing_that_was_answered_is_lost_to_sigkill);

fn nothing_that_was_answered_is_lost_to_sigkill(mut desk: Desk) {
    let (answered, url) = (Mutex::new(BTreeSet::new()), desk.worker.url("/messages"));
    thread::scope(|scope| {
        for sender in 0..4_u64 {
            let (answered, url) = (&answered, &url);
            scope.spawn(move || {
                for n in (sender..).step_by(4) {
                    let start = json!({"message": "start.ticket", "payload": {"n": n, "urgent": true}});
                    let Ok(answer) = send(url, "POST", &[], start.to_string().as_bytes()) else { return };
                    assert_eq!(answer.json(200)["outcome"], "started");
                    answered.lock().unwrap().insert(n);
                }
            });
        }
        eventually("some are answered", || answered.lock().unwrap().len() > 50);
        desk.worker.kill();
    });
    desk.worker.restart();
    for list in ["/instances", "/jobs"] {
        let kept = desk.walk(list);
        let kept = kept.as_array().unwrap().iter().map(|item| item["variables"]["n"].as_u64().unwrap()).collect();
        assert!(answered.lock().unwrap().is_subset(&kept), "{list}");
    }
}

#[test]
fn a_worker_that_stands_by_answers_reads_and_names_the_owner_for_writes() {
    let namespace = namespace();
    let mut owner = Desk::in_redis(&namespace);
    owner.open(json!({"n": 1, "urgent": false}));
    let standby = Desk::in_redis(&namespace);
    assert_eq!(standby.get("/instances?tag=Ticket+1"), owner.get("/instances"));
    assert_eq!(standby.post("/why/dry-run", close(1)).json(200)["outcome"], "delivered");
    assert_eq!(standby.get("/monitor")["partitions"][0]["role"], "standby");
    assert_eq!([standby.ask("/readyz").status, standby.ask("/readyz?owner=true").status], [200, 503]);
    standby.post("/messages", close(1)).fails(503, &owner.worker.url(""));
    standby.post("/jobs/fetch", json!({"type": "work"})).fails(503, &owner.worker.url(""));
    owner.send("POST", "/deployments?file=t.bpmn", &[], super::TICKET.replace("owner", "boss")).json(200);
    assert_eq!(standby.get("/processes")[0]["version"], 2);

    eventually("it is listed", || owner.get("/monitor")["standbys"] != json!([]));
    owner.says("status", &standby.worker.url(""));
    assert_contains(&owner.ask("/ui/").text, &standby.worker.url(""));

    assert!(owner.worker.terminate().success());
    eventually("the other has taken over", || standby.ask("/readyz?owner=true").status == 200);
    assert_eq!(standby.publish(close(1))["outcome"], "delivered");
    eventually("it is no longer listed", || standby.get("/monitor")["standbys"] == json!([]));
}

#[test]
fn only_the_owner_of_a_partition_says_whether_its_broker_is_connected() {
    let system = System::shared();
    let owner = Desk { worker: system.serve([MODELS]) };
    eventually("it is connected", || owner.get("/monitor")["partitions"][0]["broker_connected"] == true);
    let mut standby = Desk { worker: system.spawn([MODELS]) };
    standby.worker.await_log("listening on");
    assert!(!standby.says("status", "standby").contains("BROKER CONNECTED"));
}

#[test]
fn a_worker_without_its_store_lives_but_is_not_ready() {
    let mut redis = Redis::start();
    let desk = Desk { worker: Worker::serve([MODELS, "--redis", &redis.url()]) };
    desk.open(json!({"n": 1, "urgent": false}));
    redis.kill();
    eventually("it is not ready", || desk.ask("/readyz").status == 503);
    assert_eq!([desk.ask("/healthz").status, desk.ask("/instances").status], [200, 503]);
    assert_contains(&desk.ask("/metrics").text, "correlay_store_up 0\n");
    redis.restart();
    eventually("it works again", || desk.post("/messages", close(1)).status == 200);
    assert_eq!(desk.get("/instances/1")["state"], "completed");
}

#[test]
fn port_0_is_logged_and_a_taken_port_is_refused_by_name() {
    let folder = Scratch::default();
    let serve = |name: &str, address: &str| {
        let mut command = correlay();
        command.args(["serve", MODELS, "--listen", address, "--data"]).arg(folder.join(name));
        Process::spawn(&mut command, folder.join(format!("{name}.log")))
    };
    let mut first = serve("first", "127.0.0.1:0");
    first.until("it listens", |it| it.log().split_once("listening on").is_some_and(|(_, rest)| rest.contains('\n')));
    let log = first.log();
    let address = log.split_once("listening on http://").unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(send(&format!("http://{address}/readyz"), "GET", &[], b"").unwrap().status, 200);
    let mut second = serve("second", address);
    assert!(!second.wait().success());
    assert_contains(&second.log(), &format!("cannot listen on {address}"));
}
