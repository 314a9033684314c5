//! The exception service. Scenarios are played twice, the second time with a restart after every step.

mod actions;
mod kinds;
mod loading;

use crate::{engine::notation::*, support::play_files};
use serde_json::Value;

/// `p` packs, with a deadline, and then waits for `M`; beside that it can take `Change`. `helper` and `other` have one task.
fn shop() -> String {
    let change = start("change").awaits("Change").non_interrupting();
    file(&[
        process(
            "p",
            &[
                line([start("s"), task("pack").with("correlay:deadline", "PT1H"), catch("c").awaits("M"), end("e")]),
                handler("h", &[line([change, script("apply", "total", "Change.total")])]),
            ],
        ),
        process("helper", &[run_of([task("review")])]).replace(r#"tags="k""#, r#"tags='"helper"'"#),
        process("other", &[run_of([task("audit")])]).replace(r#" correlay:tags="k""#, ""),
    ])
}

/// Starts `p` with the tag 1 and a total of 100, under these top-level rules, and plays the steps.
fn ruled(rules: &[&str], steps: &str) -> Vec<Value> {
    let steps = format!("{}\n{steps}", r#"{"start": "p", "variables": {"k": 1, "total": 100}}"#);
    play_files(&[("shop.bpmn", &shop()), ("shop.rules.yaml", &rule_file(rules))], &steps, Default::default())
}

/// Each rule stands on a line of its own, the first on line 3.
fn rule_file(rules: &[&str]) -> String {
    rules.iter().fold("process: p\nrules:\n".into(), |text, rule| format!("{text}  - {{{rule}}}\n"))
}

#[test]
fn the_example_meets_its_own_expectations() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/exceptions");
    let output = crate::support::correlay(&folder, &["run", ".", "--input", "scenario.jsonl"]);
    assert!(output.status.success(), "{output:?}");
}
