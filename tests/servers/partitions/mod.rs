//! Several partitions, shared by several workers.

mod cluster;
mod cost;
mod resizing;
mod sharing;

use crate::support::{Amqp, Worker, eventually, eventually_some, with_id};
use correlay::state::Seat;
use lapin::BasicProperties;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

const MODEL: &str = "examples/parcels";

fn get(worker: &Worker, path: &str) -> Option<Value> {
    serde_json::from_str(&ureq::get(worker.url(path)).call().ok()?.body_mut().read_to_string().ok()?).ok()
}

#[track_caller]
fn post(worker: &Worker, path: &str, body: Value) -> Value {
    let request = ureq::post(worker.url(path)).config().http_status_as_error(false).build();
    let mut response = request.content_type("application/json").send(body.to_string()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    assert!(response.status().is_success(), "{path}: {text}\n{}", worker.log());
    serde_json::from_str(&text).unwrap_or_default()
}

#[track_caller]
fn await_monitor(worker: &Worker, pointer: &str, least: u64) {
    let count = || get(worker, "/monitor")?.pointer(pointer)?.as_u64();
    eventually(&format!("{pointer} is {least}"), || count().is_some_and(|count| count >= least));
}

/// Waits until the living workers hold so many partitions each, in rising order.
#[track_caller]
fn await_shares(worker: &Worker, expected: &[usize]) {
    let shares = || {
        let mut shares = BTreeMap::<String, usize>::new();
        for partition in get(worker, "/monitor")?["partitions"].as_array()? {
            *shares.entry(partition["owner"].as_str()?.into()).or_default() += 1;
        }
        let mut shares: Vec<usize> = shares.into_values().collect();
        shares.sort_unstable();
        Some(shares)
    };
    eventually(&format!("the shares are {expected:?}"), || shares().is_some_and(|shares| shares == expected));
}

#[track_caller]
fn parcel(worker: &Worker, number: u64) -> Value {
    let found = eventually_some("the API answers", || get(worker, &format!("/instances?tag=Parcel%20{number}")));
    assert_eq!(found.as_array().unwrap().len(), 1, "the instances of parcel {number}");
    found[0].clone()
}

fn partition_of(parcel: u64, count: u32) -> u32 {
    Seat { index: 0, count }.of_tag(&format!("Parcel {parcel}"))
}

/// Scans parcels round after round, so that each one's stops show what was lost, doubled or out of order.
struct Load {
    namespace: String,
    count: u32,
    rounds: AtomicU64,
    stop: AtomicBool,
}

impl Load {
    const PARCELS: u64 = 24;

    fn new(namespace: &str, count: u32) -> Self {
        Self { namespace: namespace.into(), count, rounds: AtomicU64::new(0), stop: AtomicBool::new(false) }
    }

    /// A third goes by the hop, a third directly, and a third to the wrong partition. Half have no id.
    fn publish(&self, amqp: &Amqp, name: &str, round: u64) {
        let mut by_exchange = BTreeMap::<String, Vec<_>>::new();
        for parcel in 0..Self::PARCELS {
            let suffix = match parcel % 3 {
                0 => String::new(),
                way => format!(".{}", (partition_of(parcel, self.count) + way as u32 - 1) % self.count),
            };
            let properties =
                if parcel % 2 == 0 { with_id(format!("{parcel}-{round}")) } else { BasicProperties::default() };
            let body = json!({"parcel": parcel, "depot": round}).to_string();
            let messages = by_exchange.entry(format!("{}.in{suffix}", self.namespace)).or_default();
            messages.push((name, body, properties.with_delivery_mode(2)));
        }
        by_exchange.into_iter().for_each(|(exchange, messages)| amqp.publish_all(&exchange, messages));
    }

    /// Publishes for as long as `events` runs.
    fn during(&self, amqp: &Amqp, events: impl FnOnce()) {
        self.publish(amqp, "ParcelAnnounced", 0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !self.stop.load(Ordering::Relaxed) {
                    self.publish(amqp, "ParcelScanned", self.rounds.load(Ordering::Relaxed));
                    self.rounds.fetch_add(1, Ordering::Relaxed);
                    std::thread::sleep(std::time::Duration::from_millis(50));
                }
            });
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(events));
            self.stop.store(true, Ordering::Relaxed);
            result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }

    /// Waits until a round that is published from now on has taken effect.
    #[track_caller]
    fn await_progress(&self, worker: &Worker) {
        await_monitor(worker, "/outcomes/delivered", (self.rounds.load(Ordering::Relaxed) + 2) * Self::PARCELS);
    }

    #[track_caller]
    fn assert_all_took_effect_once_and_in_order(&self, worker: &Worker) {
        let rounds = self.rounds.load(Ordering::Relaxed);
        await_monitor(worker, "/outcomes/delivered", rounds * Self::PARCELS);
        for number in 0..Self::PARCELS {
            assert_eq!(parcel(worker, number)["variables"]["stops"], (0..rounds).collect::<Value>(), "parcel {number}");
        }
    }
}
