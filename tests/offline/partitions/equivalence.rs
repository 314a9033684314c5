//! Scenarios that are settled after each step leave the same instances, however many partitions there are.

use super::cluster::{Cluster, deployment};
use correlay::{
    feel::Json,
    message::{Answer, Content, Message},
    partition::{Command, Input, Target},
};
use serde_json::{Value, json};
use std::sync::Arc;

/// `order` and `parcel` are spread, `pack` follows its caller, and the others are whole. Messages, thrown messages
/// and a signal cross between them. Thrown messages have no order across partitions, so no result here hangs on it.
pub const WORLD: &str = r#"
<process id="order">
  <startEvent id="placed" c:tagFilter='"O" + k' c:ttl="PT20M">message(Place)</startEvent><parallelGateway id="fork"/>
  <intermediateCatchEvent id="paid" c:tagFilter='"O" + k' c:dataFilter="payload.n >= n" c:ttl="PT30M">message(Pay)</intermediateCatchEvent>
  <callActivity id="packing"><extensionElements><zeebe:calledElement processId="pack"/></extensionElements></callActivity>
  <intermediateThrowEvent id="tell"><extensionElements><zeebe:ioMapping><zeebe:input source="=g" target="g"/>
    <zeebe:input source="=k" target="k"/></zeebe:ioMapping></extensionElements>message(Packed)</intermediateThrowEvent>
  <intermediateCatchEvent id="rung"><signalEventDefinition signalRef="Bell"/></intermediateCatchEvent>
  <endEvent id="done"><terminateEventDefinition/></endEvent>
  <intermediateCatchEvent id="changed" c:tagFilter='"O" + k' c:deliver="one"><extensionElements><zeebe:ioMapping>
    <zeebe:output source="=payload.n" target="n"/></zeebe:ioMapping></extensionElements>message(Change)</intermediateCatchEvent>
  <intermediateCatchEvent id="late">timer(PT95M)</intermediateCatchEvent>
  flow(placed fork paid packing tell rung done) flow(fork changed changed) flow(fork late done)
</process>
<process id="pack"><startEvent id="begun"/><serviceTask id="wrap"/>flow(begun wrap)</process>
<process id="parcel"><startEvent id="packed" c:tagFilter='"P" + k'>message(Packed)</startEvent>
  <intermediateCatchEvent id="scanned" c:tagFilter='"P" + k' c:payloadFilter="n > 0">message(Change)</intermediateCatchEvent>
  flow(packed scanned)</process>
<process id="watch" c:tags='"G" + g'>
  <startEvent id="watching">message(Watch)</startEvent>
  <intermediateCatchEvent id="indexed" c:tagFilter='"G" + g'>message(Packed)</intermediateCatchEvent>
  <intermediateCatchEvent id="larger" c:dataFilter="payload.n > n">message(Pay)</intermediateCatchEvent>
  <intermediateCatchEvent id="keyed">message(Key)</intermediateCatchEvent>
  flow(watching indexed larger keyed)
</process>
<process id="ring"><startEvent id="pulled">message(Ring)</startEvent>
  <endEvent id="ringing"><signalEventDefinition signalRef="Bell"/></endEvent>flow(pulled ringing)</process>
<process id="listen"><startEvent id="heard"><signalEventDefinition signalRef="Bell"/></startEvent>
  <intermediateCatchEvent id="again"><signalEventDefinition signalRef="Bell"/></intermediateCatchEvent>flow(heard again)</process>
<signal id="Bell" name="Bell"/>
<message id="Key" name="Key"><extensionElements><zeebe:subscription correlationKey="=k"/></extensionElements></message>"#;

pub fn random_step(cluster: &mut Cluster, random: &mut fastrand::Rng) {
    let (k, g, n) = (random.u8(..8), random.u8(..3), random.u8(..3));
    let tag = Target::Tag(format!("O{k}").into());
    match random.u8(..60) {
        0 => cluster.command_all(&Command::Cancel(tag)),
        1 | 2 => cluster.command_all(&Command::Suspend(tag)),
        3..8 => cluster.command_all(&Command::Resume(tag)),
        8 => {
            cluster.apply(0, deployment(&WORLD.replace("PT95M", &format!("PT{}M", 90 + n)), false));
            cluster.settle();
        }
        9..13 => cluster.advance(random.i64(1..25) * 60_000),
        13..22 => complete_oldest_job(cluster),
        _ => {
            let name = random.choice(["Place", "Place", "Pay", "Pay", "Change", "Watch", "Key", "Ring", "Typo"]);
            // A repeat has the content of its original. `Pay` can be dead in one partition and taken in another.
            let id = (random.bool() && name != Some("Pay")).then(|| format!("{k}-{g}-{n}"));
            cluster.send(json!({"message": name, "id": id, "payload": {"k": k, "g": g, "n": n}}));
        }
    }
}

fn complete_oldest_job(cluster: &mut Cluster) {
    let place = cluster.published.iter().position(|outgoing| matches!(outgoing.content, Content::Job(_)));
    let Some(Content::Job(offer)) = place.map(|place| cluster.published.remove(place).content) else { return };
    let (answer, message) = (Answer::Complete(Json::empty_object()), Message::new("complete", Json::empty_object()));
    cluster.inboxes[0].push_back(Input::Answer { job: offer.job, answer, message: Arc::new(message) });
    cluster.settle();
}

/// The instances without their ids, which are all different.
pub fn outcome(cluster: &mut Cluster) -> Vec<String> {
    let mut instances = cluster.instances();
    let ids: std::collections::BTreeSet<String> =
        instances.iter_mut().map(|each| each["id"].take().to_string()).collect();
    assert_eq!(ids.len(), instances.len());
    let mut records: Vec<String> = instances.iter().map(Value::to_string).collect();
    records.sort();
    records
}

#[test]
fn one_partition_and_four_leave_the_same_instances() {
    let (seeds, mut forwarded, mut finished) = (crate::depth::by_depth(3, 12), 0, 0);
    for seed in 0..seeds {
        let [mut one, mut four] = [1, 4].map(|count| {
            let (mut cluster, mut random) = (Cluster::new(WORLD, count), fastrand::Rng::with_seed(seed));
            (0..200).for_each(|_| random_step(&mut cluster, &mut random));
            cluster
        });
        let expected = outcome(&mut one);
        assert_eq!(expected, outcome(&mut four), "seed {seed}");
        assert_eq!(one.stat("forwarded"), 0);
        forwarded += four.stat("forwarded");
        finished += expected.iter().filter(|record| record.contains(r#""rung":1"#)).count();
    }
    let is_telling = forwarded > 42 * seeds as i64 && finished >= seeds as usize - 1;
    assert!(is_telling, "{forwarded} forwarded, {finished} orders went all the way");
}
