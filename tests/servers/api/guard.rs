use super::{Desk, MODELS, assert_contains, close};
use crate::support::{Worker, eventually};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

#[test]
fn another_address_than_loopback_needs_a_token() {
    let mut worker = Worker::spawn([MODELS, "--listen", "0.0.0.0:0"], &[]);
    assert!(!worker.process.wait().success());
    assert_contains(&worker.log(), "CORRELAY_TOKEN");
}

#[test]
fn with_a_token_all_but_the_probes_need_it() {
    let desk = Desk::in_a_file(&["--token", "s3cret", "--log", "debug"]);
    let with = |authorization: &str| desk.send("GET", "/monitor", &[("authorization", authorization)], "").status;
    for path in ["/monitor", "/metrics", "/openapi.json", "/nowhere"] {
        desk.ask(path).fails(401, "token");
    }
    assert_eq!([desk.ask("/healthz").status, desk.ask("/readyz").status], [200, 200]);
    assert_eq!([with("Bearer s3cre"), with("Bearer s3cret")], [401, 200]);
    assert_eq!(with(&format!("Basic {}", BASE64_STANDARD.encode("anyone:s3cret"))), 200);
    desk.refuses("status", "CORRELAY_TOKEN");
    desk.says("status --token s3cret", "running");
    assert!(!desk.worker.log().contains("s3cret"));
}

#[test]
fn past_the_rate_messages_and_other_requests_are_each_told_to_wait() {
    let desk = Desk::in_a_file(&["--rate-limit", "1"]);
    desk.publish((0..1000).map(close).collect());
    let refused = desk.post("/messages", close(1000));
    refused.fails(429, "--rate-limit of 1;");
    assert!((2..=1000).contains(&refused.header("retry-after").unwrap().parse().unwrap()));
    assert_eq!(desk.get("/monitor")["received"], 1000);
    eventually("a look is refused", || desk.ask("/monitor").status == 429);
    assert_eq!(desk.ask("/readyz").status, 200);
    desk.says("status", "1000 buffered");
}

#[test]
fn wrong_tokens_are_slowed_and_the_right_one_still_gets_in() {
    let desk = Desk::in_a_file(&["--token", "s3cret"]);
    let with = |secret: &str| desk.send("GET", "/processes", &[("authorization", &format!("Bearer {secret}"))], "");
    let (is_slowed, is_done) = (AtomicBool::new(false), AtomicBool::new(false));
    let statuses = thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                eventually("the right token has been tried", || {
                    let answer = with("wrong");
                    assert_contains(&answer.text, "unauthorized");
                    is_slowed.fetch_or(answer.status == 429 && answer.header("retry-after").is_some(), SeqCst);
                    is_done.load(SeqCst)
                })
            });
        }
        eventually("guesses are slowed", || is_slowed.load(SeqCst));
        let statuses = [(); 3].map(|()| with("s3cret").status);
        is_done.store(true, SeqCst);
        statuses
    });
    assert_eq!(statuses, [200; 3]);
}

#[test]
fn a_page_from_another_site_cannot_drive_it() {
    let desk = Desk::in_a_file(&[]);
    let post = |headers: &[(&str, &str)]| desk.send("POST", "/messages", headers, close(1).to_string()).status;
    assert_eq!(post(&[("origin", "https://other.example")]), 403);
    assert_eq!(post(&[("origin", "null")]), 403);
    assert_eq!(post(&[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "document")]), 403);
    assert_eq!(post(&[("host", "other.example"), ("origin", "http://other.example")]), 403);
    assert_eq!(desk.get("/monitor")["received"], 0);
    assert_eq!(post(&[("origin", &desk.worker.url(""))]), 200);
    assert_eq!(post(&[("host", "localhost:1")]), 200);
    let link = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    assert_eq!(desk.send("GET", "/monitor", &link, "").status, 200);
}

#[test]
fn the_document_explains_each_query_and_defines_all_that_it_refers_to() {
    let answer = Desk::in_a_file(&[]).ask("/openapi.json");
    let document = answer.json(200);
    assert!(document["paths"]["/messages"]["post"]["responses"]["429"].is_object());
    let operations =
        document["paths"].as_object().unwrap().values().flat_map(|path| path.as_object().unwrap().values());
    for parameter in operations.filter_map(|operation| operation["parameters"].as_array()).flatten() {
        assert!(parameter["in"] != "query" || parameter["description"].is_string(), "{parameter}");
    }
    for reference in answer.text.split("\"$ref\": \"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}
