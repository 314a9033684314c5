use super::{ORDER, order, payment};
use crate::support::{System, eventually, header, headers, with_id};
use lapin::BasicProperties;
use redis::Commands;
use serde_json::{Value, json};

#[test]
fn payments_resume_their_orders_across_a_restart() {
    const COUNT: u64 = 300;
    let system = System::shared();
    let mut worker = system.serve([ORDER]);
    let payments = |ids: std::ops::Range<u64>| ids.map(|id| ("PaymentReceived", payment(id, 100), with_id(id)));
    system.amqp.publish_all(&system.name("in"), (0..COUNT).map(|id| ("OrderPlaced", order(id), with_id(id))));
    system.amqp.publish_all(&system.name("in"), payments(0..COUNT / 2));
    assert!(worker.terminate().success(), "{}", worker.log());

    system.amqp.publish_all(&system.name("in"), payments(COUNT / 2 - 10..COUNT - 1));
    system.publish("PaymentReceived", payment(COUNT - 1, 99), with_id("too little"));
    let _worker = system.serve([ORDER]);
    system.await_stat("received", 2 * COUNT + 10);

    let counts = ["started", "delivered", "duplicate", "buffered", "in_buffer", "dead"].map(|name| system.stat(name));
    assert_eq!(counts, [COUNT, COUNT - 1, 10, 1, 1, 0]);
    for id in [0, COUNT / 2, COUNT - 2] {
        let instance = system.carrier(&format!("Order {id}"));
        assert_eq!(
            (&instance["waiting"], &instance["variables"]["PaymentReceived"]["OrderID"]),
            (&json!(["ship"]), &json!(id))
        );
    }
    assert_eq!(
        system.carrier(&format!("Order {}", COUNT - 1))["waiting"],
        json!(["await_payment", "overdue", "cancellation"])
    );
    assert_eq!(system.redis().zcard(system.key("schedule")), Ok(1));
    let newest: Vec<(String, Vec<String>)> = redis::cmd("XREVRANGE")
        .arg(system.key("journal"))
        .arg(&["+", "-", "COUNT", "1"])
        .query(&mut system.redis())
        .unwrap();
    assert_eq!(newest[0].1[..6], ["id", "too little", "name", "PaymentReceived", "outcome", "buffered"]);
}

#[test]
fn a_job_is_request_and_reply_and_the_trace_carries_through() {
    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    let shipments = system.amqp.listen(&system.name("out"), "OrderShipped");
    let traced = || BasicProperties::default().with_headers(headers([("traceparent", TRACE)]));
    system.publish("any.key", order(7), BasicProperties::default().with_type("OrderPlaced".into()));
    system.publish("PaymentReceived", payment(7, 100), traced());

    let job = system.amqp.take(&system.name("jobs.ship"));
    assert_eq!(serde_json::from_slice::<Value>(&job.data).unwrap()["order"]["id"], 7);
    assert_eq!(header(&job, "traceparent").as_deref(), Some(TRACE));
    let answer = traced().with_correlation_id(job.properties.correlation_id().clone().unwrap());
    for tracking in [r#"{"tracking": "first"}"#, r#"{"tracking": "repeated"}"#] {
        system.amqp.publish("", job.properties.reply_to().as_ref().unwrap().as_str(), tracking, answer.clone());
    }

    let shipped = system.amqp.take(&shipments);
    let body: Value = serde_json::from_slice(&shipped.data).unwrap();
    assert_eq!(body, json!({"OrderID": 7, "paid": 100, "tracking": "first"}));
    assert_eq!(shipped.properties.kind().as_ref().unwrap().as_str(), "OrderShipped");
    assert_eq!((*shipped.properties.delivery_mode(), header(&shipped, "traceparent")), (Some(2), Some(TRACE.into())));
    system.publish("OrderPlaced", order(8), with_id(8));
    system.await_stat("started", 2);
    assert_eq!(system.stat("dead"), 0);
}

#[test]
fn cloud_events_are_read_in_both_modes_and_known_by_source_and_id() {
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    let structured = |source: &str, id: u64| {
        let data: Value = serde_json::from_str(&order(id)).unwrap();
        json!({"specversion": "1.0", "type": "OrderPlaced", "source": source, "id": "1", "data": data}).to_string()
    };
    let cloud_event = BasicProperties::default().with_content_type("application/cloudevents+json".into());
    system.publish("events", structured("/shop", 1), cloud_event);
    system.publish("events", structured("/till", 2), BasicProperties::default());
    for (prefix, id) in [("cloudEvents_", 3), ("cloudEvents:", 4), ("ce-", 5)] {
        let names = ["specversion", "type", "source", "id"].map(|name| format!("{prefix}{name}"));
        for source in [prefix, "/shop"] {
            let attributes = headers(names.iter().map(String::as_str).zip(["1.0", "OrderPlaced", source, "1"]));
            system.publish("events", order(id), with_id(format!("{source}{id}")).with_headers(attributes));
        }
    }
    system.await_stat("received", 8);
    assert_eq!((system.stat("started"), system.stat("duplicate")), (5, 3));
    assert_eq!(system.carrier("Order 2")["variables"], json!({"order": {"id": 2, "total": 100}}));
}

#[test]
fn bodies_are_read_as_senders_encode_them() {
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    let text = |id: u8| format!("{{\r\n\"order\": {{\"id\": {id}, \"city\": \"Köln\"}}}}\r\n");
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let latin1 = |text: String| text.chars().map(|character| character as u8).collect::<Vec<u8>>();
    let plain = BasicProperties::default;
    let bodies = [
        (format!("\u{feff}{}", text(0)).into_bytes(), plain()),
        (utf16(format!("\u{feff}{}", text(1))), plain()),
        (latin1(text(2)), plain().with_content_type("application/json; charset=ISO-8859-1".into())),
        (latin1(text(3)), plain().with_content_encoding("ISO-8859-1".into())),
    ];
    system.amqp.publish_all(&system.name("in"), bodies.map(|(body, properties)| ("OrderPlaced", body, properties)));
    system.await_stat("started", 4);
    assert!((0..4).all(|id| system.carrier(&format!("Order {id}"))["variables"]["order"]["city"] == "Köln"));
}

#[test]
fn an_inbox_that_is_deleted_is_declared_again() {
    let system = System::shared();
    let worker = system.serve([ORDER]);
    crate::support::wait(system.amqp.channel.queue_delete(system.name("inbox").into(), Default::default()));
    eventually("the worker is connected again", || worker.log().matches("connected to the broker").count() > 1);
    system.publish("OrderPlaced", order(1), with_id(1));
    system.await_stat("started", 1);
}
