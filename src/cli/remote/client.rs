//! Reaches the server's HTTP API.

use super::{
    route::Route,
    show::{self, Item},
};
use crate::{
    http::{DEFAULT_ADDRESS, NEXT_HEADER},
    manager::Page,
};
use miette::{IntoDiagnostic, Result, bail, miette};
use serde::Serialize;
use std::{
    cell::OnceCell,
    time::{Duration, Instant},
};
use ureq::{
    Agent,
    http::{HeaderMap, Method, Request},
    tls::{Certificate, RootCerts, TlsConfig},
};

/// Past the longest wait that the server makes for a caller.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long a request is repeated while the server says that it is overloaded.
const OVERLOAD_PATIENCE: Duration = Duration::from_secs(60);

// The options that every command for a server shares. As a doc comment, this could become a command's help.
#[derive(clap::Args)]
#[command(next_help_heading = "Server and output")]
pub struct Server {
    /// The server [default: CORRELAY_LISTEN's address, else http://127.0.0.1:7411].
    #[arg(long, global = true, env = "CORRELAY_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    /// The server's token, if it has one. Prefer the variable: other users can read a command line.
    #[arg(long, global = true, env = "CORRELAY_TOKEN", value_name = "SECRET", hide_env_values = true)]
    token: Option<String>,
    /// Prints JSON Lines instead of tables and words.
    #[arg(long, global = true)]
    pub json: bool,
    /// Kept, so that the pages of a list and the batches of a file share one connection.
    #[arg(skip)]
    agent: OnceCell<Agent>,
}

/// An answer that says success, read to its end.
pub struct Response {
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| miette!("the answer is not that of a Correlay server: {error}"))
    }

    /// A list's items, and where it goes on.
    pub fn page(&self) -> Result<Page<Item>> {
        Ok(Page { items: self.parse()?, next: self.header(NEXT_HEADER).map(str::parse).transpose()? })
    }
}

impl Server {
    pub fn get(&self, route: &Route) -> Result<Response> {
        self.send(Method::GET, route, "")
    }

    pub fn post(&self, route: &Route, body: &impl Serialize) -> Result<Response> {
        self.send(Method::POST, route, &serde_json::to_string(body).into_diagnostic()?)
    }

    /// Repeats the request only while the server says that it is overloaded, and so did nothing. After any other
    /// failure a change may have taken effect, and the error says so.
    pub fn send(&self, method: Method, route: &Route, body: &str) -> Result<Response> {
        let (base, began) = (self.base()?, Instant::now());
        let unreachable = |error: ureq::Error| match error {
            ureq::Error::Io(cause)
                if cause.kind() != std::io::ErrorKind::ConnectionRefused && method != Method::GET =>
            {
                miette!("{base} did not answer, so this may or may not have taken effect: {cause}")
            }
            error => miette!(
                help = "start `correlay serve`, or name the server with --server",
                "{base} cannot be reached: {error}"
            ),
        };
        loop {
            let mut request = Request::builder().method(&method).uri(format!("{base}{route}"));
            if let Some(token) = &self.token {
                request = request.header("authorization", format!("Bearer {}", token.trim()));
            }
            let request = request.header("content-type", "application/json").body(body).into_diagnostic()?;
            let (head, mut body) =
                self.agent.get_or_init(|| agent(&base)).run(request).map_err(unreachable)?.into_parts();
            let body = body.with_config().limit(u64::MAX).read_to_vec().map_err(unreachable)?;
            let response = Response { headers: head.headers, body };
            if head.status.is_success() {
                return Ok(response);
            }
            match response.parse::<Item>().map(|failure| (failure.text("code"), failure.lines("error"))) {
                Ok((code, _)) if code == "overloaded" && began.elapsed() < OVERLOAD_PATIENCE => {
                    // The header counts whole seconds, so 1 mostly means less.
                    let asked = response.header("retry-after").and_then(|it| it.parse().ok()).filter(|it| *it > 1);
                    std::thread::sleep(asked.map_or(Duration::from_millis(250), Duration::from_secs));
                }
                Ok((code, error)) if code == "standby" => {
                    return Err(miette!(help = "name the owner with --server", "{error}"));
                }
                Ok((_, error)) if !error.is_empty() => return Err(miette!("{error}")),
                _ => return Err(miette!("{base} answered {}, and not as a Correlay server does", head.status)),
            }
        }
    }

    /// Prints items that have come at once.
    pub fn print(&self, items: &[Item], columns: &[&str]) -> Result<()> {
        match self.json {
            true => show::json_lines(items),
            false => show::table(columns, items.iter().map(|item| item.row(columns)).collect()),
        }
    }

    fn base(&self) -> Result<String> {
        // Where the server's own settings are at hand, as in its container, they lead to it.
        let own =
            || Some(std::env::var("CORRELAY_LISTEN").ok()?.replace("0.0.0.0:", "127.0.0.1:").replace("[::]", "[::1]"));
        let named = self.server.clone().or_else(own).unwrap_or_else(|| DEFAULT_ADDRESS.into());
        if named.contains('@') {
            bail!(help = "give the token in CORRELAY_TOKEN", "the server's URL may not hold a user or a password");
        }
        let named = named.trim().trim_end_matches('/');
        Ok(if named.contains("://") { named.into() } else { format!("http://{named}") })
    }
}

#[allow(deprecated, reason = "ring is the provider of all our TLS, since it needs no C build")]
fn agent(base: &str) -> Agent {
    let mut config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
    config = config.timeout_connect(Some(Duration::from_secs(10))).timeout_global(Some(PATIENCE));
    // A proxy from the environment has a loopback of its own.
    if ["://127.", "://localhost", "://[::1]"].iter().any(|loopback| base.contains(loopback)) {
        config = config.proxy(None);
    }
    if base.starts_with("https:") {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        config = config.tls_config(tls.root_certs(RootCerts::new_with_certs(&roots)).build());
    }
    config.build().new_agent()
}
