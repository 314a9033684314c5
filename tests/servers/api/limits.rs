//! Past each of the server's limits in `docs/limits.md`. Every worker of these tests has its memory and time capped.

use super::{Desk, MODELS, assert_contains, close, column};
use crate::support::{Port, Process, Scratch, Worker, correlay, eventually};
use serde_json::json;
use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Command,
    time::Duration,
};

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n";

impl Desk {
    /// Opens a connection, and sends the head of a request, or as much as is taken of it.
    fn begin(&self, head: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.worker.port.number)).unwrap();
        let _ = stream.write_all(format!("{head}\r\n").as_bytes());
        stream
    }

    fn begin_a_body(&self, length: usize) -> TcpStream {
        self.begin(&format!("POST /messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n"))
    }
}

fn status(stream: &TcpStream) -> std::io::Result<String> {
    BufReader::new(stream).lines().next().unwrap()
}

#[test]
fn a_request_past_a_limit_is_refused() {
    let desk = Desk::in_a_file(&[]);
    assert_contains(&status(&desk.begin(&format!("{HEALTH}long: {}\r\n", "x".repeat(129 << 10)))).unwrap(), "431");
    assert_contains(&status(&desk.begin_a_body((64 << 20) + 1)).unwrap(), "413");
    desk.ask("/instances?limit=1001").fails(400, "from 1 to 1000");
    desk.ask("/sent?wait=61").fails(400, "60 seconds at most");
    let form = [("content-type", "application/x-www-form-urlencoded")];
    let answer = desk.send("POST", "/ui/feel", &form, vec![b'x'; (16 << 20) + 1]);
    assert!(answer.status == 413 && answer.text.contains("16 MiB"), "{answer:?}");
}

#[test]
fn bodies_past_their_budget_are_refused_and_not_held() {
    let desk = Desk::in_a_file(&[]);
    // Five of these cannot all be held, so one is refused, perhaps while it is still being written.
    let nearly_all = vec![b' '; (64 << 20) - 1];
    let stalled: Vec<_> = (0..5).map(|_| desk.begin_a_body(64 << 20)).collect();
    for mut stream in &stalled {
        let _ = stream.write_all(&nearly_all);
        stream.set_nonblocking(true).unwrap();
    }
    eventually("one is refused", || {
        stalled.iter().any(|stream| {
            let mut head = [0; 12];
            stream.peek(&mut head).is_ok() && head.ends_with(b"429")
        })
    });
    drop(stalled);
    eventually("it has room again", || desk.post("/messages", close(1)).status == 200);
}

#[test]
fn past_the_requests_one_is_refused_and_past_the_connections_one_waits() {
    assert!(rlimit::increase_nofile_limit(8192).unwrap() >= 8192, "this test needs `ulimit -Hn 8192`");
    let desk = Desk::in_a_file(&[]);
    let mut open: Vec<_> = (0..2048).map(|_| desk.begin_a_body(1)).collect();
    eventually("no more requests are taken", || {
        // The look before may have taken the place of one of those.
        open.push(desk.begin_a_body(1));
        desk.ask("/processes").text.contains("2048 requests are under way")
    });
    open.extend((0..2048).map(|_| desk.begin(HEALTH)));
    let waiting = desk.begin(HEALTH);
    waiting.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    assert!(status(&waiting).is_err());
    drop(open);
    waiting.set_read_timeout(None).unwrap();
    assert_contains(&status(&waiting).unwrap(), "200");
}

#[test]
fn past_either_limit_of_the_buffer_a_message_is_dead() {
    for option in [["--buffer-limit", "2"], ["--buffer-bytes", "30"]] {
        let records = Desk::in_a_file(&option).publish((1..=3).map(close).collect());
        assert_eq!(column(&records, "/reason"), json!([null, null, "buffer-full"]), "{option:?}");
    }
}

on_both_stores!(huge_names_ids_tags_and_payloads_leave_every_list_small);

fn huge_names_ids_tags_and_payloads_leave_every_list_small(desk: Desk) {
    let huge = "é".repeat(150_000);
    let refused = desk.publish(json!([{"message": huge}, {"message": "Close", "id": huge}]));
    assert_eq!(column(&refused, "/reason"), json!(["too-large", "too-large"]));
    desk.post("/processes/ticket/instances", json!({"id": huge})).fails(409, "the limit is 4096");

    let id = desk.open(json!({"n": huge, "urgent": false}));
    let early = desk.publish(json!({"message": "Close", "payload": {"n": huge, "by": "someone"}}));
    assert_eq!(column(&desk.get("/buffer"), "/payload"), json!([null]));
    assert_eq!(desk.get(&format!("/buffer/{}", early["number"]))["payload"]["n"], huge);
    for path in ["/messages", "/dead", "/ui/messages", "/ui/dead", "/ui/instances", "/ui/buffer"] {
        let answer = desk.ask(path);
        assert!(answer.status == 200 && answer.text.len() < 30_000, "{path} has {} bytes", answer.text.len());
    }
    assert!(desk.says("instances", "é…").len() < 2000);
    assert_eq!(
        desk.publish(json!({"message": "Close", "payload": {"n": huge, "by": "owner"}}))["outcome"],
        "delivered"
    );
    assert_eq!(desk.get(&format!("/instances/{id}"))["state"], "completed");
}

#[test]
fn the_least_and_the_greatest_of_every_option_work() {
    let counts = ["BUFFER_LIMIT", "BUFFER_BYTES", "JOURNAL_LIMIT", "DEAD_LIMIT", "SENT_LIMIT", "FINISHED_LIMIT"];
    let durations = ["TTL", "DUPLICATE_WINDOW", "FINISHED_RETENTION", "START_TIMEOUT"];
    let longest = "P1043497W7304484DT175307616H10518456960M631107417600S";
    for (count, duration, small) in [("0", "PT0S", "0"), ("18446744073709551615", longest, "4294967295")] {
        let settings =
            [&counts.map(|name| (name, count))[..], &durations.map(|name| (name, duration)), &[("RETRIES", small)]];
        let settings =
            Vec::from_iter(settings.concat().into_iter().map(|(name, value)| (format!("CORRELAY_{name}"), value)));
        let settings = Vec::from_iter(settings.iter().map(|(name, value)| (name.as_str(), *value)));
        let mut desk = Desk { worker: Worker::spawn([MODELS, "--partitions", "2"], &settings) };
        desk.worker.await_start();
        desk.open_all(1..=2, json!(true));
        desk.publish(json!([close(1), close(3), {"message": "Typo"}]));
        desk.says("jobs complete work", "is answered");
        desk.says("jobs fail work", "is answered");
        for path in "ui/ ui/buffer ui/schedule ui/messages ui/dead ui/instances metrics sent buffer messages".split(' ')
        {
            assert_eq!(desk.ask(&format!("/{path}")).status, 200, "{path} with {count}");
        }
        assert!(desk.worker.terminate().success() && !desk.worker.log().contains("panicked"), "{}", desk.worker.log());
    }
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let (folder, port) = (Scratch::default(), Port::free());
    let (mut shell, address) = (Command::new("sh"), format!("127.0.0.1:{port}"));
    shell.env_clear().args(["-c", r#"exec "$0" "$@" 2>/dev/full"#]).arg(correlay().get_program());
    shell.args(["serve", MODELS, "--listen", &address, "--data"]).arg(folder.join("data"));
    let mut worker = Process::spawn(&mut shell, folder.join("worker.log"));
    worker.until("it listens", |_| port.is_open());
    assert!(correlay().args(["start", "ticket", "--server", &address]).output().unwrap().status.success());
}

#[test]
fn a_body_that_a_route_does_not_need_costs_neither_the_answer_nor_the_connection() {
    let desk = Desk::in_a_file(&[]);
    let mut stream = desk.begin("POST /dead/drop?all=true HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n");
    // Long enough for an answer that does not wait for the body.
    std::thread::sleep(Duration::from_millis(300));
    stream.write_all(format!("{{}}{HEALTH}connection: close\r\n\r\n").as_bytes()).unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap().matches("HTTP/1.1 200").count(), 2);

    // A client that sends all of its body before it reads still learns why it was refused.
    let mut stream = desk.begin("POST /nowhere HTTP/1.1\r\nhost: localhost\r\ncontent-length: 8000000\r\n");
    stream.write_all(&vec![b' '; 8_000_000]).unwrap();
    assert_contains(&status(&stream).unwrap(), "404");
}
