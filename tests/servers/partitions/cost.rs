//! Measures what a message costs with one partition and with eight. `docs/scaling.md` has the command.

use crate::support::{Rabbit, Redis, System, eventually, with_id};
use correlay::state::Seat;
use redis::Commands;
use serde_json::json;

const MODEL: &str = "examples/order/order.bpmn";

/// In microseconds, from Linux's clock ticks of 10 ms.
fn cpu_time(pid: &str) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|ticks| 1e4 * ticks.parse::<f64>().unwrap()).sum()
}

/// The CPU time of the worker, Redis and RabbitMQ for each message of a backlog that starts an instance.
fn cost(rabbit: &Rabbit, rabbit_pid: &str, count: u32, is_direct: bool, messages: u64) -> [f64; 3] {
    let redis = Redis::start();
    let system = System::on(rabbit.url(), redis.url());
    let arguments = [MODEL, "--partitions", &count.to_string()];
    assert!(system.serve(arguments).terminate().success());
    let partition_of =
        |order: &u64| if is_direct { Seat { index: 0, count }.of_tag(&format!("Order {order}")) } else { 0 };
    for partition in 0..count {
        let exchange = system.name(&if is_direct { format!("in.{partition}") } else { "in".into() });
        let orders: Vec<u64> = (0..messages).filter(|order| partition_of(order) == partition).collect();
        for orders in orders.chunks(2000) {
            let body = |order| json!({"order": {"id": order, "total": 100, "note": "x".repeat(250)}}).to_string();
            let message = |order: &u64| ("OrderPlaced", body(*order), with_id(order).with_delivery_mode(2));
            system.amqp.publish_all(&exchange, orders.iter().map(message));
        }
    }

    let redis_pid = redis.process.id().to_string();
    let before = [0.0, cpu_time(&redis_pid), cpu_time(rabbit_pid)];
    let (worker, mut connection) = (system.spawn(arguments), system.redis());
    eventually("the backlog is worked off", || {
        let key = |partition| format!("{{{}:{partition}}}:stats", system.namespace);
        let started =
            (0..count).map(|partition| connection.hget::<_, _, Option<u64>>(key(partition), "started").unwrap());
        started.flatten().sum::<u64>() == messages
    });
    let after = [&worker.process.id().to_string(), &redis_pid, rabbit_pid].map(cpu_time);
    std::array::from_fn(|place| (after[place] - before[place]) / messages as f64)
}

#[test]
#[ignore = "a measurement, for an optimised build"]
fn cpu_time_for_each_message() {
    let messages = std::env::var("CORRELAY_MESSAGES").map_or(100_000, |count| count.parse().unwrap());
    let rabbit = Rabbit::start();
    let pid = rabbit.control(&["eval", "list_to_integer(os:getpid())."]);
    for (case, count, is_direct) in [("1 partition", 1, false), ("8, direct", 8, true), ("8, by the hop", 8, false)] {
        let [worker, redis, broker] = cost(&rabbit, pid.trim(), count, is_direct, messages);
        println!("{case:>14}: worker {worker:.1} µs, Redis {redis:.1} µs, RabbitMQ {broker:.1} µs");
    }
}
