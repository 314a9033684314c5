//! The engine and the exception service as workers and callers meet them: through RabbitMQ, with state in Redis.

mod jobs;
mod refusals;
mod timers;
mod workers;

#[allow(dead_code)]
#[path = "../../offline/engine/notation.rs"]
mod notation;

use crate::support::{Scratch, System, Worker, eventually_some};
use lapin::{BasicProperties, message::Delivery};
use serde_json::Value;

/// A server that runs one model.
struct Served {
    server: Worker,
    system: System,
    arguments: Vec<String>,
    _folder: Scratch,
}

fn serve(bpmn: &str, options: &[&str]) -> Served {
    let (system, folder) = (System::shared(), Scratch::default());
    std::fs::write(folder.join("model.bpmn"), bpmn).unwrap();
    let arguments = Vec::from_iter([folder.to_str().unwrap()].iter().chain(options).map(|word| word.to_string()));
    Served { server: system.serve(&arguments), system, arguments, _folder: folder }
}

/// Waits until a queue has been declared, and gives its name.
fn job_queue(system: &System, job_type: &str) -> String {
    let queue = system.name(&format!("jobs.{job_type}"));
    eventually_some("the job queue is declared", || system.amqp.inspect(&queue));
    queue
}

fn answer(system: &System, job: &Delivery, kind: Option<&str>, body: &str) {
    let properties = BasicProperties::default().with_correlation_id(job.properties.correlation_id().clone().unwrap());
    let properties = kind.into_iter().fold(properties, |properties, kind| properties.with_type(kind.into()));
    system.amqp.publish("", job.properties.reply_to().as_ref().unwrap().as_str(), body, properties);
}

/// A queue that only replies reach.
fn reply_queue(system: &System) -> String {
    system.amqp.listen(&system.name("out"), "nothing.is.named.so")
}

fn request(queue: &str, correlation_id: &str) -> BasicProperties {
    BasicProperties::default().with_reply_to(queue.into()).with_correlation_id(correlation_id.into())
}

/// A reply's correlation id and name.
fn heading(reply: &Delivery) -> [String; 2] {
    [reply.properties.correlation_id(), reply.properties.kind()].map(|text| text.as_ref().unwrap().to_string())
}

fn body(delivery: &Delivery) -> Value {
    serde_json::from_slice(&delivery.data).unwrap()
}

/// The record of an instance, once a field of it has this value.
#[track_caller]
fn await_field(system: &System, instance: u64, pointer: &str, value: Value) -> Value {
    eventually_some(&format!("{pointer} of instance {instance} is {value}"), || {
        system.instance(instance).filter(|record| record.pointer(pointer) == Some(&value))
    })
}
