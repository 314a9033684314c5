//! Every kind of crash, one after the other, under load and with default settings.
//! `CORRELAY_FAULT_TEST=full` runs the long form.

use super::{MODEL, accounts::Accounts};
use crate::support::{Amqp, Rabbit, Redis, System, Worker, eventually, eventually_some};
use std::{iter::repeat_n, thread::sleep, time::Duration};

#[derive(Debug, Clone, Copy)]
enum Blow {
    KillWorker,
    KillRedis,
    KillRabbit,
    FreezeWorker,
}

#[test]
fn nothing_is_lost_or_takes_effect_twice_through_crashes_of_everything() {
    let is_full = std::env::var("CORRELAY_FAULT_TEST").is_ok_and(|form| form == "full");
    let (messages, of_worker, of_servers) = if is_full { (200_000, 50, 5) } else { (3000, 2, 1) };
    let mut blows: Vec<Blow> = repeat_n(Blow::KillWorker, of_worker).chain([Blow::FreezeWorker]).collect();
    blows.extend([Blow::KillRedis, Blow::KillRabbit].repeat(of_servers));
    fastrand::shuffle(&mut blows);

    let (mut rabbit, mut redis) = (Rabbit::start(), Redis::start());
    let mut system = System::on(rabbit.url(), redis.url());
    let mut workers = [system.serve([MODEL]), system.spawn([MODEL])];
    let mut accounts = Accounts::open(&system, 101);
    // A broker that is killed just after declaring a quorum queue can leave it unusable.
    sleep(Duration::from_secs(3));

    for (done, blow) in blows.iter().enumerate() {
        // The publisher rests during the blow: one that had to send again would make duplicates of its own.
        let steps = (messages - accounts.sent) / (blows.len() - done) as u64;
        accounts.send(&system, steps / 8);
        system.await_stat("delivered", accounts.sent);
        let owner = eventually_some("one worker holds the lease", || owner(&workers));
        // The blow falls before the first commit of a backlog, or just after it, among the acks and publishes.
        let send = if fastrand::u8(..3) == 0 { Accounts::pile_up } else { Accounts::keep_busy };
        send(&mut accounts, &system, &workers[owner], steps - steps / 8);
        sleep(Duration::from_micros(fastrand::u64(..10_000)));
        println!("{blow:?}, with {} messages uncommitted", accounts.sent - system.stat("delivered"));
        match blow {
            Blow::KillWorker => {
                workers[owner].kill();
                workers[owner] = system.spawn([MODEL]);
            }
            Blow::KillRedis => redis.restart(),
            Blow::KillRabbit => {
                rabbit.restart();
                system.amqp = Amqp::connect(&rabbit.url());
                let inbox = system.name("inbox");
                eventually("a worker is back at the inbox", || system.amqp.is_consumed(&inbox));
            }
            Blow::FreezeWorker => {
                workers[owner].freeze();
                eventually("the standby has the lease", || holds_lease(&workers[1 - owner]));
                system.await_stat("delivered", accounts.sent);
                workers[owner].thaw();
            }
        }
    }
    assert_eq!(accounts.sent, messages);
    let doubted = accounts.audit(&system);
    println!("{messages} messages, {doubted} possible-duplicate, {} duplicate", system.stat("duplicate"));
}

fn holds_lease(worker: &Worker) -> bool {
    let log = worker.log();
    log.rfind("holding the lease") > log.rfind("standing by").max(log.rfind("lost the lease"))
}

fn owner(workers: &[Worker; 2]) -> Option<usize> {
    let [first, second] = workers.each_ref().map(holds_lease);
    (first != second).then_some(usize::from(second))
}
