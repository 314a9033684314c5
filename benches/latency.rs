//! Times messages from publish to commit at a steady rate, through `correlay serve` and through a bare loop.
//!
//!     cargo bench --bench latency -- [SECONDS]
//!
//! `CORRELAY_TEST_BINARY` picks the binary. Both write a journal entry in each message's commit, and the clock stops
//! when a blocking read of the journal returns it. The bare loop has no FEEL and no engine.

#[path = "../tests/offline/support/notation.rs"]
mod notation;
#[allow(dead_code, unused_imports)]
#[path = "../tests/servers/support/mod.rs"]
mod support;

use futures_util::{FutureExt, StreamExt};
use lapin::{
    ExchangeKind,
    options::{BasicAckOptions, QueueDeclareOptions},
};
use serde_json::{Value, json};
use std::{
    fs, thread,
    time::{Duration, Instant},
};
use support::{Amqp, Scratch, System, amqp_url, headers, wait, with_id};

const PER_SECOND: u32 = 1000;
const MODEL: &str = r#"<process id="order" c:tags='"Order " + order.id'>
<startEvent id="placed">message(Placed)</startEvent>
<intermediateCatchEvent id="paid" c:payloadFilter='status = "settled"' c:tagFilter='"Order " + OrderID'
    c:dataFilter="payload.amount >= order.total">message(Paid)</intermediateCatchEvent>
<intermediateCatchEvent id="shipped" c:tagFilter='"Order " + OrderID'>message(Shipped)</intermediateCatchEvent>
flow(placed paid shipped)</process>"#;

fn main() {
    let count = PER_SECOND * std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(10);
    let (bare, ours) = (bare(count), correlay(count));
    for (name, percent) in [("p50", 50), ("p99", 99)] {
        let [bare, ours] = [&bare, &ours].map(|times| times[times.len() * percent / 100].as_secs_f64() * 1000.0);
        println!("{name}: bare {bare:.2} ms, correlay {ours:.2} ms, ratio {:.2}", ours / bare);
    }
}

fn order(id: u32) -> String {
    json!({"order": {"id": id, "total": 120.5, "note": "x".repeat(230)}}).to_string()
}

fn correlay(count: u32) -> Vec<Duration> {
    let (system, folder) = (System::shared(), Scratch::default());
    fs::write(folder.join("order.bpmn"), notation::model(MODEL)).unwrap();
    let _worker = system.serve([&*folder]);
    system.amqp.publish_all(&system.name("in"), (0..count).map(|id| ("Placed", order(id), with_id(format!("o{id}")))));
    system.await_stat("started", count.into());
    measure(&system, count, count.to_string())
}

fn bare(count: u32) -> Vec<Duration> {
    let system = System::shared();
    let (name, mut redis, mut seed) = (system.name("in"), system.redis(), redis::pipe());
    for id in 0..count {
        seed.set(system.key(&format!("instance:{id}")), order(id)).sadd(system.key(&format!("tag:Order {id}")), id);
    }
    seed.exec(&mut redis).unwrap();

    let amqp = Amqp::connect(&amqp_url());
    let (channel, queue) = (&amqp.channel, || name.as_str().into());
    amqp.declare_exchange(&name, ExchangeKind::Topic);
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    wait(channel.queue_declare(queue(), durable, headers([("x-queue-type", "quorum")])));
    wait(channel.queue_bind(queue(), queue(), "#".into(), Default::default(), Default::default()));
    let mut deliveries = wait(channel.basic_consume(queue(), "".into(), Default::default(), Default::default()));
    let work = || {
        let mut left = count as usize;
        while left > 0 {
            let mut batch = vec![wait(deliveries.next().map(Option::unwrap))];
            batch.extend(std::iter::from_fn(|| deliveries.next().now_or_never()??.ok()));
            commit(&system, &mut redis, &batch);
            wait(batch[batch.len() - 1].ack(BasicAckOptions { multiple: true }));
            left -= batch.len();
        }
    };
    thread::scope(|scope| {
        scope.spawn(work);
        measure(&system, count, "0".into())
    })
}

fn commit(system: &System, redis: &mut redis::Connection, batch: &[lapin::message::Delivery]) {
    let payloads: Vec<Value> = batch.iter().map(|each| serde_json::from_slice(&each.data).unwrap()).collect();
    let ids: Vec<&str> = batch.iter().flat_map(|each| each.properties.message_id()).map(|id| id.as_str()).collect();
    let mut lookup = redis::pipe();
    lookup.cmd("SMISMEMBER").arg(system.key("seen")).arg(&ids).ignore();
    for payload in &payloads {
        lookup.smembers(system.key(&format!("tag:Order {}", payload["OrderID"])));
    }
    let carriers: Vec<Vec<u32>> = lookup.query(redis).unwrap();
    let keys: Vec<String> = carriers.concat().iter().map(|id| system.key(&format!("instance:{id}"))).collect();
    let stored: Vec<String> = redis::cmd("MGET").arg(&keys).query(redis).unwrap();

    let mut write = redis::pipe();
    write.atomic().sadd(system.key("seen"), &ids).hincr(system.key("stats"), "delivered", ids.len());
    for (((key, stored), payload), id) in keys.iter().zip(stored).zip(payloads).zip(&ids) {
        let mut instance: Value = serde_json::from_str(&stored).unwrap();
        instance["payment"] = payload;
        write.set(key, instance.to_string()).cmd("XADD").arg(system.key("journal")).arg(&["*", "id", id]);
    }
    write.exec(redis).unwrap();
}

/// Publishes on the clock, whatever the consumer does, and gives the latencies in ascending order.
fn measure(system: &System, count: u32, mut last_entry: String) -> Vec<Duration> {
    type Entries = Vec<(String, Vec<String>)>;
    let (mut redis, start) = (system.redis(), Instant::now() + Duration::from_secs(2));
    let publish = |id: u32| {
        let payment = json!({"OrderID": id, "status": "settled", "amount": 120.5, "memo": "y".repeat(230)}).to_string();
        thread::sleep((start + Duration::from_secs(id.into()) / PER_SECOND).saturating_duration_since(Instant::now()));
        let (sent, exchange, properties) =
            (Instant::now(), system.name("in").into(), with_id(id).with_delivery_mode(2));
        let channel = &system.amqp.channel;
        drop(wait(channel.basic_publish(exchange, "Paid".into(), Default::default(), payment.as_bytes(), properties)));
        sent
    };
    thread::scope(|scope| {
        let publisher = scope.spawn(|| (0..count).map(publish).collect::<Vec<_>>());
        let mut committed = Vec::new();
        while committed.len() < count as usize {
            let read = ["BLOCK", "10000", "STREAMS", &system.key("journal"), &last_entry].map(String::from);
            let [(_, entries)]: [(String, Entries); 1] = redis::cmd("XREAD").arg(&read).query(&mut redis).unwrap();
            let now = Instant::now();
            for (entry, fields) in entries {
                committed.push((fields[1].parse::<usize>().unwrap(), now));
                last_entry = entry;
            }
        }
        let sent = publisher.join().unwrap();
        let mut latencies: Vec<Duration> = committed.into_iter().map(|(id, at)| at - sent[id]).collect();
        latencies.sort_unstable();
        latencies
    })
}
