//! Dead messages that may have taken effect already.

use super::{Desk, column};
use crate::support::Scratch;
use correlay::{
    feel::Json,
    message::{Message, Reason, Rejection},
    partition::{Input, Partition, Settings},
    store::{Location, Owner},
};
use serde_json::json;
use std::{path::Path, sync::Arc, time::Duration};

/// Commits a dead message for each reason. Through a server, `possible-duplicate` would take a crash at the right moment.
fn bury(data: &Path, reasons: &[Reason]) {
    let mut store = Location::file(data.join("correlay")).writer(0).unwrap();
    let owner = Owner { id: uuid::Uuid::new_v4(), label: "the test".into() };
    let last = store.lease(&owner, Duration::from_secs(3600)).unwrap().unwrap();
    let dead = |reason: &Reason| Input::Rejected {
        message: Arc::new(Message::new("Close", Json::parse(r#"{"n": 1, "by": "owner"}"#.into()).unwrap())),
        rejection: Rejection::new(*reason, String::from("planted")),
        redelivered: false,
    };
    let inputs: Vec<Input> = reasons.iter().map(dead).collect();
    let mut partition = Partition::open(&mut *store, Settings::default()).unwrap();
    let batch = partition.apply(&mut *store, jiff::Timestamp::now().as_millisecond(), &inputs).unwrap();
    store.commit(&owner, last + 1, &batch.writes).unwrap();
    store.release(&owner).unwrap();
}

#[test]
fn a_bulk_retry_leaves_out_a_possible_duplicate_unless_it_is_named() {
    let data = Scratch::default();
    let serve = || Desk::in_a_file(&["--data", data.to_str().unwrap()]);
    assert!(serve().worker.terminate().success());
    bury(&data, &[Reason::PossibleDuplicate, Reason::Expired, Reason::PossibleDuplicate]);

    let desk = serve();
    desk.says("dead retry --all", "1 message retried");
    desk.says("dead retry --name Close", "0 messages retried");
    assert_eq!(column(&desk.get("/dead"), "/number"), json!([1, 3]));
    desk.says("dead retry 1", "buffered");
    desk.says("dead retry --reason possible-duplicate", "1 message retried");
    assert_eq!(desk.get("/dead"), json!([]));
}
