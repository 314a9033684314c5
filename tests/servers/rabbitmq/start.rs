//! What `serve` says when it cannot start.

use super::ORDER;
use crate::support::{Port, System, Worker, amqp_url, correlay, eventually, namespace, redis_url};

#[track_caller]
fn refusal(arguments: &[&str]) -> String {
    let mut worker = Worker::spawn([ORDER, "--start-timeout", "PT0S"].iter().chain(arguments), &[]);
    assert_eq!(worker.process.wait().code(), Some(1), "{}", worker.log());
    assert!(!worker.log().contains("s3cret"), "{}", worker.log());
    worker.log()
}

#[test]
fn a_wrong_url_is_named_without_its_password() {
    let closed = Port::free();
    let broker = amqp_url();
    let host = broker.rsplit_once('@').map_or(broker.trim_start_matches("amqp://"), |(_, host)| host);
    let redis = redis_url();
    for (option, url, expected) in [
        ("--amqp", "rabbit://app:s3cret@localhost".into(), "amqp://USER:PASSWORD@HOST".to_string()),
        ("--amqp", format!("amqp://app:s3cret@127.0.0.1:{closed}"), format!("127.0.0.1:{closed} cannot be reached")),
        ("--amqp", format!("amqp://app:s3cret@{host}"), "refuses `app`".into()),
        ("--amqp", redis.replace("redis://", "amqp://app:s3cret@"), "cannot be reached".into()),
        ("--redis", format!("redis://:s3cret@127.0.0.1:{closed}"), format!("127.0.0.1:{closed}")),
    ] {
        let log = refusal(&[option, &url, "--namespace", &namespace()]);
        assert!(log.contains(&expected), "{expected}: {log}");
    }
}

#[test]
fn a_namespace_that_cannot_be_a_name_is_refused() {
    for namespace in ["../up", "a{b}", "amq", ""] {
        assert!(refusal(&["--namespace", namespace]).contains("namespace"));
    }
}

#[test]
fn the_next_node_is_used_when_one_is_down() {
    let nodes = format!("amqp://127.0.0.1:{},{}", Port::free(), amqp_url());
    Worker::spawn([ORDER, "--amqp", &nodes, "--namespace", &namespace()], &[]).await_log("connected to the broker");
}

#[test]
fn with_a_broker_the_lists_of_jobs_and_sent_messages_say_where_these_are() {
    let system = System::shared();
    let worker = system.serve([ORDER]);
    eventually("the worker listens", || worker.log().contains("listening on"));
    for command in [&["jobs", "list"][..], &["jobs", "complete", "ship"], &["sent"]] {
        let output = correlay().args(command).env("CORRELAY_SERVER", worker.url("")).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains("this server has a broker"), "{command:?}: {said}");
    }
}
