//! Private servers and workers on loopback. Nothing outlives the test process, however that ends.

mod amqp;
mod browser;
#[path = "../../common/cap.rs"]
mod cap;
mod certificate;
mod cluster;
mod port;
mod postgres;
mod process;
mod rabbit;
mod redis;
mod system;
mod worker;

pub use self::{
    amqp::{Amqp, header, headers, wait, with_id},
    browser::Browser,
    certificate::Certificate,
    cluster::Cluster,
    port::Port,
    postgres::Postgres,
    process::{Process, Scratch},
    rabbit::{Rabbit, amqp_url},
    redis::{Redis, redis_url},
    system::System,
    worker::{Worker, correlay, example_workers},
};

use std::time::{Duration, Instant};

/// Generous, since it only bounds how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A namespace that no other test uses.
pub fn namespace() -> String {
    format!("test-{:012x}", fastrand::u64(..1 << 48))
}

/// Asks until `probe` gives something. Fails the test, naming `what`, if it never does.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

/// Asks until `holds` is true. Fails the test, naming `what`, if it never is.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}
