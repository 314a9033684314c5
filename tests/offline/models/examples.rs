//! The examples do what their comments say.

use super::example;
use crate::support::{column, outcomes, play_files};
use serde_json::{Value, json};

fn play(name: &str) -> Vec<Value> {
    let steps = std::fs::read_to_string(format!("{}/examples/{name}/scenario.jsonl", env!("CARGO_MANIFEST_DIR")));
    play_files(&[("model.bpmn", &example(name))], &steps.unwrap(), Default::default())
}

#[test]
fn orders_ship_once_are_cancelled_or_lapse() {
    let records = play("order");
    assert_eq!(
        ["pending", "too-little", "in-full", "early"].map(|id| outcomes(&records, id).join(" ")),
        ["ignored", "buffered dead:expired", "delivered duplicate", "buffered delivered"]
    );
    assert_eq!(
        column(&records, "sent", "/name"),
        json!(["OrderShipped", "OrderShipped", "OrderCancelled", "OrderLapsed"])
    );
    assert_eq!(column(&records, "sent", "/payload/OrderID"), json!([1, 2, 3, 4]));
}

#[test]
fn a_posting_confirms_counts_and_hands_over_its_applications() {
    let records = play("job-posting");
    assert_eq!(
        column(&records, "sent", "/correlation_id"),
        json!(["post", "first", null, "second", null, "third", null, null])
    );
    assert_eq!(column(&records, "sent", "/payload/count"), json!([null, null, 1, null, 2, null, 3, null]));
    assert_eq!(column(&records, "sent", "/payload/applications")[7].as_array().unwrap().len(), 3);
    assert_eq!(outcomes(&records, "nameless"), ["dead:wrong-type"]);
    assert_eq!(column(&records, "instance", "/state"), json!(["completed"]));
}
