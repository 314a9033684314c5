//! What the loader of rule files refuses, and where it points.

use super::{rule_file, shop};
use crate::engine::solo::{Solo, source};
use correlay::exceptions;

/// Each problem as its line, message and help.
fn problems(text: &str) -> Vec<String> {
    let solo = Solo::with(&shop());
    let problems = exceptions::load(&source("shop.rules.yaml", text), &|id| solo.newest(id)).err();
    let problems = problems.into_iter().flat_map(|problems| problems.0);
    problems
        .map(|problem| {
            format!("{}: {} / {}", problem.line(), problem.message, problem.help.clone().unwrap_or_default())
        })
        .collect()
}

#[test]
fn each_mistake_is_refused_with_its_line_and_the_way_out() {
    for (rule, told) in [
        ("on: task-timout", "task-timeout"),
        ("on: task-end, wen: total > 1", "unknown key `wen`"),
        ("task: pack", "the rule has no `on`"),
        ("on: task-end, task: pak", "unknown task `pak` in the process `p` / did you mean `pack`"),
        ("on: task-end, task: c", "`c` is not a task for a worker"),
        ("on: instance-end, task: pack", "is about the instance"),
        ("on: task-end, when: total >", "`when` is not valid FEEL"),
        ("on: task-end, when: 5", "`when` is always"),
        ("on: task-end, then: [suspnd task]", "unknown action `suspnd task` / did you mean `suspend`"),
        ("on: task-end, then: [restart instance]", "write `restart task`"),
        ("on: task-end, then: [compensate]", "name one or more processes"),
        ("on: task-end, then: [compensate helper nobody]", "unknown process `nobody`"),
        ("on: select, then: [replace helper other]", "name exactly one process"),
        ("on: select, then: [remove task]", "`remove task` makes no sense on `select`"),
        ("on: instance-start, then: [force-complete task]", "makes no sense on `instance-start`"),
        ("on: instance-cancel, then: [continue instance]", "makes no sense on `instance-cancel`"),
        ("on: external, then: [replace helper]", "makes no sense on `external`"),
        ("on: task-start, then: [restart task]", "the job has not been offered yet"),
        ("on: task-end, except: [{on: select}]", "an exception has the `on` and the `task`"),
    ] {
        let found = problems(&rule_file(&["on: external", rule]));
        assert!(matches!(&found[..], [one] if one.starts_with("4: ") && one.contains(told)), "{rule}: {found:?}");
    }
    assert!(problems("process: nobody\nrules: []")[0].starts_with("1: unknown process `nobody`"));
}

#[test]
fn all_mistakes_are_told_at_once() {
    assert_eq!(problems(&rule_file(&["on: task-end, task: a, then: [b]", "on: select, then: [replace c]"])).len(), 3);
}

#[test]
fn a_condition_may_be_written_in_any_usual_way() {
    let rules =
        ["on: external, when: true", "on: external, when: =total > 1", "on: external, when: '\"a\" = tier', then: "];
    assert_eq!(problems(&rule_file(&rules)), [""; 0]);
}

const OLD: &str = "on: task-timeout, when: total > 1000, then: [remove task], cornerstone: {total: 5000, tier: silver}";

#[test]
fn a_new_rule_may_not_change_the_conclusion_of_an_older_rules_cornerstone() {
    let refined = |when| format!("{OLD}, except: [{{when: {when}, then: []}}]");
    assert_eq!(problems(&rule_file(&[&refined(r#"tier = "gold""#)])), [""; 0]);
    let found = problems(&rule_file(&[&refined("total > 2000")]));
    assert!(found[0].starts_with(
        "3: rule 1.1 (shop.rules.yaml:3) changes the conclusion of rule 1's cornerstone from [remove task] to []"
    ));
    let found = problems(&rule_file(&["on: task-timeout, then: [restart task]", OLD]));
    assert!(found[0].starts_with("4: rule 1 (shop.rules.yaml:3) changes the conclusion of rule 2's"), "{found:?}");
}

#[test]
fn a_rule_must_conclude_on_its_own_cornerstone() {
    let rule = |name| {
        format!(
            r#"on: external, when: exception.name = "audit", then: [], cornerstone: {{exception: {{name: {name}}}}}"#
        )
    };
    assert_eq!(problems(&rule_file(&[&rule("audit")])), [""; 0]);
    assert!(problems(&rule_file(&[&rule("other")]))[0].contains("rule 1 does not conclude on its own cornerstone"));
}

#[test]
fn a_slip_in_the_yaml_itself_is_told_in_plain_words() {
    for (slip, told) in [
        ("then: remove task", "4: this must be a list / write it as"),
        ("except: [task-end]", "4: this must be keys with their values"),
        ("when: [1] = list", "4: this must be text / put a value in single quotes"),
        (r#"when: "a" = tier"#, "put a value in single quotes"),
        ("name: *urgent*", "4: this reads as an alias"),
    ] {
        let found = problems(&format!("process: p\nrules:\n  - on: task-end\n    {slip}\n"));
        assert!(found[0].contains(told), "{slip}: {found:?}");
    }
    assert!(problems("")[0].contains("the file is empty"));
}

#[test]
fn aliases_may_repeat_a_rule_but_not_multiply_it_without_bound() {
    let nested = |levels| {
        let rule =
            |level| format!("  - &r{} {{on: external, except: [{}]}}\n", level + 1, format!("*r{level},").repeat(9));
        problems(&format!(
            "process: p\nrules:\n  - &r0 {{on: external}}\n{}",
            (0..levels).map(rule).collect::<String>()
        ))
    };
    assert_eq!(nested(2), [""; 0]);
    let found = nested(12);
    assert!(found[0].contains("100000") && !found[0].contains("1000000"), "{found:?}");
}
