//! One Redis: its settings, its memory, its keys and its connection.

use super::{LONG, PREFIX, SIZES, Writer, at, refusal, step};
use crate::support::{Redis, eventually};
use correlay::{
    message::Outcome,
    store::{Entry, FORMAT, Fault, Index, IndexChange, JournalEntry, Key, Location, Space, Writes, redis::Options},
};
use std::{
    assert_matches,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

fn accepting_loss(redis: &Redis) -> Location {
    Location::redis(&redis.url(), "test", Options { accept_data_loss: true, ..Options::default() }).unwrap()
}

/// Runs the command that a refusal suggests.
fn mend(redis: &Redis, refusal: &str) {
    let command = refusal.split('`').find_map(|quoted| quoted.strip_prefix("redis-cli ")).expect(refusal);
    redis.call::<()>(&command.split(' ').collect::<Vec<_>>());
}

fn tagging(mut writes: Writes) -> Writes {
    let index = Index::Tag("Order 1".into());
    writes.indexes.push(IndexChange { index, add: vec![Entry(7, 0, 0)], remove: Vec::new() });
    writes
}

#[test]
fn a_redis_that_can_forget_is_refused_with_the_line_that_mends_it() {
    for config in ["appendonly no\nappendfsync everysec", "appendfsync everysec", "no-appendfsync-on-rewrite yes"] {
        let redis = Redis::with_config(config);
        let location = at(&redis.url());
        let refusal = refusal(&location);
        assert!(refusal.contains("--accept-data-loss") && !refusal.contains('\n'), "{refusal}");
        location.reader(0).unwrap();
        accepting_loss(&redis).writer(0).unwrap();
        mend(&redis, &refusal);
        location.writer(0).unwrap();
    }
}

#[test]
fn hidden_settings_need_the_flag() {
    for config in ["rename-command CONFIG ''", "user default on nopass ~* +@all -config"] {
        let redis = Redis::with_config(config);
        assert!(refusal(&at(&redis.url())).contains("does not show"));
        Writer::at(&accepting_loss(&redis)).step(1).unwrap();
    }
}

#[test]
fn an_evicting_policy_is_refused_whatever_the_flag_says() {
    let hiding = Redis::with_config("maxmemory-policy allkeys-lfu\nrename-command CONFIG ''");
    assert!(refusal(&accepting_loss(&hiding)).contains("may evict"));
    let redis = Redis::with_config("maxmemory-policy allkeys-lru");
    mend(&redis, &refusal(&accepting_loss(&redis)));
    at(&redis.url()).writer(0).unwrap();
}

#[test]
fn a_redis_that_comes_back_unsafe_is_refused() {
    let mut redis = Redis::with_config("appendfsync everysec");
    redis.call::<()>(&["CONFIG", "SET", "appendfsync", "always"]);
    let mut writer = Writer::at(&at(&redis.url()));
    redis.restart();
    assert_matches!(writer.step(1), Err(Fault::Unusable(text)) if text.contains("can forget"));
}

#[test]
fn a_full_redis_applies_nothing_but_deletions_until_there_is_room() {
    let redis = Redis::with_config("maxmemory-policy volatile-lru");
    let mut writer = Writer::at(&at(&redis.url()));
    for size in SIZES {
        writer.step(size).unwrap();
        redis.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        assert_matches!(writer.step(size), Err(Fault::Full(_)));
        // Redis lets a script that has begun by deleting go on to write.
        let mut mixed = step(writer.last + 1, size);
        mixed.records.insert(0, (Key::numbered(Space::Instance, 9999), None));
        assert_matches!(writer.commit(&mixed), Err(Fault::Full(_)));
        assert_eq!(writer.store.lease(&writer.owner, LONG).unwrap(), Some(writer.last));
        writer.assert_each_step_landed_once();
        redis.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
        writer.step(size).unwrap();
        writer.assert_each_step_landed_once();
    }
    redis.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let records = step(0, SIZES[1]).records.into_iter().map(|(key, _)| (key, None)).collect();
    writer.commit(&Writes { records, ..Writes::default() }).unwrap();
    assert_eq!(redis.call::<Vec<String>>(&["KEYS", "*instance*"]), [""; 0]);
}

#[test]
fn a_commit_that_crosses_maxmemory_is_whole_or_absent() {
    let redis = Redis::with_config("maxmemory 4mb");
    let mut writer = Writer::at(&at(&redis.url()));
    let fault = loop {
        if let Err(fault) = writer.step(3000 * (writer.last + 1)) {
            break fault;
        }
    };
    assert_matches!(fault, Fault::Full(_));
    writer.assert_each_step_landed_once();
    assert_eq!(redis.call::<u64>(&["DBSIZE"]), 3000 * writer.last + 3);
}

#[test]
fn what_was_acknowledged_survives_sigkill() {
    let mut redis = Redis::start();
    let mut writer = Writer::at(&at(&redis.url()));
    for _ in 0..3 {
        (0..5).for_each(|_| writer.persist());
        thread::scope(|scope| {
            scope.spawn(|| redis.kill());
            while writer.step(SIZES[writer.last as usize % 2]).is_ok() {}
        });
        redis.restart();
        writer.persist();
        writer.assert_each_step_landed_once();
    }
}

#[test]
fn another_format_is_refused() {
    let redis = Redis::start();
    let mut writer = Writer::at(&at(&redis.url()));
    for (format, way_out) in [(FORMAT + 1, "run a newer correlay"), (FORMAT - 1, "start with a new store")] {
        redis.call::<()>(&["HSET", &format!("{PREFIX}lease"), "format", &format.to_string()]);
        assert_matches!(writer.store.lease(&writer.owner, LONG), Err(Fault::Unusable(_)));
        assert!(refusal(&at(&redis.url())).contains(way_out));
        assert!(at(&redis.url()).reader(0).is_err());
    }
}

#[test]
fn a_stray_key_is_named_and_nothing_is_applied() {
    let redis = Redis::start();
    let mut writer = Writer::at(&at(&redis.url()));
    for size in SIZES {
        for key in ["tag:Order 1", "stats"].map(|name| format!("{PREFIX}{name}")) {
            redis.call::<()>(&["SET", &key, "stray"]);
            let fault = writer.commit(&tagging(step(1, size))).unwrap_err();
            assert_matches!(&fault, Fault::Unusable(text) if text.contains(&key));
            redis.call::<()>(&["DEL", &key]);
            writer.assert_each_step_landed_once();
        }
    }
}

#[test]
fn the_public_keys_read_plainly() {
    let redis = Redis::start();
    let mut writes = tagging(step(1, 1));
    writes.indexes.push(IndexChange { index: Index::Schedule, add: vec![Entry(1500, 3, 7)], remove: Vec::new() });
    let (id, name, evidence) = ("m1".into(), "Paid".into(), "{}".into());
    writes.journal.push(JournalEntry { number: 4, id, name, outcome: Outcome::Delivered, evidence });
    Writer::at(&at(&redis.url())).commit(&writes).unwrap();

    assert_eq!(redis.call::<String>(&["GET", "{test:0}:instance:0"]), "1");
    assert_eq!(redis.call::<Vec<u64>>(&["SMEMBERS", "{test:0}:tag:Order 1"]), [7]);
    assert_eq!(redis.call::<u64>(&["HGET", "{test:0}:stats", "steps"]), 1);
    let timers: Vec<String> = redis.call(&["ZRANGE", "{test:0}:schedule", "0", "-1", "WITHSCORES"]);
    assert_eq!(timers, ["timer=000000000003 instance=000000000007", "1500"]);
    let [(id, fields)]: [(String, Vec<String>); 1] = redis.call(&["XRANGE", "{test:0}:journal", "-", "+"]);
    assert_eq!(format!("{id} {}", fields.join(" ")), "4-0 id m1 name Paid outcome delivered evidence {}");
}

/// Stands before `redis`. While the flag is set, it ends the connection in place of the answer to a commit.
fn lossy_proxy(redis: &Redis) -> (String, Arc<AtomicBool>) {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), ("127.0.0.1", redis.port.number));
    let (url, losing) = (format!("redis://{}", listener.local_addr().unwrap()), Arc::<AtomicBool>::default());
    let flag = losing.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut server, losing) = (TcpStream::connect(target).unwrap(), flag.clone());
            let (mut back, mut answers) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            // The answers are drained to the end, so that Redis runs all that it was sent.
            thread::spawn(move || {
                io::copy(&mut answers, &mut back).or_else(|_| io::copy(&mut answers, &mut io::sink()))
            });
            thread::spawn(move || {
                let mut buffer = vec![0; 1 << 20];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    let request = String::from_utf8_lossy(&buffer[..length]);
                    if losing.load(SeqCst) && (request.contains("EXEC") || request.contains("EVAL")) {
                        let _ = client.shutdown(Shutdown::Write);
                    }
                    let _ = server.write_all(&buffer[..length]);
                }
            });
        }
    });
    (url, losing)
}

#[test]
fn a_commit_whose_answer_was_lost_is_neither_repeated_nor_forgotten() {
    let redis = Redis::start();
    let (url, losing) = lossy_proxy(&redis);
    let mut writer = Writer::at(&at(&url));
    for size in SIZES {
        losing.store(true, SeqCst);
        assert_matches!(writer.step(size), Err(Fault::Unreachable(_)));
        let landed = || redis.call::<Option<u64>>(&["HGET", &format!("{PREFIX}stats"), "steps"]);
        eventually("the commit has landed all the same", || landed() == Some(writer.last + 1));
        losing.store(false, SeqCst);
        writer.step(size).unwrap();
        writer.assert_each_step_landed_once();
    }
}
