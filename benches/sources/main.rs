//! Times table and folder sources through `correlay serve`, on private servers that sync every commit.
//!
//!     cargo bench --bench sources -- table|file|trigger [COUNT] [embedded]
//!
//! `CORRELAY_TEST_BINARY` picks the binary; with it, `--profile dev` spares the optimised build.
//! Half of the messages start an instance, and the other half each pass three filters and end one.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/servers/support/mod.rs"]
mod support;

use std::{
    fs,
    io::{BufWriter, Write},
    thread,
    time::{Duration, Instant},
};
use support::{Postgres, Redis, Scratch, Worker, amqp_url, correlay, namespace};

const ORDERS: &str = "CREATE TABLE orders (id bigserial PRIMARY KEY, status text, total numeric(12, 2), \
                      customer text, placed_at timestamptz DEFAULT now())";

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let count = |default| arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(default);
    if has("table") || arguments.is_empty() {
        table(count(200_000), has("embedded"));
    }
    if has("file") || arguments.is_empty() {
        file(count(1_000_000), has("embedded"));
    }
    if has("trigger") || arguments.is_empty() {
        trigger(count(100_000));
    }
}

fn models(source: &str) -> Scratch {
    let folder = Scratch::default();
    fs::write(folder.join("order.bpmn"), include_str!("order.bpmn")).unwrap();
    fs::write(folder.join("bench.sources.yaml"), format!("sources:\n- {{object: Order, {source}}}")).unwrap();
    folder
}

fn database() -> Postgres {
    let postgres = Postgres::with_settings(&["fsync=on"]);
    postgres.client().batch_execute(ORDERS).unwrap();
    postgres
}

fn install(postgres: &Postgres, notify: bool) -> Scratch {
    let folder = models(&format!("table: orders, notify: {notify}, database: '{}'", postgres.url()));
    assert!(correlay().args(["sources", "install"]).arg(&*folder).output().unwrap().status.success());
    folder
}

fn insert(rows: u64) -> String {
    format!(
        "INSERT INTO orders (status, total, customer) SELECT 'open', n, 'Customer ' || n FROM generate_series(1, {rows}) n"
    )
}

fn table(events: u64, embedded: bool) {
    let postgres = database();
    let (folder, mut client) = (install(&postgres, true), postgres.client());
    client.batch_execute(&format!("{}; UPDATE orders SET status = 'paid'", insert(events / 2))).unwrap();
    drain("table events", &folder, events / 2 * 2, embedded, || {
        let newest = "SELECT status = 'done' FROM correlay.events ORDER BY id DESC LIMIT 1";
        client.query_one(newest, &[]).unwrap().get(0)
    });
}

fn file(rows: u64, embedded: bool) {
    let folder = models("folder: drop, settle: PT0S, verb: payload.verb, columns: {total: number}");
    fs::create_dir(folder.join("drop")).unwrap();
    let mut csv = BufWriter::new(fs::File::create(folder.join("drop/orders.csv")).unwrap());
    writeln!(csv, "verb,id,status,total,customer,placed_at").unwrap();
    // Each order is paid long after the commit that started it, and yet the number of open ones stays level.
    for first in (0..rows / 2).step_by(10_000) {
        for (verb, status) in [("created", "open"), ("updated", "paid")] {
            for id in first..(first + 10_000).min(rows / 2) {
                writeln!(csv, "{verb},{id:07},{status},{id}.50,\"Customer, {id}\",2026-01-31T12:00:00Z").unwrap();
            }
        }
    }
    drop(csv);
    drain("rows of CSV", &folder, rows / 2 * 2, embedded, || folder.join("drop/done/orders.csv").exists());
}

/// Runs a worker until `finished`, from the moment that it reads the source.
fn drain(what: &str, folder: &Scratch, messages: u64, embedded: bool, mut finished: impl FnMut() -> bool) {
    let redis = (!embedded).then(Redis::start);
    let mut arguments =
        vec![folder.display().to_string(), "--amqp".into(), amqp_url(), "--namespace".into(), namespace()];
    arguments.extend(redis.iter().flat_map(|redis| ["--redis".into(), redis.url()]));
    let mut worker = Worker::serve(arguments);
    worker.await_log("reading the source");
    let (start, mut memory) = (Instant::now(), Vec::new());
    while !finished() {
        assert!(worker.process.status().is_none(), "the worker ended");
        thread::sleep(Duration::from_millis(20));
        memory.push(peak_mebibytes(&worker));
    }
    let seconds = start.elapsed().as_secs_f64();

    let monitor = ureq::get(worker.url("/monitor")).call().unwrap().body_mut().read_to_string().unwrap();
    let monitor: serde_json::Value = serde_json::from_str(&monitor).unwrap();
    let counts = [&monitor["received"], &monitor["outcomes"]["started"], &monitor["outcomes"]["delivered"]];
    assert_eq!(counts, [messages, messages / 2, messages / 2]);
    let store = if embedded { "the embedded store" } else { "Redis" };
    println!("{messages} {what} on {store}: {seconds:.1} s, {:.0} a second", messages as f64 / seconds);
    let quarters: Vec<_> = memory.chunks(memory.len().div_ceil(4).max(1)).filter_map(<[u64]>::last).collect();
    println!("  the worker's peak memory after each quarter of that time: {quarters:?} MiB");
}

fn peak_mebibytes(worker: &Worker) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", worker.process.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    peak.parse::<u64>().unwrap() / 1024
}

/// What the application pays, with no worker running.
fn trigger(rows: u64) {
    println!("µs a row       bulk insert  bulk update  1 client  8 clients (a transaction for each row)");
    for (name, notify) in [("no trigger", None), ("trigger", Some(true)), ("notify: false", Some(false))] {
        let postgres = database();
        notify.map(|notify| install(&postgres, notify));
        let time = |sql: &str, clients: u64, repeats: u64, rows: u64| {
            let mut sessions: Vec<_> = (0..clients).map(|_| postgres.client()).collect();
            let start = Instant::now();
            thread::scope(|scope| {
                for session in &mut sessions {
                    scope.spawn(move || {
                        let statement = session.prepare(sql).unwrap();
                        (0..repeats).for_each(|_| assert_eq!(session.execute(&statement, &[]).unwrap(), rows));
                    });
                }
            });
            start.elapsed().as_secs_f64() * 1e6 / (clients * repeats * rows) as f64
        };
        let bulk = [insert(rows), "UPDATE orders SET status = 'paid'".into()].map(|sql| time(&sql, 1, 1, rows));
        let single = [1, 8].map(|clients| time(&insert(1), clients, (rows / 10 / clients).max(1), 1));
        println!("{name:14} {:11.1} {:12.1} {:9.1} {:10.1}", bulk[0], bulk[1], single[0], single[1]);
    }
}
