use super::{Port, Process, Scratch, eventually, process::output_of};
use std::{
    ffi::OsStr,
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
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
        // Copying a new database takes a fraction of the time that making one does.
        static TEMPLATE: LazyLock<Scratch> = LazyLock::new(|| {
            let (folder, options) = (home(), "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync");
            output_of(command_in(&folder, program("initdb")).args(options.split(' ')));
            folder
        });
        let (folder, port) = (home(), Port::free());
        output_of(command_in(&folder, "cp").arg("-Rp").arg(TEMPLATE.join("data")).arg("data"));
        let mut command = command_in(&folder, program("postgres"));
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F"]);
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

/// A folder for a server. PostgreSQL refuses to run as root, so root gives it away.
fn home() -> Scratch {
    let folder = Scratch::default();
    if folder.metadata().unwrap().uid() == 0 {
        std::os::unix::fs::chown(&*folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

/// Runs as the folder's owner.
fn command_in(home: &Path, program: impl AsRef<OsStr>) -> Command {
    let (mut command, owner) = (Command::new(program), home.metadata().unwrap().uid());
    command.current_dir(home);
    if owner == NOBODY {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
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
