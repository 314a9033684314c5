//! Builds models from a few lines of XML, and plays scenarios on them.

mod driver;
mod hooked;
pub mod mutation;
mod notation;
pub mod world;

pub use driver::Driver;
pub use hooked::Hooked;
pub use notation::model;

use correlay::{
    files::SourceFile,
    partition::{Input, Settings},
    scenario::{self, JsonLines, Options},
};
use serde_json::{Value, json};
use std::{
    path::Path,
    process::{Command, Output},
    sync::Arc,
};

/// 2030-01-01T00:00:00Z.
pub const START: i64 = 1_893_456_000_000;

pub fn file(name: &str, text: &str) -> Arc<SourceFile> {
    Arc::new(SourceFile::new(name, text))
}

/// A message as the inbox brings it.
pub fn input(name: &str, payload: Value) -> Input {
    scenario::message_step(&json!({"message": name, "payload": payload}).to_string()).unwrap()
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
