//! The real writer on a simulated broker, store and clock, with seeded faults. `docs/guarantees.md` describes it.
//!
//! `CORRELAY_SEEDS` is a range such as `0..100000`, or one seed, which is then replayed with a trace.

#[path = "../common/depth.rs"]
mod depth;

mod broker;
mod clients;
mod faults;
mod oracle;
mod partitions;
mod store;
mod workload;
mod world;

use correlay::engine::MilestoneKind;
use faults::{Mishap, Planted};
use std::{collections::BTreeMap, sync::Mutex, thread};

/// How often each thing of interest happened.
type Seen = BTreeMap<String, u64>;

fn run(seed: u64, planted: Option<Planted>, traced: bool) -> Result<Seen, String> {
    let simulation = world::Simulation::new(seed, planted, traced);
    simulation.run()?;
    oracle::judge(&simulation.world())
}

fn seeds(default: &str) -> std::ops::Range<u64> {
    let chosen = std::env::var("CORRELAY_SEEDS").unwrap_or(default.into());
    let number = |text: &str| text.parse::<u64>().expect("CORRELAY_SEEDS is a seed, or a range such as 0..1000");
    match chosen.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&chosen)..number(&chosen) + 1,
    }
}

#[test]
fn whatever_fails_the_result_is_that_of_a_run_with_no_fault() {
    let seeds = seeds(depth::by_depth("0..60", "0..300"));
    let count = seeds.end - seeds.start;
    let play = |seed| run(seed, None, count == 1).unwrap_or_else(|error| panic!("CORRELAY_SEEDS={seed}: {error}"));
    let (seen, cores) = (Mutex::new(Seen::new()), thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        for core in 0..cores {
            let found = seeds.clone().skip(core).step_by(cores).flat_map(&play);
            scope.spawn(|| found.for_each(|(what, times)| *seen.lock().unwrap().entry(what).or_default() += times));
        }
    });
    let seen = seen.into_inner().unwrap();
    println!("{count} seeds passed: {seen:#?}");
    if count >= 300 {
        let missed: Vec<String> = all_of_interest().filter(|what| !seen.contains_key(what)).collect();
        assert!(missed.is_empty(), "the seeds never got to {missed:?}");
    }
}

fn all_of_interest() -> impl Iterator<Item = String> {
    let of_tasks = ["suspend", "continue", "remove", "restart", "force-complete", "force-fail"];
    let actions = (of_tasks.map(|verb| format!("{verb} task")).into_iter())
        .chain(["suspend", "continue", "remove"].map(|verb| format!("{verb} instance")))
        .chain(["compensate helper".into(), "replace helper".into()]);
    let reasons = "unreadable unknown-name already-running expired possible-duplicate unroutable job-withdrawn";
    (Mishap::ALL.iter().map(|mishap| format!("fault: {mishap:?}")))
        .chain(MilestoneKind::ALL.iter().map(|kind| format!("exception: {kind}")))
        .chain(actions.map(|action| format!("action: {action}")))
        .chain(reasons.split(' ').map(|reason| format!("dead: {reason}")))
        .chain(["fenced commit", "sliced commit", "lost ack", "long outage", "twin left out"].map(String::from))
}

#[test]
fn a_seed_plays_the_same_each_time() {
    for seed in 0..10 {
        assert_eq!(run(seed, None, false), run(seed, None, false));
    }
}

#[test]
fn every_planted_fault_is_caught() {
    for planted in Planted::ALL {
        // A damaged store may trip an assertion first. Only the simulation's own verdict counts.
        let verdict = |seed| std::panic::catch_unwind(|| run(seed, Some(planted), false)).ok()?.err();
        let caught = (0..2000).find_map(|seed| Some((seed, verdict(seed)?)));
        let (seed, error) = caught.unwrap_or_else(|| panic!("{planted:?} went unnoticed"));
        assert!(run(seed, None, false).is_ok(), "seed {seed} fails with nothing planted");
        println!("{planted:?}: seed {seed}: {error:.150}");
    }
}
