//! What the broker will not take from us holds up nothing else.

use super::*;
use crate::support::{Rabbit, eventually, header, redis_url, wait};
use lapin::{
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
};

const MODEL: &str = include_str!("refusals.bpmn");

#[test]
fn a_task_header_that_the_broker_would_route_by_reaches_the_worker_under_another_name() {
    let served = serve(MODEL, &[]);
    served.system.publish("Mail", "{}", Default::default());
    let job = served.system.amqp.take(&job_queue(&served.system, "mail"));
    assert_eq!((header(&job, "correlay-cc").as_deref(), header(&job, "CC")), (Some("boss"), None));
}

#[test]
fn a_full_queue_gets_its_messages_later_and_in_order_while_all_else_goes_on() {
    let mut served = serve(MODEL, &[]);
    let (system, mut bound) = (&served.system, FieldTable::default());
    let (channel, small) = (&system.amqp.channel, system.name("small"));
    bound.insert("x-max-length".into(), AMQPValue::LongInt(1));
    bound.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    let private = QueueDeclareOptions { exclusive: true, ..Default::default() };
    wait(channel.queue_declare(small.as_str().into(), private, bound));
    let (queue, exchange) = (small.as_str().into(), system.name("out").into());
    wait(channel.queue_bind(queue, exchange, "#".into(), Default::default(), Default::default()));

    let news = |n: u32| system.publish("News", format!(r#"{{"n": {n}}}"#), Default::default());
    (1..=2).for_each(news);
    served.server.await_log("a queue is full");
    news(3);
    system.publish("Mail", "{}", Default::default());
    system.amqp.take(&job_queue(system, "mail"));
    for n in 1..=3 {
        assert_eq!(body(&system.amqp.take(&small))["n"], n);
    }
    assert_eq!(served.server.log().matches("connected to the broker").count(), 1);
}

/// The dead queue takes nothing, so that what expiries publish stays in the outbox.
#[test]
fn a_mass_expiry_leaves_room_in_the_outbox_for_new_messages() {
    const COUNT: u64 = 9000;
    let (rabbit, folder) = (Rabbit::shared(), Scratch::default());
    let waiting = r#"<process id="wait" correlay:tags="k"><startEvent id="s"/>
        <receiveTask id="w" messageRef="Pong" correlay:tagFilter="k" correlay:ttl="PT0.001S"/>
        <sequenceFlow id="f" sourceRef="s" targetRef="w"/></process></definitions>"#;
    std::fs::write(folder.join("model.bpmn"), MODEL.replace("</definitions>", waiting)).unwrap();
    let system = System::on(rabbit.url(), redis_url());
    let dead = system.name("dead");
    rabbit.control(&["set_policy", &dead, &format!("^{dead}$"), r#"{"max-length": 1, "overflow": "reject-publish"}"#]);
    system.serve([&*folder]).terminate();
    system.amqp.publish_all(&system.name("in"), (0..COUNT).map(|_| ("Pong", r#"{"k": 1}"#, Default::default())));

    let _worker = system.serve([&*folder]);
    eventually("some have expired", || system.stat("dead") >= 4000);
    for _ in 0..5 {
        system.publish("Mail", "{}", Default::default());
        system.amqp.take(&job_queue(&system, "mail"));
    }
    assert!(system.stat("in_buffer") > 0, "the expiries did not wait for the broker");
    rabbit.control(&["clear_policy", &dead]);
    system.await_stat("dead", COUNT);
}

#[test]
fn a_message_that_ends_the_channel_or_the_connection_is_dead_and_the_others_go() {
    let (rabbit, folder) = (Rabbit::with_config("max_message_size = 100000"), Scratch::default());
    std::fs::write(folder.join("model.bpmn"), MODEL).unwrap();
    let system = System::on(rabbit.url(), redis_url());
    let _worker = system.serve([&*folder]);
    let (replies, told) = (reply_queue(&system), system.amqp.listen(&system.name("out"), "Told"));
    let large = format!(r#"{{"n": "{}"}}"#, "x".repeat(60_000));
    let messages = [
        ("News", r#"{"n": 1}"#, BasicProperties::default()),
        ("News", &large, BasicProperties::default()),
        ("Ping", "{}", request("amq.rabbitmq.reply-to.abc.def", "lost")),
        ("Ping", "{}", request(&replies, "kept")),
        ("News", r#"{"n": 2}"#, BasicProperties::default()),
    ];
    system.amqp.publish_all(&system.name("in"), messages);

    assert_eq!(heading(&system.amqp.take(&replies)), ["kept", "Pong"]);
    assert_eq!(body(&system.amqp.take(&told))["n"], 1);
    eventually("the last one is told", || system.amqp.try_take(&told).is_some_and(|told| body(&told)["n"] == 2));
    let dead = eventually_some("the large one is dead", || {
        system.amqp.try_take(&system.name("dead")).filter(|dead| dead.routing_key.as_str() == "Told")
    });
    assert_eq!(header(&dead, "correlay-reason").as_deref(), Some("unroutable"));
    assert!(header(&dead, "correlay-detail").unwrap().contains("100000"));
    assert!(dead.properties.headers().as_ref().unwrap().contains_key("correlay-body-left-out"));
}

#[test]
fn what_amqp_cannot_carry_is_refused_with_the_limit() {
    let served = serve(MODEL, &[]);
    let system = &served.system;
    system.publish("News", format!(r#"{{"n":"{}"}}"#, "x".repeat((8 << 20) - 8)), Default::default());
    let dead = system.amqp.take(&system.name("dead"));
    assert_eq!(header(&dead, "correlay-reason").as_deref(), Some("unroutable"));
    assert!(header(&dead, "correlay-detail").unwrap().contains("RabbitMQ takes 16777216"));

    let mut publish = crate::support::correlay();
    publish.args([
        "publish",
        &"x".repeat(256),
        "--amqp",
        &crate::support::amqp_url(),
        "--namespace",
        &system.namespace,
    ]);
    assert!(String::from_utf8_lossy(&publish.output().unwrap().stderr).contains("at most 255 bytes"));
}
