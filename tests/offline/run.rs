//! `correlay run`, and the reader of scenarios.

use crate::support::{correlay, model, try_play};
use correlay::partition::Settings;
use std::{fs, path::Path};

const MODEL: &str = r#"<process id="p" c:tags="k"><startEvent id="s"/><serviceTask id="pack"/>
<intermediateCatchEvent id="w" c:payloadFilter="n > 1" c:tagFilter="k">message(M)</intermediateCatchEvent>
<endEvent id="e">message(Done)</endEvent>flow(s pack w e)</process>"#;
const STEPS: &str = r#"{"start": "p", "variables": {"k": "é"}}
{"message": "M", "id": "a", "payload": {"k": "é", "n": 2}}
{"complete": "pack"}
"#;

fn run(steps: &[u8], extra: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("my modèl.bpmn"), model(MODEL)).unwrap();
    fs::write(folder.path().join("steps.jsonl"), steps).unwrap();
    let output = correlay(
        folder.path(),
        &[&["run", ".", "--input", "steps.jsonl", "--now", "2030-01-01T00:00:00Z"], extra].concat(),
    );
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_account_says_what_each_filter_said() {
    let (code, out, _) = run(STEPS.as_bytes(), &[]);
    assert_eq!(code, Some(0));
    for part in [
        "Filter 1 `n > 1` gave true on n = 2",
        "sought the tag \"é\"",
        "waits at pack",
        "is now delivered",
        "sent Done {}",
    ] {
        assert!(out.contains(part), "no {part:?} in\n{out}");
    }
}

#[test]
fn a_scenario_reads_the_same_however_it_was_saved() {
    let clean = run(STEPS.as_bytes(), &["--json"]);
    assert!(clean.1.contains(r#""state":"completed""#));
    let windows = format!("\u{feff}\r\n{}\r\n  \r\n", STEPS.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.as_bytes(), &utf16, STEPS.trim_end().as_bytes(), STEPS.replace('\n', "\r").as_bytes()] {
        assert_eq!(run(saved, &["--json"]), clean);
    }
    let (code, _, error) = run(b"\n{\"start\": \"\xe9\"}", &[]);
    assert!(code == Some(1) && error.contains("steps.jsonl:2") && error.contains("UTF-8"), "{error}");
}

#[test]
fn a_bad_step_names_its_line_and_the_way_out() {
    for (step, said) in [
        ("not json", "one JSON object"),
        (r#"{"start": "p",}"#, "trailing comma at column 15"),
        (r#"{"advance": "P9000Y"}"#, "past the year 9999"),
        (r#"{"mesage": "M"}"#, "`message`"),
        (r#"{"message": "M", "paylod": {}}"#, "`payload`"),
        (r#"{"message": "M", "ttl": "soon"}"#, "`ttl`"),
        (r#"{"start": "q"}"#, "no process `q`"),
        (r#"{"start": "p", "variables": [1]}"#, "must be an object"),
        (r#"{"complete": "ship"}"#, "these are: pack"),
        (r#"{"advance": "P999999D", "start": "p"}"#, "two steps"),
        (r#"{"raise": "audit"}"#, "`tag`"),
        (r#"{"deploy": "missing.bpmn"}"#, "missing.bpmn"),
        (r#"{"expect": {}}"#, "expects nothing"),
        (r#"{"expect": {"wating": []}}"#, "`waiting`"),
        (r#"{"expect": {"waiting": ["w"]}}"#, r#"waiting: expected ["w"], found ["pack"]"#),
        (r#"{"expect": {"variables": {"k": 2}}}"#, "variables.k: expected 2, found 1"),
        (r#"{"expect": {"sent": ["Done"]}}"#, r#"sent: expected ["Done"], found []"#),
        (r#"{"expect": {"id": "a", "outcome": "delivered"}}"#, "expected delivered, found dead (unknown-name)"),
    ] {
        let steps = format!(
            "{{\"start\": \"p\", \"variables\": {{\"k\": 1}}}}\n{{\"message\": \"Typo\", \"id\": \"a\"}}\n{step}"
        );
        let folder_free =
            |error: String| error.rsplit_once("steps.jsonl").map_or(error.clone(), |(_, rest)| rest.to_string());
        let error = folder_free(try_play(&[("model.bpmn", &model(MODEL))], &steps, Settings::default()).unwrap_err());
        assert!(error.starts_with(":3: ") && error.contains(said), "{step} gave {error}");
    }
}

#[test]
fn every_example_scenario_holds() {
    let examples = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")).unwrap();
    let folders: Vec<_> =
        examples.map(|entry| entry.unwrap().path()).filter(|path| path.join("scenario.jsonl").exists()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let output = correlay(&folder, &["run", ".", "--input", "scenario.jsonl"]);
        assert!(output.status.success(), "{}: {}", folder.display(), String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_account_shows_a_variable_that_is_nested_deeper_than_a_message_may_be() {
    let deep = format!("{}{}", "[".repeat(127), "]".repeat(127));
    let steps = STEPS.replace(r#""n": 2"#, &format!(r#""n": 2, "deep": {deep}"#));
    let (code, out, error) = run(steps.as_bytes(), &[]);
    assert_eq!(code, Some(0), "{error}");
    assert!(
        out.contains(&format!("   tags: [\"é\"]\n   variables: {{\"M\":{{\"k\": \"é\", \"n\": 2, \"deep\": {deep}}}"))
    );
}

#[test]
fn the_clock_starts_at_a_date_or_a_time_and_advances_by_the_calendar() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model.bpmn"), model(MODEL)).unwrap();
    let steps = r#"{"advance": "P1Y1M"}
{"message": "M", "payload": {"k": 1, "n": 2}}"#;
    fs::write(folder.path().join("steps.jsonl"), steps).unwrap();
    let run_at = |now| correlay(folder.path(), &["run", ".", "--input", "steps.jsonl", "--now", now]);
    for now in ["2030-01-31", "2030-01-31T00:00", "2030-01-31T01:00:00+01:00", "2030-01-31T01:00[Europe/Berlin]"] {
        let out = String::from_utf8(run_at(now).stdout).unwrap();
        assert!(out.contains("buffered until 2031-02-28T01:00:00Z"), "{now}: {out}");
    }
    for now in ["31.01.2030", "2030-01-31T01:00[Nowhere/Else]"] {
        assert!(String::from_utf8(run_at(now).stderr).unwrap().contains("write a date or a time"), "{now}");
    }
}
