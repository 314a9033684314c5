//! Times the stores under the real core, with no broker and no HTTP. Both sync every commit.
//!
//!     cargo bench --bench store -- [file|redis] [BATCH…] [commands]
//!
//! Each instance gets three messages, which start it, resume it and end it. The cache is cold for each kind.
//! `commands` adds Redis's own account of each command.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/servers/support/mod.rs"]
mod support;

use correlay::{
    files::SourceFile,
    partition::{Command, Input, Partition, Settings},
    scenario::message_step,
    store::{Location, Owner, Store},
};
use redis::InfoDict;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use support::{Redis, Scratch};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let batches: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    println!("store  batch  message    ms a commit  µs a message: commit  core and reads  Redis's CPU");
    for &batch in if batches.is_empty() { &[1, 64, 2000][..] } else { &batches } {
        if !has("redis") {
            measure(&Location::file(&*Scratch::default().join("data")), batch, None, false);
        }
        if !has("file") {
            let redis = Redis::start();
            let location = Location::redis(&redis.url(), "bench", Default::default()).unwrap();
            measure(&location, batch, Some(&redis), has("commands"));
        }
    }
}

fn measure(location: &Location, batch: usize, redis: Option<&Redis>, by_command: bool) {
    let count = (batch * 300).min(100_000);
    let mut writer = Writer::new(location);
    let model = SourceFile::new("parcel.bpmn", include_str!("parcel.bpmn"));
    writer.feed(&[Input::Command(Command::Deploy { files: vec![Arc::new(model)], at_start: false })], 1);
    for name in ["Booked", "Weighed", "Delivered"] {
        let inputs: Vec<_> = (0..count).map(|number| message(name, number)).collect();
        redis.inspect(|redis| redis.call(&["CONFIG", "RESETSTAT"]));
        let before = redis.map(cpu_seconds);
        let (commits, committing, applying) = writer.feed(&inputs, batch);
        let each = |seconds: f64| seconds * 1e6 / count as f64;
        let cpu = redis.zip(before).map(|(redis, before)| format!("{:.1}", each(cpu_seconds(redis) - before)));
        println!(
            "{:<6} {batch:>5}  {name:<10} {:>11.2} {:>21.1} {:>15.1} {:>12}",
            if redis.is_some() { "redis" } else { "file" },
            committing.as_secs_f64() * 1e3 / f64::from(commits),
            each(committing.as_secs_f64()),
            each(applying.as_secs_f64()),
            cpu.unwrap_or_default()
        );
        if let Some(redis) = redis.filter(|_| by_command) {
            println!("{}", redis.call::<String>(&["INFO", "commandstats"]));
        }
    }
}

/// About 300 bytes, with a random id.
fn message(name: &str, number: usize) -> Input {
    let payload = serde_json::json!({"number": number, "grams": 1200, "note": "n".repeat(250)});
    let step = serde_json::json!({"message": name, "id": uuid::Uuid::new_v4().to_string(), "payload": payload});
    message_step(&step.to_string()).unwrap()
}

fn cpu_seconds(redis: &Redis) -> f64 {
    let info: InfoDict = redis.call(&["INFO", "cpu"]);
    ["used_cpu_sys", "used_cpu_user"].iter().filter_map(|field| info.get::<f64>(field)).sum()
}

struct Writer {
    store: Box<dyn Store>,
    owner: Owner,
    last: u64,
}

impl Writer {
    fn new(location: &Location) -> Self {
        let (mut store, owner) = (location.writer(0).unwrap(), Owner { id: uuid::Uuid::new_v4(), label: "".into() });
        let last = store.lease(&owner, Duration::from_secs(3600)).unwrap().unwrap();
        Self { store, owner, last }
    }

    /// Gives the count of commits, their time, and the time of all else.
    fn feed(&mut self, mut inputs: &[Input], batch: usize) -> (u32, Duration, Duration) {
        let mut partition = Partition::open(&mut *self.store, Settings::default()).unwrap();
        let (start, mut commits, mut committing) = (Instant::now(), 0, Duration::ZERO);
        while !inputs.is_empty() {
            let now = jiff::Timestamp::now().as_millisecond();
            let done = partition.apply(&mut *self.store, now, &inputs[..batch.min(inputs.len())]).unwrap();
            inputs = &inputs[done.consumed..];
            self.last += 1;
            let sent = Instant::now();
            self.store.commit(&self.owner, self.last, &done.writes).unwrap();
            (commits, committing) = (commits + 1, committing + sent.elapsed());
        }
        (commits, committing, start.elapsed() - committing)
    }
}
