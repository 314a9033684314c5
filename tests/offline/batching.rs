//! Batching, slicing, caching and restarts never show, and the store returns to its size.

use crate::support::{
    Driver, model,
    world::{WORLD, random_message},
};
use correlay::{
    message::Outcome,
    partition::{Command, Input, Reply, Settings, Target},
    scenario::message_step,
    store::{Reader, Space},
};
use serde_json::{Value, json};

const HOUR: i64 = 3_600_000;

/// Rounds of inputs; between two rounds the clock moves.
fn random_rounds(random: &mut fastrand::Rng) -> Vec<(Vec<Input>, i64)> {
    let input = |random: &mut fastrand::Rng| {
        let tag = Target::Tag(format!("O{}", random.u8(..6)).into());
        let command = match random.u8(..60) {
            0 => Command::Cancel(tag),
            1 | 2 => Command::Suspend(tag),
            3..7 => Command::Resume(tag),
            7 => {
                return Driver::deployment(
                    &model(&WORLD.replace("payload.n = n", &format!("payload.g = n + {}", random.u8(..2)))),
                    false,
                );
            }
            _ => return message_step(&random_message(random).to_string()).unwrap(),
        };
        Input::Command(command)
    };
    (0..4).map(|_| ((0..50).map(|_| input(random)).collect(), random.i64(0..8) * HOUR / 12)).collect()
}

/// The instances, the journal and what was published.
fn result(rounds: &[(Vec<Input>, i64)], batch: usize, settings: Settings, reopen: bool) -> (Driver, Value) {
    let mut driver = Driver::new(&model(WORLD), settings);
    for (inputs, pause) in rounds {
        for (place, inputs) in inputs.chunks(batch).enumerate() {
            driver.feed(inputs);
            if reopen && place % 7 == 0 {
                driver.restart();
            }
        }
        driver.advance(*pause);
    }
    // How expiries and timers interleave depends on the slice, and with it the numbers of entries.
    let mut journal: Vec<String> = (driver.store.journal(u64::MAX, usize::MAX).unwrap().iter())
        .map(|entry| format!("{} {} {}", entry.name, entry.id, entry.outcome))
        .collect();
    journal.sort();
    let result = json!({"instances": driver.instances(), "journal": journal, "published": driver.outgoing.len()});
    (driver, result)
}

#[test]
fn batches_slices_and_restarts_never_show() {
    for seed in 0..crate::depth::by_depth(4, 25) {
        let mut random = fastrand::Rng::with_seed(seed);
        let rounds = random_rounds(&mut random);
        let (_, alone) = result(&rounds, 1, Settings::default(), false);
        for (batch, slice, cache_bytes) in [(50, 10_000, 0), (random.usize(2..20), random.usize(1..5), 20_000)] {
            let (_, batched) = result(&rounds, batch, Settings { slice, cache_bytes, ..Settings::default() }, true);
            assert_eq!(alone, batched, "seed {seed}, batches of {batch}, slices of {slice}");
        }
    }
}

/// Within one batch, instances are encoded and decoded again, grow large, end and are forgotten.
#[test]
fn a_batch_over_many_instances_stores_what_single_commits_do() {
    const STEPS: &str = r#"<process id="p" c:tags='["a", k]'><startEvent id="s">message(Start)</startEvent>
      <intermediateCatchEvent id="a" c:tagFilter="k">message(M)</intermediateCatchEvent>
      <intermediateCatchEvent id="b" c:tagFilter="k">message(M)</intermediateCatchEvent>
      <intermediateCatchEvent id="c" c:tagFilter="k">message(M)</intermediateCatchEvent>flow(s a b c)</process>"#;
    let mut random = fastrand::Rng::with_seed(1);
    let mut step = |name: &str, k: usize| {
        let note = random.lowercase().to_string().repeat(random.choice([0, 0, 0, 0, 3000, 20_000]).unwrap());
        json!({"message": name, "payload": {"k": format!("\"é{k}\\"), "note": note}})
    };
    let mut steps = Vec::from_iter((0..200).map(|k| step("Start", k)));
    steps.extend((0..560).map(|n| step("M", n * 7 % 200)));
    let stored = |batch: usize| {
        let mut driver = Driver::new(&model(STEPS), Settings { finished_limit: 20, ..Settings::default() });
        for steps in steps.chunks(batch) {
            driver.send(steps.iter().cloned());
        }
        let mut contents = driver.store.contents();
        contents.records.retain(|key, _| key.space == Space::Roster);
        contents.counters.retain(|_, count| *count != 0);
        (driver.instances(), contents.records, contents.indexes, contents.counters)
    };
    let alone = stored(1);
    assert_eq!(alone.0.len(), 40 + 20);
    assert!(alone == stored(190) && alone == stored(1000));
}

#[test]
fn the_store_returns_to_its_size_when_everything_has_lapsed() {
    for seed in 0..crate::depth::by_depth(3, 10) {
        let settings = Settings { dead_limit: 0, slice: 3, ..Settings::default() };
        let (mut driver, _) = result(&random_rounds(&mut fastrand::Rng::with_seed(seed)), 16, settings, false);
        let everyone = driver.look(|turn| turn.state.totals.instances);
        driver.feed(&[Input::Command(Command::Cancel(Target::Instances((1..=everyone).collect())))]);
        while let Some(due) = driver.next_due() {
            driver.advance(due - driver.now);
            let everyone = driver.look(|turn| turn.state.totals.instances);
            driver.feed(&[Input::Command(Command::Cancel(Target::Instances((1..=everyone).collect())))]);
        }
        let contents = driver.store.contents();
        // The journal does not lapse, and nor does the way to its entries.
        let lapsing = contents.records.keys().filter(|key| !key.name.starts_with("sequels:"));
        let left: Vec<_> = lapsing.filter(|key| ![Space::Meta, Space::File].contains(&key.space)).collect();
        assert!(left.is_empty() && contents.indexes.is_empty(), "seed {seed} left {left:?} and {:?}", contents.indexes);
        assert_eq!(driver.stat("in_buffer"), 0);
    }
}

const WAITER: &str = r#"<process id="p" c:tags="k"><startEvent id="s">message(Start)</startEvent>
<intermediateCatchEvent id="tagged" c:tagFilter="k">message(M)</intermediateCatchEvent>
<intermediateCatchEvent id="everyone" c:deliver="all">message(All)</intermediateCatchEvent>flow(s tagged everyone)</process>"#;

fn many(name: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |k| json!({"message": name, "id": k.to_string(), "payload": {"k": k}}))
}

#[test]
fn reads_that_cannot_be_foreseen_cost_no_round_trip_for_each_message() {
    let mut driver = Driver::new(&model(WAITER), Settings::default());
    driver.send(many("M", 2000));
    driver.restart();
    driver.round_trips = 0;
    driver.send(many("Start", 2000));
    assert_eq!(driver.stat("delivered"), 2000);
    assert!(driver.round_trips < 60, "{} round trips", driver.round_trips);
}

#[test]
fn a_broadcast_goes_in_slices_and_survives_a_restart_after_each() {
    let mut driver = Driver::new(&model(WAITER), Settings { slice: 100, ..Settings::default() });
    driver.send(many("Start", 1000).chain(many("M", 1000)));
    (driver.commits, driver.round_trips, driver.reopen) = (0, 0, true);
    let replies = driver.send(many("All", 2));
    assert!(
        matches!(&replies[..], [Reply::Accepted { .. }, Reply::Message(second)] if second.outcome == Outcome::Ignored)
    );
    assert!(driver.instances().iter().all(|instance| instance["state"] == "completed"));
    assert!(
        driver.commits >= 18 && driver.round_trips < 300,
        "{} commits, {} trips",
        driver.commits,
        driver.round_trips
    );
}

#[test]
fn messages_go_on_during_a_mass_expiry_and_find_nothing_that_has_expired() {
    let mut driver = Driver::new(&model(WAITER), Settings::default());
    driver.send(many("M", 2000));
    driver.now += HOUR;
    let start = message_step(r#"{"message": "Start", "payload": {"k": 1999}}"#).unwrap();
    assert_eq!(driver.commit(&[Input::Due { until: driver.now }, start], &mut Vec::new()), 2);
    assert!(driver.stat("in_buffer") > 1000);
    driver.feed(&[]);
    assert_eq!((driver.stat("dead"), driver.stat("delivered")), (2000, 0));
}

#[test]
fn nothing_lapses_by_the_clock_alone_so_a_backlog_goes_first() {
    let mut driver = Driver::new(&model(WAITER), Settings::default());
    driver.send(many("M", 1));
    driver.now += 48 * HOUR;
    driver.send(many("M", 1).chain(many("Start", 1)));
    assert_eq!((driver.stat("duplicate"), driver.stat("delivered")), (1, 1));
}

#[test]
fn only_the_newest_finished_instances_journal_entries_and_dead_messages_are_kept() {
    let settings = Settings { finished_limit: 3, journal_limit: 5, dead_limit: 2, ..Settings::default() };
    let mut driver = Driver::new(&model(WAITER), settings);
    driver.send(many("Start", 10).chain(many("M", 10)).chain(many("All", 1)).chain(many("Typo", 10)));
    assert_eq!(
        driver.instances().iter().map(|instance| instance["id"].clone()).collect::<Value>(),
        json!(["8", "9", "10"])
    );
    let contents = driver.store.contents();
    assert_eq!(
        (contents.journal.len(), contents.records.keys().filter(|key| key.space == Space::Dead).count()),
        (5, 2)
    );
}

#[test]
fn a_worker_that_starts_with_older_files_rolls_nothing_back() {
    let (first, second) = (model(WAITER), model(&WAITER.replace("message(All)", "message(Other)")));
    let mut driver = Driver::new(&first, Settings::default());
    driver.reopen = true;
    let deployments = [(&second, true), (&first, true), (&second, false), (&first, false)];
    let versions =
        deployments.map(|(model, at_start)| match driver.feed(&[Driver::deployment(model, at_start)]).remove(0) {
            Reply::Deployed(processes) => (processes[0].version, processes[0].is_new),
            other => panic!("{other:?}"),
        });
    assert_eq!(versions, [(2, true), (2, false), (2, false), (3, true)]);
}
