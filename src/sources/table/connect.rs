//! Connections to PostgreSQL, with libpq's meaning of `sslmode`.

use crate::sources::{Failure, config::Secret};
use postgres::{Client, Config, config::SslMode};
use regex::{Captures, Regex};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio_postgres_rustls::MakeRustlsConnect;

/// How long a server may be silent on the network before it counts as gone.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Connector {
    pub(super) config: Config,
    verify: bool,
    /// A PEM file to trust in place of the system's authorities.
    authorities: Option<String>,
}

impl Connector {
    /// Reads a URL or a `key=value` string. The error holds no password.
    pub fn parse(database: &Secret) -> Result<Self, String> {
        // The driver knows neither `sslrootcert` nor the modes that verify, so those are taken out for it.
        #[expect(clippy::expect_used, reason = "the pattern is a constant")]
        static VERIFICATION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b(?:sslmode=verify-(?:ca|full)|sslrootcert=([^&\s]+))&?").expect("a valid pattern")
        });
        let (mut verify, mut authorities) = (false, None);
        let rest = VERIFICATION.replace_all(&database.0, |found: &Captures| {
            verify = true;
            authorities = found.get(1).map(|path| path.as_str().to_owned()).or(authorities.take());
            ""
        });
        let refusal = |cause: String| {
            format!("`database` is not a PostgreSQL address such as postgres://user:password@host/name{cause}")
        };
        let mut config: Config = rest.parse().map_err(|error| {
            // Outside a URL, a password with a space in it would be quoted back as an unknown option.
            let cause = std::error::Error::source(&error).filter(|_| rest.starts_with("postgres"));
            refusal(cause.map(|cause| format!(": {cause}")).unwrap_or_default())
        })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(refusal(": it names no host".into()));
        }
        if verify {
            config.ssl_mode(SslMode::Require);
        }
        if config.get_application_name().is_none() {
            config.application_name("correlay");
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(PATIENCE));
        config.tcp_user_timeout(config.get_tcp_user_timeout().copied().unwrap_or(2 * PATIENCE));
        config.keepalives_idle(config.get_keepalives_idle().min(PATIENCE));
        config.keepalives_interval(config.get_keepalives_interval().unwrap_or(PATIENCE));
        Ok(Self { config, verify, authorities: authorities.filter(|path| path != "system") })
    }

    pub fn connect(&self) -> Result<Client, Failure> {
        Ok(self.config.connect(MakeRustlsConnect::new(self.tls()?))?)
    }

    fn tls(&self) -> Result<ClientConfig, Failure> {
        #[expect(deprecated, reason = "it takes the process's provider, as the broker's and Redis's clients do")]
        let builder = ClientConfig::builder();
        if !self.verify {
            let any = AnyCertificate(builder.crypto_provider().signature_verification_algorithms);
            return Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(any)).with_no_client_auth());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authorities {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| Failure::Other(format!("cannot read the sslrootcert {path}: {error}")))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(builder.with_root_certificates(roots).with_no_client_auth())
    }
}

/// `prefer` and `require` encrypt without asking who the server is: most servers sign their own certificate.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
