//! `check` and `draw` as a user runs them.

use super::*;
use crate::support::correlay;

/// The exit code, standard output and standard error of a command in a folder with these files.
fn run(files: &[(&str, &str)], args: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let output = correlay(folder.path(), args);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn check_prints_each_plan_and_warns_of_a_scan() {
    let body = r#"<receiveTask id="a" messageRef="m" c:tagFilter="id"/><receiveTask id="b" messageRef="m" c:dataFilter="id = payload.id"/>
        <receiveTask id="c" messageRef="m" c:dataFilter="id > payload.id"/>"#;
    let model = xml(r#"c:tags="id""#, &[body, &flow("s", "a"), &flow("a", "b"), &flow("b", "c")].concat(), "");
    let (code, out, errors) = run(&[("p.bpmn", &model)], &["check", "p.bpmn"]);
    let rows: Vec<_> = out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[2..6], ["s start.p starts an instance", "a M tag", "b M index on id", "c M scan"]);
    assert!(code == 0 && errors.starts_with("warning: p.bpmn:4: `c`: each message is a scan"), "{errors}");
    assert_eq!(run(&[("p.bpmn", &model)], &["check", "--strict", "."]).0, 1);
}

#[test]
fn check_reports_the_problems_of_every_file() {
    let name = format!("{}.bpmn", "a long name ".repeat(10));
    let files = [(name.as_str(), &*xml("", "<complexGateway id=\"g\"/>", "")), ("in.sources.yaml", "\nsourcs: []")];
    let (code, _, errors) = run(&files, &["check", "."]);
    assert_eq!(code, 1);
    for words in [&format!("{name}:3: complexGateway `g`"), "<complexGateway id=\"g\"/>", "in.sources.yaml:2"] {
        assert!(errors.contains(words), "{errors}");
    }
}

#[test]
fn check_says_when_a_file_runs_nothing() {
    let files = [("idle.bpmn", &*xml("isExecutable=\"false\"", "", "")), ("order.bpmn", &example("order"))];
    for (path, expected) in [("idle.bpmn", 1), (".", 0)] {
        let (code, _, errors) = run(&files, &["check", path]);
        assert!(code == expected && errors.contains("isExecutable"), "{errors}");
    }
}

#[test]
fn draw_writes_the_svg_of_the_process_that_is_asked_for() {
    let files = [("a.bpmn", &*example("job-posting")), ("b.bpmn", &example("order"))];
    let (code, out, _) = run(&files, &["draw", ".", "--process", "order"]);
    assert!(code == 0 && out.starts_with("<svg") && out.contains("data-element=\"await_payment\""));
    let (code, _, errors) = run(&files, &["draw", ".", "--process", "ordre"]);
    assert!(code == 1 && errors.contains("did you mean `order`?"), "{errors}");
}
