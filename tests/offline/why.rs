//! `why` says what each filter gave, on which values, and what stands in the way now.

use crate::support::{Driver, model};
use correlay::{
    inspect::{seek, why_dry_run, why_message, why_tag},
    partition::{Command, Input, Reply, Settings},
    scenario::message_step,
};
use serde_json::{Value, json};

const ORDER: &str = r#"<process id="order" c:tags='"Order " + id'><startEvent id="placed">message(Placed)</startEvent>
<intermediateCatchEvent id="paid" c:payloadFilter='status = "settled"' c:tagFilter='"Order " + id'
  c:dataFilter="payload.amount >= total">message(Payment)</intermediateCatchEvent>
<intermediateCatchEvent id="shipped" c:tagFilter='"Order " + id'>message(Shipped)</intermediateCatchEvent>
flow(placed paid shipped)</process>"#;

fn payment(id: &str, status: &str, amount: u32) -> Value {
    json!({"message": "Payment", "id": id, "payload": {"id": 7, "status": status, "amount": amount}})
}

fn shop(settings: Settings) -> Driver {
    let mut driver = Driver::new(&model(ORDER), settings);
    driver.send([
        json!({"message": "Placed", "payload": {"id": 7, "total": 100}}),
        payment("pending", "pending", 100),
        payment("short", "settled", 80),
        json!({"message": "Shipped", "id": "early", "payload": {"id": 7}}),
    ]);
    driver
}

fn why(driver: &mut Driver, id: &str) -> String {
    let accounts = driver.look(|turn| why_message(&mut turn.state, &turn.catalog, id));
    accounts.into_iter().flat_map(|account| account.lines).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn it_names_the_filter_that_refused_and_its_values() {
    let mut driver = shop(Settings::default());
    assert_says(
        &why(&mut driver, "pending"),
        &["is ignored", r#"`status = "settled"` gave false on status = "pending""#],
    );
    assert_says(
        &why(&mut driver, "short"),
        &[
            r#"sought the tag "Order 7""#,
            "gave false on payload.amount = 80, total = 100",
            "buffered until 2030-01-01T01:00:00Z",
        ],
    );
    assert_says(&why(&mut driver, "early"), &[r#"instance 1 of order carries "Order 7", and waits at paid"#]);
    assert_eq!(why(&mut driver, "never sent"), "");
}

#[test]
fn it_follows_a_message_to_its_end_also_after_its_mark_has_lapsed() {
    let mut driver = shop(Settings::default());
    driver.send([payment("full", "settled", 100), payment("full", "settled", 100)]);
    assert_says(&why(&mut driver, "early"), &["(#4) is delivered", "Z: buffered", "it resumed instance 1"]);
    assert_says(&why(&mut driver, "full"), &["is delivered", "is duplicate", "it repeats message #5"]);
    driver.advance(2 * 3_600_000);
    assert_eq!(why(&mut driver, "short"), "");
    assert_eq!(driver.look(|turn| seek(&mut turn.state, "short", u64::MAX, &mut 100)), (vec![3], None));
    assert_says(&why(&mut driver, "#3"), &["is dead (expired)", "gave false on payload.amount = 80"]);
    assert_says(&why(&mut driver, "#4"), &["is delivered", "Z: buffered"]);
}

#[test]
fn a_buffered_message_is_explained_when_the_journal_has_let_it_go() {
    let mut driver = shop(Settings { journal_limit: 1, ..Settings::default() });
    assert_says(&why(&mut driver, "short"), &["is buffered", "waits here; its Filter 3", "payload.amount = 80"]);
}

#[test]
fn a_tag_leads_to_its_carriers_and_its_buffered_messages() {
    let account = shop(Settings::default()).look(|turn| why_tag(&mut turn.state, &turn.catalog, "Order 7"));
    assert_says(
        &account.lines.join("\n"),
        &["instance 1 of order", "waits at paid", r#"Payment "short""#, r#"Shipped "early""#],
    );
}

#[test]
fn a_dry_run_tells_what_would_happen_and_changes_nothing() {
    let mut driver = shop(Settings::default());
    let before = driver.instances();
    let input = message_step(&payment("full", "settled", 100).to_string()).unwrap();
    let account = driver.look(|turn| why_dry_run(turn, &input)).unwrap();
    assert_says(&account.lines.join("\n"), &["Payment would be delivered", "gave true on payload.amount = 100"]);
    assert_eq!(driver.instances(), before);
}

#[test]
fn a_late_message_names_the_instance_that_has_finished() {
    let mut driver = shop(Settings::default());
    assert!(!why(&mut driver, "short").contains("carried"));
    driver.send([payment("full", "settled", 100), payment("late", "settled", 100)]);
    assert_says(&why(&mut driver, "late"), &[r#"instance 1 of order carried "Order 7", and is completed"#]);
}

/// Messages without an id come early for `orders`, which then start and take them.
fn come_early(driver: &mut Driver, orders: std::ops::Range<u32>) {
    let early = |id| json!({"message": "Payment", "payload": {"id": id, "status": "settled", "amount": 1}});
    driver.send(orders.clone().map(early));
    driver.send(orders.map(|id| json!({"message": "Placed", "payload": {"id": id, "total": 1}})));
}

#[test]
fn a_message_that_left_the_buffer_costs_two_journal_entries_however_many_there_are() {
    let mut driver = Driver::new(&model(ORDER), Settings::default());
    come_early(&mut driver, 0..1000);
    for number in ["#1", "#500", "#1000"] {
        driver.entries_read = 0;
        assert_says(&why(&mut driver, number), &["is delivered", "Z: buffered", "it resumed instance"]);
        assert_eq!(driver.entries_read, 2);
    }
}

#[test]
fn the_way_to_later_entries_is_kept_as_long_as_they_are_and_no_longer() {
    let mut driver = Driver::new(&model(ORDER), Settings { journal_limit: 300, ..Settings::default() });
    let packs =
        |driver: &Driver| driver.store.contents().records.keys().filter(|key| key.name.starts_with("sequels:")).count();
    driver.send([json!({"message": "Placed", "payload": {"id": "never early"}})]);
    assert_eq!(packs(&driver), 0);
    come_early(&mut driver, 0..1000);
    assert!((1..=4).contains(&packs(&driver)));
    // The journal has the last 150 deliveries, and none of those messages' arrivals.
    assert_says(&why(&mut driver, "#852"), &["(#852) is delivered"]);
    assert_eq!(why(&mut driver, "#851"), "");
}

#[test]
fn a_search_by_id_keeps_to_its_budget_and_finds_each_message_once() {
    let mut driver = shop(Settings::default());
    come_early(&mut driver, 100..200);
    driver.advance(2 * 3_600_000);
    driver.send([payment("short", "settled", 90)]);
    let (mut found, mut from) = (Vec::new(), Some(u64::MAX));
    while let Some(entry) = from {
        driver.entries_read = 0;
        let (numbers, next) = driver.look(|turn| seek(&mut turn.state, "short", entry, &mut 50));
        assert!(driver.entries_read <= 50);
        found.extend(numbers);
        from = next;
    }
    assert_eq!(found, [307, 3]);
}

#[test]
fn a_tag_leads_to_its_dead_messages_and_a_retried_one_to_its_new_number() {
    let mut driver = shop(Settings::default());
    driver.advance(2 * 3_600_000);
    let account = driver.look(|turn| why_tag(&mut turn.state, &turn.catalog, "Order 7"));
    assert_says(&account.lines.join("\n"), &[r#"Payment "short" (#3) is dead (expired)"#]);

    let retried = driver.feed(&[Input::Command(Command::RetryDead(3))]);
    let [Reply::Message(record)] = &retried[..] else { panic!("{retried:?}") };
    assert_says(&why(&mut driver, "#3"), &[&format!("it was retried as #{}", record.number)]);
}

#[test]
fn a_field_that_filter_3_takes_for_a_variable_is_named() {
    let mut driver = Driver::new(&model(&ORDER.replace("payload.amount", "amount")), Settings::default());
    driver.send([json!({"message": "Placed", "payload": {"id": 7, "total": 100}}), payment("p", "settled", 100)]);
    assert_says(&why(&mut driver, "p"), &["for the field, write `payload.amount`"]);
}

#[test]
fn a_finished_instance_is_found_by_its_first_sixteen_tags() {
    let body = r#"<process id="p" c:tags="for n in 1..17 return n"><startEvent id="s"/></process>"#;
    let mut driver = crate::support::Driver::new(&crate::support::model(body), Default::default());
    driver.send([serde_json::json!({"message": "start.p"})]);
    let mut is_found = |tag: u32| {
        driver.look(|turn| {
            !correlay::inspect::why_tag(&mut turn.state, &turn.catalog, &tag.to_string()).finished.is_empty()
        })
    };
    assert_eq!((1..=17).filter(|tag| is_found(*tag)).count(), 16);
}
