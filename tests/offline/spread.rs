//! A batch costs no more when it is spread over many processes, or finds messages in the buffer.

use crate::support::{Driver, model};
use correlay::{
    partition::{Settings, Stage},
    state::roster::Waiting,
    store::{Counters, Reader, Space},
};
use serde_json::{Value, json};

/// Processes `p0`, `p1`… that start on `Start0`, `Start1`…, and wait for `Paid` and then `Shipped`.
fn processes(count: u64) -> Driver {
    let process = |n| {
        format!(
            r#"<process id="p{n}" c:tags="k"><startEvent id="s">message(Start{n})</startEvent>
            <intermediateCatchEvent id="paid" c:payloadFilter="ok" c:tagFilter="k" c:dataFilter="payload.sum > 0">
                message(Paid)</intermediateCatchEvent>
            <intermediateCatchEvent id="shipped" c:tagFilter="k">message(Shipped)</intermediateCatchEvent>
            flow(s paid shipped)</process>"#
        )
    };
    Driver::new(&model(&(0..count).map(process).collect::<String>()), Settings::default())
}

fn message(name: &str, k: u64) -> Value {
    json!({"message": name, "payload": {"k": k, "ok": true, "sum": 1}})
}

#[test]
fn those_who_wait_at_an_element_are_listed_by_process_from_shared_bitmaps() {
    let mut driver = processes(3);
    driver.send((1..=5000).map(|k| message(&format!("Start{}", k % 3), k)));
    driver.send([4, 5, 7, 4999].map(|k| message("Paid", k)));
    let mut page = |element, after, limit| {
        driver.look(|turn| {
            Waiting::at(&turn.catalog.versions, &"p1".into(), element).pages(&mut turn.state.store, after, limit)
        })
    };
    assert_eq!(page("shipped", 0, 10), [4, 7, 4999]);
    assert_eq!(page("shipped", 7, 1), [4999]);
    assert_eq!(page("paid", 0, 3), [1, 10, 13]);
    let records = driver.store.contents().records;
    let of_waits = records.keys().filter(|key| key.space == Space::Roster && !key.name.contains("active"));
    assert_eq!(of_waits.count(), 3 + 2);
}

#[test]
fn a_message_counts_at_every_stage_that_it_reached() {
    let mut driver = processes(1);
    let paid = |k: u64, ok: bool, sum: u64| json!({"message": "Paid", "payload": {"k": k, "ok": ok, "sum": sum}});
    driver.send([message("Start0", 1), paid(1, false, 1), paid(2, true, 1), paid(1, true, 0), paid(1, true, 1)]);
    driver.send([message("Start0", 2)]);
    let counters = driver.store.counters(Counters::Elements).unwrap();
    let count = |name: &str| counters.iter().find(|(found, _)| found == name).map_or(0, |(_, count)| *count as u64);
    let stages =
        [Stage::Seen, Stage::PassedFilter1, Stage::PassedFilter2, Stage::PassedFilter3, Stage::TakenFromBuffer];
    assert_eq!(stages.map(|stage| stage.total("p0", "paid", count)), [4, 3, 2, 1, 1]);
}

#[test]
fn a_large_tag_is_read_once_while_its_carriers_are_searched_in_slices() {
    let mut driver = processes(1);
    driver.send((0..12_000).map(|_| message("Start0", 7)));
    driver.settings = Settings { slice: 1000, cache_bytes: 0, ..Settings::default() };
    driver.restart();
    (driver.commits, driver.tag_reads) = (0, 0);
    driver.send([message("Shipped", 7)]);
    assert!(driver.commits > 10);
    assert_eq!(driver.tag_reads, 1);
}

/// A rehearsal begins after eight small round trips, so fewer than that show that there was none.
#[test]
fn looks_into_the_buffer_are_read_ahead() {
    let trips = |early: &[&str], name: &str| {
        let mut driver = processes(1);
        driver.send((0..200).filter(|_| name == "Paid").map(|k| message("Start0", k)));
        driver.send(early.iter().flat_map(|name| (0..200).map(|k| message(name, k))));
        driver.restart();
        driver.round_trips = 0;
        driver.send((0..200).map(|k| message(name, k)));
        assert_eq!(driver.stat("in_buffer"), 0);
        driver.round_trips
    };
    for (early, name) in [(&["Paid"][..], "Start0"), (&["Paid", "Shipped"], "Start0"), (&["Shipped"], "Paid")] {
        let more = trips(early, name) - trips(&[], name);
        assert!(more < 8, "{more} more round trips for {name} after {early:?}");
    }
}
