use crate::support::{Amqp, Process, Redis, Scratch, amqp_url, correlay};
use serde_json::Value;
use std::process::Command;

fn bench(redis: &Redis, arguments: &str) -> Command {
    let mut command = correlay();
    command.arg("bench").args(arguments.split(' ')).args(["--amqp", &amqp_url(), "--redis", &redis.url()]);
    command
}

fn keys(redis: &Redis) -> Vec<String> {
    redis.call(&["KEYS", "*"])
}

fn measured(arguments: &str) -> String {
    let redis = Redis::start();
    let output = bench(&redis, arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(keys(&redis), [""; 0]);
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_workload_has_the_outcomes_that_it_expects() {
    // An unoptimised build takes most of a minute to load the models of the two that are left out.
    let mut names: Vec<&str> = correlay::bench::WORKLOADS.iter().map(|workload| workload.name).collect();
    names.retain(|name| crate::depth::by_depth(!["processes", "constants"].contains(name), true));
    let output =
        measured(&format!("{} --count 30 --waiting 70 --json", crate::depth::by_depth(&*names.join(" "), "all")));
    let results: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(results.len(), names.len());
    let count = |name: &str| &results.iter().find(|result| result["workload"] == name).unwrap()["count"];
    assert_eq!([count("tags"), count("early"), count("broadcast")], [30, 60, 70]);
    assert_eq!(results[0]["ratio"], 1.0);
}

#[test]
fn a_live_run_is_shown_as_a_table() {
    let table = measured("jobs --live --count 1200");
    let row: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row[..2], ["jobs", "1,200"], "{table}");
}

#[test]
fn ctrl_c_removes_the_namespace() {
    let (redis, folder) = (Redis::start(), Scratch::default());
    let mut running = Process::spawn(bench(&redis, "--count 1000000").env("TMPDIR", &*folder), folder.join("log"));
    running.until("a worker has run", |_| !keys(&redis).is_empty());
    let namespace = keys(&redis)[0][1..].split(':').next().unwrap().to_owned();
    let (amqp, inbox) = (Amqp::connect(&amqp_url()), format!("{namespace}.inbox"));
    running.until("orders are queued", |_| amqp.inspect(&inbox).is_some_and(|inbox| inbox.message_count() > 0));
    running.signal("INT");
    assert_eq!(running.wait().code(), Some(1));
    assert!(running.log().contains("interrupted"));
    assert_eq!(keys(&redis), [""; 0]);
    assert!(amqp.inspect(&inbox).is_none() && amqp.inspect(&format!("{namespace}.dead")).is_none());
    assert!(!folder.join(namespace).exists());
}

#[test]
fn without_servers_it_says_what_it_needs() {
    let output = correlay().arg("bench").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("give --amqp and --redis"));
}
