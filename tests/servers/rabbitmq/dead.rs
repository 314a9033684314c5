use super::{ORDER, order, payment};
use crate::support::{System, eventually, header, headers, wait, with_id};
use lapin::{BasicProperties, types::AMQPValue};

#[test]
fn bad_input_goes_whole_to_the_dead_queue_and_blocks_nothing() {
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    let with_header = |name, value| BasicProperties::default().with_headers(headers([(name, value)]));
    let plain = BasicProperties::default;
    let cases = [
        ("OrderPlaced", b"{not json".to_vec(), plain(), "unreadable", "line 1, column 2"),
        ("OrderPlaced", b"\"K\xf6ln\"".to_vec(), plain(), "unreadable", "UTF-8"),
        ("OrderPlaced", vec![b'['; 100_000], plain(), "too-large", "128"),
        ("OrderPlaced", format!("\"{}\"", "x".repeat(8 << 20)).into(), plain(), "too-large", "8388608"),
        ("OrderPlacd", order(1).into(), plain(), "unknown-name", "OrderPlacd"),
        ("PaymentReceived", r#"{"status": "settled"}"#.into(), plain(), "no-tag", ""),
        ("PaymentReceived", payment(1, 1).into(), with_header("correlay-ttl", "soon"), "unreadable", "correlay-ttl"),
        ("PaymentReceived", payment(1, 1).into(), with_header("correlay-ttl", "PT0.05S"), "expired", ""),
    ];
    system.amqp.publish_all(&system.name("in"), cases.iter().map(|case| (case.0, &case.1, case.2.clone())));
    system.publish("OrderPlaced", order(2), with_id(2));

    for (name, body, _, reason, detail) in cases {
        let dead = system.amqp.take(&system.name("dead"));
        assert_eq!((dead.routing_key.as_str(), header(&dead, "correlay-reason").unwrap().as_str()), (name, reason));
        assert!(header(&dead, "correlay-detail").unwrap().contains(detail), "{:?}", dead.properties);
        assert!(dead.data == body, "the body of the {reason} message has changed");
    }
    system.await_stat("started", 1);
}

#[test]
fn a_dead_message_keeps_its_properties_but_for_those_that_the_broker_would_act_on() {
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    let mut table = headers([("tenant", "north")]);
    table.insert("CC".into(), AMQPValue::FieldArray(vec![AMQPValue::LongString("elsewhere".into())].into()));
    let properties = with_id("m1").with_app_id("till".into()).with_timestamp(12).with_headers(table);
    system.publish("Unheard", " {\n} ", properties.with_expiration("3600000".into()));

    let dead = system.amqp.take(&system.name("dead"));
    let properties = &dead.properties;
    assert_eq!(dead.data, b" {\n} ");
    assert_eq!((properties.message_id(), properties.app_id()), (&Some("m1".into()), &Some("till".into())));
    assert_eq!((properties.timestamp(), properties.expiration()), (&Some(12), &None));
    assert_eq!(
        (header(&dead, "tenant"), header(&dead, "correlay-expiration")),
        (Some("north".into()), Some("3600000".into()))
    );
    let table = properties.headers().as_ref().unwrap();
    assert!(table.contains_key("correlay-cc") && !table.contains_key("CC"));
}

#[test]
fn a_thrown_message_that_nothing_takes_is_dead_and_so_is_an_answer_to_no_job() {
    let system = System::shared();
    let _worker = system.serve([ORDER]);
    system.publish("OrderPlaced", order(1), with_id(1));
    system.publish("CancelOrder", r#"{"OrderID": 1}"#, with_id(1));
    let dead = system.amqp.take(&system.name("dead"));
    assert_eq!(
        (dead.routing_key.as_str(), header(&dead, "correlay-reason")),
        ("OrderCancelled", Some("unroutable".into()))
    );

    let answer = BasicProperties::default().with_correlation_id("job-1-99".into());
    for (properties, reason) in [(answer.clone().with_type("done".into()), "unreadable"), (answer, "job-withdrawn")] {
        system.amqp.publish("", &system.name("inbox"), "{}", properties);
        assert_eq!(header(&system.amqp.take(&system.name("dead")), "correlay-reason").as_deref(), Some(reason));
    }
}

#[test]
fn nothing_is_lost_when_the_dead_queue_or_a_job_queue_has_been_deleted() {
    let system = System::shared();
    let worker = system.serve([ORDER]);
    for queue in ["dead", "jobs.ship"] {
        wait(system.amqp.channel.queue_delete(system.name(queue).into(), Default::default()));
    }
    system.publish("OrderPlaced", order(1), with_id(1));
    system.publish("PaymentReceived", payment(1, 100), with_id(1));
    system.publish("Unheard", "{}", with_id(1));
    eventually("the worker is connected again", || worker.log().matches("connected to the broker").count() > 1);
    assert_eq!(system.amqp.take(&system.name("dead")).routing_key.as_str(), "Unheard");
    assert_eq!(header(&system.amqp.take(&system.name("jobs.ship")), "correlay-element").as_deref(), Some("ship"));
}
