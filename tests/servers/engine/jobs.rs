//! Jobs, requests and milestones on the wire.

use super::{Served, answer, await_field, body, heading, job_queue, notation::*, reply_queue, request, serve};
use crate::support::{eventually, header};
use redis::Commands;
use serde_json::{Value, json};

#[test]
fn a_job_carries_variables_and_headers_and_a_repeated_answer_changes_nothing() {
    let definition = r#"<zeebe:taskDefinition type="pack"/>
        <zeebe:taskHeaders><zeebe:header key="box" value="small"/></zeebe:taskHeaders>"#;
    let flow = run_of([task("work").extension(definition).input("twice", "k * 2"), catch("on").awaits("M")]);
    let Served { system, .. } = &serve(&model(&[flow]), &[]);
    system.publish("start.p", r#"{"k": 21}"#, Default::default());
    let job = system.amqp.take(&job_queue(system, "pack"));
    assert_eq!((body(&job), header(&job, "box")), (json!({"k": 21, "twice": 42}), Some("small".into())));
    assert_eq!(*job.properties.delivery_mode(), Some(2));

    answer(system, &job, None, r#"{"boxes": 1}"#);
    answer(system, &job, Some("complete"), r#"{"boxes": 2}"#);
    system.publish("M", r#"{"k": 21}"#, Default::default());
    let record = await_field(system, 1, "/state", json!("completed"));
    assert_eq!([&record["variables"]["boxes"], &record["completed"]["work"]], [1, 1]);
    assert_eq!(system.stat("dead"), 0);
}

#[test]
fn a_failed_job_is_offered_again_and_goes_on_hold_after_its_last_attempt() {
    let Served { system, .. } = &serve(&model(&[run_of([task("work")])]), &["--retries", "1"]);
    system.publish("start.p", "", Default::default());
    let queue = job_queue(system, "work");
    let first = system.amqp.take(&queue);
    answer(system, &first, Some("unavailable"), "");
    let second = system.amqp.take(&queue);
    assert_ne!(first.properties.correlation_id(), second.properties.correlation_id());
    answer(system, &second, Some("fail"), r#"{"reason": "the printer is jammed"}"#);
    await_field(system, 1, "/on_hold", json!(["work"]));
    assert_eq!(system.redis().zcard::<_, u64>(system.key("holds")).unwrap(), 1);
}

#[test]
fn the_answer_to_a_withdrawn_job_is_dead() {
    let bpmn = model(&[run_of([task("work")]), line([boundary("stop", "work").awaits("Stop"), end("stopped")])]);
    let Served { system, .. } = &serve(&bpmn, &[]);
    system.publish("start.p", r#"{"k": 1}"#, Default::default());
    let job = system.amqp.take(&job_queue(system, "work"));
    system.publish("Stop", r#"{"k": 1}"#, Default::default());
    answer(system, &job, None, r#"{"late": true}"#);
    let dead = system.amqp.take(&system.name("dead"));
    assert_eq!((header(&dead, "correlay-reason"), body(&dead)), (Some("job-withdrawn".into()), json!({"late": true})));
}

#[test]
fn open_requests_survive_a_crash_and_each_is_answered_to_its_own_caller() {
    let reply = end("reply").sends("Quote").with("correlay:replyTo", "on").input("n", "Ask.n");
    let quoting = handler("h", &[line([start("on").awaits("Ask").non_interrupting(), task("price"), reply])]);
    let bpmn = model(&[run_of([task("main")]), quoting, handler("c", &[line([start("stop").awaits("Stop")])])]);
    let Served { system, server, arguments, .. } = &mut serve(&bpmn, &[]);
    let callers = [reply_queue(system), reply_queue(system)];
    system.publish("start.p", r#"{"k": 1}"#, Default::default());
    for (n, caller) in callers.iter().enumerate() {
        let properties = request(caller, &format!("ask {n}")).with_message_id(n.to_string().into());
        system.publish("Ask", json!({"k": 1, "n": n}).to_string(), properties);
    }
    let queue = job_queue(system, "price");
    let jobs = [system.amqp.take(&queue), system.amqp.take(&queue)];
    server.kill();
    *server = system.serve(&*arguments);

    answer(system, &jobs[1], None, "");
    let quote = system.amqp.take(&callers[1]);
    assert_eq!((heading(&quote), body(&quote)), (["ask 1".into(), "Quote".into()], json!({"n": 1})));
    system.publish("Stop", r#"{"k": 1}"#, Default::default());
    assert_eq!(heading(&system.amqp.take(&callers[0])), ["ask 0", "error"]);
}

#[test]
fn the_chosen_milestones_reach_listeners_outside() {
    let Served { system, .. } = &serve(&model(&[run_of([task("work")])]), &["--milestones", "task-end,instance-end"]);
    let listener = system.amqp.listen(&system.name("events"), "#");
    system.publish("start.p", r#"{"secret": 1}"#, Default::default());
    answer(system, &system.amqp.take(&job_queue(system, "work")), None, "");
    for (kind, task) in [("task-end", json!("work")), ("instance-end", Value::Null)] {
        let event = system.amqp.take(&listener);
        let told = ["kind", "process", "instance", "task", "secret"].map(|field| body(&event)[field].clone());
        assert_eq!((event.routing_key.as_str(), json!(told)), (kind, json!([kind, "p", "1", task, null])));
    }
}

/// Such an instance has a log, and its record is written in place.
#[test]
fn a_large_instance_stays_readable_in_redis_and_survives_a_restart() {
    let Served { system, server, arguments, .. } = &mut serve(&model(&[run_of([task("work").each(false, None)])]), &[]);
    let items = Vec::from_iter((0..120).map(|n| format!("{n:0200}")));
    system.publish("start.p", json!({ "items": items }).to_string(), Default::default());
    let queue = job_queue(system, "work");
    let jobs = Vec::from_iter(items.iter().map(|_| system.amqp.take(&queue)));
    let segments = || system.redis().hlen::<_, u64>(system.key("instance-logs")).unwrap();
    for (n, job) in jobs.iter().enumerate() {
        assert_eq!(body(job)["items"], json!(items));
        answer(system, job, None, &json!({ "result": n }).to_string());
        if n % 20 == 0 {
            let record = await_field(system, 1, "/completed/work", json!(n + 1));
            assert_eq!((&record["variables"]["items"], &record["waiting"]), (&json!(items), &json!(["work"])));
        }
        if n == 40 {
            assert!(segments() > 0 && server.terminate().success());
            *server = system.serve(&*arguments);
        }
    }
    await_field(system, 1, "/variables/results", json!(Vec::from_iter(0..120)));
    eventually("the log is gone", || segments() == 0);
}
