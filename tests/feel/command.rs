//! `correlay feel`.

/// The exit code, standard output and standard error.
fn feel(arguments: &[&str]) -> (i32, String, String) {
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_correlay")).arg("feel").args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn prints_feel_or_json_from_either_kind_of_context() {
    let note = "note: in a model, write a name with a sign or a keyword in backticks\n";
    assert_eq!(feel(&["-a-b", "--with", r#"{"a-b": 1.50}"#]), (0, "-1.5\n".into(), note.into()));
    assert_eq!(feel(&["= {d: d}", "--with", "{d: date(2026, 3, 1)}"]).1, "{d: @\"2026-03-01\"}\n");
    assert_eq!(feel(&["{d: d}", "--json", "--with", "{d: date(2026, 3, 1)}"]).1, "{\"d\":\"2026-03-01\"}\n");
}

#[test]
fn null_succeeds_and_gives_its_reason() {
    assert_eq!(feel(&["amount > 1"]), (0, "null\n".into(), "no field `amount`\n".into()));
}

#[test]
fn bad_input_and_limits_fail() {
    for (arguments, message) in [
        (&["1 +\n* 2"][..], "EXPR:2:1"),
        (&["1", "--with", "{a: }"], "--with:1:5"),
        (&["1", "--with", "[1]"], "needs a JSON object"),
        (&["for i in 1..1e12 return i"], "limit"),
        (&[&"(".repeat(100_000)], "limit"),
    ] {
        let (code, output, error) = feel(arguments);
        assert!(code == 1 && output.is_empty() && error.contains(message) && error.len() < 2_000, "{error}");
    }
}
