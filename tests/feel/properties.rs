//! Seeded random expressions, documents, numbers and dates.

use correlay::feel::{Json, Value, function_names};
use fastrand::Rng;

use crate::{compile, invariants, outcome};

/// Ordinary values, and those at the edge of each type.
const ATOMS: &str = r#"a; b; c; a-b; item; ?; null; true; 0; 1; -1; 2.5; 9223372036854775807; -9223372036854775808; 1e40; 9e6144; 1e-6176; ""; "é😀"; "(a)*"; "$1"; []; {}; [3, 1]; [1..3); (< 2); (function(a, b) a < b); @"2026-03-01"; @"-999999999-01-01"; @"10:00:00@Asia/Tokyo"; @"999999999-12-31T23:59:59@Europe/Paris"; @"2026-03-01T10:00:00"; @"-PT1.5S"; @"P100000000000000D"; @"P700000000000000000Y""#;
/// Each `_` is filled with an expression.
const FORMS: &str = "_ + _; _ - _; _ * _; _ / _; (_) ** 3; -_; _ = _; _ < _; _ and _; _ or _; (_); [_, _]; (_)[_]; (_).a; (_).year; [_.._]; _ in (_, > _); (_) between (_) and (_); {a: _, b: _}; if _ then _ else _; for a in _ return _; for i in 1..3 return _; some b in _, c in _ satisfies _; (function(a) _)(_); (_) instance of list<Any>";

fn pick<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    rng.choice(choices.split("; ").collect::<Vec<_>>()).unwrap()
}

/// So many, times `CORRELAY_TEST_SCALE`.
fn rounds(count: usize) -> usize {
    count * std::env::var("CORRELAY_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn fill(form: &str, mut part: impl FnMut() -> String) -> String {
    form.chars().map(|c| if c == '_' { part() } else { c.into() }).collect()
}

fn expression(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 || rng.u8(..4) == 0 {
        return pick(rng, ATOMS).into();
    }
    fill(pick(rng, FORMS), || expression(rng, depth - 1))
}

fn document(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 || rng.u8(..4) == 0 {
        return pick(
            rng,
            r#"null; true; false; 0; -12; 1.5e-3; ""; "é \"\\\n\ud83d\ude00"; "longer than eight bytes!"; []; {}"#,
        )
        .into();
    }
    fill(pick(rng, "[_,_,_]; [ _ ]; {\"a\":_,\"\\u0061\" : _}; {\r\n\t\"b\": _,\n\"\": _}"), || {
        document(rng, depth - 1)
    })
}

/// Removes one character or puts in another.
fn damage(rng: &mut Rng, text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    let at = rng.usize(..characters.len());
    match rng.bool() {
        true => _ = characters.remove(at),
        false => characters.insert(at, rng.choice("[](){}\"\\`,.:-e0 é\n\0".chars().collect::<Vec<_>>()).unwrap()),
    }
    characters.into_iter().collect()
}

#[test]
fn generated_expressions_compile_and_damaged_ones_fail_cleanly() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..rounds(1_000) {
        let source = expression(&mut rng, 3);
        assert!(invariants::expression(&source), "{source}: {}", outcome(&source, &()));
        invariants::expression(&damage(&mut rng, &source));
    }
}

#[test]
fn every_function_takes_any_arguments() {
    let mut rng = Rng::with_seed(2);
    for name in function_names() {
        let mut call = |count| {
            let arguments: Vec<&str> = (0..count).map(|_| pick(&mut rng, ATOMS)).collect();
            invariants::expression(&format!("{name}({})", arguments.join(", ")))
        };
        let counts: Vec<usize> = (0..5).filter(|count| call(*count)).collect();
        assert!(counts.iter().cycle().take(rounds(40)).all(|count| call(*count)) && !counts.is_empty(), "{name}");
    }
}

#[test]
fn appending_to_a_variable_gives_what_appending_to_a_literal_does() {
    for list in ["[]", "[ 1 ]", r#"[1, "é", null, [2], {"a": 3}, 4, 5, 6]"#] {
        let scope = Json::parse(format!(r#"{{"list": {list}, "a": [7], "b": {{"c": 8}}}}"#).into()).unwrap();
        for item in ATOMS.split("; ") {
            let appended = |list| outcome(&format!("append(append({list}, {item}), 0)"), &scope);
            assert_eq!(appended("list"), appended(list));
        }
    }
}

#[test]
fn any_pattern_is_refused_or_searched() {
    const PARTS: &str =
        r"a; é; .; (a); (?<n>.); |; *; +?; {2}; ^; $; \b; \1; \K; \G; \X; (?=a\K); (?<=\Ka); (?<!é); [^a]; \Q; (?i); (";
    let mut rng = Rng::with_seed(6);
    for _ in 0..rounds(150) {
        let pattern: String = (0..rng.u8(1..5)).map(|_| pick(&mut rng, PARTS)).collect();
        let arguments = format!(r#""aaéa\naa", "{pattern}""#);
        assert!(invariants::expression(&format!(
            r#"[split({arguments}), extract({arguments}), replace({arguments}, "$1${{n}}")]"#
        )));
    }
    assert_eq!(outcome(r#"[replace("aaa", "(?<=\Ka)", "x"), split("aaa", "(?<=\Ka)")]"#, &()), "[null, null]");
}

#[test]
fn json_is_read_as_serde_json_reads_it() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..rounds(3_000) {
        let text = document(&mut rng, 3);
        assert!(invariants::json(text.as_bytes()), "{text}");
        invariants::json(damage(&mut rng, &text).as_bytes());
    }
}

#[test]
fn arithmetic_agrees_with_whole_numbers() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..300 {
        let [a, b] =
            [(); 2].map(|()| i128::from(rng.i64(-99_999_999_999_999_999..99_999_999_999_999_999) >> rng.u8(..56)) | 1);
        let shift = rng.i32(-40..40);
        let source = format!(
            "{{a: {a}e{shift}, b: {b}e{shift}, u: 1e{shift}, r: [(a + b) / u, a * b / u / u, modulo(a, b) / u, a < b]}}.r"
        );
        assert_eq!(
            outcome(&source, &()),
            format!("[{}, {}, {}, {}]", a + b, a * b, (a % b + b) % b, a < b),
            "{source}"
        );
    }
}

#[test]
fn the_calendar_agrees_with_jiff() {
    let mut rng = Rng::with_seed(5);
    let asked = compile(
        r#"{d: @"1970-01-01" + @"P1D" * n, r: [string(d), d.weekday, week of year(d), (d - @"1970-01-01").days]}.r"#,
    );
    for _ in 0..5_000 {
        let days = rng.i64(-719_000..2_900_000);
        let date = jiff::civil::date(1970, 1, 1) + jiff::Span::new().days(days);
        let (weekday, week) = (date.weekday().to_monday_one_offset(), date.iso_week_date().week());
        let found = asked.evaluate(&|_: &str| Some(Value::from(days)), crate::ENV).unwrap();
        assert_eq!(found.to_string(), format!("[\"{date}\", {weekday}, {week}, {days}]"));
    }
}
