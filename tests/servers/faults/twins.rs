//! Messages that have no id and are all alike.

use super::{
    MODEL,
    accounts::{Accounts, possible_duplicates},
};
use crate::support::{System, Worker, eventually};
use lapin::BasicProperties;

const TWINS: u64 = 1000;

fn at_work() -> (System, Worker) {
    let system = System::shared();
    let worker = system.serve([MODEL, "--batch", "10"]);
    Accounts::open(&system, 1);
    worker.freeze();
    let twin = |_| ("Step", r#"{"k": 0, "n": 0}"#, BasicProperties::default());
    system.amqp.publish_all(&system.name("in"), (0..TWINS).map(twin));
    worker.thaw();
    eventually("the first has taken effect", || system.stat("delivered") > 0);
    (system, worker)
}

/// Returns when all that was sent before is committed.
fn await_backlog(system: &System) {
    system.publish("Open", r#"{"k": "last"}"#, Default::default());
    system.await_stat("started", 2);
}

#[test]
fn clean_restarts_among_twins_leave_none_in_doubt() {
    let (system, mut worker) = at_work();
    for _ in 0..3 {
        assert!(worker.terminate().success());
        worker = system.serve([MODEL, "--batch", "10"]);
    }
    await_backlog(&system);
    assert_eq!((system.stat("delivered"), system.stat("dead")), (TWINS, 0));
}

#[test]
fn after_a_crash_each_twin_has_taken_effect_once_or_is_dead_as_a_possible_duplicate() {
    let (system, mut worker) = at_work();
    worker.kill();
    let _next = system.serve([MODEL]);
    await_backlog(&system);
    let (delivered, doubted) = (system.stat("delivered"), possible_duplicates(&system) as u64);
    assert!(delivered <= TWINS && delivered + doubted >= TWINS, "{delivered} delivered, {doubted} in doubt");
}
