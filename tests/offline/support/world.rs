//! Processes that use every rule of correlation on few keys, so that random messages meet often.

use serde_json::{Value, json};

/// Every plan, correlate-or-start, changing tags and data, timers, and thrown messages and signals.
pub const WORLD: &str = r#"
<process id="order" c:tags='["O" + k, "G" + g]'>
  <startEvent id="placed" c:tagFilter='"O" + k' c:ttl="PT20M">message(Place)</startEvent><parallelGateway id="fork"/>
  <intermediateCatchEvent id="paid" c:tagFilter='"O" + k' c:dataFilter="payload.n >= n" c:ttl="PT30M">message(Pay)</intermediateCatchEvent>
  <intermediateThrowEvent id="tell"><extensionElements><zeebe:ioMapping><zeebe:input source="=g" target="g"/>
    <zeebe:input source="=k" target="k"/></zeebe:ioMapping></extensionElements>message(Paid)</intermediateThrowEvent>
  <intermediateCatchEvent id="slot" c:tagFilter='"G" + g' c:deliver="one" c:dataFilter="payload.n = n">message(Slot)</intermediateCatchEvent>
  <endEvent id="done"><terminateEventDefinition/></endEvent>
  <intermediateCatchEvent id="changed" c:tagFilter='["O" + k, "G" + g]'><extensionElements><zeebe:ioMapping>
    <zeebe:output source="=payload.n" target="n"/><zeebe:output source="=payload.k" target="g"/></zeebe:ioMapping></extensionElements>
    message(Change)</intermediateCatchEvent>
  <intermediateCatchEvent id="late">timer(PT45M)</intermediateCatchEvent>
  flow(placed fork paid tell slot done) flow(fork changed changed) flow(fork late done)
</process>
<process id="watch">
  <startEvent id="watching">message(Watch)</startEvent>
  <intermediateCatchEvent id="indexed" c:dataFilter="g = payload.g">message(Paid)</intermediateCatchEvent>
  <intermediateCatchEvent id="scanned" c:dataFilter="payload.n > n">message(Pay)</intermediateCatchEvent>
  <intermediateCatchEvent id="keyed">message(Key)</intermediateCatchEvent>
  <intermediateCatchEvent id="everyone" c:deliver="all">message(Slot)</intermediateCatchEvent>
  <endEvent id="ring"><signalEventDefinition signalRef="Bell"/></endEvent>
  flow(watching indexed scanned keyed everyone ring)
</process>
<process id="listen"><startEvent id="heard"><signalEventDefinition signalRef="Bell"/></startEvent>
  <intermediateCatchEvent id="again"><signalEventDefinition signalRef="Bell"/></intermediateCatchEvent>flow(heard again)</process>
<signal id="Bell" name="Bell"/>
<message id="Key" name="Key"><extensionElements><zeebe:subscription correlationKey="=k"/></extensionElements></message>"#;

/// A `message` step.
pub fn random_message(random: &mut fastrand::Rng) -> Value {
    let name = random.choice(["Place", "Place", "Pay", "Pay", "Slot", "Change", "Watch", "Key", "Typo"]);
    let payload = json!({"k": random.u8(..6), "g": random.u8(..3), "n": random.u8(..3)});
    json!({"message": name, "id": random.bool().then(|| random.u8(..40).to_string()), "payload": payload})
}
