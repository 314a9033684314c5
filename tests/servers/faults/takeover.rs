use super::{MODEL, accounts::Accounts};
use crate::support::{System, Worker};

/// An owner that is in the middle of a backlog, and a worker that stands by. The duplicate window is shorter than
/// any takeover, so it is not what recognises the redeliveries.
fn pair() -> (System, Accounts, Worker, Worker) {
    let (system, arguments) = (System::shared(), [MODEL, "--batch", "20", "--duplicate-window", "PT0.001S"]);
    let owner = system.serve(arguments);
    let mut standby = system.spawn(arguments);
    standby.await_log("standing by");
    let mut accounts = Accounts::open(&system, 7);
    accounts.keep_busy(&system, &owner, 600);
    (system, accounts, owner, standby)
}

#[test]
fn a_standby_takes_over_after_a_crash() {
    let (system, mut accounts, mut owner, _standby) = pair();
    owner.kill();
    accounts.send(&system, 100);
    accounts.audit(&system);
}

#[test]
fn a_standby_takes_over_after_a_clean_stop_and_nothing_is_in_doubt() {
    let (system, mut accounts, mut owner, _standby) = pair();
    assert!(owner.terminate().success());
    accounts.send(&system, 100);
    assert_eq!((accounts.audit(&system), system.stat("duplicate")), (0, 0));
}

#[test]
fn a_standby_takes_over_from_a_frozen_owner_which_commits_nothing_when_it_wakes() {
    let (system, mut accounts, mut owner, _standby) = pair();
    owner.freeze();
    accounts.send(&system, 100);
    system.await_stat("delivered", accounts.sent);
    owner.thaw();
    owner.await_log("standing by");
    accounts.send(&system, 100);
    accounts.audit(&system);
}

#[test]
fn order_holds_when_the_owner_wakes_without_its_lease_but_with_the_inbox() {
    let (system, mut accounts, mut owner, mut standby) = pair();
    owner.freeze();
    standby.await_log("connected to the broker");
    accounts.send(&system, 100);
    owner.thaw();
    owner.await_log("standing by");
    accounts.audit(&system);
}
