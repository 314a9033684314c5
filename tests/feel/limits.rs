//! Hostile expressions end with a clear error, and honest ones near the limits work, on a small stack.

use correlay::feel::limits::MAX_NESTING;

use crate::{check, json, outcome};

const STEPS: &str = "error: the expression needs more than the limit of 10000000 steps";
const MEMORY: &str = "error: the expression needs more than the limit of 64 MiB";
const NESTING: &str = "error: the expression is nested past the limit of 200 levels";

/// What to put before and after an expression to nest it one level deeper.
const WRAPPERS: [(&str, &str); 17] = [
    ("(", ")"),
    ("[", "][1]"),
    ("{a: ", "}.a"),
    ("x[", "]"),
    ("abs(", ")"),
    ("abs(n: ", ")"),
    ("[0..", "].end"),
    ("]0..", "[.end"),
    ("-", ""),
    ("x + (", ")"),
    ("x in (1, ", ")"),
    ("[]-(", ")"),
    ("if x then 1 else ", ""),
    ("if (", ") then 1 else 1"),
    ("some i in x satisfies ", ""),
    ("for i in (", ") return i"),
    ("function() x + (", ")"),
];

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn nest((before, after): (&str, &str), depth: usize, inner: &str) -> String {
    before.repeat(depth) + inner + &after.repeat(depth)
}

#[test]
fn every_construct_works_up_to_the_nesting_limit_and_is_refused_past_it() {
    on_small_stack(|| {
        let scope = json(r#"{"x": 1}"#);
        for wrapper in WRAPPERS {
            let deepest =
                [MAX_NESTING - 1, MAX_NESTING / 2 - 1].map(|depth| outcome(&nest(wrapper, depth, "x"), &scope));
            assert!(!deepest[1].starts_with("error"), "{wrapper:?}: {}", deepest[1]);
            assert!(!deepest[0].starts_with("error") || deepest[0] == NESTING, "{wrapper:?}: {}", deepest[0]);
            check(&scope, &[(nest(wrapper, MAX_NESTING + 1, "x"), NESTING), (nest(wrapper, 1_000, "x"), NESTING)]);
        }
        check(&scope, &[(nest(("[", "]"), 100_000, ""), NESTING), (format!("x{}", ".a".repeat(50_000)), NESTING)]);
        check(&scope, &[(format!("x instance of {}", nest(("list<", ">"), 5_000, "Any")), NESTING)]);
        check(&scope, &[(" ".repeat(300_000), "error: the expression is longer than the limit of 256 KiB")]);
    });
}

/// With any backtracking, 80 levels would never finish.
#[test]
fn an_error_deep_inside_is_found_without_backtracking() {
    for wrapper in WRAPPERS.into_iter().chain([("[1..2[", ""), ("[][", "]")]) {
        check(&(), &[(nest(wrapper, 80, "x + %"), "error: expected"), (wrapper.0.repeat(80), "error: expected")]);
    }
}

#[test]
fn long_chains_are_not_nesting() {
    let chain = |operator: &str| vec!["x"; 5_000].join(operator);
    check(&json(r#"{"x": 1}"#), &[(chain(" + "), "5000"), (chain(" = 0 or ") + " = 1", "true")]);
}

#[test]
fn recursion_ends_at_its_limit_even_with_a_tall_body() {
    on_small_stack(|| {
        let tall = nest(("abs(", ")"), 180, "f(n + 1)");
        check(
            &(),
            &[
                ("{f: function(n) if n = 0 then 0 else 1 + f(n - 1)}.f(990)", "990"),
                (&format!("{{f: function(n) {tall}}}.f(0)"), "error: functions call each other"),
                ("(function(f) f(f))(function(f) f(f))", "error: functions call each other"),
                ("{f: function(a, b) sort([1, 2], f)}.f(1, 2)", "error: functions call each other"),
            ],
        );
    });
}

#[test]
fn work_and_memory_are_bounded() {
    let doubling = |first, next| format!("{{f: function(a, n) if n = 0 then a else f({next}, n - 1)}}.f({first}, 500)");
    check(
        &json(&format!(r#"{{"long": "{}"}}"#, "a".repeat(1 << 20))),
        &[
            (doubling("\"ab\"", "a + a").as_str(), MEMORY),
            (&doubling("[1]", "[a, a]"), MEMORY),
            (&doubling("1", "[a]"), "error: a value is nested past the limit"),
            (&doubling("1", "function() a"), "error: a value is nested past the limit"),
            ("for i in 1..500 return [partial[-1]]", "error: a value is nested past the limit"),
            ("for i in 1..100 return long", MEMORY),
            ("string join(for i in 1..1000 return \"\", long)", MEMORY),
            ("replace(substring(long, 1, 100), \"a\", long)", MEMORY),
            ("every i in 1..100000 satisfies long != \"\"", STEPS),
            ("some i in 1..9000, j in 1..9000000 satisfies false", STEPS),
            ("for i in -9223372036854775807..9223372036854775807 return 1", STEPS),
            ("for i in 1..1e30 return 1", STEPS),
            ("matches(substring(long, 1, 60), \"^(a|aa)+(?=b)\\1\")", "error: a regular expression backtracks"),
            ("matches(\"a\", \"((a{1000}){1000}){1000}\")", "null: `matches` cannot use the pattern"),
            ("exp(1e100)", "null"),
        ],
    );
}

/// A scan of the fields for each item, or a reason that writes out the object, would take hours.
#[test]
fn a_wide_object_does_not_slow_each_item() {
    let fields: String = (0..50_000).map(|n| format!(r#""field{n}": {n}, "#)).collect();
    let payload =
        format!(r#"{{"most": 0, "m\u006fst": 7, {fields}"wide": {{{fields}"a": 1}}, "items": {:?}}}"#, [1; 50_000]);
    check(
        &json(&payload),
        &[
            ("every i in items satisfies i < most and wide.field9 = 9 and absent = null", "true"),
            ("some i in items satisfies i > wide", "null: cannot compare number 1 with a large context"),
        ],
    );
}

#[test]
fn honest_work_on_a_large_payload_fits() {
    let items: Vec<String> = (1..=20_000).map(|n| format!(r#"{{"id": {n}, "group": {}}}"#, n % 7)).collect();
    check(
        &json(&format!(r#"{{"items": [{}]}}"#, items.join(","))),
        &[
            ("sum(for i in 1..count(items) return items[i].id)", "200010000"),
            ("count(distinct values(items))", "20000"),
            (r#"every i in items satisfies matches(string(i.id), "^\w{1,255}$")"#, "true"),
            ("(for i in items return i.id + get or else(partial[-1], 0))[-1]", "200010000"),
            ("sort(items, function(a, b) a.id > b.id)[1].id", "20000"),
        ],
    );
}
