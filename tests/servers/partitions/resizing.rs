use super::{MODEL, await_monitor, get, parcel, post};
use crate::support::{System, correlay, redis_url, with_id};
use lapin::BasicProperties;
use serde_json::json;

#[test]
fn the_count_changes_while_the_workers_are_stopped_and_all_goes_on() {
    let system = System::shared();
    let resize = |count: &str| {
        let output =
            correlay().args(["resize", count, "--namespace", &system.namespace, "--redis", &redis_url()]).output();
        output.map(|output| String::from_utf8([output.stdout, output.stderr].concat()).unwrap()).unwrap()
    };
    let send = |name: &str, number: u64, depot: &str| {
        let body = json!({"parcel": number, "depot": depot, "within": (number >= 12).then_some("PT0.1S")});
        system.publish(name, body.to_string(), with_id(format!("{number} {depot}")));
    };
    let mut worker = system.serve([MODEL]);
    (0..12).for_each(|number| send("ParcelAnnounced", number, ""));
    await_monitor(&worker, "/instances/active", 12);

    let (mut stops, mut jobs) = (Vec::new(), Vec::new());
    for (round, (from, to)) in (1..).zip([("1", "4"), ("4", "2"), ("2", "1")]) {
        send("ParcelAnnounced", 12 + round, "");
        jobs.push(system.amqp.take(&system.name("jobs.refund")).properties);
        let before = parcel(&worker, round);
        (0..12).for_each(|number| send("ParcelScanned", number, to));
        assert!(worker.terminate().success());
        assert!(system.spawn([MODEL, "--partitions", from, "--drain"]).process.wait().success());
        let report = resize(to);
        assert!(report.contains(&format!("from {from} to {to} partitions")), "{report}");

        worker = system.serve([MODEL, "--partitions", to]);
        (0..12).for_each(|number| send("ParcelScanned", number, to));
        await_monitor(&worker, "/outcomes/duplicate", 12 * round);
        stops.push(to);
        (0..12).for_each(|number| assert_eq!(parcel(&worker, number)["variables"]["stops"], json!(stops)));
        let path = format!("/instances/{}", before["id"].as_str().unwrap());
        assert_eq!(get(&worker, &path).unwrap()["tags"], before["tags"]);
        ["suspend", "resume"].iter().for_each(|action| drop(post(&worker, &format!("{path}/{action}"), json!({}))));
    }

    // The inboxes that these jobs name belong to partitions that are gone.
    for job in jobs {
        let answer = BasicProperties::default().with_correlation_id(job.correlation_id().clone().unwrap());
        system.amqp.publish("", job.reply_to().as_ref().unwrap().as_str(), "{}", answer);
    }
    await_monitor(&worker, "/instances/completed", 6);
    assert!(resize("3").contains("stop all workers"));
}
