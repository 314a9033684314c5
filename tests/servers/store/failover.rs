//! Replicas, Sentinel and Cluster.

use super::{LONG, PREFIX, SIZES, Writer, at, refusal, steps};
use crate::support::{Cluster, Redis, eventually};
use correlay::store::{Fault, Location, redis::Options};
use std::{
    assert_matches,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

/// Commits without a pause while `upset` runs, and a few more times after it.
fn under_load(writer: &mut Writer, upset: impl FnOnce() + Send) {
    let started = AtomicBool::new(false);
    thread::scope(|scope| {
        let upset = scope.spawn(|| {
            eventually("commits flow", || started.load(SeqCst));
            upset();
        });
        while !upset.is_finished() {
            writer.persist();
            started.store(true, SeqCst);
        }
    });
    (0..4).for_each(|_| writer.persist());
    writer.assert_each_step_landed_once();
}

#[test]
fn a_commit_counts_only_once_every_replica_has_it() {
    let master = Redis::start();
    let (_other, mut replica) = (master.replica(), master.replica());
    let mut writer = Writer::at(&at(&master.url()));
    // In the order in which `persist` sends them.
    for size in SIZES {
        replica.process.signal("STOP");
        assert_matches!(writer.step(size), Err(Fault::Unreachable(text)) if text.contains("replicas"));
        replica.process.signal("CONT");
        writer.persist();
        assert_eq!(replica.call::<u64>(&["HGET", &format!("{PREFIX}stats"), "steps"]), writer.last);
    }
    replica.kill();
    writer.persist();
    writer.assert_each_step_landed_once();
}

#[test]
fn a_replica_that_comes_later_is_waited_for() {
    let master = Redis::start();
    let mut writer = Writer::at(&at(&master.url()));
    let replica = master.replica();
    assert_matches!(at(&replica.url()).writer(0).err(), Some(Fault::Unreachable(text)) if text.contains("is a replica"));
    replica.process.signal("STOP");
    eventually("a renewal finds the replica", || writer.store.lease(&writer.owner, LONG).is_err());
    assert_matches!(writer.step(1), Err(Fault::Unreachable(_)));
}

#[test]
fn a_fixed_number_of_replicas_is_never_lowered() {
    let master = Redis::start();
    let mut replica = master.replica();
    let options = Options { replicas: Some(1), ..Options::default() };
    let mut writer = Writer::at(&Location::redis(&master.url(), "test", options).unwrap());
    replica.kill();
    for _ in 0..2 {
        assert_matches!(writer.step(SIZES[0]), Err(Fault::Unreachable(_)));
    }
}

/// A Sentinel that knows the replicas of `master`, and its URL.
fn watch(master: &Redis, replicas: usize) -> (Redis, String) {
    let sentinel = Redis::sentinel(&format!(
        "sentinel monitor state 127.0.0.1 {} 1\nsentinel down-after-milliseconds state 3000\n\
         sentinel failover-timeout state 10000",
        master.port
    ));
    eventually("the Sentinel knows the replicas", || {
        let known: Vec<Vec<String>> = sentinel.call(&["SENTINEL", "REPLICAS", "state"]);
        known.iter().filter(|fields| fields.contains(&"ok".into())).count() == replicas
    });
    let url = format!("redis+sentinel://127.0.0.1:{}/state", sentinel.port);
    (sentinel, url)
}

fn await_another_master(sentinel: &Redis, old: &Redis) {
    let named = || sentinel.call::<(String, u16)>(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "state"]).1;
    eventually("the Sentinel names another master", || named() != old.port.number);
}

#[test]
fn a_sentinel_failover_after_a_crash_loses_nothing() {
    let mut master = Redis::start();
    let _replica = master.replica();
    let (sentinel, url) = watch(&master, 1);
    assert!(refusal(&at(&sentinel.url())).contains("redis+sentinel://"));
    let (mut writer, mut reader) = (Writer::at(&at(&url)), at(&url).reader(0).unwrap());
    under_load(&mut writer, || {
        master.kill();
        await_another_master(&sentinel, &master);
    });
    assert_eq!(steps(&mut *reader), writer.last);
}

/// The old master lives on, and for a while still has a replica that was not chosen.
#[test]
fn a_sentinel_failover_on_request_loses_nothing() {
    let master = Redis::start();
    let _replicas = [master.replica(), master.replica()];
    let (sentinel, url) = watch(&master, 2);
    let mut writer = Writer::at(&at(&url));
    under_load(&mut writer, || {
        sentinel.call::<()>(&["SENTINEL", "FAILOVER", "state"]);
        await_another_master(&sentinel, &master);
    });
    assert_eq!(steps(&mut *at(&url).reader(0).unwrap()), writer.last);
}

#[test]
fn a_slot_moves_under_load_and_loses_nothing() {
    let cluster = Cluster::start(3, 0);
    let mut writer = Writer::at(&at(&cluster.nodes[0].url()));
    for _ in 0..3 {
        let from = cluster.master_of(PREFIX);
        under_load(&mut writer, || cluster.move_slot(PREFIX, (from + 1) % 3));
        assert_eq!(cluster.nodes[from].call::<u64>(&["DBSIZE"]), 0);
    }
}

#[test]
fn a_cluster_failover_loses_nothing_even_if_the_url_names_only_the_dead_master() {
    let mut cluster = Cluster::start(3, 1);
    let master = cluster.master_of(PREFIX);
    let mut writer = Writer::at(&at(&cluster.nodes[master].url()));
    under_load(&mut writer, || cluster.nodes[master].kill());
}
