//! Schemathesis sends what the OpenAPI document allows, and what it does not. `tests/schemathesis` runs this.

use super::{Desk, close};
use crate::support::{Scratch, namespace};
use serde_json::{Value, json};
use std::{fs, process::Command};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

#[test]
#[ignore = "tests/schemathesis installs what it needs"]
fn no_request_gets_a_server_error_or_an_answer_that_is_not_documented() {
    std::thread::scope(|scope| {
        scope.spawn(|| examine(&Desk::in_a_file(&[])));
        examine(&Desk::in_redis(&namespace()));
    });
}

fn examine(desk: &Desk) {
    // Something for every list.
    for (numbers, urgent) in [(1..=3, json!(false)), (4..=6, json!(true)), (7..=9, Value::Null)] {
        desk.open_all(numbers, urgent);
    }
    desk.publish(json!([close(1), close(99)]));
    desk.publish(json!(vec![json!({"message": "Unheard"}); 30]));

    let (folder, mut document) = (Scratch::default(), desk.get("/openapi.json"));
    steer(&mut document);
    fs::write(folder.join("openapi.json"), document.to_string()).unwrap();
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    fs::write(folder.join("schemathesis.toml"), "request-timeout = 120\n[parameters]\n\"query.wait\" = 0\n").unwrap();
    // Orders for many would leave nothing to find, and a paused intake would keep all messages out.
    for paths in [
        "--exclude-path-regex=^/(bulk|dead/retry|dead/drop|intake)",
        "--include-path-regex=^/(bulk|dead/retry|dead/drop)",
        "--include-path-regex=^/intake",
    ] {
        let mut command = Command::new("schemathesis");
        command.current_dir(&*folder).args(["run", "openapi.json", "--url", &desk.worker.url(""), paths]);
        command.args(["--checks", CHECKS, "--no-color", "--generation-database", "none"]);
        command.args(["--seed", &setting("SEED", "1"), "--max-examples", &setting("EXAMPLES", "15")]);
        let output = command.args(["--phases", &setting("PHASES", "examples,fuzzing")]).output().unwrap();
        let report = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
        assert!(output.status.success(), "{report}");
        println!("{report}");
    }
}

/// Leads some requests to what exists, and keeps a fetch of jobs from waiting.
fn steer(document: &mut Value) {
    document["components"]["schemas"]["Wanted"]["properties"].as_object_mut().unwrap().remove("wait");
    let paths = document["paths"].as_object_mut().unwrap().values_mut();
    let operations = paths.flat_map(|path| path.as_object_mut().unwrap().values_mut());
    for parameter in operations.filter_map(|it| it.get_mut("parameters")?.as_array_mut()).flatten() {
        let existing = match (parameter["name"].as_str().unwrap(), parameter["schema"]["type"] == "integer") {
            ("id", true) => json!([1, 2, 4, 7]),
            ("id", false) if parameter["in"] == "query" => json!(["close-1", "close-99", "#12"]),
            ("number", _) => Value::from_iter(11..42),
            ("process", _) => json!(["ticket"]),
            ("tag", _) => json!(["Ticket 2", "Ticket 7", "Ticket 99"]),
            ("waiting" | "on_hold" | "element", _) => json!(["await_close", "triage"]),
            _ => continue,
        };
        parameter["schema"] = json!({"anyOf": [{"enum": existing}, parameter["schema"].take()]});
    }
}
