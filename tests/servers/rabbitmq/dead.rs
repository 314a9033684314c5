use super::{ORDER, order, payment};
use crate::support::{Amqp, System, amqp_url, eventually, header, headers, wait, with_id};
use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable},
    uri::AMQPUri,
};
use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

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

/// A text that arrives as bytes which are not UTF-8.
const GARBLED: &str = "~~~~";
/// The name of a header of bytes that arrives as a table, with those bytes for its content.
const TABLE: &str = "table";

/// Sends what lapin would refuse to, by way of a relay that rewrites its frames.
fn garbling_client() -> Amqp {
    let (listener, url) = (TcpListener::bind("127.0.0.1:0").unwrap(), amqp_url());
    let (node, relay) = (url.parse::<AMQPUri>().unwrap().authority, listener.local_addr().unwrap());
    thread::spawn(move || -> io::Result<()> {
        let (mut client, mut broker) = (listener.accept()?.0, TcpStream::connect((node.host, node.port))?);
        let (mut from_broker, mut to_client) = (broker.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from_broker, &mut to_client));
        let [garbled, table] = [GARBLED, &format!("({TABLE})x")].map(|it| regex::bytes::Regex::new(it).unwrap());
        let mut bytes = [0; 1 << 16];
        while let length @ 1.. = client.read(&mut bytes)? {
            broker.write_all(&table.replace_all(&garbled.replace_all(&bytes[..length], b"K\xf6ln"), b"${1}F"))?;
        }
        Ok(())
    });
    let host = regex::Regex::new("(://(?:[^/]*@)?)[^/?]*").unwrap();
    Amqp::connect(&host.replace(&url, format!("${{1}}{relay}")))
}

#[test]
fn a_message_whose_properties_cannot_be_parsed_is_dead_and_does_not_end_the_connection() {
    let system = System::shared();
    let worker = system.serve([ORDER]);
    let nest = |inner: Vec<u8>, _| [b"\x01aF", &(inner.len() as u32).to_be_bytes()[..], &inner].concat();
    let mut nested = FieldTable::default();
    nested.insert(TABLE.into(), AMQPValue::ByteArray((0..70).fold(Vec::new(), nest).into()));
    let plain = BasicProperties::default;
    let cases = [
        ("OrderPlaced", with_id(GARBLED), "properties"),
        ("OrderPlaced", plain().with_type(GARBLED.into()), "properties"),
        ("OrderPlaced", plain().with_correlation_id(GARBLED.into()), "properties"),
        ("OrderPlaced", plain().with_headers(headers([(GARBLED, "value")])), "properties"),
        ("OrderPlaced", plain().with_headers(nested), "nested"),
        (GARBLED, plain(), "routing key"),
    ];
    let client = garbling_client();
    for (id, (routing_key, properties, detail)) in (1..).zip(cases) {
        client.publish(&system.name("in"), routing_key, order(id), properties);
        let dead = system.amqp.take(&system.name("dead"));
        assert_eq!(header(&dead, "correlay-reason").as_deref(), Some("unreadable"));
        assert!(header(&dead, "correlay-detail").unwrap().contains(detail), "{:?}", dead.properties);
        assert_eq!(dead.data, order(id).as_bytes());
    }
    system.publish("OrderPlaced", order(0), with_id(0));
    system.await_stat("started", 1);
    assert_eq!(worker.log().matches("connected to the broker").count(), 1);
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
