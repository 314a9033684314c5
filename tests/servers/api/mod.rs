//! The HTTP API and the commands, against a running server without a broker.

/// Makes a test on each store of every function that takes a [`Desk`].
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn in_a_file() {
                super::$test(super::Desk::in_a_file(&[]));
            }

            #[test]
            fn in_redis() {
                super::$test(super::Desk::in_redis(&crate::support::namespace()));
            }
        }
    )*};
}

mod bounds;
mod commands;
mod doubted;
mod guard;
mod instances;
mod limits;
mod messages;
mod queues;
mod scheduler;
mod schema;
mod terminal;
mod workers;

use crate::support::{Worker, correlay, redis_url};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

const MODELS: &str = "tests/servers/api";
const TICKET: &str = include_str!("ticket.bpmn");

/// A server that runs `ticket.bpmn`.
struct Desk {
    worker: Worker,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Answer {
    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or(Value::Null)
    }

    #[track_caller]
    fn fails(&self, status: u16, words: &str) {
        assert_contains(self.json(status)["error"].as_str().unwrap(), words);
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

impl Desk {
    fn in_a_file(options: &[&str]) -> Self {
        Self { worker: Worker::serve([&[MODELS], options].concat()) }
    }

    fn in_redis(namespace: &str) -> Self {
        Self { worker: Worker::serve([MODELS, "--redis", &redis_url(), "--namespace", namespace]) }
    }

    fn try_send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Answer, ureq::Error> {
        send(&self.worker.url(path), method, headers, body)
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        let answer = self.try_send(method, path, headers, body.as_ref());
        answer.unwrap_or_else(|error| panic!("{method} {path}: {error}\n{}", self.worker.log()))
    }

    #[track_caller]
    fn ask(&self, path: &str) -> Answer {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.ask(path).json(200)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, &[], body.to_string())
    }

    #[track_caller]
    fn publish(&self, step: Value) -> Value {
        self.post("/messages", step).json(200)
    }

    /// Starts a ticket, and gives the instance's id.
    #[track_caller]
    fn open(&self, variables: Value) -> String {
        let started = self.post("/processes/ticket/instances", json!({"variables": variables})).json(201);
        started["id"].as_str().unwrap().into()
    }

    /// Starts tickets with these numbers, in one batch.
    #[track_caller]
    fn open_all(&self, numbers: impl Iterator<Item = u64>, urgent: Value) {
        self.publish(
            numbers.map(|n| json!({"message": "start.ticket", "payload": {"n": n, "urgent": urgent}})).collect(),
        );
    }

    /// Every item of a list, by its links.
    #[track_caller]
    fn walk(&self, path: &str) -> Value {
        let (mut items, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next {
            let page = self.ask(&path);
            items.extend(page.json(200).as_array().unwrap().iter().cloned());
            next = page.header("link").map(|link| link[1..link.find('>').unwrap()].to_owned());
        }
        items.into()
    }

    /// Whether the command succeeded, and all that it printed. `'` quotes a word.
    fn try_command(&self, line: &str) -> (bool, String) {
        let parts = line.split('\'').enumerate();
        let words =
            parts.flat_map(|(place, part)| if place % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
        let output = correlay().args(words).env("CORRELAY_SERVER", self.worker.url("")).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn says(&self, line: &str, words: &str) -> String {
        let (succeeded, text) = self.try_command(line);
        assert!(succeeded, "correlay {line}\n{text}");
        assert_contains(&text, words);
        text
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &str) {
        let (succeeded, text) = self.try_command(line);
        assert!(!succeeded, "correlay {line}\n{text}");
        assert_contains(&text, words);
    }
}

fn send(url: &str, method: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Answer, ureq::Error> {
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let (head, mut body) = agent.run(request.body(body)?)?.into_parts();
    Ok(Answer { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string()? })
}

fn close(n: u64) -> Value {
    json!({"message": "Close", "id": format!("close-{n}"), "payload": {"n": n, "by": "owner"}})
}

/// One field of each item, by a JSON pointer.
fn column(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
