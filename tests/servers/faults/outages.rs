use super::{MODEL, accounts::Accounts};
use crate::support::{Amqp, Rabbit, Redis, System, amqp_url, eventually, header, redis_url, wait, with_id};
use futures_util::StreamExt;
use serde_json::json;

#[test]
fn work_goes_on_after_redis_was_down_for_longer_than_the_lease() {
    let mut redis = Redis::start();
    let system = System::on(amqp_url(), redis.url());
    let mut worker = system.serve([MODEL, "--batch", "20"]);
    let mut accounts = Accounts::open(&system, 7);
    accounts.keep_busy(&system, &worker, 600);
    redis.kill();
    accounts.send(&system, 100);
    eventually("the worker lets go of the inbox", || !system.amqp.is_consumed(&system.name("inbox")));
    redis.restart();
    accounts.audit(&system);
    worker.await_log("the store works again");
}

#[test]
fn a_commit_that_is_not_answered_in_time_takes_effect_once() {
    let redis = Redis::start();
    let system = System::on(amqp_url(), redis.url());
    let mut worker = system.serve([MODEL, "--batch", "20"]);
    let mut accounts = Accounts::open(&system, 7);
    accounts.keep_busy(&system, &worker, 600);
    redis.process.signal("STOP");
    worker.await_log("the store cannot be reached");
    redis.process.signal("CONT");
    accounts.audit(&system);
}

#[test]
fn a_full_redis_stops_intake_until_there_is_room() {
    let redis = Redis::start();
    let system = System::on(amqp_url(), redis.url());
    let mut worker = system.serve([MODEL]);
    let mut accounts = Accounts::open(&system, 7);
    redis.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    accounts.send(&system, 200);
    worker.await_log("the store is full");
    assert_eq!(system.stat("delivered"), 0);
    redis.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_eq!(accounts.audit(&system), 0);
}

#[test]
fn a_caller_whose_commit_waits_for_room_is_told_so() {
    let redis = Redis::start();
    let mut worker = crate::support::Worker::serve([MODEL, "--redis", &redis.url()]);
    let publish = ["publish", "Open", "--id", "1", "--payload", r#"{"k": 1}"#, "--server", &worker.url("")];
    let publish = || crate::support::correlay().args(publish).output().unwrap();
    worker.await_log("holding the lease");
    redis.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert!(String::from_utf8_lossy(&publish().stderr).contains("store full"));
    redis.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    worker.await_log("the store works again");
    assert!(String::from_utf8_lossy(&publish().stdout).contains("duplicate"));
}

#[test]
fn a_payment_that_queued_through_an_outage_beats_its_deadline() {
    let system = System::shared();
    let mut worker = system.serve([MODEL]);
    let bill = |k| ("Bill", json!({"k": k, "within": "PT4S"}).to_string(), with_id(k));
    system.amqp.publish_all(&system.name("in"), ["paid", "unpaid"].map(bill));
    system.await_stat("started", 2);
    worker.kill();
    // More than one batch stands before the payment, and the lease alone outlasts the deadline.
    system.amqp.publish_all(&system.name("in"), (0..100).map(|k| ("Open", json!({"k": k}).to_string(), with_id(k))));
    system.publish("Pay", r#"{"k": "paid"}"#, with_id(1));
    std::thread::sleep(std::time::Duration::from_secs(4));
    let _next = system.serve([MODEL, "--batch", "10"]);
    eventually("the unpaid bill is overdue", || system.instance(2).unwrap()["completed"]["overdue"] == 1);
    assert_eq!(system.instance(1).unwrap()["completed"], json!({"billed": 1, "payment": 1}));
}

#[test]
fn the_broker_drops_nothing_however_often_a_consumer_dies() {
    let system = System::shared();
    let mut worker = system.serve([MODEL]);
    let mut accounts = Accounts::open(&system, 1);
    assert!(worker.terminate().success());
    accounts.send(&system, 10);
    // RabbitMQ 4 gives up after 20 by default.
    let doomed = Amqp::connect(&amqp_url());
    for _ in 0..25 {
        let (channel, (options, arguments)) = (doomed.open_channel(), Default::default());
        let mut consumer = wait(channel.basic_consume(system.name("inbox").into(), "".into(), options, arguments));
        wait(async { consumer.next().await.unwrap() });
        wait(channel.close(200, "".into()));
    }
    let _next = system.serve([MODEL]);
    assert_eq!(accounts.audit(&system), 0);
}

#[test]
fn poison_messages_are_dead_and_stop_nothing() {
    let system = System::shared();
    let _worker = system.serve([MODEL]);
    let mut accounts = Accounts::open(&system, 1);
    let poisons = [
        (b"\xff\xfe\x00{".to_vec(), "unreadable"),
        (format!(r#"{{"k": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)).into_bytes(), "too-large"),
        (br#"{"k": {"no": "tag"}}"#.to_vec(), "no-tag"),
    ];
    for (body, reason) in poisons {
        system.publish("Step", &body, Default::default());
        accounts.send(&system, 5);
        let dead = system.amqp.take(&system.name("dead"));
        assert_eq!((header(&dead, "correlay-reason").as_deref(), &dead.data), (Some(reason), &body));
    }
    system.await_stat("delivered", accounts.sent);
}

#[test]
fn a_backlog_is_worked_off_during_an_alarm_of_the_broker() {
    // More than the prefetch of 8,000, so that the last of them come only if acks get through.
    const BACKLOG: u64 = 10_000;
    let rabbit = Rabbit::start();
    let system = System::on(rabbit.url(), redis_url());
    let model = ["examples/order/order.bpmn", "--batch", "200"];
    assert!(system.serve(model).terminate().success());
    let order = |id| ("OrderPlaced", json!({"order": {"id": id}}).to_string(), with_id(id));
    system.amqp.publish_all(&system.name("in"), (0..BACKLOG).map(order));

    rabbit.control(&["set_vm_memory_high_watermark", "0"]);
    eventually("the alarm is on", || rabbit.control(&["eval", "rabbit_alarm:get_alarms()."]).contains("memory"));
    let _worker = system.serve(model);
    system.await_stat("started", BACKLOG);
}
