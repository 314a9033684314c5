//! A commit stays small however large the job, and work grows no faster than the job does.

use crate::support::{Driver, model};
use correlay::{
    feel::Json,
    message::{Answer, JobRef, Message},
    partition::{Command, Input, QueuedJob, Settings, Target},
    scenario::message_step,
    state::{TURN_BYTES, names},
    store::Space,
};
use serde_json::{Value, json};
use std::sync::Arc;

const WAITER: &str = r#"<process id="p" c:tags='["all", k]'><startEvent id="s">message(Start)</startEvent>
<intermediateCatchEvent id="first" c:tagFilter="k" c:ttl="PT1S">message(First)</intermediateCatchEvent>
<intermediateCatchEvent id="second" c:tagFilter="k" c:dataFilter="payload.n > 0">message(Second)</intermediateCatchEvent>
flow(s first second)</process>"#;

fn step(name: &str, payload: Value) -> Value {
    json!({"message": name, "payload": payload})
}

#[test]
fn small_messages_to_large_instances_and_a_large_one_to_many_go_in_slices() {
    const COUNT: usize = 400;
    let mut driver = Driver::new(&model(WAITER), Settings { cache_bytes: 0, ..Settings::default() });
    driver.send((0..COUNT).map(|k| step("Start", json!({"k": k}))));
    driver.send([step("First", json!({"k": "all", "blob": "x".repeat(400_000)}))]);
    driver.restart();
    // Filter 3 refuses it everywhere, so this only reads.
    driver.send([step("Second", json!({"k": "all", "n": 0}))]);
    driver.restart();
    driver.send((0..COUNT).map(|k| step("Second", json!({"k": k, "n": 1}))));
    assert_eq!(driver.stat("delivered"), 1 + COUNT as i64);
    let (read, written) = driver.heaviest;
    assert!(read < 3 * TURN_BYTES && written < 2 * TURN_BYTES, "{read} bytes read, {written} written");
}

#[test]
fn an_old_version_listens_again_from_the_moment_that_it_has_an_instance() {
    let version = |name: &str| model(&WAITER.replace("message(First)", &format!("message({name})")));
    let mut driver = Driver::new(&version("One"), Settings::default());
    driver.send([step("Start", json!({"k": 1}))]);
    for name in ["Two", "Three"] {
        driver.feed(&[Driver::deployment(&version(name), false)]);
    }
    let two = || message_step(&step("Two", json!({"k": 1})).to_string()).unwrap();
    let migrate = Command::Migrate { target: Target::Instances(vec![1]), to: Some(2), renames: Vec::new() };
    driver.feed(&[two(), Input::Command(migrate), two()]);
    assert_eq!([driver.stat("dead"), driver.stat("delivered")], [1, 1]);
}

/// A multi-instance activity over `items`, around `body`.
fn each(element: &str, body: &str) -> String {
    model(&format!(
        r#"<process id="p"><startEvent id="s">message(Start)</startEvent><{element} id="each">
        <multiInstanceLoopCharacteristics><extensionElements>
          <zeebe:loopCharacteristics inputCollection="=items" inputElement="item"/>
        </extensionElements></multiInstanceLoopCharacteristics>{body}</{element}>flow(s each)</process>
        <message id="Key" name="Key"><extensionElements><zeebe:subscription correlationKey="=item"/></extensionElements></message>"#
    ))
}

#[test]
fn early_messages_in_reverse_order_cost_a_few_steps_each() {
    let body =
        r#"<startEvent id="in"/><intermediateCatchEvent id="wait">message(Key)</intermediateCatchEvent>flow(in wait)"#;
    let mut driver = Driver::new(&each("subProcess", body), Settings { slice: 100, ..Settings::default() });
    driver.send((0..200).rev().map(|item| json!({"message": "Key", "key": item})));
    driver.commits = 0;
    driver.send([step("Start", json!({"items": Vec::from_iter(0..200)}))]);
    assert_eq!(driver.stat("delivered"), 200);
    assert!(driver.commits < 20, "{} commits", driver.commits);
}

#[test]
fn queued_jobs_share_their_collection_for_as_long_as_one_is_left() {
    let mut driver = Driver::new(&each("serviceTask", ""), Settings { has_broker: false, ..Settings::default() });
    let items = json!(Vec::from_iter((0..50).map(|item| format!("{item:01000}"))));
    driver.send([step("Start", json!({"items": items}))]);
    assert!(driver.heaviest.1 < 10 * items.to_string().len(), "{:?}", driver.heaviest);

    for entry in driver.look(|turn| turn.state.store.entries(&names::JOBS, None, 50)) {
        let queued = driver.look(|turn| QueuedJob::load(&mut turn.state, entry.0)).unwrap();
        assert_eq!(queued.offer.variables["items"].as_str(), items.to_string());
        let (job, message) = (JobRef { instance: entry.1, job: entry.0 }, Arc::new(Message::new("", Json::null())));
        driver.feed(&[Input::Answer { job, answer: Answer::Complete(Json::empty_object()), message }]);
    }
    assert_eq!(driver.instances()[0]["state"], "completed");
    assert!(
        !driver.store.contents().records.keys().any(|key| key.space == Space::Queue && key.name.starts_with("var"))
    );
}

#[test]
fn a_deployment_is_written_and_followed_without_those_before_it() {
    let numbered = |n: usize| model(&WAITER.replace(r#"id="p""#, &format!(r#"id="p{n}""#)));
    let mut driver = Driver::new(&numbered(0), Settings::default());
    let first = driver.heaviest.1;
    for n in 1..200 {
        driver.feed(&[Driver::deployment(&numbered(n), false)]);
    }
    let known = driver.look(|turn| turn.catalog.clone());
    driver.feed(&[Driver::deployment(&numbered(200), false)]);
    assert!(driver.heaviest.1 < 2 * first, "{} bytes against {first}", driver.heaviest.1);

    let newer = driver.look(|turn| known.newer(&mut turn.state.store)).unwrap().unwrap();
    assert!(Arc::ptr_eq(known.versions.newest("p7").unwrap(), newer.versions.newest("p7").unwrap()));
    assert_eq!([&*known, &newer].map(|catalog| catalog.directory.named("First").count()), [200, 201]);
}
