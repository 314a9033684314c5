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

/// What the rules say of one instance of [`order`] whose Filter 3 has `line = payload.line`.
#[derive(Default)]
struct Oracle {
    tags: Option<Vec<usize>>,
    level: usize,
    open: Vec<usize>,
    /// Each with its serial number, line, tag and need.
    buffer: Vec<[usize; 4]>,
    got: Vec<[usize; 2]>,
}

impl Oracle {
    fn rest(&mut self) {
        self.buffer.retain(|&[serial, line, tag, need]| {
            let fits = need <= self.level && self.tags.as_ref().is_none_or(|tags| tags.contains(&tag));
            let place = self.open.iter().position(|open| *open == line).filter(|_| fits);
            self.got.extend(place.map(|place| [self.open.remove(place), serial]));
            place.is_none()
        });
    }
}

#[test]
fn an_instance_with_many_waits_takes_from_the_buffer_what_the_rules_say() {
    const LINES: usize = 90;
    let (seeds, mut from_buffer) = (by_depth(6, 36), 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let (is_tagged, is_local) = (seed % 3 > 0, seed % 2 == 1);
        let attributes = if is_tagged { "c:deliver='one' c:tagFilter='t'" } else { "c:deliver='one'" };
        let filter =
            ["line = payload.line and payload.need <= level", "not(payload.need > level) and payload.line = line"];
        let settings = Settings { slice: rng.choice([7, 10_000]).unwrap(), cache_bytes: 20_000, ..Settings::default() };
        let mut driver = Driver::new(&order(attributes, filter[rng.usize(..2)], is_local), settings);
        let mut oracle = Oracle { tags: is_tagged.then(|| vec![0]), open: (0..LINES).collect(), ..Oracle::default() };
        let mut inputs = vec![start(0, LINES)];
        for serial in 0..160 {
            let (got, line) = (oracle.got.len(), rng.usize(..LINES));
            match rng.u8(..8) {
                0..3 => {
                    // On either side of the count from which waits are filed without their tags.
                    let more = 10..rng.choice([10, 10, 50]).unwrap();
                    let ts = Vec::from_iter((0..4).filter(|_| rng.bool()).chain(more));
                    oracle.level = rng.usize(..5);
                    inputs.push(input("Set", json!({"n": 0, "ts": ts, "level": oracle.level})));
                    oracle.tags = is_tagged.then_some(ts);
                    oracle.rest();
                    from_buffer += oracle.got.len() - got;
                }
                3 => {
                    oracle.open.push(line);
                    inputs.push(input("Add", json!({"n": 0, "lines": [line]})));
                }
                _ => {
                    let (t, need) = (rng.usize(..4), rng.usize(..5));
                    oracle.buffer.push([serial, line, t, need]);
                    inputs.push(input("M", json!({"serial": serial, "line": line, "t": t, "need": need})));
                }
            }
            oracle.rest();
        }
        inputs.chunks(rng.usize(1..30)).for_each(|batch| drop(driver.feed(batch)));
        assert_eq!(driver.instances()[0]["variables"]["got"], json!(oracle.got), "seed {seed}");
    }
    assert!(from_buffer > 10 * seeds as usize, "{from_buffer} messages were let in by a change");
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
        driver.feed(&[start(0, LINES), early(LINES)]);
        driver.feed(&Vec::from_iter((1..=20).map(set)));
        (driver.commits, driver.entries_written) = (0, 0);
        driver.feed(&Vec::from_iter((21..=120).flat_map(|line| [early(line), set(line)])));
        assert_eq!(driver.instances()[0]["variables"]["got"].as_array().map(Vec::len), Some(100), "{filter}");
        let cost = (driver.commits, driver.entries_written);
        assert!(cost.0 < 20 && cost.1 < 5 * LINES, "{filter}: {cost:?} commits and index entries");
    }
}

#[test]
fn an_inequality_still_narrows_waits_that_are_filed_without_their_tags() {
    const LINES: usize = 600;
    let bpmn = order("c:tagFilter='t' c:deliver='one'", "payload.need <= line + level", false);
    let mut driver = Driver::new(&bpmn, Settings { slice: 100, ..Settings::default() });
    let set = |tag: usize, level: usize| input("Set", json!({"n": 0, "ts": [0, tag], "level": level}));
    let ask = |need: usize| input("M", json!({"t": 0, "need": need, "serial": need}));
    driver.feed(&[start(0, LINES)]);
    driver.feed(&Vec::from_iter((1..=20).map(|tag| set(tag, 0))));
    driver.commits = 0;
    driver.feed(&Vec::from_iter((LINES - 50..LINES).rev().map(ask)));
    assert!(driver.commits < 30, "{} commits", driver.commits);
    driver.feed(&[set(20, 1000), ask(1100)]);
    let got = driver.instances()[0]["variables"]["got"].clone();
    assert_eq!(Value::from_iter([0, 49, 50].map(|at| got[at].clone())), json!([[599, 599], [550, 550], [100, 1100]]));
}
