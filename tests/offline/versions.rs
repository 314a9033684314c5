//! An event that a deployment leaves as it was is one event, whichever versions have instances.

use crate::depth::by_depth;
use crate::support::{Driver, input, model};
use correlay::{
    partition::{Command, Input, Settings, Target},
    store::{Counters, Reader},
};
use fastrand::Rng;
use serde_json::{Value, json};

/// The `padding` moves the event to another position. Spaces in the filter make it another event that behaves alike.
fn version(padding: usize, attributes: &str, filter: &str, spaces: usize) -> String {
    let padding = String::from_iter((0..padding).map(|n| format!(r#"<task id="unused{n}"/>"#)));
    let spaces = " ".repeat(spaces);
    model(&format!(
        r#"<process id="p" c:tags="t"><startEvent id="s">message(Start)</startEvent>{padding}
        <intermediateCatchEvent id="w" {attributes} c:dataFilter='{filter} and {spaces}true'>message(M)</intermediateCatchEvent>
        <scriptTask id="note">script(got = append(got, M.serial));</scriptTask>
        <intermediateCatchEvent id="turn" c:dataFilter="n = payload.n">message(Turn)</intermediateCatchEvent>
        flow(s w note turn w)</process>"#
    ))
}

fn run(seed: u64, changes_always: bool) -> Value {
    let attributes = ["c:tagFilter='t'", "", "c:deliver='one'", "c:tagFilter='t' c:deliver='one'"][seed as usize % 4];
    let filters = ["a = payload.a", "a >= payload.a", "a != payload.a"];
    let (mut rng, mut filter, mut newest, mut started) = (Rng::with_seed(seed), filters[seed as usize % 3], 1, 0);
    let mut driver = Driver::new(&version(0, attributes, filter, 0), Settings::default());
    let inputs = (0..300).map(|serial| {
        let (n, a, t) = (rng.u64(1..=started + 1), rng.u8(..4), rng.u8(..2));
        let target = Target::Instances(vec![n]);
        match rng.u8(..32) {
            0 | 1 => {
                filter = if rng.u8(..4) == 0 { rng.choice(filters).unwrap() } else { filter };
                newest += 1;
                Driver::deployment(&version(newest, attributes, filter, newest * usize::from(changes_always)), false)
            }
            2..6 => {
                started += 1;
                input("Start", json!({"n": started, "a": a, "t": t, "got": []}))
            }
            6 | 7 => Input::Command(Command::Migrate { target, to: Some(rng.u32(1..=newest as u32)), renames: vec![] }),
            8 => Input::Command(Command::Cancel(target)),
            9 => Input::Command(Command::Suspend(target)),
            10..12 => Input::Command(Command::Resume(target)),
            12..22 => input("Turn", json!({"n": n})),
            _ => input("M", json!({"serial": serial, "a": a, "t": t})),
        }
    });
    for (place, batch) in Vec::from_iter(inputs).chunks(25).enumerate() {
        driver.feed(batch);
        if place % 5 == 4 {
            driver.restart();
        }
    }
    assert!(driver.stat("delivered") > 40, "seed {seed}: {} delivered", driver.stat("delivered"));
    json!([driver.stat("in_buffer"), driver.instances()])
}

#[test]
fn versions_that_share_an_event_receive_what_they_would_apart() {
    for seed in 0..by_depth(4, 24) {
        assert_eq!(run(seed, false), run(seed, true), "seed {seed}");
    }
}

#[test]
fn an_unchanged_event_is_tried_counted_and_indexed_once() {
    let numbered = |n| version(n, "c:tagFilter='t'", "a = payload.a", 0);
    let mut driver = Driver::new(&numbered(0), Settings::default());
    driver.feed(&Vec::from_iter((0..300).map(|a| input("M", json!({"t": "early", "a": a})))));
    driver.restart();
    driver.records_read = 0;
    for n in 1..=20 {
        driver.feed(&[
            input("Start", json!({"n": n, "t": n, "a": 1, "got": []})),
            Driver::deployment(&numbered(n), false),
        ]);
    }
    assert!(driver.records_read < 300, "{} records were read", driver.records_read);

    driver.feed(&[input("M", json!({"t": 7, "a": 1, "serial": 1})), input("M", json!({"t": 8, "a": 2}))]);
    assert_eq!(driver.instances()[6]["variables"]["got"], json!([1]));
    let told = driver.look(|turn| {
        let number = turn.state.totals.messages;
        correlay::inspect::why_number(&mut turn.state, &turn.catalog, number).unwrap().lines.join("\n")
    });
    assert_eq!(told.matches("at w of p").count(), 1, "{told}");
    assert!(told.contains("(versions 1 to 21)") && told.contains("waits here; its Filter 3"), "{told}");
    let counts = driver.store.counters(Counters::Elements).unwrap();
    let of_event = counts.iter().filter(|(name, _)| name.ends_with("/p/w") && !name.starts_with("waiting"));
    assert_eq!(of_event.map(|(_, count)| count).sum::<i64>(), 302, "{counts:?}");
}
