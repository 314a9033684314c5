//! The corners of the language that the manual's examples leave out.

use correlay::feel::{Env, Expression, Options, Value};

use crate::{ENV, check, compile, json};

#[test]
fn syntax_that_could_be_read_two_ways() {
    check(
        &json(
            r#"{"x": 2, "y": true, "some value": 1, "for sale": true, "date": "2026-03-01", "a": {"in": 1}, "order": 3}"#,
        ),
        &[
            ("x in [1, 2] and y", "true"),
            ("x between 1 and 3 and y", "true"),
            ("x in < 1 + 2 and y", "true"),
            ("x in (1 + 1) * 1", "true"),
            ("x in [1..2[ or y", "true"),
            ("[[1..2[, ]3..4]]", "[[1..2), (3..4]]"),
            ("[]3..4]]", "[(3..4]]"),
            ("[[], [[]]][2]", "[[]]"),
            ("[1, 2][true]", "[1, 2]"),
            ("some   value + order", "4"),
            ("for sale and y", "true"),
            ("a.in", "1"),
            ("date(date).year", "2026"),
            ("{date: \"2026-03-02\", day: date(date).day}.day", "2"),
            ("{count: function(a) 7, n: count([])}.n", "7"),
            ("count = null", "true"),
            ("{f: function(g) g(-4), r: f(abs)}.r", "4"),
            ("1 + if y then 1 else 2 + 3", "2"),
            ("x instance of number and y", "true"),
            ("{\"days in week\": 7, n: days in week}.n", "7"),
            ("{a/b: 1, // c\n n: a/b}.n", "1"),
            ("x\n  > 1 /* c */\r\n  and y // c", "true"),
            ("\"// text\"", "\"// text\""),
        ],
    );
}

#[test]
fn names_are_bound_where_they_are_written() {
    check(
        &json(r#"{"n": 10, "rows": [{"n": 1, "parts": [{"m": 5}]}, {"parts": [{"m": 20}]}]}"#),
        &[
            ("{add: function(a) function(b) a + b + n, r: add(1)(2)}.r", "13"),
            ("(for i in 1..3 return function() i)[2]()", "2"),
            ("{n: n + 1, m: n}", "{n: 11, m: 11}"),
            ("rows[n = 10].parts.m", "[[20]]"),
            ("rows[count(parts[m > n]) = 1].n", "[1, null]"),
            ("rows[(function() n)() = 1].n", "[1]"),
            ("[rows[1].n, rows[2].n, rows[3].n, rows[-1].parts.m]", "[1, null, null, [20]]"),
            ("for i in 1..2 return rows[i].parts[1].m", "[5, 20]"),
            ("for a in [[1, 2], [3]], b in a return b", "[1, 2, 3]"),
            ("for i in 1..3 return partial", "[[], [[]], [[], [[]]]]"),
            ("(function(a, b) [a, b])(b: 1)", "[null, 1]"),
            ("(function(a: list<number>) a)(1)", "[1]"),
            ("(function(a: number) a)(\"1\")", "null: the arguments do not fit `function(a)`"),
        ],
    );
}

#[test]
fn functions_are_values_with_typed_parameters() {
    check(
        &(),
        &[
            ("{f: abs, r: f(-4)}.r", "4"),
            ("{f: abs, r: f = null}.r", "true"),
            ("(if today().day = 1 then floor else ceiling)(1.5)", "1"),
            ("for n in [1.5], f in [floor, ceiling] return f(n)", "[1, 2]"),
            ("for i in [1] return partial(i)", "[null]"),
            (r#"list replace(["ab", "c"], contains, "a")"#, r#"["a", "c"]"#),
            ("(function(net-price, days in year: number) net-price * days in year)(2, 3)", "6"),
            (r#"(function(at: date and time) at)(@"2026-03-01")"#, r#"@"2026-03-01T00:00:00Z""#),
            ("(function(a: string) a) instance of function<number> -> Any", "false"),
            ("(function(a: list<Any>, b) a) instance of function<list<number>, date> -> Any", "true"),
        ],
    );
}

#[test]
fn patterns_are_read_as_xpath_and_java_write_them() {
    check(
        &(),
        &[
            (r#"matches("jo-e.x@y", "^[\w-.]+@")"#, "true"),
            (r#"extract("a1b2", "[\w-[\d]]")"#, r#"["a", "b"]"#),
            (r#"extract("a.b axb", "\Qa.b\E")"#, r#"["a.b"]"#),
            (r#"extract("1 x:y-2", "\i\c*")"#, r#"["x:y-2"]"#),
            (
                r#"[matches("a\rb", "a.b"), matches("a\rb", "(?s)a.b"), matches("a\r\nb", "a$", "m")]"#,
                "[false, true, true]",
            ),
            (r#"[matches("a\n", "^$", "m"), matches("a\n\n", "^$", "m")]"#, "[false, true]"),
            (r#"replace("a\nb\n", "^", "> ", "m")"#, r#""> a\n> b\n""#),
            (r#"replace("2026-03", "(?<year>\d+)-\d+", "${year} ${")"#, r#""2026 ${""#),
            (r#"matches("a", "[z-a]")"#, "null: `matches` cannot use the pattern: invalid character class range"),
        ],
    );
}

#[test]
fn camundas_shorter_spellings_are_read() {
    check(
        &(),
        &[
            (r#"[@"08:15", time("08:15+02:00")]"#, r#"[@"08:15:00", @"08:15:00+02:00"]"#),
            (r#"date and time("2026-03-01T08:15Z")"#, r#"@"2026-03-01T08:15:00Z""#),
            (r#"time("08:15.5")"#, "null"),
            (r#""\U1F600!" = "\U01F600!""#, "true"),
        ],
    );
}

#[test]
fn a_list_in_a_payload_is_searched_as_its_values() {
    check(
        &json(
            r#"{"mixed": [12, "a\u0062", ["c"], "d", ""], "sizes": [2, -7.5, 1e1, 9.99], "words": ["b", "a"], "no": []}"#,
        ),
        &[
            (
                r#"for t in ["ab", "d", "", "c", "12", "a\\u0062"] return t in mixed"#,
                "[true, true, true, false, false, false]",
            ),
            (
                r#"[list contains(mixed, "ab"), list contains(mixed, "c"), list contains(mixed, 12)]"#,
                "[true, false, true]",
            ),
            ("[min(sizes), max(sizes), min(words), max(no)]", r#"[-7.5, 10, "a", null]"#),
            ("max(mixed)", "null: cannot compare text \"ab\" with number 12"),
        ],
    );
}

#[test]
fn clocks_change_in_named_zones() {
    check(
        &(),
        &[
            (r#"@"2026-03-29T01:30:00@Europe/Paris" + @"PT1H""#, r#"@"2026-03-29T03:30:00@Europe/Paris""#),
            (r#"{t: @"2026-10-25T02:30:00@Europe/Paris", d: t + @"PT1H" - t}.d"#, r#"@"PT1H""#),
            (r#"(@"2026-10-25T02:30:00@Europe/Paris" + @"PT1H").time offset"#, r#"@"PT1H""#),
            (r#"date and time("2026-10-25T02:30:00+01:00[Europe/Paris]") = @"2026-10-25T01:30:00Z""#, "true"),
            (r#"@"2026-03-01T10:00:00.0001Z" < @"2026-03-01T10:00:00.0002Z""#, "true"),
            (r#"@"999999999-12-31" + @"P1D""#, "null"),
            (r#"@"P1D" * 1e30"#, "null"),
        ],
    );
}

#[test]
fn wide_numbers_round_once_and_half_to_even() {
    check(
        &(),
        &[
            ("9223372036854775807 + 1", "9223372036854775808"),
            ("-(-9223372036854775808)", "9223372036854775808"),
            ("1e33 + 0.5", "1000000000000000000000000000000000"),
            ("1e33 + 1.5", "1000000000000000000000000000000002"),
            ("1e33 + 0.5000000000000000000000000000000001", "1000000000000000000000000000000001"),
            (
                "[1 / 3 < 0.34, -1 / 3 < -0.33, 1e-30 > 0, 1e50 < 1e50 + 1e20, 2e50 > 19e49]",
                "[true, true, true, true, true]",
            ),
            ("1e100 + 1 = 1e100", "true"),
            ("modulo(1e100, 7)", "4"),
            ("1.000001 ** 1000000", "2.718280469319376883819799708454356"),
            ("0.5 ** 1e20", "0"),
            ("(-8) ** 0.5", "null: cannot raise"),
            ("9e6144 * 10", "null"),
            ("1e6145", "error: the number is too large"),
        ],
    );
}

#[test]
fn null_names_its_first_cause_and_no_handled_one() {
    check(
        &json(r#"{"code": "150", "gone": null, "a": {}, "items": [{"q": 1}, {"q": "2"}]}"#),
        &[
            ("absent = null and code > 1", "null: cannot compare text \"150\" with number 1"),
            ("code > 1 and absent = null", "null: cannot compare text \"150\" with number 1"),
            ("abs(a.b.c + 1) > 2", "null: no field `b`"),
            ("{a: absent, b: code > 1, c: gone}.b", "null: cannot compare text \"150\" with number 1"),
            ("gone + 1", "null: `gone` is null"),
            ("if absent then 1 else 1 / 0", "null: cannot divide"),
            ("some i in items satisfies i.q > 1", "null: cannot compare text \"2\" with number 1"),
            ("code in [100..200]", "null: cannot compare text \"150\" with range [100..200]"),
            ("code and true", "null: expected true or false, found text \"150\""),
            ("date(code)", "null: `date` needs text such as \"2026-03-01\", not text \"150\""),
            ("now() > @\"2026-03-01T10:00:00\"", "null: cannot compare date and time"),
            ("matches(code, \"(\")", "null: `matches` cannot use the pattern"),
        ],
    );
}

#[test]
fn syntax_errors_give_place_expectation_and_help() {
    for (source, place, message, help) in [
        ("", 0..0, "expected a value, found the end", None),
        ("a > ", 4..4, "expected a value, found the end", None),
        ("a == 1", 3..4, "expected a value, found `=`", Some("FEEL compares with a single `=`")),
        ("a AND b", 2..5, "expected the end or an operator, found `AND`", Some("write `and`")),
        ("a not in [1]", 2..5, "expected the end or an operator, found `not`", Some("write `not(x in …)`")),
        ("a = \"é", 4..5, "expected a value, found `\"`", Some("this text has no closing quote")),
        ("if a then b", 11..11, "expected an operator or `else`, found the end", None),
        ("[1, 2)", 5..6, "expected `]`, found `)`", None),
        ("a.", 2..2, "expected a name, found the end", None),
        ("1 + get or els(a, 1)", 11..14, "unknown function `els`", None),
        ("1 + uppercase(a)", 4..13, "unknown function `uppercase`", Some("did you mean `upper case`?")),
        ("abs(x: 1)", 0..9, "the arguments do not fit `abs`", Some("write `abs(n)`")),
        ("a instance of numbr", 14..19, "unknown type `numbr`", Some("did you mean `number`?")),
    ] {
        let error = Expression::compile(source, &Options::default()).unwrap_err();
        assert_eq!((error.span, error.message.as_str(), error.help.as_deref()), (place, message, help), "{source}");
    }
}

#[test]
fn known_names_may_hold_signs_and_keywords() {
    let scope = json(r#"{"a": 5, "b": 1, "bc": 2, "a-b": 7, "terms and conditions": true}"#);
    let options = Options { known_names: &["a-b".into(), "terms and conditions".into()], tag_mode: false };
    let expression = Expression::compile(r#"[a-b, a - b, a-bc, "a-b", terms and conditions]"#, &options).unwrap();
    assert_eq!(expression.evaluate(&scope, ENV).unwrap().to_string(), r#"[7, 4, 3, "a-b", true]"#);
}

#[test]
fn only_a_tag_joins_text_with_a_number() {
    let (source, scope) = (r#""Order " + id + "/" + (1 + 1)"#, json(r#"{"id": 42.0}"#));
    let tag = Expression::compile(source, &Options { known_names: &[], tag_mode: true }).unwrap();
    assert_eq!(tag.evaluate(&scope, ENV), Ok(Value::text("Order 42/2")));
    assert_eq!(compile(source).evaluate(&scope, ENV), Ok(Value::Null));
}

#[test]
fn chance_comes_from_the_seed_alone() {
    let draw = |seed| compile("[uuid(), uuid(), random number()]").evaluate(&(), Env { seed, ..ENV }).unwrap();
    let first = draw(1);
    assert_eq!(first, draw(1));
    assert_ne!(first, draw(2));
    assert_ne!(first.as_list().unwrap()[0], first.as_list().unwrap()[1]);
}
