//! A step in a large instance writes what it changed, and not the whole instance.

use super::{notation::*, solo::json};
use crate::support::{Hooked, START};
use correlay::{
    engine::Instance,
    message::{Answer, Content, JobRef, Message},
    partition::{self, Input, Partition, Settings},
    state::names,
    store::{Fault, Found, Key, Memory, Reader, Reads, Space, Writes},
};
use serde_json::{Value, json};
use std::{collections::VecDeque, sync::Arc};

/// Commits each input alone, and weighs the commits.
struct Server {
    store: Memory,
    partition: Partition,
    offered: VecDeque<JobRef>,
    /// The bytes of instances and their logs that a store has to write.
    written: usize,
    segments: Vec<Key>,
}

impl Server {
    fn start(bpmn: &str, variables: Value) -> Self {
        let mut store = Memory::default();
        let partition = Partition::open(&mut store, Settings::default()).unwrap();
        let mut server = Self { store, partition, offered: VecDeque::new(), written: 0, segments: Vec::new() };
        server.commit(crate::support::Driver::deployment(bpmn, false));
        server.send("start.p", variables);
        server
    }

    fn commit(&mut self, input: Input) {
        let batch = self.partition.apply(&mut self.store, START, &[input]).unwrap();
        for (key, value) in &batch.writes.records {
            let front = batch.writes.unchanged.get(key).copied().unwrap_or_default();
            if matches!(key.space, Space::Instance | Space::InstanceLog) {
                self.written += value.as_ref().map_or(0, |value| value.len() - front);
            }
            self.segments.extend((key.space == Space::InstanceLog).then(|| key.clone()));
        }
        self.store.apply(&batch.writes);
        for outgoing in batch.outgoing {
            if let Content::Job(offer) = outgoing.content {
                self.offered.push_back(offer.job);
            }
        }
    }

    fn send(&mut self, name: &str, payload: Value) {
        let message = Arc::new(Message::new(name, json(&payload.to_string())));
        self.commit(Input::Message { message, redelivered: false });
    }

    /// Answers the oldest job.
    fn complete(&mut self, result: usize) {
        let (job, answer) = (self.offered.pop_front().unwrap(), json(&json!({ "result": result }).to_string()));
        let message = Arc::new(Message::new("answer", answer.clone()));
        self.commit(Input::Answer { job, answer: Answer::Complete(answer), message });
    }

    fn restart(&mut self) {
        self.partition = Partition::open(&mut self.store, Settings::default()).unwrap();
    }

    fn stored(&mut self, key: &Key) -> Option<bytes::Bytes> {
        self.store.read(&Reads { records: vec![key.clone()], pages: Vec::new() }).unwrap().records.remove(0)
    }

    /// What `redis-cli` would show.
    fn record(&mut self) -> Value {
        serde_json::from_slice(&self.stored(&names::instance(1)).unwrap()).unwrap()
    }

    fn assert_finished_without_a_log(&mut self) {
        assert_eq!(self.record()["state"], "completed");
        assert!(!self.segments.is_empty());
        assert!(self.segments.clone().iter().all(|key| self.stored(key).is_none()));
    }
}

fn each(size: usize, sequential: bool) -> Server {
    let items: Vec<String> = (0..size).map(|n| format!("{n:060}")).collect();
    Server::start(&model(&[run_of([task("work").each(sequential, None)])]), json!({ "items": items }))
}

#[test]
fn the_bytes_written_for_a_multi_instance_activity_grow_no_faster_than_its_collection() {
    for sequential in [false, true] {
        let [small, large] = [300, 1_200].map(|size| {
            let mut server = each(size, sequential);
            for position in 0..size {
                if position % 97 == 0 {
                    assert_eq!(server.record()["waiting"], json!(["work"]));
                    server.restart();
                }
                server.complete(position);
            }
            assert_eq!(server.record()["variables"]["results"], json!(Vec::from_iter(0..size)));
            server.assert_finished_without_a_log();
            server.written
        });
        assert!(large < small * 5, "{small} bytes, then {large}");
    }
}

#[test]
fn the_bytes_written_for_handler_runs_grow_no_faster_than_their_number() {
    let serve = handler("h", &[line([start("on").awaits("M").non_interrupting(), task("work")])]);
    let [small, large] = [300, 1_200].map(|runs| {
        let mut server = Server::start(&model(&[run_of([task("main")]), serve.clone()]), json!({"k": 1}));
        (0..runs).for_each(|n| server.send("M", json!({"k": 1, "note": format!("{n:060}")})));
        server.restart();
        server.complete(0);
        assert_eq!(server.record()["waiting"], json!(["work"]));
        (0..runs).for_each(|n| server.complete(n));
        assert_eq!(server.record()["completed"]["work"], runs);
        server.assert_finished_without_a_log();
        server.written
    });
    assert!(large < small * 5, "{small} bytes, then {large}");
}

#[test]
fn a_step_does_not_write_a_large_variable_again_whether_it_is_at_the_top_or_local() {
    let wait = line([start("s"), catch("on").awaits("M").output("a", "note"), node("task", "t"), at("on")]);
    let bpmn = model(&[run_of([scope("inner", &[wait]).input("copy", "document")])]);
    let document = "x".repeat(200_000);
    let mut server = Server::start(&bpmn, json!({"k": 1, "document": document}));
    server.written = 0;
    for length in [5, 900, 1, 30, 2] {
        server.send("M", json!({"k": 1, "note": "n".repeat(length)}));
        assert_eq!(server.record()["variables"], json!({"k": 1, "a": "n".repeat(length), "document": document}));
        server.restart();
    }
    assert!(server.written < 20_000, "{}", server.written);
}

fn open_jobs(server: &Server, reader: &mut dyn Reader) -> Result<Option<usize>, Fault> {
    let count = |instance: &Instance| instance.jobs().count();
    let (catalog, settings) = (server.partition.catalog(), Settings::default());
    partition::dry_run(reader, catalog, &settings, START, |turn| turn.state.instance(1).map(count))
}

#[test]
fn a_reader_that_the_writer_overtakes_gets_the_newer_instance() {
    let mut server = each(300, false);
    let mut old = server.stored(&names::instance(1));
    (0..100).for_each(|n| server.complete(n));
    assert!(server.stored(&names::instance_log(1, 0)).is_none());
    // As if the writer had committed right after the first read of the instance.
    let overtaken = |reads: &Reads, found: &mut Found| {
        if reads.records == [names::instance(1)] && old.is_some() {
            found.records = vec![old.take()];
        }
    };
    assert_eq!(open_jobs(&server, &mut Hooked::after_read(&server.store, overtaken)).unwrap(), Some(200));
    assert!(old.is_none());
}

#[test]
fn a_query_takes_over_a_large_instance_from_the_one_before_until_it_changes() {
    let (mut server, mut reusable) = (each(300, false), None);
    let mut jobs_and_reads_of_the_log = |server: &Server| {
        let mut reads_log = false;
        let note =
            |reads: &Reads, _: &mut Found| reads_log |= reads.records.iter().any(|key| key.space == Space::InstanceLog);
        let (mut reader, catalog) = (Hooked::after_read(&server.store, note), server.partition.catalog());
        let jobs = partition::dry_run(&mut reader, catalog, &Settings::default(), START, |turn| {
            turn.state.reuse(reusable.take());
            let jobs = turn.state.instance(1).unwrap().jobs().count();
            reusable = turn.state.take_reusable();
            jobs
        });
        drop(reader);
        (jobs.unwrap(), reads_log)
    };
    for done in 0..3 {
        assert_eq!([(); 2].map(|()| jobs_and_reads_of_the_log(&server)), [(300 - done, true), (300 - done, false)]);
        server.complete(done);
    }
}

#[test]
fn a_missing_segment_is_a_fault_that_names_the_instance() {
    let mut server = each(300, false);
    server.complete(0);
    server.store.apply(&Writes { records: vec![(names::instance_log(1, 1), None)], ..Writes::default() });
    let fault = open_jobs(&server, &mut server.store.clone()).unwrap_err().to_string();
    assert!(fault.contains("instance 1 is damaged: a part of its log is missing"), "{fault}");
}
