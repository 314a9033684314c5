use super::{
    ORDER,
    cluster::{Cluster, message},
    equivalence::{WORLD, outcome, random_step},
};
use crate::support::{Hooked, model};
use correlay::{
    amqp::Names,
    partition::check_count,
    runtime::{Stores, resize},
    store::{Fault, Memory, Space, Store},
};
use serde_json::json;
use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering},
    },
};

/// Stores that take only so many more commits and erasures.
struct Failing {
    stores: RefCell<Vec<Memory>>,
    left: Arc<AtomicIsize>,
}

fn spend(left: &AtomicIsize) -> Result<(), Fault> {
    if left.fetch_sub(1, Ordering::Relaxed) > 0 { Ok(()) } else { Err(Fault::Unreachable("cut short".into())) }
}

impl Stores for Failing {
    fn open(&self, partition: u32) -> Result<Box<dyn Store>, Fault> {
        let left = self.left.clone();
        Ok(Box::new(Hooked::before_commit(&self.stores.borrow()[partition as usize], move || spend(&left))))
    }

    fn erase(&self, partition: u32) -> Result<(), Fault> {
        spend(&self.left).map(|()| self.stores.borrow_mut()[partition as usize] = Memory::default())
    }
}

/// Resizes in runs that are cut short after more and more commits, and starts the partitions again.
fn change_count(cluster: &mut Cluster, body: &str, count: usize, random: &mut fastrand::Rng) -> Result<(), Fault> {
    let mut stores = cluster.stores.clone();
    stores.resize_with(count.max(stores.len()), Memory::default);
    let (from, failing) = (cluster.stores.len(), Failing { stores: stores.into(), left: Arc::default() });
    for run in 0.. {
        failing.left.store(1 + 8 * run + random.isize(0..8), Ordering::Relaxed);
        match resize(&failing, &Names::new("test").unwrap(), count as u32) {
            Err(Fault::Unreachable(_)) => {
                for workers_count in [from, count] {
                    let refusal = check_count(&mut cluster.stores[0], workers_count as u32).unwrap_err();
                    assert!(refusal.to_string().contains("is not finished"), "{refusal}");
                }
            }
            Err(refusal) => return Err(refusal),
            Ok(_) => break,
        }
    }
    cluster.start(body, failing.stores.borrow()[..count].to_vec());
    Ok(())
}

#[test]
fn changing_the_count_between_steps_leaves_the_same_instances_however_often_it_is_cut_short() {
    for seed in 0..crate::depth::by_depth(1, 3) {
        let [mut steady, mut changing] = [1, 1].map(|count| Cluster::new(WORLD, count));
        let [mut same, mut steps, mut cuts] = [seed; 3].map(fastrand::Rng::with_seed);
        for count in [4, 3, 6, 1, 2] {
            for _ in 0..35 {
                random_step(&mut steady, &mut same);
                random_step(&mut changing, &mut steps);
            }
            let received = changing.stat("received");
            change_count(&mut changing, WORLD, count, &mut cuts).unwrap();
            assert_eq!(outcome(&mut steady), outcome(&mut changing), "seed {seed}, to {count}");
            assert_eq!(changing.stat("received"), received);
        }
    }
}

#[test]
fn a_start_timer_moves_with_its_process_and_fires_once() {
    let body = r#"<process id="p"><startEvent id="s">timer(PT1M)</startEvent></process>"#;
    let mut cluster = Cluster::new(body, 1);
    for count in 2..6 {
        change_count(&mut cluster, body, count, &mut fastrand::Rng::with_seed(0)).unwrap();
        cluster.advance(20_000);
    }
    cluster.advance(120_000);
    assert_eq!(cluster.instances().len(), 1);
}

#[test]
fn the_count_stays_while_messages_are_on_their_way_or_an_instance_would_be_out_of_reach() {
    let refusal = |cluster: &mut Cluster| {
        change_count(cluster, ORDER, 3, &mut fastrand::Rng::with_seed(0)).unwrap_err().to_string()
    };
    let mut cluster = Cluster::new(ORDER, 2);
    let tag = cluster.tag_in(1);
    cluster.apply(0, message(json!({"message": "Place", "payload": {"k": tag}})));
    assert!(refusal(&mut cluster).contains("--drain"));

    let mut cluster = Cluster::new(&ORDER.replace(r#"id="order""#, r#"id="order" c:tags="j""#), 1);
    cluster.send(json!({"message": "Place", "payload": {"k": 1, "j": 2}}));
    cluster.apply(0, crate::support::Driver::deployment(&model(ORDER), false));
    assert!(refusal(&mut cluster).contains("its instance 1, of version 1"));
    assert!(check_count(&mut cluster.stores[0], 1).unwrap());
}

#[test]
fn a_large_instance_moves_with_its_log_and_leaves_none_behind() {
    let each = r#"<receiveTask id="pay" messageRef="Pay" c:tagFilter="k"><multiInstanceLoopCharacteristics>
        <loopCardinality>600</loopCardinality></multiInstanceLoopCharacteristics></receiveTask>"#;
    let body = ORDER.replace(r#"<receiveTask id="pay" messageRef="Pay" c:tagFilter="k"/>"#, each);
    let (mut cluster, tag) = (Cluster::new(&body, 1), Cluster::new(&body, 2).tag_in(1));
    let has_log = |store: &Memory| store.contents().records.keys().any(|key| key.space == Space::InstanceLog);
    cluster.send(json!({"message": "Place", "payload": {"k": tag}}));
    change_count(&mut cluster, &body, 2, &mut fastrand::Rng::with_seed(0)).unwrap();
    assert_eq!(cluster.stores.iter().map(has_log).collect::<Vec<_>>(), [false, true]);
    cluster.send(json!({"message": "Pay", "payload": {"k": tag}}));
    assert_eq!(cluster.instances()[0]["completed"]["paid"], 1);
}
