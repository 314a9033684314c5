use super::{Port, Process, Scratch, process::output_of};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock},
};

/// A RabbitMQ that tests share, each in its own namespace: `CORRELAY_TEST_AMQP`, or else one of ours.
pub fn amqp_url() -> String {
    std::env::var("CORRELAY_TEST_AMQP").unwrap_or_else(|_| Rabbit::shared().url())
}

/// A private RabbitMQ node. It is slow to start, so only for tests that harm or configure it.
/// `RABBITMQ_SERVER` picks another build.
pub struct Rabbit {
    pub process: Process,
    pub port: Port,
    node: Node,
}

struct Node {
    name: String,
    distribution: Port,
    folder: Scratch,
    erlang: Arc<Erlang>,
}

/// What the nodes of a cluster share: a port mapper, and a home folder for their cookie.
struct Erlang {
    _mapper: Process,
    port: Port,
    home: Scratch,
}

impl Rabbit {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Rabbit> = LazyLock::new(Rabbit::start);
        &SHARED
    }

    pub fn start() -> Self {
        Self::with_config("")
    }

    /// `config` is more lines of `rabbitmq.conf`.
    pub fn with_config(config: &str) -> Self {
        Self::launch(Erlang::start(), 0, config)
    }

    pub fn cluster(size: usize) -> Vec<Self> {
        let erlang = Erlang::start();
        let mut config = String::from("cluster_formation.peer_discovery_backend = classic_config\n");
        let launch = |number| {
            config += &format!("cluster_formation.classic_config.nodes.{} = node{number}@localhost\n", number + 1);
            Self::launch(erlang.clone(), number, &config)
        };
        (0..size).map(launch).collect()
    }

    fn launch(erlang: Arc<Erlang>, number: usize, config: &str) -> Self {
        let (port, folder) = (Port::free(), Scratch::default());
        let listeners = format!("listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1");
        fs::write(folder.join("rabbitmq.conf"), format!("{listeners}\n{config}\n")).unwrap();
        fs::write(folder.join("plugins"), "[].").unwrap();
        let node = Node { name: format!("node{number}@localhost"), distribution: Port::free(), folder, erlang };
        Self { process: node.serve(&port), port, node }
    }

    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}/%2f", self.port)
    }

    /// Runs `rabbitmqctl`.
    pub fn control(&self, arguments: &[&str]) -> String {
        output_of(self.control_command().args(arguments))
    }

    pub fn control_command(&self) -> Command {
        self.node.command(&server().with_file_name("rabbitmqctl"))
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
        super::eventually("RabbitMQ is gone", || !self.port.is_open() && !self.node.distribution.is_open());
    }

    /// Kills it if it runs, and starts it on the same data and port.
    pub fn restart(&mut self) {
        self.kill();
        self.process = self.node.serve(&self.port);
    }
}

impl Node {
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&*self.folder)
            .env("HOME", &*self.erlang.home)
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.erlang.port.to_string())
            .env("RABBITMQ_NODENAME", &self.name)
            .env("RABBITMQ_DIST_PORT", self.distribution.to_string())
            // Idle schedulers would spin, and take the cores from the tests.
            .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "+sbwt none +sbwtdcpu none +sbwtdio none");
        for (variable, file) in [
            ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            command.env(variable, self.folder.join(file));
        }
        command
    }

    fn serve(&self, port: &Port) -> Process {
        let mut process = Process::spawn(&mut self.command(&server()), self.folder.join("rabbitmq.log"));
        process.until("RabbitMQ listens", |process| process.log().contains("completed with") && port.is_open());
        process
    }
}

impl Erlang {
    /// RabbitMQ would start a port mapper by itself, but as a daemon that outlives it.
    fn start() -> Arc<Self> {
        let (port, home) = (Port::free(), Scratch::default());
        let beside_server = server().with_file_name("epmd");
        let mut command = Command::new(if beside_server.exists() { &beside_server } else { Path::new("epmd") });
        command.args(["-address", "127.0.0.1", "-port", &port.to_string()]);
        let mut mapper = Process::spawn(&mut command, home.join("epmd.log"));
        mapper.until("epmd listens", |_| port.is_open());
        Arc::new(Self { _mapper: mapper, port, home })
    }
}

fn server() -> PathBuf {
    // The one on Debian's PATH is a wrapper for the system's own node.
    let debian = Path::new("/usr/lib/rabbitmq/bin/rabbitmq-server");
    let default = if debian.exists() { debian } else { Path::new("rabbitmq-server") };
    std::env::var_os("RABBITMQ_SERVER").map_or(default.into(), PathBuf::from)
}
