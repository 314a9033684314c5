//! The readers against a sink that commits any part of a chunk and then ends its term, which a real one does rarely.

use super::{Site, await_marks, count, insert};
use crate::support::{Postgres, eventually};
use bytes::Bytes;
use correlay::{
    feel::Text,
    files,
    partition::Input,
    sources::{self, Checkpoint, Failure, Monitor, Readers, Sink},
};
use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
};

#[derive(Clone)]
struct Tearing(Arc<Mutex<Committed>>);

struct Committed {
    dice: fastrand::Rng,
    term: u64,
    checkpoints: HashMap<Text, Checkpoint>,
    /// Each payload's `n`, or 0 for a rejected row.
    numbers: Vec<i64>,
}

impl Sink for Tearing {
    fn term(&self) -> Option<u64> {
        Some(self.0.lock().unwrap().term)
    }

    fn checkpoint(&self, _: u64, name: &str) -> Result<Option<Checkpoint>, Failure> {
        Ok(self.0.lock().unwrap().checkpoints.get(name).cloned())
    }

    fn caught_up(&self, _: u64, _: usize) {}

    fn submit(&self, term: u64, inputs: Vec<Input>, (name, bytes): (Text, Bytes)) -> Result<(), Failure> {
        let mut state = self.0.lock().unwrap();
        assert_eq!(term, state.term);
        // Nothing, a part, all of it unannounced, or all of it.
        let fate = state.dice.usize(..4);
        let consumed = [0, state.dice.usize(..inputs.len()), inputs.len(), inputs.len()][fate];
        if consumed > 0 || state.dice.bool() {
            state.checkpoints.insert(name, Checkpoint { bytes, consumed });
        }
        state.numbers.extend(inputs[..consumed].iter().map(|input| match input {
            Input::Message { message, .. } => message.payload.field("n").unwrap().as_i64().unwrap(),
            _ => 0,
        }));
        state.term += u64::from(fate < 3);
        if fate < 3 { Err(Failure::Interrupted) } else { Ok(()) }
    }
}

/// Gives what was committed by the time that `finished` returns.
fn read(site: &Site, seed: u64, finished: impl FnOnce()) -> Vec<i64> {
    let committed =
        Committed { dice: fastrand::Rng::with_seed(seed), term: 0, checkpoints: [].into(), numbers: vec![] };
    let sink = Tearing(Arc::new(Mutex::new(committed)));
    let sources = sources::load(&files::collect(&[site.folder.to_path_buf()]).unwrap()).unwrap();
    let readers = Readers::start(&sources, sink.clone(), &Monitor::default()).unwrap();
    finished();
    drop(readers);
    let committed = sink.0.lock().unwrap();
    assert!(committed.term > 3, "this seed tears too few commits");
    committed.numbers.clone()
}

#[test]
fn no_record_is_lost_or_repeated() {
    let postgres = Postgres::start();
    let (site, mut client) = (Site::with_table(&postgres, ""), postgres.client());
    insert(&mut client, 1, 15_000);
    assert!(read(&site, 1, || await_marks(&mut client)).into_iter().eq(1..=15_000));
    assert_eq!(count(&mut client, "correlay.events WHERE status = 'done' AND attempts = 1"), 15_000);
}

#[test]
fn no_row_is_lost_or_repeated() {
    let site = Site::new(&["folder: drop, settle: PT0S, columns: {n: number}"]);
    let is_bad = |n: i64| n % 1_000 == 0;
    for (name, rows) in [("a.csv", 1..=7_000), ("b.csv", 7_001..=12_000)] {
        let rows = rows.map(|n| if is_bad(n) { format!("bad{n},\n") } else { format!("{n},\"two\nlines\"\n\n") });
        fs::write(site.dropped(name), format!("n,note\n{}", rows.collect::<String>())).unwrap();
    }
    let numbers = read(&site, 2, || eventually("both are done", || site.dropped("done/b.csv").exists()));
    assert!(numbers.into_iter().eq((1..=12_000).map(|n| if is_bad(n) { 0 } else { n })));
    let kept = fs::read_to_string(site.dropped("failed/b.csv")).unwrap();
    assert_eq!(kept, "n,note\nbad8000,\nbad9000,\nbad10000,\nbad11000,\nbad12000,\n");
}
