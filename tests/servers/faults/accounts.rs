//! Sends numbered steps to the accounts of `accounts.bpmn`, and audits what became of them.

use crate::support::{PATIENCE, System, Worker, eventually, header, wait, with_id};
use futures_util::StreamExt;
use lapin::{
    BasicProperties,
    message::Delivery,
    options::{BasicConsumeOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use serde_json::{Value, json};
use std::collections::HashMap;

pub struct Accounts {
    count: u64,
    /// Step `n` goes to account `n % count`.
    pub sent: u64,
}

impl Accounts {
    /// A worker must be running.
    pub fn open(system: &System, count: u64) -> Self {
        let (channel, audit) = (&system.amqp.channel, system.name("audit"));
        let mut quorum = FieldTable::default();
        quorum.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        wait(channel.queue_declare(audit.as_str().into(), QueueDeclareOptions::durable(), quorum));
        let (options, arguments) = Default::default();
        wait(channel.queue_bind(audit.into(), system.name("out").into(), "#".into(), options, arguments));
        let opening = |k| ("Open", json!({"k": k, "count": 0}).to_string(), with_id(k));
        system.amqp.publish_all(&system.name("in"), (0..count).map(opening));
        system.await_stat("started", count);
        Self { count, sent: 0 }
    }

    /// Half of the steps have no id.
    pub fn send(&mut self, system: &System, steps: u64) {
        let step = |n: u64| {
            let has_id = (n + n / self.count).is_multiple_of(2);
            let properties = if has_id { with_id(n) } else { BasicProperties::default() };
            ("Step", json!({"k": n % self.count, "n": n}).to_string(), properties)
        };
        system.amqp.publish_all(&system.name("in"), (self.sent..self.sent + steps).map(step));
        self.sent += steps;
    }

    /// Sends steps so that the worker finds them all at once.
    pub fn pile_up(&mut self, system: &System, worker: &Worker, steps: u64) {
        worker.freeze();
        self.send(system, steps);
        worker.thaw();
    }

    /// Returns when the first of the steps is committed, so that the worker is at work on the others.
    pub fn keep_busy(&mut self, system: &System, worker: &Worker, steps: u64) {
        let before = self.sent;
        self.pile_up(system, worker, steps);
        eventually("the worker is at the new steps", || system.stat("delivered") > before);
    }

    /// Checks that each step took effect once, in order, and that what it threw has arrived. Gives how many are
    /// also dead as `possible-duplicate`.
    pub fn audit(&self, system: &System) -> usize {
        system.await_stat("delivered", self.sent);
        let (mut bodies, mut counts) = (HashMap::new(), vec![0; self.count as usize]);
        read(system, "audit", |thrown| {
            let id = thrown.properties.message_id().clone().expect("what is thrown has an id");
            match bodies.insert(id, thrown.data.clone()) {
                Some(earlier) => assert_eq!(earlier, thrown.data, "one id stands for two messages"),
                None => {
                    let step = &serde_json::from_slice::<Value>(&thrown.data).unwrap()["step"];
                    let k = step[0].as_u64().unwrap();
                    let count = &mut counts[k as usize];
                    assert_eq!(step, &json!([k, *count + 1, *count * self.count + k]), "account, count and step");
                    *count += 1;
                }
            }
            bodies.len() as u64 == self.sent
        });
        for (k, count) in counts.into_iter().enumerate() {
            assert_eq!(system.carrier(&k.to_string())["variables"]["count"], count, "account {k}");
        }
        let doubted = possible_duplicates(system);
        assert_eq!((system.stat("delivered"), system.stat("buffered")), (self.sent, 0));
        doubted
    }
}

/// How many messages are in the dead queue, which must all be there as `possible-duplicate`.
pub fn possible_duplicates(system: &System) -> usize {
    let (dead, mut bodies) = (system.stat("dead") as usize, 0);
    if dead > 0 {
        read(system, "dead", |message| {
            assert_eq!(header(&message, "correlay-reason").as_deref(), Some("possible-duplicate"));
            bodies += 1;
            bodies == dead
        });
    }
    dead
}

/// Gives the messages of one of the namespace's queues to `is_last`, until it says so.
fn read(system: &System, queue: &str, mut is_last: impl FnMut(Delivery) -> bool) {
    let (name, options) = (system.name(queue), BasicConsumeOptions { no_ack: true, ..Default::default() });
    let mut consumer = wait(system.amqp.channel.basic_consume(name.into(), "".into(), options, Default::default()));
    wait(async {
        loop {
            let next = tokio::time::timeout(PATIENCE, consumer.next()).await;
            if is_last(next.unwrap_or_else(|_| panic!("not all has arrived in `{queue}`")).unwrap()?) {
                return Ok(());
            }
        }
    });
}
