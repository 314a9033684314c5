use super::{Port, Process, Scratch, process::output_of};
use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::LazyLock,
};

/// The `correlay` command, run from the project's root and deaf to the developer's own `CORRELAY_` settings.
/// `CORRELAY_TEST_BINARY` picks another build, such as an optimised one.
pub fn correlay() -> Command {
    let mut command =
        Command::new(std::env::var_os("CORRELAY_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_correlay").into()));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CORRELAY_")) {
        command.env_remove(name);
    }
    command
}

/// The folder of the example workers, with their libraries installed.
pub fn example_workers() -> &'static Path {
    static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        output_of(&mut Command::new(root.join("tests/install-workers")));
        root.join("examples/workers")
    });
    &INSTALLED
}

/// A running `correlay serve`. Unless its arguments say otherwise, it has a port and a data folder of its own.
/// In an unoptimised build, its memory and its time on the cores are capped.
pub struct Worker {
    pub process: Process,
    pub port: Port,
    command: Command,
    folder: Scratch,
}

impl Worker {
    /// Starts `correlay serve` with `arguments`, and waits until it listens.
    #[track_caller]
    pub fn serve(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut worker = Self::spawn(arguments, &[]);
        worker.await_start();
        worker
    }

    /// Starts it without waiting, for one that may refuse to run.
    pub fn spawn(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, environment: &[(&str, &str)]) -> Self {
        let (folder, port) = (Scratch::default(), Port::free());
        let mut command = correlay();
        // Benchmarks and long runs, which need more, are optimised.
        if cfg!(debug_assertions) {
            super::cap::cap(&mut command, 1024, 600);
        }
        command.arg("serve").args(arguments).env("CORRELAY_LISTEN", format!("127.0.0.1:{port}"));
        command.env("CORRELAY_DATA", folder.join("data")).envs(environment.iter().copied());
        Self { process: Process::spawn(&mut command, folder.join("worker.log")), port, command, folder }
    }

    #[track_caller]
    pub fn await_start(&mut self) {
        self.process.until("the worker listens", |_| self.port.is_open());
    }

    /// Its HTTP address, with `path` appended.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// What it has printed since it last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn await_log(&mut self, text: &str) {
        self.process.until(&format!("the worker logs {text:?}"), |process| process.log().contains(text));
    }

    /// SIGTERM; returns once it has ended.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.signal("TERM");
        self.process.wait()
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.process.signal("STOP");
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.process.signal("CONT");
    }

    /// Kills it if it runs, and starts it with the same arguments, data and port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command, self.folder.join("worker.log"));
        self.await_start();
    }
}
