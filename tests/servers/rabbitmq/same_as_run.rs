//! RabbitMQ, Redis and the size of batches change nothing of what `run` shows.

#[path = "../../offline/support/notation.rs"]
mod notation;
#[path = "../../offline/support/world.rs"]
mod world;

use crate::support::{Scratch, System, correlay, with_id};
use lapin::BasicProperties;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, path::Path};

/// The count of each outcome that was reached, and the instances.
fn play(model: &Path, steps: &[Value]) -> (BTreeMap<String, u64>, Vec<Value>) {
    let scenario = model.with_extension("jsonl");
    fs::write(&scenario, steps.iter().map(|step| format!("{step}\n")).collect::<String>()).unwrap();
    let output = correlay().args(["run", "--json", "--input"]).args([&scenario, model]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let (mut outcomes, mut instances) = (BTreeMap::new(), Vec::new());
    for record in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap) {
        match record["record"].as_str().unwrap() {
            "message" => *outcomes.entry(record["outcome"].as_str().unwrap().into()).or_default() += 1,
            "instance" => instances.push(record),
            _ => {}
        }
    }
    (outcomes, instances)
}

/// A stored instance leaves out what is empty, and `waiting` has no order.
fn public_fields(instance: &Value) -> Vec<Value> {
    let mut instance = instance.clone();
    instance["waiting"].as_array_mut().into_iter().for_each(|ids| ids.sort_by_key(Value::to_string));
    let fields = ["process", "state", "tags", "variables", "waiting", "completed"].map(|name| instance[name].clone());
    fields.map(|value| if value == json!([]) || value == json!({}) { Value::Null } else { value }).into()
}

#[test]
fn serve_ends_where_run_does_at_any_batch_size() {
    let folder = Scratch::default();
    let model = folder.join("world.bpmn");
    fs::write(&model, notation::model(world::WORLD)).unwrap();
    for (seed, batch) in [(1, "1"), (2, "7"), (3, "2000")] {
        let mut random = fastrand::Rng::with_seed(seed);
        let steps: Vec<Value> = (0..250).map(|_| world::random_message(&mut random)).collect();
        let (outcomes, instances) = play(&model, &steps);

        let system = System::shared();
        let arguments = [model.to_str().unwrap(), "--batch", batch];
        let mut worker = system.serve(arguments);
        system.amqp.listen(&system.name("out"), "#");
        let publication = |step: &Value| {
            let properties = step["id"].as_str().map_or_else(BasicProperties::default, with_id);
            (step["message"].as_str().unwrap().to_string(), step["payload"].to_string(), properties)
        };
        // The first half comes live, and the second is a backlog for a cold cache.
        let (live, backlog) = steps.split_at(steps.len() / 2);
        system.amqp.publish_all(&system.name("in"), live.iter().map(publication));
        assert!(worker.terminate().success());
        system.amqp.publish_all(&system.name("in"), backlog.iter().map(publication));
        let _worker = system.serve(arguments);
        system.await_stat("received", steps.len() as u64);

        for (outcome, count) in outcomes {
            assert_eq!(system.stat(&outcome), count, "{outcome} in batches of {batch}");
        }
        for (id, instance) in (1..).zip(&instances) {
            assert_eq!(public_fields(&system.instance(id).unwrap()), public_fields(instance), "batches of {batch}");
        }
        assert_eq!(system.instance(instances.len() as u64 + 1), None);
    }
}
