use super::{eventually, eventually_some};
use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

/// Cleans up if the test process ends without running destructors: a shell that waits for our end of a pipe to close.
struct Watchdog(Child);

impl Watchdog {
    fn new(cleanup: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {cleanup}")).arg(argument).process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = tempfile::Builder::new().prefix("correlay-test-").tempdir().expect("a temporary folder");
        // The pause lets the servers that write here die first.
        Self { _watchdog: Watchdog::new(r#"sleep 1; rm -rf "$0""#, folder.path()), folder }
    }
}

impl std::ops::Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.folder.path()
    }
}

/// A program and its children, killed on drop. A failing test prints the end of its output.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Gone once the program has ended, since its id may then be given to another.
    watchdog: Option<Watchdog>,
}

impl Process {
    /// Both its outputs replace the file `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let output = File::create(&log).expect("a log file");
        command.process_group(0).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}; tests/run installs it", command.get_program()));
        Self { watchdog: Some(Watchdog::new(r#"kill -s KILL -- "-$0""#, child.id().to_string())), child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy_owned(fs::read(&self.log).unwrap_or_default())
    }

    /// Sends a signal, such as `TERM`, `STOP` or `CONT`, to the program and its children.
    pub fn signal(&self, name: &str) {
        if self.watchdog.is_some() {
            let _ = Command::new("sh").args(["-c", r#"kill -s "$0" -- "-$1""#, name, &self.id().to_string()]).output();
        }
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child's status");
        if status.is_some() {
            self.signal("KILL");
            self.watchdog = None;
        }
        status
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually_some("the process ends", || self.status())
    }

    /// SIGKILL; returns once it is gone.
    pub fn kill(&mut self) {
        self.signal("KILL");
        let _ = self.child.wait();
        self.watchdog = None;
    }

    /// Like `eventually`, but fails at once if the program ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        eventually(what, || {
            let ended = self.status();
            holds(self) || ended.is_some_and(|status| panic!("the process ended ({status}) before {what}"))
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub(super) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}
