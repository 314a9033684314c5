use super::{Port, Process, Scratch, eventually, process::output_of};
use std::{
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::PathBuf,
    process::Command,
};

const NOBODY: u32 = 65534;

/// A private PostgreSQL with the superuser `postgres`, who needs no password.
pub struct Postgres {
    pub process: Process,
    pub port: Port,
    command: Command,
    folder: Scratch,
}

impl Postgres {
    pub fn start() -> Self {
        Self::with_settings(&[])
    }

    /// Each setting is `name=value`.
    pub fn with_settings(settings: &[&str]) -> Self {
        let (folder, port) = (Scratch::default(), Port::free());
        // PostgreSQL refuses to run as root.
        let as_root = folder.metadata().unwrap().uid() == 0;
        if as_root {
            std::os::unix::fs::chown(&*folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let command = |name| {
            let mut command = Command::new(program(name));
            command.current_dir(&*folder).arg("-D").arg(folder.join("data"));
            if as_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        output_of(command("initdb").args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]));
        let mut command = command("postgres");
        command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F"]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        let process = Process::spawn(&mut command, folder.join("postgres.log"));
        let mut postgres = Self { process, port, command, folder };
        postgres.await_start();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn client(&self) -> postgres::Client {
        postgres::Client::connect(&self.url(), postgres::NoTls).expect("PostgreSQL accepts a connection")
    }

    /// Crashes it. SIGQUIT does that to its sessions too; after a SIGKILL they would linger and bar a restart.
    pub fn kill(&mut self) {
        self.process.signal("QUIT");
        eventually("PostgreSQL is gone", || self.process.status().is_some());
    }

    /// Crashes it if it runs, and starts it on the same data and port.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command, self.folder.join("postgres.log"));
        self.await_start();
    }

    fn await_start(&mut self) {
        self.process.until("PostgreSQL is ready", |process| process.log().contains("ready to accept connections"));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGKILL would leak its shared memory.
        self.kill();
    }
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}
