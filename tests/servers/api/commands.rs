use super::{Desk, TICKET, close};
use crate::support::{Port, Scratch, correlay};
use serde_json::{Value, json};
use std::fs;

on_both_stores! {
    messages_are_published_explained_and_retried,
    instances_are_shown_and_changed,
    jobs_are_answered_and_switches_are_thrown,
}

fn messages_are_published_explained_and_retried(desk: Desk) {
    desk.says(r#"start ticket --variables '{"n": 1, "urgent": false}'"#, "await_close");
    desk.says(r#"publish Close --id m --payload '{"n": 1, "by": 12345678901234567890.5}'"#, "is buffered");
    desk.says("why m", "Filter 3 in instance 1");
    desk.says("why --tag 'Ticket 1'", "instance 1 of ticket carries");
    desk.says(r#"why --dry-run Close --payload '{"n": 1, "by": "owner"}'"#, "would be delivered");
    desk.refuses("why 2", "'#2'");
    desk.says("why '#2' --json", r#""id":"m""#);
    desk.says("buffer", "12345678901234567890.5");
    desk.says("buffer --json --tag 'Ticket 1'", "12345678901234567890.5");
    desk.says(r#"request Ask --payload '{"n": 1}'"#, r#"Told {"n":1}"#);
    desk.refuses(r#"request Ask --wait 0 --payload '{"n": 2}'"#, "no reply");

    let folder = Scratch::default();
    let input = folder.join("steps.jsonl");
    fs::write(&input, format!("\u{feff}{}\r\n\r\n{}\r\n{{\"advance\": \"P1D\"}}\r\n", close(1), close(1))).unwrap();
    desk.refuses(&format!("publish --input '{}'", input.display()), "steps.jsonl:4: expected a message");
    desk.says("journal --outcome duplicate", "close-1");
    desk.says("sent --name Closed", r#"{"n":1}"#);
    desk.says("sent --after 1000", "There are none");
    desk.says("publish Close --key k --ttl PT5M --header from=desk --payload '{\"n\": 9}'", "is buffered");
    desk.says("buffer --json --tag 'Ticket 9'", r#""headers":{"from":"desk"}"#);

    let number = &desk.publish(json!({"message": "\u{1b}[2J\nUnheard"}))["number"];
    assert!(!desk.says("dead list", "unknown-name").contains('\u{1b}'));
    desk.says(&format!("dead show #{number}"), "Unheard");
    desk.refuses(&format!("dead retry {number}"), "is dead (unknown-name)");
    desk.refuses("dead retry --reason unknown-name", "dead again");
    desk.refuses("dead drop", "required");
    desk.says("dead drop --all", "1 message dropped");
    desk.refuses(&format!("dead drop {number}"), "no dead message");
}

fn instances_are_shown_and_changed(desk: Desk) {
    desk.open_all(1..=3, Value::Null);
    desk.says("holds --element triage", "Ticket 3");
    desk.says("instance 1", "triage");
    desk.says(r#"replay 1 --variables '{"urgent": false}'"#, "1 instance replayed");
    desk.says(r#"set --on-hold triage --variables '{"urgent": false}'"#, "2 instances changed");
    desk.says("replay --all", "2 instances replayed");
    desk.says("replay --tag 'Ticket 1'", "0 instances replayed");
    desk.refuses("replay --tag 'Ticket 9'", r#"no running instance carries "Ticket 9""#);
    desk.says("instances --waiting await_close --limit 2", "There are more");
    assert_eq!(desk.says("instances --all --json", "").lines().flat_map(serde_json::from_str::<Value>).count(), 3);

    desk.says("suspend --tag 'Ticket 1'", "1 instance suspended");
    desk.refuses("resume 1 2", "instance 2 is not suspended");
    desk.says("raise fraud 3", "1 instance");
    desk.says("history 3", "exception raised: fraud");
    desk.refuses("cancel", "required");
    desk.says("cancel --state suspended --dry-run", "1 instance would be cancelled");
    desk.says("cancel 3", "1 instance cancelled");
    assert!(desk.try_command("cancel 3").1.starts_with("instance 3 is terminated"));

    let folder = Scratch::default();
    let model = format!(r#"<?xml version="1.0" encoding="UTF-16"?>{}"#, TICKET.replace("await_close", "await_end"));
    let wide: Vec<u8> = format!("\u{feff}{model}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.join("ticket.bpmn"), wide).unwrap();
    desk.says(&format!("deploy '{}'", folder.display()), "ticket is deployed as version 2");
    desk.says("deploy tests/servers/api/ticket.rules.yaml", "apply");
    desk.refuses("migrate --process ticket --dry-run", "await_close");
    desk.says("migrate --process ticket --map await_close=await_end", "2 instances migrated");
    desk.says("processes", "ticket");
    desk.says("processes ticket", "await_end");
}

fn jobs_are_answered_and_switches_are_thrown(desk: Desk) {
    desk.open_all(1..=4, json!(true));
    desk.says("scheduler pause", "the scheduler is paused");
    desk.says("jobs list --type work", "job-4-");
    desk.says("jobs fetch work --json", r#""instance":"1""#);
    desk.says(r#"jobs complete work --variables '{"done": true}'"#, "job-1-");
    desk.says("jobs fail work --reason jammed", "job-2-");
    desk.says("jobs unavailable work", "job-3-");
    desk.says("jobs error work --code no", "job-4-");
    desk.refuses("jobs complete work", "no job");
    desk.says("schedule", "job failed: jammed");
    desk.says("schedule --starts", "There are none");
    desk.says("intake pause", "the intake is paused");
    desk.refuses("publish Close", "paused");
    desk.says("status", "PAUSED");
    desk.says("intake resume --json", r#"{"intake_paused":false}"#);
    desk.says("status --json", r#""scheduler_paused":true"#);
    desk.says("scheduler resume", "the scheduler is running");
}

#[test]
fn without_a_server_a_command_says_how_to_get_one() {
    let output = correlay().args(["status", "--server", &format!("127.0.0.1:{}", Port::free())]).output().unwrap();
    super::assert_contains(&String::from_utf8_lossy(&output.stderr), "correlay serve");
}

#[test]
fn a_shell_learns_the_commands() {
    let output = correlay().args(["completions", "bash"]).output().unwrap();
    super::assert_contains(&String::from_utf8_lossy(&output.stdout), "--dry-run");
}
