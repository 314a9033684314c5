//! The engine and the exception service, in memory on one core: `cargo bench --bench engine`.

#[allow(dead_code)]
#[path = "../tests/offline/engine/notation.rs"]
mod notation;
#[allow(dead_code)]
#[path = "../tests/offline/engine/solo.rs"]
mod solo;

use bytes::Bytes;
use correlay::{
    engine::{Command, Effect, Host, Listener},
    exceptions::{self, Service},
    feel::Json,
    message::{Answer, Content, JobRef, Message, Outgoing},
    partition::{self, Input, Partition, Settings},
    store::Memory,
};
use divan::{Bencher, counter::ItemsCount};
use notation::*;
use solo::{Solo, json, source};
use std::{collections::VecDeque, sync::Arc};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    divan::main();
}

fn offered(solo: &mut Solo) -> Vec<JobRef> {
    let job = |effect| if let Effect::JobOffered(offer) = effect { Some(offer.job) } else { None };
    solo.effects.drain(..).filter_map(job).collect()
}

/// Completes jobs until none is offered.
fn work_off(solo: &mut Solo, listener: &dyn Listener, answer: &Answer) {
    while let jobs = offered(solo)
        && !jobs.is_empty()
    {
        for JobRef { instance, job } in jobs {
            solo.apply(listener, Command::Answer { instance, job, answer }).unwrap();
        }
    }
    assert!(!solo.instances.pop().flatten().unwrap().state.is_running());
}

/// What a stored instance costs when a message resumes it. The order and the payment have 300 bytes each.
#[divan::bench]
fn decode_deliver_encode(bencher: Bencher) {
    let flow = line([
        start("placed"),
        catch("paid").awaits("PaymentReceived"),
        catch("shipped").awaits("Shipped"),
        end("done"),
    ]);
    let mut solo = Solo { now: 1_800_000_000_000, last_id: 1_000_000, ..Solo::with(&model(&[flow])) };
    let padded = |fields: &str| json(&format!(r#"{{{fields}"{:x<1$}"}}}}"#, "", 295 - fields.len()));
    let instance = solo.start(&(), &Message::new("start.p", padded(r#""order":{"id":1,"total":120.5,"note":"#)));
    let message = Message::new("PaymentReceived", padded(r#""OrderID":1,"amount":120.5,"memo":{"text":"#));
    let mut first = solo.take(instance).unwrap();
    first.tags = vec!["Order 123456".into()];
    let (wait, mut out) = (first.waits().next().unwrap().id, Vec::new());
    first.encode(&mut out);
    let stored = Bytes::from(out.clone());
    bencher.counter(ItemsCount::new(1u32)).bench_local(|| {
        solo.put(Box::new(solo.decode(instance, &stored).unwrap()));
        solo.apply(&(), Command::Deliver { instance, wait, message: &message }).unwrap();
        solo.effects.clear();
        out.clear();
        solo.take(instance).unwrap().encode(&mut out);
    });
}

fn one_task() -> String {
    model(&[run_of([task("work")])])
}

/// A tree on `task-start` in which every rule is tried, and none is true.
fn rule_file(rules: usize) -> String {
    let rule = |n| match n % 3 {
        0 => format!("order.total > {}", 1_000 + n),
        1 => format!(r#"customer.tier = "tier {n}" and order.total > 10"#),
        _ => format!(r#"order.country in ("X{n}", "Y{n}")"#),
    };
    let rules = (0..rules)
        .map(|n| format!("  - on: task-start\n    task: work\n    when: {}\n    then: [remove task]\n", rule(n)));
    rules.fold("process: p\nrules:\n".into(), |file, rule| file + &rule)
}

fn order() -> Message {
    Message::new("start.p", json(r#"{"order":{"total":120.5,"country":"SE"},"customer":{"tier":"gold"}}"#))
}

fn done() -> Answer {
    Answer::Complete(json(r#"{"result":1}"#))
}

/// From start to end in the engine alone, under a number of rules.
#[divan::bench(args = [0, 100])]
fn one_task_instance(bencher: Bencher, rules: usize) {
    let (mut solo, mut service) = (Solo::with(&one_task()), Service::default());
    service.insert(exceptions::load(&source("p.rules.yaml", &rule_file(rules)), &|id| solo.newest(id)).unwrap());
    let (message, answer) = (order(), done());
    bencher.counter(ItemsCount::new(1u32)).bench_local(|| {
        solo.start(&service, &message);
        work_off(&mut solo, &service, &answer);
    });
}

/// The same through a partition, with its journal and its commits to a store in memory, in batches of 1,000.
#[divan::bench(args = [0, 100])]
fn one_task_instance_committed(bencher: Bencher, rules: usize) {
    const BATCH: usize = 1_000;
    let mut store = Memory::default();
    let settings = Settings {
        finished_limit: BATCH as u64,
        journal_limit: BATCH as u64,
        duplicate_window: 1,
        ..Settings::default()
    };
    let (mut partition, mut now) = (Partition::open(&mut store, settings).unwrap(), 1_800_000_000_000);
    let mut commit = |inputs: &[Input]| {
        now += 10;
        let batch = partition.apply(&mut store, now, inputs).unwrap();
        assert_eq!(batch.consumed, inputs.len());
        store.apply(&batch.writes);
        batch.outgoing
    };
    let files = vec![source("p.bpmn", &one_task()), source("p.rules.yaml", &rule_file(rules))];
    commit(&[Input::Command(partition::Command::Deploy { files, at_start: false })]);
    let (message, answer) = (Arc::new(order()), done());
    bencher.counter(ItemsCount::new(BATCH)).bench_local(|| {
        let starts: Vec<Input> =
            (0..BATCH).map(|_| Input::Message { message: Arc::new(order()), redelivered: false }).collect();
        let answers = commit(&starts).into_iter().filter_map(|outgoing| match outgoing.content {
            Content::Job(offer) => {
                Some(Input::Answer { job: offer.job, answer: answer.clone(), message: message.clone() })
            }
            _ => None,
        });
        let answers: Vec<Input> = answers.collect();
        assert_eq!(answers.len(), BATCH);
        commit(&answers);
    });
}

/// A partition over a store in memory, which commits each input alone.
struct OneByOne {
    store: Memory,
    partition: Partition,
    offered: VecDeque<JobRef>,
}

impl OneByOne {
    fn with(bpmn: &str) -> Self {
        let mut store = Memory::default();
        let partition = Partition::open(&mut store, Settings::default()).unwrap();
        let mut this = Self { store, partition, offered: VecDeque::new() };
        let files = vec![source("p.bpmn", bpmn)];
        this.commit(Input::Command(partition::Command::Deploy { files, at_start: false }));
        this
    }

    fn commit(&mut self, input: Input) {
        let batch = self.partition.apply(&mut self.store, 1_800_000_000_000, &[input]).unwrap();
        assert_eq!(batch.consumed, 1);
        self.store.apply(&batch.writes);
        let job = |outgoing: Outgoing| if let Content::Job(offer) = outgoing.content { Some(offer.job) } else { None };
        self.offered.extend(batch.outgoing.into_iter().filter_map(job));
    }

    fn send(&mut self, name: &str, payload: &Json) {
        self.commit(Input::Message { message: Arc::new(Message::new(name, payload.clone())), redelivered: false });
    }

    fn work_off(&mut self) {
        let (message, answer) = (Arc::new(order()), done());
        while let Some(job) = self.offered.pop_front() {
            self.commit(Input::Answer { job, answer: answer.clone(), message: message.clone() });
        }
    }
}

#[divan::bench(args = [1_000, 10_000], sample_count = 3)]
fn multi_instance_with_a_commit_for_each_job(bencher: Bencher, size: usize) {
    let mut server = OneByOne::with(&model(&[run_of([task("work").each(false, None)])]));
    let items = json(&serde_json::json!({ "items": (0..size).collect::<Vec<_>>() }).to_string());
    bencher.counter(ItemsCount::new(size)).bench_local(|| {
        server.send("start.p", &items);
        server.work_off();
    });
}

/// All runs are open at once.
#[divan::bench(args = [1_000, 10_000], sample_count = 3)]
fn handler_runs_with_a_commit_for_each_step(bencher: Bencher, runs: usize) {
    let serve = handler("h", &[line([start("on").awaits("M").non_interrupting(), task("work")])]);
    let (mut server, key) = (OneByOne::with(&model(&[run_of([task("main")]), serve])), json(r#"{"k":1}"#));
    bencher.counter(ItemsCount::new(runs)).bench_local(|| {
        server.send("start.p", &key);
        (0..runs).for_each(|_| server.send("M", &key));
        server.work_off();
    });
}

/// One message and its commit, by the bytes of the instance's variables.
#[divan::bench(args = [1_000, 100_000, 1_000_000, 8_000_000])]
fn step_beside_large_variables(bencher: Bencher, bytes: usize) {
    let mut server =
        OneByOne::with(&model(&[line([start("s"), catch("on").awaits("M"), node("task", "t"), at("on")])]));
    server.send("start.p", &json(&serde_json::json!({ "k": 1, "document": "x".repeat(bytes) }).to_string()));
    let key = json(r#"{"k":1}"#);
    bencher.counter(ItemsCount::new(1u32)).bench_local(|| server.send("M", &key));
}

fn multi_instance(bencher: Bencher, size: usize, sequential: bool) {
    let mut solo = Solo::with(&model(&[run_of([task("work").each(sequential, None)])]));
    let items = serde_json::json!({ "items": (0..size).collect::<Vec<_>>() });
    let (message, answer) = (Message::new("start.p", json(&items.to_string())), done());
    bencher.counter(ItemsCount::new(size)).bench_local(|| {
        solo.start(&(), &message);
        work_off(&mut solo, &(), &answer);
    });
}

/// A job for each element, with an output collection.
#[divan::bench(args = [1_000, 10_000], sample_count = 20)]
fn parallel_multi_instance(bencher: Bencher, size: usize) {
    multi_instance(bencher, size, false);
}

#[divan::bench(args = [1_000, 10_000], sample_count = 20)]
fn sequential_multi_instance(bencher: Bencher, size: usize) {
    multi_instance(bencher, size, true);
}

/// All runs are open at once, each with a request to answer.
#[divan::bench(args = [1_000, 10_000], sample_count = 20)]
fn handler_runs(bencher: Bencher, runs: usize) {
    let answer = end("answer").sends("Answer").with("correlay:replyTo", "on");
    let serve = handler("h", &[line([start("on").awaits("M").non_interrupting(), task("work"), answer])]);
    let (mut solo, answer) = (Solo::with(&model(&[run_of([task("main")]), serve])), done());
    let request =
        |n: usize| Message { reply_to: Some("r".into()), correlation_id: Some(n.to_string().into()), ..order() };
    let requests: Vec<Message> = (0..runs).map(request).collect();
    bencher.counter(ItemsCount::new(runs)).bench_local(|| {
        let instance = solo.start(&(), &order());
        let wait = solo.instance(instance).waits().next().unwrap().id;
        requests.iter().for_each(|message| solo.apply(&(), Command::Deliver { instance, wait, message }).unwrap());
        work_off(&mut solo, &(), &answer);
    });
}
