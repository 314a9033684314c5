use super::{Load, MODEL, await_monitor, await_shares, get, parcel, partition_of, post};
use crate::support::{Scratch, System, Worker, eventually};
use lapin::BasicProperties;
use serde_json::json;

const FOUR: [&str; 3] = [MODEL, "--partitions", "4"];

#[test]
fn workers_share_the_partitions_and_hand_them_over_under_load() {
    let system = System::shared();
    let mut first = system.serve(FOUR);
    await_shares(&first, &[4]);
    let (load, mut later) = (Load::new(&system.namespace, 4), Vec::new());
    load.during(&system.amqp, || {
        for shares in [&[2, 2][..], &[1, 1, 2]] {
            later.push(system.spawn(FOUR));
            await_shares(&first, shares);
            load.await_progress(&first);
        }
        assert!(first.terminate().success());
        await_shares(&later[0], &[2, 2]);
        load.await_progress(&later[0]);
    });
    load.assert_all_took_effect_once_and_in_order(&later[1]);
    let monitor = get(&later[0], "/monitor").unwrap();
    assert_eq!(monitor["outcomes"]["dead"], 0, "a clean handover leaves nothing in doubt");

    let mut other = system.spawn([MODEL, "--partitions", "3"]);
    assert!(!other.process.wait().success());
    assert!(other.log().contains("`--partitions 4`"), "{}", other.log());
}

#[test]
fn any_worker_takes_messages_commands_and_deployments_for_every_partition() {
    let system = System::shared();
    let workers = [system.serve(FOUR), system.serve(FOUR)];
    await_shares(&workers[0], &[2, 2]);
    for number in 0..8 {
        let step = json!({"message": "ParcelAnnounced", "id": format!("a{number}"), "payload": {"parcel": number}});
        assert_eq!(post(&workers[0], "/messages", step.clone())["outcome"], "started");
        assert_eq!(post(&workers[1], "/messages", step)["outcome"], "duplicate");
        let id: u64 = parcel(&workers[1], number)["id"].as_str().unwrap().parse().unwrap();
        assert_eq!(id % 4, u64::from(partition_of(number, 4)));
        post(&workers[1], &format!("/instances/{id}/suspend"), json!({}));
        assert_eq!(get(&workers[0], &format!("/instances/{id}")).unwrap()["state"], "suspended");
        assert_eq!(get(&workers[0], &format!("/why/message?id=a{number}")).unwrap()[0]["outcome"], "started");
    }

    let standby = workers.iter().find(|worker| get(worker, "/monitor").unwrap()["partitions"][0]["role"] != "owner");
    let large = format!(r#"{{"message": "Typo", "payload": "{}"}}"#, "x".repeat(6 << 20));
    let request = ureq::post(standby.unwrap().url("/messages")).config().http_status_as_error(false).build();
    let refusal = request.send(large.repeat(3)).unwrap().body_mut().read_to_string().unwrap();
    assert!(refusal.contains("the limit is 16777216"), "{refusal}");

    // Pausing leaves the inboxes alone, so the order to resume cannot go by them.
    post(&workers[1], "/intake/pause", json!({}));
    eventually("the inbox is left alone", || !system.amqp.is_consumed(&system.name("inbox.1")));
    system.amqp.publish(&system.name("in.1"), "Typo", "{}", BasicProperties::default());
    workers.iter().for_each(|worker| await_monitor(worker, "/backlog", 1));
    post(&workers[1], "/intake/resume", json!({}));

    // A worker deploys its own files although it does not lead.
    let (folder, model) = (Scratch::default(), std::fs::read_to_string("examples/parcels/parcels.bpmn").unwrap());
    std::fs::write(folder.join("parcels.bpmn"), model.replace("P7D", "PT0.1S")).unwrap();
    let mut third = system.spawn([folder.to_str().unwrap(), "--partitions", "4"]);
    third.await_log("listening");
    for number in 8..16 {
        system.publish("ParcelAnnounced", json!({"parcel": number}).to_string(), BasicProperties::default());
    }
    for _ in 8..16 {
        let job = system.amqp.take(&system.name("jobs.refund")).properties;
        let answer = BasicProperties::default().with_correlation_id(job.correlation_id().clone().unwrap());
        system.amqp.publish("", job.reply_to().as_ref().unwrap().as_str(), "{}", answer);
    }
    await_monitor(&workers[0], "/instances/completed", 16);
}

#[test]
fn one_worker_runs_several_partitions_with_no_broker_and_takes_in_a_folder() {
    let folder = Scratch::default();
    std::fs::create_dir(folder.join("drop")).unwrap();
    let source = "sources:\n  - folder: drop\n    object: Parcel\n    name: '\"ParcelAnnounced\"'\n";
    std::fs::write(folder.join("drop.sources.yaml"), source).unwrap();
    let rows: String = (0..8).map(|number| format!("{}\n", json!({"parcel": number, "within": "PT0.1S"}))).collect();
    std::fs::write(folder.join("drop/parcels.jsonl"), rows).unwrap();

    let mut worker = Worker::serve([MODEL, folder.join("drop.sources.yaml").to_str().unwrap(), "--partitions", "4"]);
    await_monitor(&worker, "/jobs/refund", 8);
    assert!(worker.terminate().success());
    worker.restart();
    let step = json!({"message": "ParcelAnnounced", "payload": {"parcel": 8}});
    assert_eq!(post(&worker, "/messages", step)["outcome"], "started");
    eventually("each row took effect once", || get(&worker, "/monitor").unwrap()["instances"]["active"] == 9);
}
