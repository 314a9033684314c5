//! What a compiled expression tells about itself.

use correlay::feel::{Expression, Value};

use crate::compile;

fn reads(expression: &Expression) -> Vec<String> {
    expression.reads().iter().map(|path| path.join(".")).collect()
}

#[test]
fn reads_are_the_free_names_with_their_longest_paths() {
    for (source, expected) in [
        ("payload.amount >= order.total + order.total", &["payload.amount", "order.total"][..]),
        ("some i in a.items satisfies i.qty > limit", &["a.items", "limit"]),
        ("a.items[qty > item.min].sku", &["a.items", "qty"]),
        ("{x: y, f: function(z) x + z + w}.f(1)", &["y", "w"]),
        ("Order info.id", &["Order info.id"]),
        ("count([1])", &[]),
    ] {
        assert_eq!(reads(&compile(source)), expected, "{source}");
    }
}

#[test]
fn conjuncts_and_sides_have_their_own_source_and_reads() {
    let parts = compile("(a.x = b + 1 and c) and (d or e) and (f and g in [1, 2]) and h instance of date ").conjuncts();
    let sources: Vec<&str> = parts.iter().map(Expression::source).collect();
    assert_eq!(sources, ["a.x = b + 1", "c", "(d or e)", "f", "g in [1, 2]", "h instance of date"]);
    let (left, right) = parts[0].as_equality().unwrap();
    assert_eq!((left.source(), reads(&left)), ("a.x", vec!["a.x".to_owned()]));
    assert_eq!((right.source(), reads(&right)), ("b + 1", vec!["b".to_owned()]));
    assert!(parts[2].as_equality().is_none() && compile("a != b").as_equality().is_none());
    assert_eq!(compile("a and b or c").conjuncts().len(), 1);
}

#[test]
fn only_what_never_changes_is_constant() {
    assert_eq!(compile("sum(for i in 1..3 return i)").as_constant(), Some(&Value::from(6i64)));
    assert_eq!(compile("1 / 0").as_constant(), Some(&Value::Null));
    assert!(compile("x").is_pure() && compile("x").as_constant().is_none());
    for source in ["now()", "[today()]", "(function() uuid())()", "(function(f) f())(random number)"] {
        assert!(!compile(source).is_pure() && compile(source).as_constant().is_none(), "{source}");
    }
}

#[test]
fn equal_values_have_one_key() {
    let key = |source| {
        let mut key = Vec::new();
        compile(source).as_constant().unwrap().equality_key(&mut key);
        key
    };
    for (a, b) in [
        ("1.50", "15e-1"),
        ("1e30", "1e15 * 1e15"),
        ("{a: 1, b: [2]}", r#"from json("{\"b\": [2.0], \"a\": 1}")"#),
        (r#"@"2026-03-01T11:00:00.0001@Europe/Paris""#, r#"@"2026-03-01T10:00:00Z""#),
        (r#"@"P1D""#, r#"@"PT24H""#),
    ] {
        assert_eq!(compile(&format!("{a} = {b}")).as_constant(), Some(&true.into()), "{a} = {b}");
        assert_eq!(key(a), key(b), "{a} = {b}");
    }
    assert_ne!(key("1"), key("2"));
}

#[test]
fn order_keys_never_contradict_the_order_and_tell_ordinary_values_apart() {
    let ascending = [
        "-1e400, -12345678.9, -1, -0.001, 0, 1e-30, 0.1, 1, 1.5, 2, 10, 1799572806880, 1799572806881, 1e300",
        r#""", "A", "a", "ab", "b", "zzzzzzz", "é""#,
        r#"@"-0001-12-31", @"1969-12-31", @"1970-01-01", @"2030-02-28""#,
        r#"@"2030-01-01T00:30:00+01:00", @"2030-01-01T00:00:00Z", @"2030-01-01T00:00:00.001Z""#,
        r#"@"09:00:00+02:00", @"08:00:00Z""#,
        r#"@"-PT1S", @"PT0S", @"PT0.001S", @"P9D""#,
        r#"@"-P1Y", @"P1M", @"P1Y""#,
    ];
    let keys = |values: &str| {
        let list = compile(&format!("[{values}]")).as_constant().unwrap().clone();
        Vec::from_iter(list.as_list().unwrap().iter().map(|value| value.order_key().unwrap()))
    };
    for values in ascending {
        assert!(keys(values).is_sorted_by(|a, b| a < b), "{values}");
    }
    for close in ["-1e-400, -0.0, 0, 1e-400", "0.3, 0.3000000000000000000000001, 0.30000000000000004, 1e400, 1e401"] {
        assert!(keys(close).is_sorted(), "{close}");
    }
    assert_eq!(keys("1, -0.0"), keys("1.000, 0"));
}
