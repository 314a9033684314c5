//! The stored form of an instance, and its history.

use super::{
    notation::*,
    solo::{Solo, json},
};
use correlay::{engine::Command, message::Message};
use serde_json::{Value, json};

const VARIABLES: &str = r#"{"a \"b\"":{"n":1.50},"k":12345678901234567890123}"#;

/// An instance that has taken one message and waits for a second, among ids as large as a busy server's.
fn paid() -> Solo {
    let flow =
        line([start("placed"), catch("paid").awaits("Paid").output("k", "k"), catch("shipped").awaits("Shipped")]);
    let mut solo = Solo { now: 1_800_000_000_000, last_id: 1_000_000, ..Solo::with(&model(&[flow])) };
    solo.cause.message = Some(500_000);
    let instance = solo.start(&(), &Message::new("start.p", json(VARIABLES)));
    (solo.now, solo.cause.message) = (solo.now + 60_000, Some(600_000));
    let wait = solo.instance(instance).waits().next().unwrap().id;
    solo.apply(&(), Command::Deliver { instance, wait, message: &Message::new("Paid", json("{}")) }).unwrap();
    solo
}

fn encoded(solo: &mut Solo) -> String {
    String::from_utf8(solo.encode(1).into()).unwrap()
}

#[test]
fn the_stored_form_is_the_public_json_with_the_variables_verbatim_and_little_else() {
    let stored = encoded(&mut paid());
    let record: Value = serde_json::from_str(&stored).unwrap();
    let public = ["id", "process", "version", "state", "waiting", "completed"].map(|field| record[field].clone());
    assert_eq!(json!(public), json!(["1", "p", 1, "active", ["shipped"], {"placed": 1, "paid": 1}]));
    assert!(stored.contains(VARIABLES), "{stored}");
    assert!(stored.len() - VARIABLES.len() < 220, "{stored}");
}

#[test]
fn a_damaged_record_is_an_error_and_never_a_panic() {
    let mut solo = paid();
    let stored = encoded(&mut solo);
    for length in 0..stored.len() {
        assert!(solo.decode(1, &stored.as_bytes()[..length].to_vec().into()).is_err());
    }
    assert!(solo.decode(1, &stored.replace("1.50", "1.5").into()).unwrap_err().contains("was it edited?"));
    assert!(Solo::default().decode(1, &stored.clone().into()).unwrap_err().contains("which is not deployed"));
    for place in 0..stored.len() {
        for byte in *b"AQ/9\"" {
            let mut damaged = stored.clone().into_bytes();
            damaged[place] = byte;
            if let Ok(instance) = solo.decode(1, &damaged.into()) {
                instance.record(&mut Vec::new());
                instance.history();
            }
        }
    }
}

#[test]
fn the_history_tells_what_happened_when_and_because_of_which_message() {
    let mut solo = paid();
    let stored = solo.encode(1);
    let history = solo.decode(1, &stored).unwrap().history();
    let told = history.iter().map(|entry| (entry.at, entry.message, entry.element.as_deref(), entry.what.to_string()));
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            (1_800_000_000_000, Some(500_000), Some("placed"), "completed".into()),
            (1_800_000_060_000, Some(600_000), Some("paid"), "completed".into()),
        ]
    );
}

#[test]
fn the_history_is_bounded_and_keeps_the_latest() {
    let mut solo =
        Solo::with(&model(&[line([start("s"), catch("tick").after("PT1S"), node("task", "t"), at("tick")])]));
    let instance = solo.start(&(), &Message::new("start.p", json("{}")));
    for _ in 0..2_000 {
        let timer = solo.instance(instance).timers().next().unwrap();
        solo.now = timer.due;
        solo.apply(&(), Command::Fire { instance, timer: timer.id }).unwrap();
    }
    let history = solo.instance(instance).history();
    let ticks: Vec<i64> =
        history.iter().filter(|entry| entry.element == Some("tick".into())).map(|entry| entry.at).collect();
    assert!(ticks.len() > 100 && encoded(&mut solo).len() < 3_000);
    assert!(ticks.iter().rev().zip((0..=2_000).rev()).all(|(at, second)| *at == second * 1_000));
}

#[test]
fn a_record_that_names_what_its_model_lacks_is_an_error() {
    let fork = line([start("s"), task("slow")]);
    let join = [line([at("s"), node("inclusiveGateway", "join")]), line([at("slow"), at("join")])].concat();
    let mut solo = Solo::with(&model(&[fork.clone(), join]));
    solo.start(&(), &Message::new("start.p", json("{}")));
    let stored = solo.encode(1);
    assert!(solo.decode(1, &stored).is_ok());
    assert!(Solo::with(&model(&[fork])).decode(1, &stored).is_err());
}

#[test]
fn a_stored_token_closes_what_it_has_open_in_the_same_order() {
    let events = [line([boundary("late", "work").after("PT1H")]), line([boundary("stop", "work").awaits("Stop")])];
    let [kept, stored] = [false, true].map(|is_stored| {
        let mut solo = Solo::with(&model(&[run_of([task("work")]), events.concat()]));
        let instance = solo.start(&(), &Message::new("start.p", json("{}")));
        if is_stored {
            let record = solo.encode(instance);
            solo.instances[0] = Some(Box::new(solo.decode(instance, &record).unwrap()));
        }
        solo.apply(&(), Command::Cancel { instance }).unwrap();
        format!("{:?}", solo.effects)
    });
    assert_eq!(kept, stored);
}
