//! A connection to one server, and what its errors mean to us.

use super::{commands::Commands, keys::Name};
use crate::store::Fault;
use redis::{ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, RedisError, ServerError, Value};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The longest silence. It leaves a large commit the time to reach a slow disk.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// Why an attempt failed.
pub enum Trouble {
    /// The connection ended, perhaps only because it was idle.
    Dropped(String),
    /// Another node has the slot.
    Moved {
        host: String,
        port: u16,
    },
    /// Nothing was done, and the same will work shortly.
    Busy(&'static str),
    /// A key holds another type than we keep there.
    Stray,
    Fault(Fault),
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub struct Node {
    connection: redis::Connection,
    pub address: ConnectionAddr,
}

impl Node {
    pub fn connect(info: &ConnectionInfo) -> Result<Self, Trouble> {
        let connect = || {
            let connection = redis::Client::open(info.clone())?.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
            connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
            Ok(Self { connection, address: info.addr().clone() })
        };
        connect().map_err(|error| trouble(info.addr(), error))
    }

    /// Runs one command.
    pub fn ask<T: FromRedisValue>(&mut self, words: &[&str]) -> Result<T, Trouble> {
        self.try_ask(words)?.map_err(|error| trouble(&self.address, error))
    }

    /// Runs one command that a server may refuse.
    pub fn try_ask<T: FromRedisValue>(&mut self, words: &[&str]) -> Result<Result<T, RedisError>, Trouble> {
        match redis::Cmd::new().arg(words).query(&mut self.connection) {
            Err(error) if error.is_io_error() => Err(trouble(&self.address, error)),
            answer => Ok(answer),
        }
    }

    /// Runs the commands in one round trip, and clears them. The first error among the replies is the result.
    pub fn exchange(&mut self, commands: &mut Commands) -> Result<Vec<Value>, Trouble> {
        if commands.count() == 0 {
            return Ok(Vec::new());
        }
        let replies = self.connection.send_packed_command(commands.bytes()).and_then(|()| {
            (0..commands.count()).map(|_| self.connection.recv_response()).collect::<Result<Vec<_>, _>>()
        });
        commands.clear();
        let replies = replies.map_err(|error| trouble(&self.address, error))?;
        match first_error(&replies) {
            Some(error) => Err(trouble(&self.address, error.clone().into())),
            None => Ok(replies),
        }
    }

    /// Runs the commands, and reads the reply to the last.
    pub fn call<T: FromRedisValue>(&mut self, commands: &mut Commands) -> Result<T, Trouble> {
        let reply = self.exchange(commands)?.pop();
        self.parse(reply)
    }

    pub fn parse<T: FromRedisValue>(&self, reply: Option<Value>) -> Result<T, Trouble> {
        reply.and_then(|reply| T::from_redis_value(reply).ok()).ok_or_else(|| self.unusable("gave an unexpected reply"))
    }

    /// Redis does not say which key had the wrong type, so this looks among `suspects`.
    pub fn name_stray<'a>(
        &mut self,
        trouble: Trouble,
        commands: &Commands,
        suspects: impl IntoIterator<Item = Name<'a>>,
    ) -> Trouble {
        if !matches!(trouble, Trouble::Stray) {
            return trouble;
        }
        for name in suspects {
            let (key, wanted) = (commands.spell(name), name.kind());
            match self.ask::<String>(&["TYPE", &key]) {
                Ok(found) if found == wanted || found == "none" => {}
                Ok(found) => {
                    return self.unusable(format_args!(
                        "has a {found} at `{key}`, where correlay keeps a {wanted}: rename or delete that key"
                    ));
                }
                Err(trouble) => return trouble,
            }
        }
        trouble
    }

    pub fn damaged(&self, key: &str) -> Trouble {
        self.unusable(format_args!("holds something in `{key}` that correlay did not write: remove it"))
    }

    pub fn unusable(&self, what: impl std::fmt::Display) -> Trouble {
        Fault::Unusable(format!("Redis at {} {what}", self.address)).into()
    }

    pub fn unreachable(&self, what: impl std::fmt::Display) -> Trouble {
        Fault::Unreachable(format!("Redis at {} {what}", self.address)).into()
    }
}

pub fn first_error(replies: &[Value]) -> Option<&ServerError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        _ => None,
    })
}

/// A cluster leaves a node's host out to mean the one that was asked.
pub fn host_or_same(host: &str, asked: &ConnectionAddr) -> String {
    match asked {
        ConnectionAddr::Tcp(same, _) | ConnectionAddr::TcpTls { host: same, .. } if host.is_empty() => same.clone(),
        _ => host.into(),
    }
}

fn trouble(address: &ConnectionAddr, error: RedisError) -> Trouble {
    let detail = error.detail().unwrap_or_default();
    let said = match error.code() {
        Some(code) => format!("Redis at {address} said: {code} {detail}"),
        None => format!("Redis at {address}: {error}"),
    };
    let wrong_login = || Fault::Unusable(format!("Redis at {address} wants another user name or password in its URL"));
    Trouble::Fault(match error.code() {
        Some("MOVED") => match detail.split_once(' ').and_then(|(_slot, node)| node.rsplit_once(':')) {
            Some((host, port)) if let Ok(port) = port.parse() => {
                return Trouble::Moved { host: host_or_same(host, address), port };
            }
            _ => Fault::Unusable(said),
        },
        // While its keys are on two nodes, neither can commit atomically. The move ends in a MOVED.
        Some("ASK" | "TRYAGAIN") => return Trouble::Busy("the partition's hash slot is moving to another node"),
        Some("WRONGTYPE") => return Trouble::Stray,
        Some("OOM") => Fault::Full(format!("Redis at {address} is at its maxmemory")),
        Some("MISCONF") => Fault::Full(said),
        Some("NOAUTH" | "WRONGPASS") => wrong_login(),
        // Its text may repeat the password.
        Some("ERR") if detail.to_ascii_uppercase().contains("AUTH") => wrong_login(),
        Some("LOADING" | "BUSY" | "CLUSTERDOWN" | "MASTERDOWN" | "READONLY" | "NOREPLICAS" | "UNBLOCKED") => {
            Fault::Unreachable(said)
        }
        Some("ERR") if detail.starts_with("max number of clients") => Fault::Unreachable(said),
        Some(_) => Fault::Unusable(said),
        None if error.kind() == ErrorKind::AuthenticationFailed => wrong_login(),
        None if error.kind() == ErrorKind::InvalidClientConfig => Fault::Unusable(said),
        None if said.contains("invalid peer certificate") => Fault::Unusable(format!(
            "{said}. Use the host name in its certificate, and add ?cacert=FILE for a private authority"
        )),
        None if said.contains("CertificateRequired") => Fault::Unusable(format!(
            "Redis at {address} wants a client certificate: add ?cert=FILE&key=FILE to its URL"
        )),
        None if error.is_timeout() => Fault::Unreachable(format!("Redis at {address} did not answer in time")),
        None if error.is_connection_dropped() => return Trouble::Dropped(said),
        None => Fault::Unreachable(said),
    })
}
