//! JSON that is kept as text.

use correlay::feel::{Json, Value};

use crate::{ENV, compile, json};

#[test]
fn errors_name_the_place() {
    for (text, message) in [
        (&b"{\n  \"\xc3\xa9\": 1,\n  \"\xc3\xa9\" 2}"[..], "expected `:` at line 3, column 7"),
        (b"[1,]", "expected a JSON value at line 1, column 4"),
        (b"{\"a\": 01}", "expected `,` or `}` at line 1, column 8"),
        (b"{\"a\": \"b", "the JSON ends too early at line 1, column 9"),
        (b"\"\xff\"", "the text is not UTF-8 at line 1, column 2"),
        (b"{} {}", "expected the end after the JSON value at line 1, column 4"),
    ] {
        let error = Json::parse(text.into()).unwrap_err();
        assert_eq!((error.to_string().as_str(), error.is_limit()), (message, false));
    }
}

#[test]
fn nesting_past_the_limit_is_refused_as_a_limit() {
    let nested = |depth| Json::parse(("[".repeat(depth) + &"]".repeat(depth)).into());
    assert!(nested(128).is_ok());
    assert!(nested(129).unwrap_err().is_limit() && nested(100_000).unwrap_err().is_limit());
}

#[test]
fn text_is_kept_verbatim_but_on_one_line() {
    assert_eq!(json(r#"{"a": 1.50, "b": "\u00e9"}"#).as_str(), r#"{"a": 1.50, "b": "\u00e9"}"#);
    assert_eq!(json("\u{feff} {\r\n  \"a b\": [1.50, \"\\\" \"]\r\n}\r\n").as_str(), r#"{"a b":[1.50,"\" "]}"#);
    let mapped =
        compile(r#"{kept: a, at: @"2026-03-01T10:00:00@Europe/Paris"}"#).evaluate(&json(r#"{"a": {"n": 1.50}}"#), ENV);
    assert_eq!(Json::from_value(&mapped.unwrap()).as_str(), r#"{"kept":{"n": 1.50},"at":"2026-03-01T10:00:00+01:00"}"#);
}

#[test]
fn the_later_of_two_fields_counts_however_it_is_spelt() {
    let object = json(r#"{"a": 1, "b": [2], "\u0061": 3}"#);
    assert_eq!(object.field("a"), Some(Value::from(3i64)));
    assert_eq!(object.value().to_string(), "{a: 3, b: [2]}");
    assert_eq!(Json::object(object.fields()).as_str(), r#"{"a":3,"b":[2]}"#);
}

#[test]
fn a_tag_is_plain_decimal_text_with_every_digit() {
    let long = "1234567891".repeat(10);
    for (text, tag) in
        [("42.0", "42"), ("4.2e1", "42"), ("-0.0", "0"), ("1e-3", "0.001"), ("\"007\"", "007"), (&long, &long)]
    {
        assert_eq!(json(text).value().to_tag().unwrap(), tag);
    }
    assert_ne!(json(&long).value(), json(&format!("{}2", &long[..99])).value());
    assert!(["\"\"", "null", "true", "[1]"].iter().all(|text| json(text).value().to_tag().is_none()));
}

#[test]
fn serde_carries_the_text_unchanged() {
    let values = vec![json(r#"{"n": 0.10000000000000000000001}"#), Json::null()];
    let text = serde_json::to_string(&values).unwrap();
    assert_eq!(text, r#"[{"n": 0.10000000000000000000001},null]"#);
    assert_eq!(serde_json::from_str::<Vec<Json>>(&text).unwrap(), values);
    assert_eq!(postcard::from_bytes_exact::<Vec<Json>>(&postcard::to_vec(&values).unwrap()).unwrap(), values);
}
