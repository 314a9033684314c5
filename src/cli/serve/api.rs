//! The server's HTTP side.

use crate::{
    console,
    http::{self, Listener, Token},
    manager::Manager,
    runtime::Handle,
};
use miette::{Result, miette};
use std::num::NonZeroU32;
use tracing::info;

#[derive(clap::Args)]
#[group(id = "http")]
#[command(next_help_heading = "HTTP")]
pub struct Options {
    /// Where the HTTP API listens. Any address but loopback needs a token; port 0 takes a free one
    /// [default: 127.0.0.1:7411, or a free port if that is taken].
    #[arg(long, env = "CORRELAY_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The secret that every request must bring. Prefer the variable: other users can read a command line.
    #[arg(long, env = "CORRELAY_TOKEN", value_name = "SECRET", hide_env_values = true)]
    token: Option<String>,
    /// The most messages a second that are taken over HTTP, and apart from those the most other requests.
    /// Further ones get 429.
    #[arg(long, env = "CORRELAY_RATE_LIMIT", value_name = "N", default_value_t = http::DEFAULT_RATE)]
    rate_limit: NonZeroU32,
}

impl Options {
    pub fn bind(&self) -> Result<Listener> {
        let token = self.token.as_deref().map(Token::new).transpose();
        let token =
            token.map_err(|problem| miette!(help = "set CORRELAY_TOKEN to a secret, or unset it", "{problem}"))?;
        Ok(Listener::bind(self.listen.as_deref(), token, self.rate_limit)?)
    }
}

/// How operators and other workers are told of this one.
pub fn label(listener: &Listener) -> String {
    let (host, address) = (whoami::hostname().unwrap_or_else(|_| "localhost".into()), listener.address());
    let reached =
        if address.ip().is_unspecified() { format!("{host}:{}", address.port()) } else { address.to_string() };
    format!("process {} on {host}, at http://{reached}", std::process::id())
}

/// Serves until the writer stops.
pub async fn serve(listener: Listener, manager: Manager, handle: Handle) {
    if !handle.is_stopping() {
        info!("listening on http://{}", listener.address());
        listener.serve(http::router(manager.clone()).merge(console::router(manager)), handle.stopping()).await;
    }
}
