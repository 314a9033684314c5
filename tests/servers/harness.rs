//! The private servers behave as the other tests assume.

use crate::support::{Postgres, Redis};

#[test]
fn a_killed_redis_comes_back_with_its_data() {
    let mut redis = Redis::start();
    redis.call::<()>(&["SET", "kept", "yes"]);
    redis.kill();
    assert!(!redis.port.is_open());
    redis.restart();
    assert_eq!(redis.call::<String>(&["GET", "kept"]), "yes");
}

#[test]
fn a_crashed_postgres_comes_back_with_its_data() {
    let mut postgres = Postgres::start();
    postgres.client().batch_execute("create table kept as select 7 as number").unwrap();
    postgres.restart();
    assert_eq!(postgres.client().query_one("select number from kept", &[]).unwrap().get::<_, i32>(0), 7);
}
