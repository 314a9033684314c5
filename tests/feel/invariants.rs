//! What must hold for any input. The property tests and the fuzz targets both check it.

use std::cell::RefCell;

use correlay::feel::{Env, Expression, Json, Options, Scope, Value};

const SCOPE: &str = r#"{"a": 1, "b": "text", "a-b": [1, [2], {"a": null}], "c": {"a": -2.5, "b": true}}"#;

/// Compiles and evaluates any text. Gives whether it compiled.
pub fn expression(source: &str) -> bool {
    let options = Options { known_names: &["a-b".into()], tag_mode: false };
    let expression = match Expression::compile(source, &options) {
        Ok(expression) => expression,
        Err(error) => {
            assert!(source.get(error.span).is_some(), "the error points outside the source");
            return false;
        }
    };
    let (names, asked) = (Json::parse(SCOPE.into()).unwrap(), RefCell::new(Vec::new()));
    let scope = |name: &str| {
        asked.borrow_mut().push(name.to_owned());
        names.get(name)
    };
    let value = expression.evaluate(&scope, Env::default()).unwrap_or_default();
    let (explained, reason) = expression.explain(&scope, Env::default());
    assert_eq!(value.to_string(), explained.to_string());
    assert_eq!(value.is_null(), reason.is_some());
    assert!(asked.borrow().iter().all(|name| expression.reads().iter().any(|path| path[0] == name)));
    assert!(serde_json::from_str::<serde::de::IgnoredAny>(Json::from_value(&value).as_str()).is_ok());
    assert!(expression.conjuncts().iter().all(|part| source.contains(part.source())));
    true
}

/// Reads any bytes as JSON, with `serde_json` as the judge. Gives whether they were JSON.
pub fn json(bytes: &[u8]) -> bool {
    let text = std::str::from_utf8(bytes).map(|text| text.trim_prefix('\u{feff}'));
    let valid = text.is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
    let json = match Json::parse(bytes.to_vec().into()) {
        Ok(json) => json,
        Err(error) => {
            assert!(!valid || error.is_limit(), "{error}");
            return false;
        }
    };
    assert!(valid && !json.as_str().contains(['\n', '\r']));
    let value = json.value();
    assert_eq!(value, Json::from_value(&value).value());
    if let Ok(expected) = serde_json::from_slice(bytes) {
        assert!(same(&value, &expected));
    }
    true
}

fn same(value: &Value, expected: &serde_json::Value) -> bool {
    use serde_json::Value::*;
    match expected {
        Null => value.is_null(),
        Bool(truth) => value.as_bool() == Some(*truth),
        Number(number) => number.as_i64().is_none_or(|whole| value.as_i64() == Some(whole)),
        String(text) => value.as_str() == Some(text),
        Array(items) => value.as_list().is_some_and(|list| {
            list.len() == items.len() && list.iter().zip(items).all(|(item, expected)| same(item, expected))
        }),
        Object(fields) => {
            value.entries().is_some_and(|entries| entries.len() == fields.len())
                && fields.iter().all(|(name, expected)| value.field(name).is_some_and(|field| same(&field, expected)))
        }
    }
}
