//! `examples/sources`, as its README runs it.

use super::*;

#[test]
fn an_order_is_settled_by_a_row_and_a_file() {
    let (postgres, drop) = (Postgres::start(), Scratch::default());
    let (mut client, url) = (postgres.client(), postgres.url());
    assert!(
        correlay()
            .args(["check", "examples/sources"])
            .env_remove("SHOP_DATABASE_URL")
            .output()
            .unwrap()
            .status
            .success()
    );
    client.batch_execute(include_str!("../../../examples/sources/shop.sql")).unwrap();
    let environment = [("SHOP_DATABASE_URL", url.as_str()), ("REFUNDS_FOLDER", drop.to_str().unwrap())];
    let install = correlay().args(["sources", "install", "examples/sources"]).envs(environment).output().unwrap();
    assert!(install.status.success(), "{install:?}");
    let worker = Worker::spawn(["examples/sources", "--amqp", &amqp_url(), "--namespace", &namespace()], &environment);

    client.batch_execute("INSERT INTO orders (id, total) VALUES (1, 19.90), (2, 1250)").unwrap();
    let waiting = |order: u32| get(&worker, &format!("/instances?tag=Order+{order}"))[0]["waiting"].clone();
    client.batch_execute("UPDATE orders SET status = 'returned' WHERE id = 1").unwrap();
    eventually("order 1 waits for its refund", || waiting(1) == json!(["refunded"]));
    fs::write(drop.join("refunds.csv"), include_bytes!("../../../examples/sources/samples/refunds.csv")).unwrap();
    eventually("order 1 is settled", || get(&worker, "/instances?tag=Order+1") == json!([]));
    assert_eq!(waiting(2), json!(["returned"]));

    client.batch_execute("UPDATE orders SET status = 'returned' WHERE id = 2").unwrap();
    eventually("order 2 takes its buffered refund", || get(&worker, "/instances?tag=Order+2") == json!([]));
}
