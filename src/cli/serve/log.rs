//! The server's log, on standard error.

use std::io::{self, IsTerminal};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[group(id = "logging")]
pub struct Options {
    /// What is logged: error, warn, info or debug, or a list such as warn,correlay::runtime=debug.
    #[arg(long, env = "CORRELAY_LOG", value_name = "FILTER", default_value = "info", value_parser = filter)]
    log: String,
    /// Lines for people, or a JSON object on each line.
    #[arg(long, env = "CORRELAY_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Options {
    pub fn start(&self) {
        // lapin repeats what we say of a lost connection, and at its finer levels prints frames with the password.
        let filter = EnvFilter::new(format!("{},lapin=off,amq_protocol=off", self.log));
        // Its own errors would go to `eprintln!`, so a full disk or a closed pipe would panic whichever thread logs.
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
        match self.log_format {
            Format::Text => log.with_target(false).with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => log.json().flatten_event(true).init(),
        }
    }
}

fn filter(text: &str) -> Result<String, String> {
    EnvFilter::try_new(text).map(|_| text.into()).map_err(|error| error.to_string())
}
