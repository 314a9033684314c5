//! A change of an instance's tags or data lets in what it must, and costs the waits that it concerns.

use crate::depth::by_depth;
use crate::support::{Driver, input, model};
use correlay::partition::{Input, Settings};
use fastrand::Rng;
use serde_json::{Value, json};

/// A wait for each of `lines`, while `Set` changes the instance's tags and `level`. With `is_local`, that variable
/// lives in a sub-process around them. `Add` opens further waits at the same event.
fn order(attributes: &str, filter: &str, is_local: bool) -> String {
    let filter = filter.replace('<', "&lt;");
    let level = if is_local { r#"<zeebe:input source="=level" target="level"/>"# } else { "" };
    model(&format!(
        r#"<process id="p" c:tags="ts"><startEvent id="s">message(Start)</startEvent>
        <subProcess id="all"><extensionElements><zeebe:ioMapping>{level}</zeebe:ioMapping></extensionElements>
          <startEvent id="go"/><parallelGateway id="fork"/><parallelGateway id="more"/>
          <subProcess id="each"><multiInstanceLoopCharacteristics><extensionElements>
            <zeebe:loopCharacteristics inputCollection="=lines" inputElement="line"/>
          </extensionElements></multiInstanceLoopCharacteristics><startEvent id="in"/>
          <intermediateCatchEvent id="w" {attributes} c:dataFilter='{filter}'>message(M)</intermediateCatchEvent>
          <scriptTask id="note">script(got = append(got, [line, M.serial]));</scriptTask>flow(in w note)</subProcess>
          <intermediateCatchEvent id="set" c:dataFilter="n = payload.n"><extensionElements><zeebe:ioMapping>
            <zeebe:output source="=payload.ts" target="ts"/><zeebe:output source="=payload.level" target="level"/>
          </zeebe:ioMapping></extensionElements>message(Set)</intermediateCatchEvent>
          <intermediateCatchEvent id="add" c:dataFilter="n = payload.n"><extensionElements><zeebe:ioMapping>
            <zeebe:output source="=payload.lines" target="lines"/>
          </zeebe:ioMapping></extensionElements>message(Add)</intermediateCatchEvent>
          flow(go fork each) flow(fork set set) flow(fork add more add) flow(more each)</subProcess>flow(s all)</process>"#
    ))
}

fn start(n: usize, lines: usize) -> Input {
    input("Start", json!({"n": n, "ts": [0], "level": 0, "lines": Vec::from_iter(0..lines), "got": []}))
}

/// What the rules say of one instance of [`order`] whose Filter 3 is one of [`KINDS`].
#[derive(Default)]
struct Oracle {
    kinds: usize,
    tags: Option<Vec<usize>>,
    level: usize,
    open: Vec<usize>,
    /// Each with its serial number, kind, tag and need.
    buffer: Vec<[usize; 4]>,
    got: Vec<[usize; 2]>,
}

/// Lines of one kind share an address, and differ in what they accept there.
const KINDS: [&str; 2] = [
    "modulo(line, kinds) = payload.kind and payload.need <= level + modulo(line, 3)",
    "not(payload.need > level + modulo(line, 3)) and payload.kind = modulo(line, kinds)",
];

impl Oracle {
    fn rest(&mut self) {
        self.buffer.retain(|&[serial, kind, tag, need]| {
            let accepts = |line: &usize| line % self.kinds == kind && need <= self.level + line % 3;
            let place =
                self.open.iter().position(accepts).filter(|_| self.tags.as_ref().is_none_or(|it| it.contains(&tag)));
            self.got.extend(place.map(|place| [self.open.remove(place), serial]));
            place.is_none()
        });
    }
}

#[test]
fn an_instance_with_many_waits_takes_from_the_buffer_what_the_rules_say() {
    const LINES: usize = 300;
    let (seeds, mut from_buffer) = (by_depth(9, 27), 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed as u64);
        let (is_tagged, is_local, kinds) = (seed % 3 > 0, seed % 2 == 1, [LINES, 4, 40][seed / 3 % 3]);
        let attributes = if is_tagged { "c:deliver='one' c:tagFilter='t'" } else { "c:deliver='one'" };
        let filter = KINDS[rng.usize(..2)].replace("kinds", &kinds.to_string());
        let (slice, cache_bytes) = (rng.choice([70, 10_000]).unwrap(), rng.choice([20_000, 1 << 22]).unwrap());
        let mut driver =
            Driver::new(&order(attributes, &filter, is_local), Settings { slice, cache_bytes, ..Settings::default() });
        let (mut oracle, mut inputs) =
            (Oracle { kinds, tags: is_tagged.then(|| vec![0]), ..Oracle::default() }, Vec::new());
        for serial in 0..200 {
            let (got, line) = (oracle.got.len(), rng.usize(..LINES));
            match rng.u8(..8) {
                _ if serial == 30 => {
                    oracle.open.extend(0..LINES);
                    inputs.push(start(0, LINES));
                }
                0..3 if serial > 30 => {
                    // On either side of the count from which waits are filed without their tags.
                    let more = 10..rng.choice([10, 10, 10, 10, 10, 45]).unwrap();
                    let ts = Vec::from_iter((0..4).filter(|_| rng.bool()).chain(more));
                    oracle.level = rng.usize(..5);
                    inputs.push(input("Set", json!({"n": 0, "ts": ts, "level": oracle.level})));
                    oracle.tags = is_tagged.then_some(ts);
                    oracle.rest();
                    from_buffer += oracle.got.len() - got;
                }
                3 if serial > 30 => {
                    oracle.open.push(line);
                    inputs.push(input("Add", json!({"n": 0, "lines": [line]})));
                }
                _ => {
                    let (kind, t, need) = (line % kinds, rng.usize(..4), rng.usize(..7));
                    oracle.buffer.push([serial, kind, t, need]);
                    inputs.push(input("M", json!({"serial": serial, "kind": kind, "t": t, "need": need})));
                }
            }
            oracle.rest();
        }
        inputs.chunks(rng.usize(1..30)).for_each(|batch| drop(driver.feed(batch)));
        assert_eq!(driver.instances()[0]["variables"]["got"], json!(oracle.got), "seed {seed}");
    }
    assert!(from_buffer > 10 * seeds, "{from_buffer} messages were let in by a change");
}

#[test]
fn a_message_that_changes_an_instance_through_its_callee_reaches_the_waits_that_then_accept_it() {
    let caller = order("", "line = payload.line and level > 0", false).replace(
        "</process>",
        r#"<callActivity id="call"><extensionElements><zeebe:calledElement processId="q"/></extensionElements></callActivity>
        <sequenceFlow id="beside" sourceRef="s" targetRef="call"/></process>
        <process id="q"><startEvent id="qs"/><receiveTask id="raise" messageRef="M" c:deliver="all"><extensionElements>
        <zeebe:ioMapping><zeebe:output source="=1" target="level"/></zeebe:ioMapping></extensionElements></receiveTask>
        <sequenceFlow id="qf" sourceRef="qs" targetRef="raise"/></process>"#,
    );
    let mut driver = Driver::new(&caller, Settings::default());
    driver.feed(&[start(0, 50), input("M", json!({"line": 7, "serial": 1}))]);
    assert_eq!(driver.instances()[0]["variables"]["got"], json!([[7, 1]]));
}

#[test]
fn a_message_whose_one_receiver_another_process_closes_goes_to_the_next_wait() {
    for lines in [3, 50] {
        let bpmn = model(
            r#"<process id="p"><startEvent id="s">message(Start)</startEvent>
            <callActivity id="call"><extensionElements><zeebe:calledElement processId="q"/></extensionElements></callActivity>
            <intermediateCatchEvent id="go" c:deliver="all">message(Go)</intermediateCatchEvent>
            <subProcess id="each"><multiInstanceLoopCharacteristics><extensionElements>
              <zeebe:loopCharacteristics inputCollection="=lines" inputElement="line"/>
            </extensionElements></multiInstanceLoopCharacteristics><startEvent id="in"/>
            <receiveTask id="w" messageRef="M" c:deliver="one" c:ttl="PT1H"/>
            <boundaryEvent id="dropped" attachedToRef="w"><conditionalEventDefinition><condition>=line = drop</condition>
            </conditionalEventDefinition></boundaryEvent>
            <scriptTask id="note">script(taker = line);</scriptTask>flow(in w note)</subProcess>flow(s call) flow(s go each)</process>
            <process id="q"><startEvent id="qs"/><intermediateCatchEvent id="first" c:deliver="all"><extensionElements>
            <zeebe:ioMapping><zeebe:output source="=0" target="drop"/></zeebe:ioMapping></extensionElements>message(M)
            </intermediateCatchEvent>flow(qs first)</process>"#,
        );
        let mut driver = Driver::new(&bpmn, Settings { slice: 2, ..Settings::default() });
        driver.reopen = true;
        driver.feed(&[start(0, lines), input("Go", json!({})), input("M", json!({}))]);
        assert_eq!((&driver.instances()[0]["variables"]["taker"], driver.stat("in_buffer")), (&json!(1), 0));
    }
}

#[test]
fn a_message_that_filter_1_refuses_for_a_while_still_gets_in_by_a_later_change() {
    let bpmn = order("c:payloadFilter='now().minute != 1'", "line = payload.line and payload.need <= level", false);
    let mut driver = Driver::new(&bpmn, Settings::default());
    driver.feed(&[start(0, 300), input("M", json!({"line": 3, "need": 5, "serial": 1}))]);
    for level in [2, 9] {
        driver.advance(60_000);
        driver.feed(&[input("Set", json!({"n": 0, "level": level}))]);
    }
    assert_eq!(driver.instances()[0]["variables"]["got"], json!([[3, 1]]));
}

#[test]
fn changes_beside_many_waits_cost_the_messages_that_they_let_in() {
    const LINES: usize = 600;
    for (attributes, filter, is_local) in [
        ("c:tagFilter='t'", "line = payload.line", false),
        ("c:tagFilter='t'", "line = payload.line and payload.need <= level", true),
        ("", "line = payload.line and payload.need <= level", false),
        ("", "line = payload.line and payload.need <= level and now() != null", false),
    ] {
        let mut driver =
            Driver::new(&order(attributes, filter, is_local), Settings { slice: 100, ..Settings::default() });
        let early = |line: usize| input("M", json!({"line": line, "t": line, "need": line}));
        let set = |level: usize| input("Set", json!({"n": 0, "ts": [level], "level": level}));
        driver.feed(&[start(0, LINES)]);
        driver.feed(&Vec::from_iter((LINES..2 * LINES).map(early).chain((1..=20).map(set))));
        (driver.commits, driver.entries_written) = (0, 0);
        driver.feed(&Vec::from_iter((21..=120).flat_map(|line| [early(line), set(line)])));
        assert_eq!(driver.instances()[0]["variables"]["got"].as_array().map(Vec::len), Some(100), "{filter}");
        let cost = (driver.commits, driver.entries_written);
        assert!(cost.0 < 20 && cost.1 < 5 * LINES, "{filter}: {cost:?} commits and index entries");
    }
}

#[test]
fn an_inequality_narrows_the_waits_of_one_instance() {
    const LINES: usize = 600;
    for deliver in ["one", "all"] {
        let bpmn = order(&format!("c:tagFilter='t' c:deliver='{deliver}'"), "payload.need <= line + level", false);
        let mut driver = Driver::new(&bpmn, Settings { slice: 100, ..Settings::default() });
        let set = |tag: usize, level: usize| input("Set", json!({"n": 0, "ts": [0, tag], "level": level}));
        let ask = |need: usize| input("M", json!({"t": 0, "need": need, "serial": need}));
        driver.feed(&[start(0, LINES)]);
        driver.feed(&Vec::from_iter((1..=20).map(|tag| set(tag, 0))));
        assert_eq!(driver.entries("wide:"), LINES);
        driver.commits = 0;
        driver.feed(&Vec::from_iter((LINES - 50..LINES).rev().map(ask)));
        assert!(driver.commits < 30, "{} commits", driver.commits);
        driver.feed(&[set(20, 1000), ask(1100)]);
        let got = driver.instances()[0]["variables"]["got"].clone();
        assert_eq!(
            Value::from_iter([0, 49, 50].map(|at| got[at].clone())),
            json!([[599, 599], [550, 550], [100, 1100]])
        );
        assert_eq!(got.as_array().map(Vec::len), Some(if deliver == "one" { 51 } else { 500 }));
    }
}

#[test]
fn early_messages_for_many_waits_cost_a_few_steps_each() {
    const LINES: usize = 300;
    for (attributes, filter) in [
        ("c:deliver='one'", "modulo(line, 3) = modulo(payload.line, 3)"),
        ("c:deliver='one' c:tagFilter='t'", "payload.line >= level"),
        ("c:tagFilter='t'", "line = payload.line and count(got) < 1000"),
    ] {
        let mut driver = Driver::new(&order(attributes, filter, false), Settings { slice: 100, ..Settings::default() });
        driver.feed(&Vec::from_iter((0..LINES).map(|line| input("M", json!({"t": 0, "line": line, "serial": line})))));
        driver.commits = 0;
        driver.feed(&[start(0, LINES)]);
        let got = Value::from_iter((0..LINES).map(|line| json!([line, line])));
        assert_eq!(driver.instances()[0]["variables"]["got"], got, "{filter}");
        assert!(driver.commits < 40, "{filter}: {} commits", driver.commits);
    }
}

#[test]
fn a_write_to_one_field_moves_only_the_waits_that_read_it() {
    const LINES: usize = 300;
    let bpmn = order("", "line = payload.line and level.id = payload.id", false);
    let mut driver = Driver::new(&bpmn, Settings { slice: 100, ..Settings::default() });
    let set = |id: u8, seen: u8| input("Set", json!({"n": 0, "level": {"id": id, "seen": seen}}));
    driver.feed(&[start(0, LINES), set(1, 0), input("M", json!({"line": 7, "id": 2, "serial": 1}))]);
    driver.commits = 0;
    driver.feed(&Vec::from_iter((1..50).map(|seen| set(1, seen))));
    assert!(driver.commits < 5, "{} commits", driver.commits);
    driver.feed(&[set(2, 0)]);
    assert_eq!(driver.instances()[0]["variables"]["got"], json!([[7, 1]]));
}

#[test]
fn one_wait_beside_very_many_tags_is_filed_once() {
    let mut driver = Driver::new(&order("c:tagFilter='t'", "line = payload.line", false), Settings::default());
    driver.feed(&[input("Start", json!({"n": 0, "ts": Vec::from_iter(0..300), "lines": [7], "got": []}))]);
    assert_eq!(driver.entries("wide:"), 1);
    driver.feed(&[300, 299].map(|t| input("M", json!({"t": t, "line": 7, "serial": t}))));
    assert_eq!(driver.instances()[0]["variables"]["got"], json!([[7, 299]]));
}
