use super::{Scratch, process::output_of};
use std::{path::PathBuf, process::Command};

/// A server's TLS certificate for `localhost` and 127.0.0.1, in PEM files.
pub struct Certificate {
    /// A worker trusts it when `SSL_CERT_FILE` names it.
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    _folder: Scratch,
}

impl Certificate {
    pub fn issue() -> Self {
        let folder = Scratch::default();
        let request = |arguments: &str| {
            let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
            output_of(Command::new("openssl").current_dir(&*folder).args(common.split(' ')).args(arguments.split(' ')))
        };
        request("-subj /CN=authority -keyout authority.key -out authority.pem");
        request(
            "-subj /CN=localhost -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
             -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
        );
        let [authority, certificate, key] = ["authority.pem", "server.pem", "server.key"].map(|name| folder.join(name));
        Self { authority, certificate, key, _folder: folder }
    }
}
