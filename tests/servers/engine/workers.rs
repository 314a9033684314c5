//! The example workers do what their README says.

use super::{await_field, body, heading, job_queue, reply_queue, request};
use crate::support::{Process, Scratch, System, amqp_url, example_workers};
use serde_json::json;
use std::process::Command;

#[test]
fn the_python_and_node_workers_complete_refuse_and_fail_their_jobs() {
    let (example, system, logs) = (example_workers(), System::shared(), Scratch::default());
    let _server = system.serve([example.join("checkout.bpmn")]);
    let workers = [
        ("charge", example.join("python/.venv/bin/python"), "python/worker.py"),
        ("ship", "node".into(), "node/worker.js"),
    ];
    let _workers = workers.map(|(job_type, program, script)| {
        job_queue(&system, job_type);
        let mut command = Command::new(program);
        command.arg(example.join(script)).env("CORRELAY_AMQP", amqp_url()).env("CORRELAY_NAMESPACE", &system.namespace);
        let mut worker = Process::spawn(&mut command, logs.join(job_type));
        worker.until("the worker consumes", |worker| worker.log().contains("working on"));
        worker
    });

    let caller = reply_queue(&system);
    let place = |order: serde_json::Value| {
        system.publish(
            "OrderPlaced",
            json!({ "order": order }).to_string(),
            request(&caller, &order["id"].to_string()),
        );
    };
    place(json!({"id": 1, "total": 80, "address": "1 Main St"}));
    let shipped = system.amqp.take(&caller);
    assert_eq!(heading(&shipped), ["1", "OrderShipped"]);
    let told = ["/receipt/amount", "/parcel/carrier", "/parcel/to"].map(|field| body(&shipped).pointer(field).cloned());
    assert_eq!(json!(told), json!([80, "post", "1 Main St"]));

    place(json!({"id": 2, "total": 5000}));
    assert_eq!(heading(&system.amqp.take(&caller)), ["2", "OrderRefused"]);

    place(json!({"id": 3, "total": 80}));
    await_field(&system, 3, "/on_hold", json!(["ship"]));
}
