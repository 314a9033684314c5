//! Filters on a small payload and on one of 100 KB: `cargo bench --bench feel`.

use bytes::Bytes;
use correlay::feel::{Env, Expression, Json, Options};
use divan::{Bencher, black_box};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FILTERS: [&str; 11] = [
    r#"state = "shipped" and total >= 50"#,
    r#""Parcel " + parcel"#,
    r#"buyer.country in ["DE", "FR"] and ends with(parcel, "7")"#,
    r#"matches(parcel, "^P-\d+$")"#,
    r#"date and time(shippedAt) - date and time(orderedAt) > @"P1D""#,
    "total / 7 > 10",
    r#"list contains(labels, "gift")"#,
    "lines[2].units = 2",
    "max(weights) > 10",
    "every line in lines satisfies line.units * line.price < 1000",
    "sum(lines[units > 1].price) > 10",
];

/// Lines in the payload.
const SIZES: [usize; 2] = [3, 1_600];

fn payload(lines: usize) -> Bytes {
    let line = |n| serde_json::json!({"article": format!("article-{n:012}"), "units": n % 4 + 1, "price": 12.75});
    let order = serde_json::json!({
        "state": "shipped", "total": 84.5, "parcel": "P-40417", "buyer": {"id": 3391, "country": "FR"},
        "orderedAt": "2026-05-04T08:12:00Z", "shippedAt": "2026-05-06T16:40:00Z",
        "labels": ["express", "gift"], "weights": (0..lines).map(|n| n * 7 % 100).collect::<Vec<_>>(),
        "lines": (0..lines).map(line).collect::<Vec<_>>(),
    });
    order.to_string().into()
}

fn compiled(filter: &str) -> Expression {
    Expression::compile(filter, &Options::default()).expect("the filter is valid")
}

#[divan::bench(consts = SIZES, args = FILTERS)]
fn evaluate<const LINES: usize>(bencher: Bencher, filter: &str) {
    let (filter, json) = (compiled(filter), Json::parse(payload(LINES)).expect("the payload is JSON"));
    bencher.bench(|| filter.evaluate(black_box(&json), Env::default()));
}

#[divan::bench(consts = SIZES, args = FILTERS)]
fn bytes_to_result<const LINES: usize>(bencher: Bencher, filter: &str) {
    let (filter, bytes) = (compiled(filter), payload(LINES));
    bencher.bench(|| Json::parse(black_box(bytes.clone())).map(|json| filter.evaluate(&json, Env::default())));
}

#[divan::bench(args = FILTERS)]
fn compile(filter: &str) -> Expression {
    compiled(black_box(filter))
}

fn main() {
    divan::main();
}
