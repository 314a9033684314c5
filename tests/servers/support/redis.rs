use super::{Port, Process, Scratch};
use std::{process::Command, sync::LazyLock, time::Duration};

/// A Redis that tests share, each in its own namespace: `CORRELAY_TEST_REDIS`, or else one of ours.
pub fn redis_url() -> String {
    static SHARED: LazyLock<Redis> = LazyLock::new(Redis::start);
    std::env::var("CORRELAY_TEST_REDIS").unwrap_or_else(|_| SHARED.url())
}

/// A private Redis that syncs every write. `REDIS_SERVER` picks another build.
pub struct Redis {
    pub process: Process,
    pub port: Port,
    command: Command,
    folder: Scratch,
}

impl Redis {
    pub fn start() -> Self {
        Self::with_config("")
    }

    /// `config` is lines of `redis.conf`, which override ours.
    pub fn with_config(config: &str) -> Self {
        let durable = "appendonly yes\nappendfsync always\nsave ''\nrepl-diskless-sync-delay 0";
        Self::launch(&format!("{durable}\n{config}"), None)
    }

    /// A Sentinel; `config` is lines of `sentinel.conf`.
    pub fn sentinel(config: &str) -> Self {
        Self::launch(config, Some("--sentinel"))
    }

    /// Starts a replica of this one, and waits until writes reach it.
    pub fn replica(&self) -> Self {
        let replica = Self::with_config(&format!("replicaof 127.0.0.1 {}", self.port));
        replica.await_master();
        let online = format!("port={},state=online", replica.port);
        super::eventually("the master counts the replica", || self.replication().contains(&online));
        replica
    }

    pub(super) fn await_master(&self) {
        super::eventually("the replica is in step", || self.replication().contains("master_link_status:up"));
    }

    fn replication(&self) -> String {
        self.call(&["INFO", "replication"])
    }

    fn launch(config: &str, mode: Option<&str>) -> Self {
        let (folder, port) = (Scratch::default(), Port::free());
        let file = folder.join("redis.conf");
        std::fs::write(&file, format!("bind 127.0.0.1\nport {port}\ndir {:?}\n{config}\n", &*folder)).unwrap();
        let mut command = Command::new(std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into()));
        command.arg(file).args(mode);
        let process = Process::spawn(&mut command, folder.join("redis.log"));
        let mut redis = Self { process, port, command, folder };
        redis.await_start();
        redis
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connection(&self) -> redis::Connection {
        connect(&self.url()).expect("Redis accepts a connection")
    }

    /// Runs one command, such as `["GET", key]`.
    #[track_caller]
    pub fn call<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        redis::Cmd::new().arg(words).query(&mut self.connection()).unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills it if it runs, and starts it on the same data and port.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command, self.folder.join("redis.log"));
        self.await_start();
    }

    fn await_start(&mut self) {
        let url = self.url();
        self.process.until("Redis answers", |_| {
            let answer = connect(&url).and_then(|mut connection| redis::cmd("PING").exec(&mut connection));
            answer.err().is_none_or(|error| error.code() == Some("NOAUTH"))
        });
    }
}

fn connect(url: &str) -> redis::RedisResult<redis::Connection> {
    redis::Client::open(url)?.get_connection_with_timeout(Duration::from_secs(30))
}
