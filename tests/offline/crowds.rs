//! Many instances on one tag, and many tags on one instance: the shortcuts give what a scan does, and cost less.

use crate::depth::by_depth;
use crate::support::{Driver, input, model};
use correlay::partition::{Command, Input, Settings, Target};
use serde_json::{Value, json};

/// Finds the instances that `c:tagFilter="t"` does, with no index and no shortcut.
const BY_SCAN: &str = "list contains(ts, payload.t)";

fn step(name: &str, payload: Value) -> Value {
    json!({"message": name, "payload": payload})
}

/// An event that gives the instance the message's tags.
const RETAG: &str = r#"<intermediateCatchEvent id="retag" c:dataFilter="n = payload.n"><extensionElements><zeebe:ioMapping>
<zeebe:output source="=payload.ts" target="ts"/></zeebe:ioMapping></extensionElements>message(Retag)</intermediateCatchEvent>"#;

/// Each instance waits for `Turn` and `M` in turn. Beside it runs a process of which a tag may have one instance.
fn rota(filters: &str) -> String {
    model(&format!(
        r#"<process id="p" c:tags="ts"><startEvent id="s">message(Start)</startEvent><parallelGateway id="fork"/>
        <intermediateCatchEvent id="turn" c:dataFilter="n = payload.n">message(Turn)</intermediateCatchEvent>
        <intermediateCatchEvent id="w" {filters} c:ttl="PT0S">message(M)</intermediateCatchEvent>
        <scriptTask id="note">script(got = append(got, M.serial));</scriptTask>{RETAG}
        flow(s fork turn w note turn) flow(fork retag retag)</process>
        <process id="single"><startEvent id="open" c:tagFilter="t">message(Open)</startEvent>
        <intermediateCatchEvent id="close" c:tagFilter="t">message(Close)</intermediateCatchEvent>flow(open close)</process>"#
    ))
}

#[test]
fn a_crowded_tag_reaches_whom_a_scan_does() {
    let (mut delivered, mut blocked) = (0, 0);
    for seed in 0..by_depth(3, 12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = |n: u64| input("Start", json!({"n": n, "ts": [n % 2], "got": []}));
        let mut inputs = Vec::from_iter((1..=24).map(start));
        inputs.extend((25..250).map(|serial| {
            let (n, t) = (random.u64(1..=30), random.u8(..2));
            let one = Target::Instances(vec![n]);
            match random.u8(..24) {
                0 => start(serial % 30),
                1 => Input::Command(Command::Suspend(one)),
                2..5 => Input::Command(Command::Resume(one)),
                5..8 => input("Retag", json!({"n": n, "ts": random.choice([&[][..], &[0], &[1], &[0, 1]])})),
                8..11 => input(random.choice(["Open", "Open", "Close"]).unwrap(), json!({"t": t})),
                11..15 => input("M", json!({"t": t, "serial": serial})),
                _ => input("Turn", json!({"n": n})),
            }
        }));

        let mut scanned = Driver::new(&rota(&format!("c:dataFilter='{BY_SCAN}'")), Settings::default());
        inputs.chunks(1).for_each(|one| {
            scanned.feed(one);
            scanned.restart();
        });
        // So small a cache keeps the shortlists but few instances, which makes batches run twice.
        let (slice, cache_bytes) = ([3, 10_000][seed as usize % 2], [6000, 6000, 1 << 20][seed as usize % 3]);
        let mut sifted = Driver::new(&rota("c:tagFilter='t'"), Settings { slice, cache_bytes, ..Settings::default() });
        inputs.chunks(random.usize(5..60)).for_each(|batch| drop(sifted.feed(batch)));
        assert_eq!(sifted.instances(), scanned.instances(), "seed {seed}");
        delivered += sifted.stat("delivered");
        blocked += sifted.stat("dead");
    }
    assert!(delivered > by_depth(150, 1000) && blocked > by_depth(3, 30), "{delivered} delivered, {blocked} blocked");
}

#[test]
fn carriers_that_do_not_wait_are_looked_at_once_and_not_for_each_message() {
    const COUNT: u64 = 1000;
    let settings = Settings { slice: 100, cache_bytes: 100_000, ..Settings::default() };
    let mut driver = Driver::new(&rota("c:tagFilter='t'"), settings);
    driver.send((0..COUNT).map(|n| step("Start", json!({"n": n, "ts": ["all"], "got": []}))));
    driver.records_read = 0;
    for n in 0..100 {
        let payload = json!({"n": n, "t": "all", "serial": n});
        driver.send(["Turn", "M", "Open", "Open", "Close"].map(|name| step(name, payload.clone())));
    }
    assert_eq!([driver.stat("delivered"), driver.stat("dead")], [300, 100]);
    assert!(driver.records_read < 6 * COUNT as usize, "{} records were read", driver.records_read);
}

/// A wait for each of `lines`, which notes what it got. An instance that is `held` opens them when it gets `Go`.
fn parcels(filters: &str) -> String {
    model(&format!(
        r#"<process id="p" c:tags="ts"><startEvent id="s">message(Start)</startEvent><parallelGateway id="fork"/>
        <subProcess id="each"><multiInstanceLoopCharacteristics><extensionElements>
          <zeebe:loopCharacteristics inputCollection="=lines" inputElement="line"/>
        </extensionElements></multiInstanceLoopCharacteristics><startEvent id="in"/>
        <intermediateCatchEvent id="w" {filters}>message(M)</intermediateCatchEvent>
        <scriptTask id="note">script(got = append(got, [line, M.serial]));</scriptTask>flow(in w note)</subProcess>
        <exclusiveGateway id="gate" default="at_once"/><sequenceFlow id="at_once" sourceRef="gate" targetRef="open"/>
        <sequenceFlow id="later" sourceRef="gate" targetRef="go"><conditionExpression>held != null</conditionExpression></sequenceFlow>
        <intermediateCatchEvent id="go" c:deliver="all">message(Go)</intermediateCatchEvent>
        <task id="open"/>{RETAG}flow(s gate) flow(go open fork each) flow(fork retag retag)</process>"#
    ))
}

#[test]
fn many_tags_with_many_waits_receive_what_a_scan_gives_them() {
    let (mut delivered, mut wide) = (0, 0);
    for seed in 0..by_depth(2, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (deliver, equality) =
            [("all", Some("line = payload.line")), ("one", Some("line = payload.line")), ("one", None)]
                [seed as usize % 3];
        let filter = equality.map(|filter| format!("c:dataFilter='{filter}'")).unwrap_or_default();
        let indexed = parcels(&format!("c:deliver='{deliver}' c:tagFilter='t' {filter}"));
        let scan = format!("if {BY_SCAN} and {} then true else false", equality.unwrap_or("true"));
        let scanned = parcels(&format!("c:deliver='{deliver}' c:dataFilter='{scan}'"));

        let steps = Vec::from_iter((0..120).map(|serial| {
            // On either side of the count from which waits are filed without their tags.
            let first = random.u8(..20);
            let ts = Vec::from_iter(first..first + random.choice([32, 33, 40]).unwrap());
            let lines = Vec::from_iter((0..random.choice([3, 40, 50, 50]).unwrap()).map(|line| line % 20));
            match random.u8(..24) {
                0 => step("Start", json!({"n": random.u8(..3), "ts": ts, "lines": lines, "got": []})),
                1 | 2 => step("Retag", json!({"n": random.u8(..3), "ts": ts})),
                _ => step("M", json!({"t": random.u8(..60), "line": random.u8(..20), "serial": serial})),
            }
        }));
        let [indexed, scanned] = [indexed, scanned].map(|model| {
            let settings = Settings { slice: [7, 10_000][seed as usize % 2], cache_bytes: 0, ..Settings::default() };
            let mut driver = Driver::new(&model, settings);
            for batch in steps.chunks(20) {
                driver.send(batch.iter().cloned());
                wide += usize::from(driver.entries("wide:") > 0);
            }
            delivered += driver.stat("delivered");
            let seen = json!([driver.stat("in_buffer"), driver.instances()]);
            driver.feed(&[Input::Command(Command::Cancel(Target::Instances((1..30).collect())))]);
            assert_eq!(driver.entries("wide:") + driver.entries("waits:"), 0);
            seen
        });
        assert_eq!(indexed, scanned, "seed {seed}");
    }
    assert!(
        delivered > by_depth(60, 300) && wide > by_depth(1, 10),
        "{delivered} delivered, {wide} batches with wide waits"
    );
}

#[test]
fn among_instances_with_many_tags_and_waits_the_oldest_wait_receives_and_not_the_oldest_instance() {
    let mut driver = Driver::new(&parcels("c:tagFilter='t' c:deliver='one'"), Settings::default());
    let many = Vec::from_iter(0..260);
    driver.send(
        [Some(true), None].map(|held| step("Start", json!({"held": held, "ts": many, "lines": many, "got": []}))),
    );
    driver.send([step("Go", json!({})), step("M", json!({"t": 7, "serial": 1}))]);
    let got = Value::from_iter(driver.instances().iter().map(|instance| instance["variables"]["got"].clone()));
    assert_eq!((got, driver.entries("wide:")), (json!([[], [[0, 1]]]), 519));
}

#[test]
fn many_tags_with_many_waits_cost_their_sum_and_not_their_product() {
    const COUNT: usize = 260;
    let all = Vec::from_iter(0..COUNT);
    for filters in ["c:tagFilter='t' c:dataFilter='line = payload.line'", "c:tagFilter='t' c:deliver='one'"] {
        let mut driver = Driver::new(&parcels(filters), Settings { slice: 100, ..Settings::default() });
        let arrivals = |lines: &[usize]| Vec::from_iter(lines.iter().map(|n| step("M", json!({"t": n, "line": n}))));
        driver.send(arrivals(&all[..COUNT / 2]));
        driver.commits = 0;
        driver.send([step("Start", json!({"n": 0, "ts": all, "lines": all, "got": []}))]);
        assert_eq!(driver.entries("wide:") + driver.entries("waits:"), COUNT / 2 + 1, "{filters}");
        driver.send(arrivals(&all[COUNT / 2..]));
        assert_eq!(driver.stat("delivered"), COUNT as i64);
        assert!(driver.commits < 20, "{filters}: {} commits", driver.commits);
    }
}

#[test]
fn a_wait_with_many_tags_does_not_look_for_each_while_few_messages_are_buffered() {
    let mut driver = Driver::new(&parcels("c:tagFilter='t'"), Settings::default());
    driver.send([step("M", json!({"t": "stray"})), step("M", json!({"t": 999, "serial": 1}))]);
    driver.send([step("Start", json!({"held": true, "ts": Vec::from_iter(0..1000), "lines": [0], "got": []}))]);
    driver.restart();
    driver.pages_read = 0;
    driver.send([step("Go", json!({}))]);
    assert_eq!(driver.instances()[0]["variables"]["got"], json!([[0, 1]]));
    assert!(driver.pages_read < 20, "{} pages were read", driver.pages_read);
}

#[test]
fn suspended_instances_cost_a_message_nothing_and_keep_it_until_they_continue() {
    const COUNT: u64 = 300;
    let subscription = r#"<message id="M" name="M"><extensionElements><zeebe:subscription correlationKey="=t"/>
        </extensionElements></message>"#;
    for (filters, message) in [("c:tagFilter='t' c:deliver='one'", ""), ("", subscription)] {
        let waiter = format!(
            r#"<process id="p" c:tags="t"><startEvent id="s">message(Start)</startEvent>
            <intermediateCatchEvent id="w" {filters} c:ttl="PT1S">message(M)</intermediateCatchEvent>flow(s w)</process>
            {message}"#
        );
        let mut driver = Driver::new(&model(&waiter), Settings { slice: 100, ..Settings::default() });
        let many = |name: &'static str| (0..COUNT).map(move |_| step(name, json!({"t": "all"})));
        driver.send(many("Start"));
        driver.feed(&[Input::Command(Command::Suspend(Target::Tag("all".into())))]);
        driver.commits = 0;
        driver.send(many("M"));
        driver.advance(2000);
        assert_eq!([driver.stat("in_buffer"), driver.stat("dead")], [COUNT as i64, 0]);
        driver
            .feed(&Vec::from_iter((1..=COUNT).map(|id| Input::Command(Command::Resume(Target::Instances(vec![id]))))));
        assert_eq!([driver.stat("delivered"), driver.stat("dead")], [COUNT as i64, 0]);
        assert!(driver.commits < 50, "{filters}: {} commits", driver.commits);
    }
}

#[test]
fn a_batch_takes_fewer_messages_where_hundreds_of_events_listen_for_them() {
    let wait = |n| format!(r#"<intermediateCatchEvent id="w{n}" c:tagFilter="t">message(M)</intermediateCatchEvent>"#);
    let (waits, ids): (String, String) = (0..300).map(|n| (wait(n), format!(" w{n}"))).unzip();
    let chain = format!(r#"<process id="p" c:tags="t"><startEvent id="s"/>{waits}flow(s{ids})</process>"#);
    let inputs = Vec::from_iter((0..1000).map(|t| input("M", json!({"t": t}))));
    let taken = Driver::new(&model(&chain), Settings::default()).commit(&inputs, &mut Vec::new());
    assert!((10..100).contains(&taken), "{taken} messages in one batch");
}
