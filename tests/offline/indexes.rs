//! An index on Filter 3 gives exactly the results of a scan.

use crate::support::{Driver, file, model};
use correlay::partition::{Settings, validate};
use serde_json::{Value, json};

/// A wait that repeats, beside one that changes the data under it.
fn looping(attributes: &str, filter: &str) -> String {
    model(&format!(
        r#"<process id="p" c:tags="t"><startEvent id="s">message(Start)</startEvent><parallelGateway id="fork"/>
        <intermediateCatchEvent id="w" {attributes} c:dataFilter='{filter}'>message(M)</intermediateCatchEvent>
        <scriptTask id="note">script(got = append(got, M.serial));</scriptTask>
        <intermediateCatchEvent id="set" c:tagFilter="t"><extensionElements><zeebe:ioMapping><zeebe:output source="=payload.a" target="a"/>
        <zeebe:output source="=payload.b" target="t"/></zeebe:ioMapping></extensionElements>message(Set)</intermediateCatchEvent>
        flow(s fork w note w) flow(fork set set)</process>"#
    ))
}

fn plan(model: &str) -> String {
    validate(&[file("model.bpmn", model)]).unwrap().directory.named("M").next().unwrap().plan.to_string()
}

#[test]
fn equalities_between_instance_and_message_are_found() {
    for (attributes, filter, expected) in [
        ("", "a = payload.a and payload.n > 1 and payload.b.c = b.c", "index on a, b.c"),
        ("", "lower case(a) = envelope.key", "index on lower case(a)"),
        ("c:tagFilter='t'", "a = payload.a", "tag, with an index on a"),
        ("c:tagFilter='t'", "a > payload.a", "tag"),
        ("", "a = payload.a or b = payload.b", "scan"),
        ("", "a + payload.n = payload.a", "scan"),
        ("", "payload.a = 1", "scan"),
        ("", "[a, today()] = payload.a", "scan"),
    ] {
        assert_eq!(plan(&looping(attributes, filter)), expected, "{filter}");
    }
}

#[test]
fn an_index_gives_the_results_of_a_scan() {
    let values =
        ["1", "1.0", "1e0", "\"1\"", "0", "-0.0", "null", "true", "[1]", "[1.00]", "[]", "\"a\"", "\"A\"", "\"\""];
    let values = [
        &values[..],
        &[
            r#"{"x":1,"y":2}"#,
            r#"{"y":2.0,"x":1}"#,
            r#"{"x":1}"#,
            r#""2030-01-01T01:00:00+01:00""#,
            r#""2030-01-01T00:00:00Z""#,
        ],
    ]
    .concat();
    let filters = [
        "a = payload.a",
        "payload.a = a and b = payload.b",
        "a.x = payload.a.x and payload.b != b",
        "lower case(a) = lower case(payload.a)",
        "date and time(a) = date and time(payload.a)",
        "[a, b] = [payload.a, payload.b]",
    ];
    // 24 seeds try each filter with each set of attributes once.
    let (seeds, mut deliveries) = (crate::depth::by_depth(24, 72), 0);
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let attributes =
            ["", "c:deliver='one'", "c:tagFilter='t'", "c:tagFilter='[t, b]' c:deliver='one'"][seed as usize / 6 % 4];
        let filter = filters[seed as usize % 6];
        let few: Vec<&str> = (0..5).map(|_| values[random.usize(..values.len())]).collect();
        let steps: Vec<String> = (0..80)
            .map(|serial| {
                let (name, a) = (random.choice(["Start", "M", "M", "M", "Set"]).unwrap(), few[random.usize(..5)]);
                let (b, t) = (random.u8(..2), random.u8(..2));
                format!(r#"{{"message":"{name}","payload":{{"serial":{serial},"got":[],"a":{a},"b":{b},"t":{t}}}}}"#)
            })
            .collect();
        let (indexed, scanned) =
            (looping(attributes, filter), looping(attributes, &format!("if {filter} then true else false")));
        assert!(plan(&indexed).contains("index on") && !plan(&scanned).contains("index on"));
        let [indexed, scanned] = [indexed, scanned].map(|model| {
            let mut driver = Driver::new(&model, Settings::default());
            for batch in steps.chunks(10) {
                driver.feed(
                    &batch.iter().map(|step| correlay::scenario::message_step(step).unwrap()).collect::<Vec<_>>(),
                );
            }
            deliveries += driver.stat("delivered");
            json!([driver.stat("in_buffer"), Value::from(driver.instances())])
        });
        assert_eq!(indexed, scanned, "seed {seed}: {attributes} {filter}");
    }
    assert!(deliveries > 28 * seeds as i64, "only {deliveries} messages were delivered");
}

#[test]
fn a_filter_sees_an_output_collection_fill() {
    for (filter, is_early) in [("=", false), ("&lt;=", false), ("=", true), ("&lt;=", true)] {
        let bpmn = model(&format!(
            r#"<process id="p"><startEvent id="s">message(Start)</startEvent><receiveTask id="each" messageRef="Part" c:deliver="all">
            <multiInstanceLoopCharacteristics isSequential="true"><extensionElements><zeebe:loopCharacteristics
            inputCollection="=[1, 2]" outputCollection="results" outputElement="=1"/></extensionElements>
            </multiInstanceLoopCharacteristics></receiveTask><boundaryEvent id="enough" attachedToRef="each"
            c:dataFilter="payload.n {filter} count(results[item != null])">message(M)</boundaryEvent>
            flow(s each)</process><message id="Part" name="Part"/>"#
        ));
        let mut driver = Driver::new(&bpmn, Settings::default());
        driver.send(vec![json!({"message": "Start"}); 30]);
        let asked = json!({"message": "M", "payload": {"n": 1}, "ttl": if is_early { "PT1H" } else { "PT0S" }});
        driver.send([asked.clone(), json!({"message": "Part"})]);
        driver.send((!is_early).then_some(asked));
        let ended = driver.instances().iter().filter(|instance| instance["state"] == "completed").count();
        // A buffered message goes to one instance of a process.
        assert_eq!(ended, if is_early { 1 } else { 30 }, "{filter} {is_early}");
    }
}
