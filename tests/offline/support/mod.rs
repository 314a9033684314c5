//! Builds models from a few lines of XML, and plays scenarios on them.

mod driver;

pub use driver::Driver;

use correlay::{
    files::SourceFile,
    partition::Settings,
    scenario::{self, JsonLines, Options},
};
use regex::Regex;
use serde_json::Value;
use std::{
    collections::BTreeSet,
    path::Path,
    process::{Command, Output},
    sync::{Arc, LazyLock},
};

/// 2030-01-01T00:00:00Z.
pub const START: i64 = 1_893_456_000_000;

/// A BPMN file around `body`, in which `c:` and `zeebe:` are declared, and with these short forms:
///
/// - `flow(a b c)` is the sequence flows from `a` to `b` to `c`;
/// - `message(Name)` is a message event definition, and the message is declared unless `body` does so;
/// - `timer(PT1M)` is a timer event definition with a duration;
/// - `script(name = expression);` is a script task's extension.
pub fn model(body: &str) -> String {
    static SHORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(flow|message|timer)\(([\w .-]+)\)|\bscript\((\w+) = (.*?)\);").unwrap());
    let (mut flows, mut messages) = (0, BTreeSet::new());
    let body = SHORT.replace_all(body, |found: &regex::Captures| {
        match (found.get(1).map(|kind| kind.as_str()), found.get(2)) {
            (Some("flow"), Some(ids)) => {
                let ids: Vec<&str> = ids.as_str().split(' ').collect();
                let flow = |pair: &[&str]| {
                    flows += 1;
                    format!(r#"<sequenceFlow id="f{flows}" sourceRef="{}" targetRef="{}"/>"#, pair[0], pair[1])
                };
                ids.windows(2).map(flow).collect()
            }
            (Some("message"), Some(name)) => {
                messages.insert(name.as_str().to_string());
                format!(r#"<messageEventDefinition messageRef="{}"/>"#, name.as_str())
            }
            (_, Some(length)) => {
                format!("<timerEventDefinition><timeDuration>{}</timeDuration></timerEventDefinition>", length.as_str())
            }
            _ => format!(
                "<extensionElements><zeebe:script expression='={}' resultVariable='{}'/></extensionElements>",
                &found[4], &found[3]
            ),
        }
    });
    let undeclared = messages.iter().filter(|name| !body.contains(&format!(r#"<message id="{name}""#)));
    let messages: String = undeclared.map(|name| format!(r#"<message id="{name}" name="{name}"/>"#)).collect();
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:c="urn:correlay:bpmn:1"
 xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" id="definitions" targetNamespace="urn:test">{body}{messages}</definitions>"#
    )
}

pub fn file(name: &str, text: &str) -> Arc<SourceFile> {
    Arc::new(SourceFile { name: name.into(), text: text.into() })
}

/// Plays `steps` on `model(body)`. See [`play_files`].
#[track_caller]
pub fn play(body: &str, steps: &str) -> Vec<Value> {
    play_files(&[("model.bpmn", &model(body))], steps, Settings::default())
}

/// Plays a scenario, whose `expect` steps must hold, and gives its records. Files whose names begin with `later` are
/// not deployed, but lie beside the scenario.
///
/// It is played twice: once as `correlay run` does, and once with all state stored and reloaded after every step.
#[track_caller]
pub fn play_files(files: &[(&str, &str)], steps: &str, settings: Settings) -> Vec<Value> {
    try_play(files, steps, settings).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn try_play(files: &[(&str, &str)], steps: &str, settings: Settings) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    let (later, first): (Vec<_>, Vec<_>) = files.iter().partition(|(name, _)| name.starts_with("later"));
    later.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let [plain, reloaded] = [false, true].map(|reload| {
        let models = first.iter().map(|(name, text)| file(name, text)).collect();
        let (options, mut out) = (Options { now: START, settings: settings.clone(), reload }, Vec::new());
        scenario::play(models, &folder.path().join("steps.jsonl"), steps.as_bytes(), &options, &mut JsonLines(&mut out))
            .map(|()| String::from_utf8(out).unwrap())
            .map_err(|error| error.to_string())
    });
    assert_eq!(plain, reloaded, "reloading after every step changed the result");
    Ok(plain?.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

/// The outcomes of the messages with this id, in order, as `delivered` or `dead:expired`.
pub fn outcomes(records: &[Value], id: &str) -> Vec<String> {
    let outcome = |record: &Value| match (record["outcome"].as_str().unwrap(), record["reason"].as_str()) {
        (outcome, Some(reason)) => format!("{outcome}:{reason}"),
        (outcome, None) => outcome.to_string(),
    };
    records.iter().filter(|record| record["record"] == "message" && record["id"] == id).map(outcome).collect()
}

/// One field of every record of a kind (`instance` or `sent`), by a JSON pointer.
pub fn column(records: &[Value], kind: &str, pointer: &str) -> Value {
    records
        .iter()
        .filter(|record| record["record"] == kind)
        .map(|record| record.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

/// Runs the binary in `folder`.
pub fn correlay(folder: &Path, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_correlay")).current_dir(folder).args(args).output().unwrap()
}
