//! `examples/existing-traffic`, and sources on the broker in general.

use crate::support::{Scratch, System, Worker, headers, wait, with_id};
use lapin::{BasicProperties, ExchangeKind};
use serde_json::json;
use std::fs;

pub const EXAMPLE: &str = "examples/existing-traffic";

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{}/{EXAMPLE}/samples/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The variables that point the example to a system's own exchanges and queue.
pub fn names(system: &System) -> [(&'static str, String); 3] {
    [("WEBHOOK_EXCHANGE", "webhooks"), ("REQUEST_EXCHANGE", "requests"), ("ACCOUNT_QUEUE", "accounts")]
        .map(|(variable, name)| (variable, system.name(name)))
}

fn spawn_example(system: &System) -> Worker {
    system.spawn_with([EXAMPLE], &names(system).each_ref().map(|(variable, name)| (*variable, name.as_str())))
}

pub fn declare_example(system: &System) {
    system.amqp.declare_exchange(&system.name("webhooks"), ExchangeKind::Topic);
    system.amqp.declare_exchange(&system.name("requests"), ExchangeKind::Fanout);
    system.amqp.declare_queue(&system.name("accounts"));
}

#[test]
fn a_webhook_relay_masstransit_and_spring_feed_one_instance() {
    let system = System::shared();
    declare_example(&system);
    let mut worker = spawn_example(&system);
    worker.await_log("connected to the broker");

    let class = headers([("__TypeId__", "com.example.accounts.AccountProvisioned")]);
    let spring = BasicProperties::default().with_content_encoding("UTF-8".into()).with_headers(class);
    system.amqp.publish("", &system.name("accounts"), sample("spring"), spring);
    let webhook = sample("webhook");
    let webhooks = [
        ("stripe.test", webhook.replace("true", "false")),
        ("stripe.live", webhook.replace("payment_intent.succeeded", "customer.updated")),
        ("other.provider", webhook.clone()),
        ("stripe.live", webhook.clone()),
        ("stripe.live", webhook),
    ];
    system
        .amqp
        .publish_all(&system.name("webhooks"), webhooks.map(|(key, body)| (key, body, BasicProperties::default())));
    system.await_stat("received", 5);
    let envelope = with_id("m").with_content_type("application/vnd.masstransit+json".into());
    system.amqp.publish(&system.name("requests"), "", sample("masstransit"), envelope);

    system.await_stat("delivered", 2);
    assert_eq!(["started", "ignored", "duplicate", "dead"].map(|name| system.stat(name)), [1, 2, 1, 0]);
    let instance = system.instance(1).unwrap();
    assert_eq!((&instance["state"], &instance["tags"]), (&json!("completed"), &json!(["Subscription S-17"])));
    assert_eq!(instance["variables"]["AccountProvisioned"]["account"], "A-204");
}

#[test]
fn a_queue_that_someone_else_consumes_is_refused() {
    let system = System::shared();
    declare_example(&system);
    let queue = system.name("accounts").into();
    let _other = wait(system.amqp.channel.basic_consume(queue, "".into(), Default::default(), Default::default()));
    let mut worker = spawn_example(&system);
    assert!(!worker.process.wait().success());
    assert!(worker.log().contains("someone else consumes the queue"), "{}", worker.log());
}

#[test]
fn an_exchange_that_does_not_exist_is_refused_by_name() {
    let system = System::shared();
    let mut worker = spawn_example(&system);
    assert!(!worker.process.wait().success());
    assert!(worker.log().contains(&format!("no exchange `{}`", system.name("webhooks"))), "{}", worker.log());
}

#[test]
fn sources_on_one_exchange_are_told_apart_by_pattern_and_then_by_when() {
    let (system, folder) = (System::shared(), Scratch::default());
    let (shop, upstream) = (system.name("shop"), system.name("upstream"));
    for exchange in [&shop, &upstream] {
        system.amqp.declare_exchange(exchange, ExchangeKind::Topic);
    }
    let (to, from) = (shop.as_str().into(), upstream.as_str().into());
    wait(system.amqp.channel.exchange_bind(to, from, "#".into(), Default::default(), Default::default()));
    let sources = format!(
        r#"sources:
- {{exchange: {shop}, pattern: "order.*", name: '"OrderPlaced"', payload: '{{order: payload}}'}}
- {{exchange: {shop}, pattern: "money.card.*", when: amount < 0, name: '"CancelOrder"'}}
- {{exchange: {shop}, pattern: "money.#", name: '"PaymentReceived"'}}"#
    );
    fs::write(folder.join("shop.sources.yaml"), sources).unwrap();
    let _worker = system.serve([super::ORDER.as_ref(), &*folder]);

    for (exchange, id, amount) in [(&shop, 1, 5), (&upstream, 2, -5)] {
        system.amqp.publish(exchange, "order.new", json!({"id": id, "total": 5}).to_string(), with_id(id));
        let money = json!({"OrderID": id, "status": "settled", "amount": amount});
        system.amqp.publish(exchange, "money.card.eu", money.to_string(), with_id(id));
    }
    system.await_stat("delivered", 2);
    assert_eq!(system.carrier("Order 1")["waiting"], json!(["ship"]));
    assert_eq!(system.instance(2).unwrap()["completed"]["cancelled"], 1);
}
