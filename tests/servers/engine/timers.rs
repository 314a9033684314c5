//! Timers live in the store, and so outlive the server.

use super::{Served, await_field, notation::*, serve};
use crate::support::eventually;
use redis::Commands;
use serde_json::json;

#[test]
fn a_timer_that_came_due_during_an_outage_fires_after_it_but_behind_the_messages_that_queued() {
    let bpmn = model(&[
        line([start("s"), node("eventBasedGateway", "race"), catch("paid").awaits("Paid"), end("shipped")]),
        line([at("race"), catch("late").after("PT5S"), end("lapsed")]),
    ]);
    let Served { system, server, arguments, .. } = &mut serve(&bpmn, &[]);
    for k in [1, 2] {
        system.publish("start.p", json!({ "k": k }).to_string(), crate::support::with_id(k));
    }
    await_field(system, 2, "/state", json!("active"));
    server.kill();
    system.publish("Paid", r#"{"k": 1}"#, crate::support::with_id("payment"));
    let schedule: Vec<(String, f64)> = system.redis().zrange_withscores(system.key("schedule"), 0, -1).unwrap();
    let [_, (_, last_due)] = schedule[..] else { panic!("two timers should be set: {schedule:?}") };
    eventually("both are due", || jiff::Timestamp::now().as_millisecond() as f64 > last_due);

    *server = system.serve(&*arguments);
    await_field(system, 2, "/completed", json!({"s": 1, "race": 1, "late": 1, "lapsed": 1}));
    await_field(system, 1, "/completed", json!({"s": 1, "race": 1, "paid": 1, "shipped": 1}));
    assert_eq!(system.redis().zcard::<_, u64>(system.key("schedule")).unwrap(), 0);
}
