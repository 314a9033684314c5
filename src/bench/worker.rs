//! `correlay serve` in a child process.

use super::Plan;
use miette::{IntoDiagnostic, Result, WrapErr, bail};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

/// Dropping it kills the process.
pub struct Worker {
    child: Child,
    log: PathBuf,
}

impl Worker {
    /// Serves the models in `folder`, with default settings whatever our own environment says.
    pub fn start(plan: &Plan, namespace: &str, folder: &Path) -> Result<Self> {
        let log = folder.join("worker.log");
        let mut command = Command::new(env::current_exe().into_diagnostic()?);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CORRELAY_")) {
            command.env_remove(name);
        }
        // In arguments, other users of the machine could read the passwords.
        command.arg("serve").arg(folder).envs([
            ("CORRELAY_AMQP", plan.amqp.as_str()),
            ("CORRELAY_REDIS", &plan.redis),
            ("CORRELAY_ACCEPT_DATA_LOSS", &plan.accept_data_loss.to_string()),
            ("CORRELAY_NAMESPACE", namespace),
            ("CORRELAY_LISTEN", "127.0.0.1:0"),
            ("CORRELAY_LOG", "warn"),
        ]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&log).into_diagnostic()?);
        Ok(Self { child: command.spawn().into_diagnostic().wrap_err("the worker cannot be started")?, log })
    }

    pub fn check(&mut self) -> Result<()> {
        if let Some(status) = self.child.try_wait().into_diagnostic()? {
            bail!("the worker ended ({status}){}", self.complaints());
        }
        Ok(())
    }

    /// The end of its log, to follow a sentence.
    pub fn complaints(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].iter().map(|line| format!("\n{line}")).collect()
    }

    /// A clean stop, which frees the lease for the next worker.
    pub async fn stop(mut self) -> Result<()> {
        self.check()?;
        #[cfg(unix)]
        // SAFETY: it touches no memory, and the id is our child's until we have waited for it.
        unsafe {
            libc::kill(self.child.id() as libc::pid_t, libc::SIGTERM);
        }
        #[cfg(not(unix))]
        self.child.kill().into_diagnostic()?;
        while self.child.try_wait().into_diagnostic()?.is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// Its time on all cores so far. Only Linux tells.
    pub fn cpu_seconds(&self) -> Option<f64> {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = self.proc("stat")?;
        let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        Some(user_and_system.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()? / TICKS_PER_SECOND)
    }

    /// The most memory that it has had resident. Only Linux tells.
    pub fn peak_bytes(&self) -> Option<u64> {
        let status = self.proc("status")?;
        Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    }

    fn proc(&self, file: &str) -> Option<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
