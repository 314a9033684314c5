//! No query reads more of the store as the store grows.

use super::{Desk, MODELS, close, column};
use crate::support::{Redis, Worker, eventually};
use serde_json::{Value, json};

on_both_stores!(a_tag_that_many_share_is_paged_exactly);

fn a_tag_that_many_share_is_paged_exactly(desk: Desk) {
    // One tag is spread evenly, and the other lies wholly behind it.
    desk.open_all((1..=2400).map(|id| id % 2).chain([2; 1100]), json!(false));
    desk.post("/instances/3/suspend", json!({})).json(200);
    desk.post("/instances/5/cancel", json!({})).json(200);
    let ids = |tag: u32| column(&desk.walk(&format!("/instances?tag=Ticket+{tag}&limit=200")), "/id");
    assert_eq!(ids(1), Value::from_iter((1..2400).step_by(2).filter(|id| *id != 5).map(|id| id.to_string())));
    desk.says("why --tag 'Ticket 1'", "more carry it");
    assert_eq!(ids(2), Value::from_iter((2401..=3500).map(|id| id.to_string())));
}

#[test]
fn redis_is_not_asked_for_all_of_a_large_tag() {
    let redis = Redis::start();
    let desk = Desk { worker: Worker::serve([MODELS, "--redis", &redis.url()]) };
    desk.open_all([1; 1200].into_iter(), json!(false));
    redis.call::<()>(&["CONFIG", "RESETSTAT"]);
    assert_eq!(desk.walk("/instances?tag=Ticket+1&limit=200").as_array().unwrap().len(), 1200);
    for path in ["/why/tag?tag=Ticket+1", "/ui/search?q=Ticket+1", "/ui/instances?tag=Ticket+1"] {
        assert_eq!(desk.ask(path).status, 200);
    }
    let calls: String = redis.call(&["INFO", "commandstats"]);
    assert!(calls.contains("cmdstat_smismember") && !calls.contains("cmdstat_smembers"), "{calls}");
}

#[test]
fn an_id_whose_mark_has_lapsed_is_sought_in_stretches_of_the_journal() {
    let desk = Desk::in_a_file(&["--duplicate-window", "PT0.1S"]);
    desk.publish(close(1));
    desk.open_all(1..=1, json!(false));
    desk.publish(Value::from_iter(vec![json!({"message": "Close", "ttl": "PT0S", "payload": {"n": 2}}); 20_000]));
    let first = "/why/message?id=close-1";
    eventually("the first page no longer has it", || desk.get(first) == json!([]));
    assert_eq!(column(&desk.walk(first), "/outcome"), json!(["delivered"]));
    desk.says("why close-1", "is delivered");
    desk.refuses("why close-2", "has not come");

    let stretch = desk.ask("/ui/search?q=close-1&journal=yes").text;
    let older = stretch.split_once(r#"rel="next" href=""#).unwrap().1.split('"').next().unwrap();
    super::assert_contains(&desk.ask(&older.replace("&amp;", "&")).text, "Message #1");
}
