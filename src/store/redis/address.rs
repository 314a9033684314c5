//! Reads the URL of a Redis deployment. No error repeats it, since it may hold a password.

use crate::{lock, store::Fault};
use percent_encoding::percent_decode_str;
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion, RedisConnectionInfo,
    TlsCertificates,
};
use std::{fmt, sync::Mutex};

const SENTINEL_PORT: u16 = 26379;

pub struct Address {
    /// The servers that the URL names: Sentinels if `service` is there, else servers with data.
    seeds: Vec<ConnectionInfo>,
    /// The name under which the Sentinels know the master.
    pub service: Option<String>,
    /// How to reach a server with data, at whatever host.
    template: ConnectionInfo,
    /// The nodes that a cluster last told of. They lead to the new master when the named one has died.
    learnt: Mutex<Vec<ConnectionInfo>>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Fault> {
        Self::read(url.trim()).map_err(|problem| {
            Fault::Unusable(format!(
                "the Redis URL cannot be used: {problem}. Write redis://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]…][/DB], \
                 with rediss:// for TLS, or redis+sentinel://…/SERVICE[/DB] for Sentinel"
            ))
        })
    }

    fn read(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").ok_or("it has no scheme")?;
        let scheme = scheme.to_ascii_lowercase();
        if scheme.ends_with("unix") {
            return Ok(Self::direct(vec![server(url)?]));
        }
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err("a `/`, `?`, `#` or `@` in a password must be percent-encoded".into());
        }
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let parameters = Parameters::read(query)?;
        let certificates = parameters.certificates()?;
        let server = |url: String| secure(server(&url)?, certificates.clone());
        let Some(scheme) = scheme.strip_suffix("+sentinel") else {
            if !parameters.sentinel_user.is_empty() || !parameters.sentinel_password.is_empty() {
                return Err("it has a Sentinel's login, but not a Sentinel's scheme".into());
            }
            let seeds = hosts.split(',').map(|host| server(format!("{scheme}://{credentials}{host}{path}")));
            return Ok(Self::direct(seeds.collect::<Result<_, _>>()?));
        };
        let path = path.trim_start_matches('/');
        let (service, database) = path.split_once('/').unwrap_or((path, ""));
        if service.is_empty() {
            return Err("it does not name the service that the Sentinels watch".into());
        }
        let seeds = hosts.split(',').map(|host| {
            let has_port = host.rsplit(']').next().is_some_and(|tail| tail.contains(':'));
            let port = if has_port { String::new() } else { format!(":{SENTINEL_PORT}") };
            server(format!("{scheme}://{}:{}@{host}{port}", parameters.sentinel_user, parameters.sentinel_password))
        });
        Ok(Self {
            seeds: seeds.collect::<Result<_, _>>()?,
            service: Some(service.into()),
            template: server(format!("{scheme}://{credentials}master/{database}"))?,
            learnt: Mutex::default(),
        })
    }

    /// `seeds` is not empty.
    fn direct(seeds: Vec<ConnectionInfo>) -> Self {
        Self { template: seeds[0].clone(), seeds, service: None, learnt: Mutex::default() }
    }

    /// The servers to ask for the master, in order.
    pub fn candidates(&self) -> Vec<ConnectionInfo> {
        let mut candidates = self.seeds.clone();
        for node in lock(&self.learnt).iter() {
            if candidates.iter().all(|known| known.addr() != node.addr()) {
                candidates.push(node.clone());
            }
        }
        candidates
    }

    pub fn learn(&self, nodes: Vec<ConnectionInfo>) {
        *lock(&self.learnt) = nodes;
    }

    /// A server with data that another has pointed to.
    pub fn at(&self, host: &str, port: u16) -> ConnectionInfo {
        let host = host.to_owned();
        self.template.clone().set_addr(match self.template.addr() {
            ConnectionAddr::TcpTls { insecure, tls_params, .. } => {
                ConnectionAddr::TcpTls { host, port, insecure: *insecure, tls_params: tls_params.clone() }
            }
            _ => ConnectionAddr::Tcp(host, port),
        })
    }
}

/// What follows the URL's `?`. An absent one is empty.
#[derive(Default)]
struct Parameters<'a> {
    /// Sentinels have accounts of their own. Both stay percent-encoded.
    sentinel_user: &'a str,
    sentinel_password: &'a str,
    /// Paths of PEM files.
    cacert: &'a str,
    cert: &'a str,
    key: &'a str,
}

impl<'a> Parameters<'a> {
    fn read(query: &'a str) -> Result<Self, &'static str> {
        let mut found = Self::default();
        for parameter in query.split_terminator('&') {
            match parameter.split_once('=') {
                Some(("sentinel_user", value)) => found.sentinel_user = value,
                Some(("sentinel_password", value)) => found.sentinel_password = value,
                Some(("cacert", value)) => found.cacert = value,
                Some(("cert", value)) => found.cert = value,
                Some(("key", value)) => found.key = value,
                _ => return Err("its only parameters are cacert, cert, key, sentinel_user and sentinel_password"),
            }
        }
        Ok(found)
    }

    fn certificates(&self) -> Result<Option<TlsCertificates>, String> {
        let read = |name, path: &str| {
            let path = percent_decode_str(path).decode_utf8_lossy();
            let bytes = (!path.is_empty()).then(|| std::fs::read(&*path));
            bytes.transpose().map_err(|error| format!("the file that `{name}` names cannot be read: {error}"))
        };
        let client_tls = match (read("cert", self.cert)?, read("key", self.key)?) {
            (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
            (None, None) => None,
            _ => return Err("`cert` and `key` go together".into()),
        };
        let root_cert = read("cacert", self.cacert)?;
        Ok((client_tls.is_some() || root_cert.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
    }
}

fn secure(server: ConnectionInfo, certificates: Option<TlsCertificates>) -> Result<ConnectionInfo, String> {
    let Some(certificates) = certificates else { return Ok(server) };
    if !matches!(server.addr(), ConnectionAddr::TcpTls { .. }) {
        return Err("it names certificates, but its scheme is not one with TLS".into());
    }
    let client = redis::Client::build_with_tls(server, certificates);
    Ok(client.map_err(|_| "`cacert`, `cert` or `key` is not a valid PEM file")?.get_connection_info().clone())
}

fn server(url: &str) -> Result<ConnectionInfo, String> {
    let info = url.into_connection_info().map_err(|_| "its scheme, a host, a port or the database is not valid")?;
    let settings: RedisConnectionInfo = info.redis_settings().clone();
    let tcp = info.tcp_settings().clone().set_nodelay(true);
    Ok(info.set_redis_settings(settings.set_protocol(ProtocolVersion::RESP2)).set_tcp_settings(tcp))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.seeds.iter().map(|seed| seed.addr().to_string()).collect();
        match &self.service {
            Some(service) => write!(f, "Redis service {service} of the Sentinels at {}", hosts.join(", ")),
            None => write!(f, "Redis at {}", hosts.join(", ")),
        }
    }
}
