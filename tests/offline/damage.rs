//! What is wrong with a store or an output is an error, and never a panic.

use crate::support::{
    Driver, START, model,
    world::{WORLD, random_message},
};
use correlay::{
    partition::{Input, Partition, Settings},
    scenario::message_step,
    store::{Fault, Memory, Writes},
};
use std::{collections::BTreeSet, fs::File, process::Command};

const TICKING: &str = r#"<process id="tick"><startEvent id="s">timer(PT1H)</startEvent></process>"#;

fn filled() -> Driver {
    let mut random = fastrand::Rng::with_seed(1);
    let mut driver = Driver::new(&model(&[WORLD, TICKING].concat()), Settings::default());
    driver.send((0..30).map(|_| random_message(&mut random)));
    driver
}

fn work_off(store: &mut Memory, now: i64, mut inputs: &[Input]) -> Result<(), Fault> {
    let mut partition = Partition::open(store, Settings::default())?;
    for _ in 0..100 {
        if inputs.is_empty() && !partition.is_busy() {
            return Ok(());
        }
        let batch = partition.apply(store, now, inputs)?;
        store.apply(&batch.writes);
        inputs = &inputs[batch.consumed..];
    }
    panic!("the partition never comes to rest")
}

#[test]
fn a_record_of_any_kind_may_be_lost_or_cut_short() {
    let (sound, later) = (filled().store.contents(), START + 48 * 3_600_000);
    let mut random = fastrand::Rng::with_seed(2);
    let mut inputs = Vec::from_iter((0..10).map(|_| message_step(&random_message(&mut random).to_string()).unwrap()));
    inputs.push(Input::Due { until: later });

    let (mut kinds, mut faults) = (BTreeSet::new(), 0);
    for (key, record) in &sound.records {
        let kind = key.name.split_once(':').map_or(key.name.trim_matches(char::is_numeric), |(kind, _)| kind);
        if !kinds.insert((key.space, kind)) {
            continue;
        }
        for damaged in [None, Some(record.slice(..record.len() / 2))] {
            let mut store = filled().store;
            store.apply(&Writes { records: vec![(key.clone(), damaged)], ..Writes::default() });
            println!("{key:?}");
            faults += usize::from(work_off(&mut store, later, &inputs).is_err());
        }
    }
    assert!(kinds.len() > 10 && faults > 10, "{faults} faults among {kinds:?}");
}

#[test]
fn a_command_whose_outputs_are_full_fails_without_a_panic() {
    let (folder, full) = (tempfile::tempdir().unwrap(), || File::create("/dev/full").unwrap());
    for line in
        ["init", "check .", "check nothing", "draw .", "feel absent", "run . --input scenario.jsonl", "resize 1"]
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_correlay"));
        command.current_dir(folder.path()).env_clear().args(line.split(' ')).stdout(full()).stderr(full());
        assert_eq!(command.status().unwrap().code(), Some(1), "{line}");
    }
}
