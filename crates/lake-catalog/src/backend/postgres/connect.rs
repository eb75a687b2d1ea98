//! Logging in to PostgreSQL as libpq does: its settings, its password file and its modes of TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lake_spec::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Server;
use crate::backend::remote::{connect_timeout, unreachable};

pub(super) async fn connect(server: Server) -> Result<Client> {
    let Some(outcome) = attempt(&server).await? else {
        return Err(
            unreachable(&server, "the server does not answer").hint("check its host and port")
        );
    };
    outcome.map_err(|error| {
        let cause = cause(&error);
        unreachable(&server, &cause).hint(match error.code().map(|code| code.code()) {
            Some("3D000") => "create the database first, with CREATE DATABASE",
            _ if cause.contains("password") => {
                "check the user, and the password in the location, PGPASSWORD or ~/.pgpass"
            }
            _ if cause.contains("TLS") => "check sslmode, and the certificate in sslrootcert",
            Some(_) => "check the user's rights, and the server's log",
            None => "check that the server is running, and its host and port",
        })
    })
}

/// Whether a slow statement of this user is running, or may be. Behind a pooler, its process is unknown.
pub(super) async fn is_at_work(server: &Server) -> bool {
    let sql = "SELECT 1 FROM pg_stat_activity WHERE usename = session_user AND datname = current_database() \
               AND coalesce(state, 'active') = 'active' AND pid <> pg_backend_pid()";
    let look = async {
        match attempt(server).await {
            Ok(Some(Ok(client))) => {
                client.query_typed(sql, &[]).await.is_ok_and(|rows| !rows.is_empty())
            }
            Ok(Some(Err(error))) => error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS),
            _ => false,
        }
    };
    tokio::time::timeout(Duration::from_secs(3), look).await.unwrap_or(false)
}

/// `None` if the time is up.
async fn attempt(server: &Server) -> Result<Option<Result<Client, tokio_postgres::Error>>> {
    let (config, tls) = (config(server)?, tls(server)?);
    let outcome = tokio::time::timeout(connect_timeout(server)?, config.connect(tls)).await;
    Ok(outcome.ok().map(|outcome| {
        outcome.map(|(client, connection)| {
            tokio::spawn(connection);
            client
        })
    }))
}

pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn config(server: &Server) -> Result<Config> {
    let mut config = Config::new();
    let port = server.get("port").unwrap_or("5432");
    let socket = ["/var/run/postgresql", "/tmp"]
        .into_iter()
        .find(|folder| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists());
    let host = server.get("host").or(socket).unwrap_or("localhost");
    config.host(host).port(port.parse().unwrap_or_default());
    config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(3));
    config.tcp_user_timeout(Duration::from_secs(30));
    config.application_name(server.get("application_name").unwrap_or("lake"));
    server.get("user").map(|user| config.user(user));
    server.get("dbname").map(|name| config.dbname(name));
    server.get("options").map(|options| config.options(options));
    let password = server
        .get("password")
        .map(str::to_owned)
        .or_else(|| from_password_file(server, host, port));
    password.map(|password| config.password(password));
    config.ssl_mode(match server.get("sslmode") {
        _ if host.starts_with('/') => SslMode::Disable,
        Some("disable") => SslMode::Disable,
        None | Some("allow" | "prefer") if server.get("sslrootcert") != Some("system") => {
            SslMode::Prefer
        }
        None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
        Some(_) => {
            return Err(Error::invalid(
                "sslmode must be disable, prefer, require, verify-ca or verify-full",
            ));
        }
    });
    config.channel_binding(match server.get("channel_binding") {
        Some("disable") => ChannelBinding::Disable,
        None | Some("prefer") => ChannelBinding::Prefer,
        Some("require") => ChannelBinding::Require,
        Some(_) => {
            return Err(Error::invalid("channel_binding must be disable, prefer or require"));
        }
    });
    Ok(config)
}

/// A file that a setting names, or else the usual one if it is there.
fn file(server: &Server, setting: &str, usual: &str) -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(usual)).filter(|path| path.is_file());
    server.get(setting).map(PathBuf::from).or_else(usual)
}

/// Each line is `host:port:database:user:password`, where `*` matches all.
fn from_password_file(server: &Server, host: &str, port: &str) -> Option<String> {
    let user = server.get("user").map(str::to_owned).or_else(|| std::env::var("USER").ok())?;
    let wanted = [
        if host.starts_with('/') { "localhost" } else { host },
        port,
        server.get("dbname").unwrap_or(&user),
        &user,
    ];
    std::fs::read_to_string(file(server, "passfile", ".pgpass")?).ok()?.lines().find_map(|line| {
        let (mut fields, mut rest) = (vec![String::new()], line.chars());
        while let Some(next) = rest.next() {
            match next {
                ':' => fields.push(String::new()),
                _ => fields.last_mut()?.push(if next == '\\' { rest.next()? } else { next }),
            }
        }
        let matches =
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

fn tls(server: &Server) -> Result<MakeRustlsConnect> {
    let bad = |path: &Path, why: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot use {} for TLS: {why}", path.display()))
    };
    let certificates = |path: &Path| {
        let all =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        all.map_err(|error| bad(path, &error))
    };
    let mode = server.get("sslmode").unwrap_or_default();
    let is_system = server.get("sslrootcert") == Some("system");
    let trusted = match file(server, "sslrootcert", ".postgresql/root.crt").filter(|_| !is_system) {
        _ if mode == "disable" => None,
        Some(path) => Some(certificates(&path)?),
        None if is_system || mode.starts_with("verify") => {
            Some(rustls_native_certs::load_native_certs().certs)
        }
        None => None,
    };
    let provider = Arc::new(crate::backend::crypto());
    let verifier = Verifier {
        // Anyone can get a certificate from the system's authorities.
        checks_name: mode == "verify-full"
            || is_system
            || (mode == "verify-ca"
                && file(server, "sslrootcert", ".postgresql/root.crt").is_none()),
        trusted,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Error::invalid(format!("cannot set up TLS: {error}")))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let identity = file(server, "sslcert", ".postgresql/postgresql.crt").zip(file(
        server,
        "sslkey",
        ".postgresql/postgresql.key",
    ));
    Ok(MakeRustlsConnect::new(match identity {
        Some((chain, path)) => {
            let key = PrivateKeyDer::from_pem_file(&path)
                .map_err(|_| bad(&path, &"it holds no key that can be read"))?;
            builder
                .with_client_auth_cert(certificates(&chain)?, key)
                .map_err(|error| bad(&path, &error))?
        }
        None => builder.with_no_client_auth(),
    }))
}

/// With nothing `trusted`, any certificate passes, as under libpq's `prefer` and `require`.
#[derive(Debug)]
struct Verifier {
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let (parsed, mut roots) = (ParsedCertificate::try_from(own)?, RootCertStore::empty());
            // A self-signed certificate may be given as its own authority.
            if !trusted.contains(own) {
                roots.add_parsable_certificates(trusted.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots,
                    chain,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
