//! The file store.

use super::{SIZES, Writer, changes::Changes, refusal};
use crate::support::{Process, Scratch};
use correlay::store::{Counters, FORMAT, Fault, Key, Location, Memory, Reader, Reads, Space, Writes};
use std::{assert_matches, env, fs, process::Command};

const FILE: &str = "partition-0.redb";
/// Set when a test runs itself as a second process: the folder for that process.
const CHILD: &str = "STORE_TEST_FOLDER";

/// Runs the calling test again, in a process of its own, after the shell commands in `prelude`.
fn child(folder: &Scratch, prelude: &str) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{prelude} exec "$0" --exact --nocapture "$1""#)]).env(CHILD, &**folder);
    command.arg(env::current_exe().unwrap()).arg(std::thread::current().name().unwrap());
    Process::spawn(&mut command, folder.join("child.log"))
}

fn last_acknowledged(child: &Process) -> u64 {
    child.log().lines().filter_map(|line| line.strip_prefix("committed ")?.parse().ok()).max().unwrap_or(0)
}

/// Returns only with a fault.
fn commit_for_ever(location: &Location, size: impl Fn(u64) -> u64) -> Fault {
    let mut writer = Writer::at(location);
    loop {
        match writer.step(size(writer.last)) {
            Ok(()) => println!("\ncommitted {}", writer.last),
            Err(fault) => return fault,
        }
    }
}

#[test]
fn what_was_acknowledged_survives_sigkill() {
    if let Some(folder) = env::var_os(CHILD) {
        panic!("{}", commit_for_ever(&Location::file(folder), |last| SIZES[last as usize % 2]));
    }
    let (folder, mut last) = (Scratch::default(), 0);
    for _ in 0..5 {
        let mut child = child(&folder, "");
        child.until("it has committed", |child| last_acknowledged(child) > last + 10);
        assert!(refusal(&Location::file(&*folder)).contains("another process has"));
        child.kill();
        let mut writer = Writer::at(&Location::file(&*folder));
        assert!(writer.last >= last_acknowledged(&child));
        writer.assert_each_step_landed_once();
        last = writer.last;
    }
}

/// The store's log is swept round many times here, and each opening finds it at another point of a round.
#[test]
fn a_file_opens_as_it_was_closed() {
    let (folder, mut model) = (Scratch::default(), Memory::default());
    let mut changes = Changes(fastrand::Rng::with_seed(1));
    for opening in 0..crate::depth::by_depth(20, 60) {
        let mut writer = Writer::at(&Location::file(&*folder));
        let stored = model.contents();
        let reads = Reads { records: stored.records.keys().cloned().collect(), ..changes.reads(&stored) };
        for reads in [reads, changes.reads(&stored)] {
            assert!(writer.store.read(&reads).unwrap() == model.read(&reads).unwrap(), "opening {opening}");
        }
        assert_eq!(writer.store.counters(Counters::Stats).unwrap(), model.counters(Counters::Stats).unwrap());
        for _ in 0..10 {
            let writes = changes.writes(&model.contents());
            writer.commit(&writes).unwrap();
            model.apply(&writes);
        }
    }
}

#[test]
fn rewriting_the_same_records_does_not_grow_the_file_for_ever() {
    let folder = Scratch::default();
    let mut writer = Writer::at(&Location::file(&*folder));
    let record = |number| (Key::numbered(Space::Instance, number), Some(vec![7; 4000].into()));
    let writes = Writes { records: (0..10).map(record).collect(), ..Writes::default() };
    let sizes = [(); 3].map(|()| {
        (0..150).for_each(|_| writer.commit(&writes).unwrap());
        fs::metadata(folder.join(FILE)).unwrap().len()
    });
    assert!(sizes[2] < sizes[0] + 150 * 10 * 4000, "{sizes:?}");
}

#[test]
fn a_file_that_cannot_grow_is_full_and_loses_nothing() {
    if let Some(folder) = env::var_os(CHILD) {
        let fault = commit_for_ever(&Location::file(folder), |last| 20_000 * (last + 1));
        return assert_matches!(fault, Fault::Full(_));
    }
    let folder = Scratch::default();
    let mut child = child(&folder, "trap '' XFSZ; ulimit -f 8000;");
    assert!(child.wait().success());
    let mut writer = Writer::at(&Location::file(&*folder));
    assert!(writer.last > 0 && writer.last >= last_acknowledged(&child));
    writer.step(1).unwrap();
    writer.assert_each_step_landed_once();
}

#[test]
fn a_newer_format_is_refused() {
    let folder = Scratch::default();
    drop(Location::file(&*folder).writer(0).unwrap());
    let database = redb::Database::open(folder.join(FILE)).unwrap();
    let transaction = database.begin_write().unwrap();
    let stamps = redb::TableDefinition::<&str, u64>::new("stamps");
    transaction.open_table(stamps).unwrap().insert("format", u64::from(FORMAT) + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(refusal(&Location::file(&*folder)).contains("run a newer correlay"));
}

#[test]
fn a_file_that_is_not_a_store_is_refused_and_left_alone() {
    let (folder, text) = (Scratch::default(), "something else\n".repeat(1000));
    fs::write(folder.join(FILE), &text).unwrap();
    assert!(refusal(&Location::file(&*folder)).contains("is damaged, or not a correlay store"));
    assert_eq!(fs::read_to_string(folder.join(FILE)).unwrap(), text);
    assert!(refusal(&Location::file(folder.join(FILE))).contains("Give --data a folder"));
}

#[test]
fn a_file_that_was_emptied_is_not_taken_for_a_new_one() {
    let folder = Scratch::default();
    fs::write(folder.join(FILE), "").unwrap();
    assert!(refusal(&Location::file(&*folder)).contains("delete it to start anew"));
}

#[test]
fn a_damaged_page_is_a_fault_with_a_way_out_and_never_a_panic() {
    let folder = Scratch::default();
    let keys = Vec::from_iter((0..200).map(|number| Key::numbered(Space::Instance, number)));
    let records = keys.iter().map(|key| (key.clone(), Some(vec![7; 300].into()))).collect();
    let (reads, writes) = (Reads { records: keys, pages: Vec::new() }, Writes { records, ..Writes::default() });
    let mut writer = Writer::at(&Location::file(&*folder));
    (0..3).for_each(|_| writer.commit(&writes).unwrap());
    drop(writer);

    let (sound, mut faults) = (fs::read(folder.join(FILE)).unwrap(), Vec::new());
    let used = sound.chunks(4096).enumerate().filter(|(_, page)| matches!(page[0], 1 | 2));
    for (page, _) in used {
        let mut damaged = sound.clone();
        damaged[page * 4096..][..4096].fill(0);
        fs::write(folder.join(FILE), damaged).unwrap();
        faults.extend(Location::file(&*folder).writer(0).and_then(|mut store| store.read(&reads)).err());
    }
    assert!(faults.iter().any(|fault| fault.to_string().contains("a page cannot be read")), "{faults:?}");
    assert!(faults.iter().all(|fault| fault.to_string().contains("Restore it from a backup")), "{faults:?}");
}
