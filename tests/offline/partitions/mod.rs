//! Several partitions, without servers.

mod cluster;
mod equivalence;
mod forwarding;
mod placement;
mod resizing;

/// Spread by tag.
const ORDER: &str = r#"<process id="order"><startEvent id="placed" c:tagFilter="k">message(Place)</startEvent>
<receiveTask id="pay" messageRef="Pay" c:tagFilter="k"/><boundaryEvent id="late" attachedToRef="pay">timer(PT1M)</boundaryEvent>
<endEvent id="paid"/><endEvent id="lapsed"/>flow(placed pay paid) flow(late lapsed)</process><message id="Pay" name="Pay"/>"#;
