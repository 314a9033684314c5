//! Past each limit in `docs/limits.md` that needs no server, the binary refuses in words that name the limit, and does
//! so within a cap on its memory and time. `tests/servers/api/limits.rs` has those of the server.
//!
//! Two take an unoptimised build half a minute each, and are left out: a million events of YAML, and the chain of thrown
//! messages, which `engine/flow.rs` goes past with a lower setting.

use crate::{cap::cap, support::model};
use std::{
    fs,
    process::{Command, Output},
};

const CHECK: &[&str] = &["check", "."];
const RUN: &[&str] = &["run", ".", "--input", "steps.jsonl"];
const START: &str = "{\"start\": \"p\"}\n";
const MEBIBYTES: u64 = 512;

fn capped(mebibytes: u64, files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_correlay"));
    command.current_dir(folder.path()).env_clear().args(arguments);
    cap(&mut command, mebibytes, 60).output().unwrap()
}

/// Runs the binary among `files`, and gives all that it printed.
#[track_caller]
fn ends(code: i32, files: &[(&str, &str)], arguments: &[&str], words: &str) -> String {
    let output = capped(MEBIBYTES, files, arguments);
    let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert!(
        output.status.code() == Some(code) && printed.contains(words),
        "{}, {words:?}: {printed:.2000}",
        output.status
    );
    printed
}

/// The process `p`, whose start leads to `t` in `body`.
fn process(body: &str) -> String {
    model(&format!(r#"<process id="p"><startEvent id="s"/>{body} flow(s t)</process>"#))
}

fn extended(kind: &str, extension: &str) -> String {
    process(&format!(r#"<{kind} id="t"><extensionElements>{extension}</extensionElements></{kind}>"#))
}

#[test]
fn the_cap_ends_a_process_that_needs_more() {
    let output = capped(48, &[("model.bpmn", &process("<task id='t'/>"))], &["run", ".", "--input", "/dev/zero"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("memory"), "{output:?}");
}

#[test]
fn endless_input_is_refused() {
    let files = [("model.bpmn", &*process("<task id='t'/>"))];
    ends(1, &[], &["check", "/dev/zero"], "larger than the limit of 64 MiB");
    ends(1, &files, &["run", ".", "--input", "/dev/zero"], "/dev/zero:1: a line may have 64 MiB");
    ends(1, &[], &["publish", "--input", "/dev/zero"], "/dev/zero:1: a line may have 32 MiB");
    ends(2, &[], &["publish", "M", "--payload", "@/dev/zero"], "larger than the limit of 8 MiB");
}

#[test]
fn a_message_past_a_limit_is_dead() {
    let (text, files) = (|bytes| format!("\"{}\"", "x".repeat(bytes)), process("<task id='t'/>"));
    for (field, value, words) in [
        ("payload", text(8 << 20), "the limit is 8388608"),
        ("payload", "[".repeat(129) + &"]".repeat(129), "128 levels"),
        ("id", text(4097), "`id` has 4097 bytes, and the limit is 4096"),
        ("key", text((1 << 20) + 1), "the limit is 1048576"),
        ("headers", format!("{{\"a\": {}}}", text(1 << 20)), "`headers` has"),
    ] {
        let step = format!(r#"{{"message": "start.p", "{field}": {value}}}"#);
        let printed = ends(0, &[("model.bpmn", &files), ("steps.jsonl", &step)], RUN, words);
        assert!(printed.contains("too-large") && printed.len() < 10_000, "{printed:.500}");
    }
    let longest = format!(r#"{{"message": "start.p", "id": {}}}"#, text(4096));
    ends(0, &[("model.bpmn", &files), ("steps.jsonl", &longest)], RUN, "started");
}

#[test]
fn a_model_past_a_limit_is_refused() {
    let typed = format!(r#"<itemDefinition id="i" structureRef="{}number{}"/>"#, "list&lt;".repeat(33), ">".repeat(33));
    let typed =
        process(r#"<dataObject id="o" itemSubjectRef="i"/><task id="t"/>"#).replace("<process", &(typed + "<process"));
    let mapping =
        format!(r#"<zeebe:ioMapping><zeebe:input source="=1" target="{}"/></zeebe:ioMapping>"#, ["a"; 33].join("."));
    let script = |expression: String| {
        extended("scriptTask", &format!(r#"<zeebe:script expression="={expression}" resultVariable="v"/>"#))
    };
    let around = |body: String| model("BODY").replace("BODY", &body);
    let attributes = |name: &str, count| String::from_iter((0..count).map(|number| format!(" {name}{number}='x'")));
    let redeclaring = format!("<a{}>{}</a>", attributes("xmlns:n", 900), "<b xmlns='y'/>".repeat(100_000));
    for (text, words) in [
        (around(format!("\n\n<a{}/>", attributes("n", 60_000))), "model.bpmn:4: an element may have at most 256"),
        (around(format!("<a{}/>", attributes("xmlns:n", 60_000))), "at most 1000 namespace prefixes"),
        (around(redeclaring), "and 5000000 in scope"),
        (around(String::from_iter((0..65_536).map(|number| format!("<a xmlns='n{number}'/>")))), "65536 namespaces"),
        (around("<a/>".repeat(2_000_000)), "at most 2000000 XML nodes"),
        (around("<a>".repeat(129) + &"</a>".repeat(129)), "may nest at most 128 levels"),
        (around("<a>".repeat(100_000) + &"</a>".repeat(100_000)), "at most 128 levels"),
        (format!(r#"<!DOCTYPE d [<!ENTITY a SYSTEM "other.txt">]>{}"#, around("&a;".into())), "DOCTYPE"),
        (typed, "at most 32 levels"),
        (extended("serviceTask", &mapping), "up to 32 names"),
        (script("1+".repeat(128 << 10) + "1"), "longer than the limit of 256 KiB"),
        (script("(".repeat(201) + "1" + &")".repeat(201)), "past the limit of 200 levels"),
    ] {
        ends(1, &[("model.bpmn", &text)], CHECK, words);
    }
}

#[test]
fn yaml_past_a_limit_is_refused() {
    let tripled: String = (1..20).map(|n| format!(", &a{n} {{except: [*a{0}, *a{0}, *a{0}]}}", n - 1)).collect();
    let cases = [
        (format!("except: {}[]{}", "[{except: ".repeat(40), "}]".repeat(40)), "more than 64 levels"),
        (format!("then: [&a suspend task{}]", ", *a".repeat(50_001)), "more than 50000 aliases"),
        (format!("except: [&a0 {{}}{tripled}]"), "aliases stand for more than 100000"),
    ];
    for (rule, words) in cases {
        let rules = format!("process: p\nrules: [{{on: task-start, task: t, {rule}}}]");
        ends(1, &[("model.bpmn", &process("<serviceTask id='t'/>")), ("p.rules.yaml", &rules)], CHECK, words);
    }
    let rule = "{on: task-start, task: t, when: x, then: *a}";
    let shared = format!("process: p\nrules: [{}, {}]", rule.replace("*a", "&a [remove task]"), [rule; 300].join(", "));
    ends(0, &[("model.bpmn", &process("<serviceTask id='t'/>")), ("p.rules.yaml", &shared)], CHECK, "");
    ends(1, &[("a.sources.yaml", &format!("sources: [{{exchange: {}}}]", "a".repeat(256)))], CHECK, "255 bytes");
}

#[test]
fn a_dropped_file_past_a_limit_is_refused_by_line() {
    for (text, words) in [
        (format!("a,b\nx,y\nx,{}\n", "y".repeat(8 << 20)), "rows.csv:3: the row is larger than the limit of 8 MiB"),
        (format!("a,b\nx,y\nx,y\n{}\n", "x,".repeat(16_384)), "16384 cells"),
        ("\n".repeat(1 << 20) + "a,b\nx,y\n", "the first 1 MiB of the file hold no header"),
        ("title\n".repeat(200) + "a,b\nx,y\n", "rows.csv:202: the row has 2 cells, and the header has 1"),
    ] {
        let files = [("a.sources.yaml", "sources: [{folder: drop, object: A}]"), ("rows.csv", &text)];
        ends(1, &files, &["sources", "preview", ".", "--file", "rows.csv"], words);
    }
}

#[test]
fn an_evaluation_past_a_limit_stops_or_gives_null() {
    for (expression, code, words) in [
        ("some i in 1..9000, j in 1..9000000 satisfies false", 1, "limit of 10000000 steps"),
        (r#"{f: function(a) f(a + a)}.f("ab")"#, 1, "limit of 64 MiB"),
        ("(function(f) f(f))(function(f) f(f))", 1, "limit of 1000 levels"),
        ("for i in 1..500 return [partial[-1]]", 1, "limit of 160 levels"),
        ("10 ** 6145", 1, "just under 1e6145"),
        ("1e6144 * 10", 0, "null"),
        (&format!(r#"number("0.{}")"#, "1".repeat(12_499)), 0, "null"),
        (&format!(r#"matches("a", "{}")"#, "a".repeat((16 << 10) + 1)), 0, "limit of 16 KiB"),
        (r#"matches("a", "((a{1000}){1000}){1000}")"#, 0, "limit of 32 MiB"),
        (&format!(r#"matches("{}", "^(a|aa)+(?=b)\1")"#, "a".repeat(60)), 1, "limit of 100000 times"),
    ] {
        ends(code, &[], &["feel", expression], words);
    }
}

#[test]
fn an_instance_past_a_limit_goes_on_hold() {
    let headers = |key: &str, value: &str| {
        extended(
            "serviceTask",
            &format!(r#"<zeebe:taskHeaders><zeebe:header key="{key}" value="{value}"/></zeebe:taskHeaders>"#),
        )
    };
    let job_type = format!(r#"<zeebe:taskDefinition type='="{}" + string(now())'/>"#, "a".repeat(200));
    let cases = [
        (process("<task id='t'/> flow(t t)"), "too long without waiting"),
        (process("<intermediateCatchEvent id='t'>timer(PT0S)</intermediateCatchEvent> flow(t t)"), "due at once"),
        (extended("callActivity", "<zeebe:calledElement processId='p'/>"), "nested 1000 deep"),
        (process("<scriptTask id='t'>script(v = [v]);</scriptTask> flow(t t)"), "limit of 160 levels"),
        (extended("serviceTask", &job_type), "1 to 200 bytes"),
        (headers(&"a".repeat(256), "a"), "255 bytes a key"),
        (headers("a", &"a".repeat(100_000)), "100000 bytes in all"),
    ];
    for (text, words) in cases {
        let printed = ends(0, &[("model.bpmn", &text), ("steps.jsonl", START)], RUN, words);
        assert!(printed.contains("on hold at t"), "{printed:.2000}");
    }
}

#[test]
fn rules_past_a_limit_no_longer_help() {
    let play = |code, rule: &str, steps: &str, words| {
        let (text, rules) = (process("<serviceTask id='t'/>"), format!("process: p\nrules: [{{task: t, {rule}}}]"));
        ends(
            code,
            &[("model.bpmn", &text), ("p.rules.yaml", &rules), ("steps.jsonl", &[START, steps].concat())],
            RUN,
            words,
        )
    };
    play(0, "on: task-start, then: [compensate p]", "", "exceptions are nested 8 deep");
    // The failure on line 102 counts, so the job waits for its next attempt.
    play(1, "on: task-abort, then: [restart task]", &"{\"fail\": \"t\"}\n".repeat(102), "steps.jsonl:103: no job");
}

#[test]
fn an_option_past_its_limit_is_refused() {
    ends(2, &[], &["resize", "257"], "1..=256");
    ends(1, &[], &["resize", "2", "--namespace", &"a".repeat(101)], "1 to 100 letters");
    ends(2, &[], &["serve", ".", "--batch", "10001"], "1..=10000");
    ends(2, &[], &["serve", ".", "--ttl", "P99999999999D"], "is not an ISO 8601 duration");
}

#[test]
fn a_hundred_warnings_are_shown_and_all_are_counted() {
    let idle = model(r#"<process id="p" isExecutable="false"/>"#);
    let names = Vec::from_iter((0..101).map(|number| format!("{number}.bpmn")));
    let sound = process("<endEvent id='t'/>");
    let files = names.iter().map(|name| (name.as_str(), idle.as_str()));
    let files = Vec::from_iter(files.chain([("sound.bpmn", sound.as_str())]));
    assert_eq!(ends(0, &files, CHECK, "with 101 warnings").matches("warning: ").count(), 100);
}
