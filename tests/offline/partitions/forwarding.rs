use super::{
    ORDER,
    cluster::{Cluster, deployment, message},
};
use correlay::partition::{Input, Reply};
use serde_json::{Value, json};
use std::assert_matches;

#[test]
fn a_message_that_comes_to_the_wrong_partition_is_forwarded_and_counted_once() {
    let mut cluster = Cluster::new(ORDER, 4);
    let tag = cluster.tag_in(2);
    let reply = cluster.apply(1, message(json!({"message": "Place", "payload": {"k": tag}})));
    assert_matches!(reply, Reply::Forwarded { partition: 2 });
    cluster.settle();
    cluster.send(json!({"message": "Typo"}));
    assert_eq!(["received", "started", "dead", "forwarded"].map(|stat| cluster.stat(stat)), [2, 1, 1, 1]);
    assert_eq!(cluster.instances_of(2)[0]["id"], "6");
}

#[test]
fn a_timer_waits_for_the_backlog_that_is_still_to_be_forwarded() {
    let mut cluster = Cluster::new(ORDER, 4);
    let tag = cluster.tag_in(2);
    cluster.send(json!({"message": "Place", "payload": {"k": tag}}));
    cluster.inboxes[0].push_back(message(json!({"message": "Pay", "payload": {"k": tag}})));
    cluster.now += 120_000;
    cluster.apply(2, Input::Due { until: cluster.now });
    cluster.settle();
    assert_eq!(cluster.instances()[0]["completed"]["paid"], 1);

    cluster.send(json!({"message": "Place", "payload": {"k": tag}}));
    cluster.advance(60_000);
    assert!(cluster.instances().iter().any(|instance| instance["completed"]["lapsed"] == 1));
}

#[test]
fn a_timer_start_event_fires_in_one_partition() {
    let mut cluster = Cluster::new(r#"<process id="p"><startEvent id="s">timer(PT1M)</startEvent></process>"#, 4);
    cluster.advance(120_000);
    assert_eq!(cluster.instances().len(), 1);
}

#[test]
fn a_spread_process_does_not_start_with_several_tags_but_is_reached_by_them() {
    let mut cluster = Cluster::new(ORDER, 4);
    let tags = [cluster.tag_in(1), cluster.tag_in(2)];
    cluster.send(json!({"message": "Place", "payload": {"k": tags}}));
    assert_eq!((cluster.stat("dead"), cluster.instances().len()), (1, 0));
    tags.iter().for_each(|tag| cluster.send(json!({"message": "Place", "payload": {"k": tag}})));
    cluster.send(json!({"message": "Pay", "payload": {"k": tags}}));
    assert_eq!(cluster.instances().iter().filter(|instance| instance["state"] == "completed").count(), 2);
}

#[test]
fn a_message_finds_an_old_version_that_runs_only_in_another_partition() {
    let mut cluster = Cluster::new(ORDER, 4);
    let tags = [cluster.tag_in(2), cluster.tag_in(3)];
    // The first two versions read the tag alike, and the third from another field.
    let later = [ORDER.replace("PT1M", "PT2M"), ORDER.replace(r#"c:tagFilter="k""#, r#"c:tagFilter="key""#)];
    for (tag, next) in tags.iter().zip(later) {
        cluster.send(json!({"message": "Place", "payload": {"k": tag}}));
        cluster.apply(0, deployment(&next, false));
        cluster.settle();
    }
    for tag in &tags {
        cluster.apply(1, message(json!({"message": "Pay", "payload": {"k": tag}})));
    }
    cluster.settle();
    let paid = |instance: &Value| json!([instance["version"], instance["completed"]["paid"]]);
    assert_eq!(Value::from_iter(cluster.instances().iter().map(paid)), json!([[1, 1], [2, 1]]));
}

#[test]
fn a_partition_learns_of_a_deployment_before_it_takes_what_was_routed_by_it() {
    let mut cluster = Cluster::new(ORDER, 4);
    cluster.apply(0, deployment(&ORDER.replace("Place", "Open"), false));
    cluster.work_off(1);
    let (tag, news) = (cluster.tag_in(2), std::mem::take(&mut cluster.inboxes[2]));
    cluster.apply(1, message(json!({"message": "Open", "payload": {"k": tag}})));
    cluster.inboxes[2].extend(news);
    cluster.settle();
    assert_eq!(cluster.instances_of(2)[0]["version"], 2);
}
