use super::{Load, MODEL, await_shares};
use crate::support::{Amqp, Cluster, Rabbit, Worker, eventually, namespace};

#[test]
fn three_workers_on_clusters_of_redis_and_rabbitmq_lose_one_of_each_under_load() {
    let (mut rabbits, mut redis) = std::thread::scope(|scope| {
        let redis = scope.spawn(|| Cluster::start(3, 1));
        (Rabbit::cluster(3), redis.join().unwrap())
    });
    let (namespace, brokers) = (namespace(), rabbits.iter().map(Rabbit::url).collect::<Vec<_>>().join(","));
    let arguments =
        [MODEL, "--partitions", "6", "--namespace", &namespace, "--amqp", &brokers, "--redis", &redis.url()];
    let mut workers = vec![Worker::serve(arguments)];
    await_shares(&workers[0], &[6]);
    workers.extend([Worker::serve(arguments), Worker::serve(arguments)]);
    await_shares(&workers[0], &[2, 2, 2]);
    // The publisher uses the node that stays.
    let (amqp, load) = (Amqp::connect(&rabbits[2].url()), Load::new(&namespace, 6));
    eventually("the leading partition consumes", || amqp.is_consumed(&format!("{namespace}.inbox")));

    let leading = format!("{{{namespace}:0}}:lease");
    load.during(&amqp, || {
        load.await_progress(&workers[2]);
        let master = redis.master_of(&leading);
        redis.move_slot(&leading, (master + 1) % 3);
        load.await_progress(&workers[2]);

        // Each is the one that matters most: the leading partition's worker and master, and the queues' first node.
        workers[0].kill();
        let master = redis.master_of(&leading);
        redis.nodes[master].kill();
        rabbits[0].kill();
        await_shares(&workers[2], &[3, 3]);
        load.await_progress(&workers[2]);
    });
    load.assert_all_took_effect_once_and_in_order(&workers[1]);
}
