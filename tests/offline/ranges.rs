//! What is remembered of inequalities in Filter 3 spares looks, and changes no result.

use crate::depth::by_depth;
use crate::support::{Driver, input, model};
use correlay::{
    partition::{Command, Input, Settings, Target},
    store::Reader,
};
use fastrand::Rng;
use serde_json::{Value, json};

/// Instances wait for `M` and `Turn` in turn, while `Set` changes their data and their tags.
fn alerts(attributes: &str, filter: &str) -> String {
    let filter = filter.replace('<', "&lt;");
    model(&format!(
        r#"<process id="p" c:tags="ts"><startEvent id="s">message(Start)</startEvent><parallelGateway id="fork"/>
        <intermediateCatchEvent id="w" {attributes} c:ttl="PT9S" c:dataFilter='{filter}'>message(M)</intermediateCatchEvent>
        <scriptTask id="note">script(got = append(got, M.serial));</scriptTask>
        <intermediateCatchEvent id="turn" c:dataFilter="n = payload.n">message(Turn)</intermediateCatchEvent>
        <intermediateCatchEvent id="set" c:dataFilter="n = payload.n"><extensionElements><zeebe:ioMapping>
        <zeebe:output source="=payload.a" target="a"/><zeebe:output source="=payload.ts" target="ts"/>
        </zeebe:ioMapping></extensionElements>message(Set)</intermediateCatchEvent>
        flow(s fork w note turn w) flow(fork set set)</process>"#
    ))
}

fn random_inputs(rng: &mut Rng) -> Vec<Input> {
    const INSTANCES: u64 = 60;
    // Instances mostly demand more than messages bring, so that both pile up.
    let value = |rng: &mut Rng, usual: std::ops::Range<i32>| match rng.u8(..16) {
        0 => rng.choice([json!(null), json!("7"), json!([7]), json!(true)]).unwrap(),
        1 | 2 => json!(rng.i32(-12..12)),
        _ => json!(rng.i32(usual)),
    };
    let steps = (0..420).map(|serial| {
        let (n, ts) = (if serial < INSTANCES { serial + 1 } else { rng.u64(1..=INSTANCES) }, [0, rng.u8(..2)]);
        let (a, b, one) = (value(rng, 0..10), value(rng, 0..12), Target::Instances(vec![n]));
        match if serial < INSTANCES { 0 } else { rng.u8(..32) } {
            0 => input("Start", json!({"n": n, "a": a, "b": b, "ts": ts, "got": []})),
            1 => Input::Command(Command::Cancel(one)),
            2 => Input::Command(Command::Suspend(one)),
            3..6 => Input::Command(Command::Resume(one)),
            6..11 => input("Set", json!({"n": n, "a": value(rng, -6..10), "ts": ts})),
            11..20 => input("Turn", json!({"n": n})),
            _ => input("M", json!({"serial": serial, "t": ts[1], "a": value(rng, -9..1), "b": b})),
        }
    });
    steps.collect()
}

#[test]
fn an_inequality_gives_the_results_of_a_scan() {
    let filters = [
        "payload.a >= a",
        "-a > -payload.a and payload.b <= b",
        "payload.a between a and a + 4",
        "a in (payload.a - 5..payload.a]",
        "string(a + 50) <= string(payload.a + 50) and b != payload.b",
    ];
    let attributes = ["", "c:deliver='one'", "c:tagFilter='t'", "c:tagFilter='[t, 1]' c:deliver='one'"];
    let (seeds, mut delivered, mut buffered) = (by_depth(4, 20), 0, 0);
    for seed in 0..seeds {
        let (filter, attributes) = (filters[seed % 5], attributes[seed % 4]);
        let inputs = random_inputs(&mut Rng::with_seed(seed as u64));
        // The smaller cache keeps the floors but few instances, which makes batches run twice.
        let (slice, cache_bytes) = ([10_000, 10_000, 5][seed % 3], [1 << 20, 12_000][(seed + seed / 4) % 2]);
        let [spared, scanned] = [filter, &format!("if {filter} then true else false")].map(|filter| {
            let settings = Settings { slice, cache_bytes, ..Settings::default() };
            let mut driver = Driver::new(&alerts(attributes, filter), settings);
            for batch in inputs.chunks(20) {
                driver.feed(batch);
                driver.advance(1_000);
            }
            delivered += driver.stat("delivered");
            buffered += driver.stat("in_buffer");
            json!([driver.stat("in_buffer"), driver.instances()])
        });
        assert_eq!(spared, scanned, "seed {seed}: {attributes} {filter}");
    }
    assert!(delivered > 200 * seeds as i64 && buffered > 30 * seeds as i64, "{delivered} and {buffered}");
}

/// Too small for the instances or the messages of these tests, so that each look at one shows as a read.
fn forgetful() -> Settings {
    Settings { cache_bytes: 40_000, ..Settings::default() }
}

const CROWD: usize = 1_000;

fn start(n: usize, a: usize) -> Input {
    input("Start", json!({"n": n, "a": a, "ts": [0], "got": []}))
}

#[test]
fn waits_that_demand_more_are_looked_at_once_and_the_first_still_give_their_evidence() {
    for attributes in ["", "c:deliver='one'", "c:tagFilter='t'"] {
        let mut driver = Driver::new(&alerts(attributes, "payload.a >= a"), forgetful());
        driver.feed(&Vec::from_iter((0..CROWD).map(|n| start(n, CROWD - n))));
        driver.records_read = 0;
        for a in 1..=20 {
            driver.feed(&[input("M", json!({"t": 0, "a": a, "serial": a}))]);
        }
        assert_eq!(driver.stat("delivered"), 20);
        // Each batch reads the head of the list ahead. A scan would read it whole twenty times.
        assert!(driver.records_read < 8 * CROWD, "{attributes}: {} records were read", driver.records_read);
        let evidence: Value = serde_json::from_slice(&driver.store.journal(u64::MAX, 1).unwrap()[0].evidence).unwrap();
        assert_eq!(evidence["events"][0]["waits"][4]["filter3"]["on"], "payload.a = 20, a = 996");
    }
}

#[test]
fn buffered_messages_that_bring_too_little_are_looked_at_once() {
    let mut driver = Driver::new(&alerts("", "payload.a >= a"), forgetful());
    driver.feed(&Vec::from_iter((0..CROWD).map(|a| input("M", json!({"a": a, "serial": a})))));
    driver.records_read = 0;
    for n in 1..=20 {
        driver.feed(&[start(n, CROWD - n)]);
    }
    assert_eq!(driver.stat("delivered"), 20);
    assert!(driver.records_read < 3 * CROWD, "{} records were read", driver.records_read);
}
