//! What a `postgres://` URL asks for. No message quotes the URL, which may hold a password.

use std::error::Error;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Trust};
use crate::StoreError;

const DEFAULT_TERM: Duration = Duration::from_secs(15);
/// How long a server may be silent before its connection counts as broken.
const SILENCE: Duration = Duration::from_secs(10);

pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub term: Duration,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // The rest of such a password would be read as the host, and be shown as one.
        if base.matches('@').count() > 1 || query.contains('@') {
            return Err(invalid("write `@` as %40 and `?` as %3F in a name or password"));
        }
        let (mut mode, mut authority, mut term) = ("prefer".to_owned(), None, DEFAULT_TERM);
        let mut others = Vec::new();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = decoded(value),
                Some(("sslrootcert", value)) => authority = Some(decoded(value)),
                Some(("lease_seconds", value)) => term = parse_term(value)?,
                _ => others.push(parameter),
            }
        }
        let parsed = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| match error.source() {
            Some(cause) if !query.contains("password=") => invalid(&cause.to_string()),
            _ => invalid("a parameter is unknown or malformed"),
        })?;
        let (ssl_mode, trust) = security(&mode, authority.as_deref())?;
        fill_in_defaults(config.ssl_mode(ssl_mode));
        Ok(Self { config, tls: tls::connector(trust, authority.as_deref())?, term })
    }

    /// What to call the server in a message.
    pub fn name(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => format!("PostgreSQL at {host}:{port}"),
            Some(Host::Unix(folder)) => format!("PostgreSQL at {}", folder.display()),
            None => "PostgreSQL".into(),
        }
    }
}

fn parse_term(seconds: &str) -> Result<Duration, StoreError> {
    (seconds.parse().ok().filter(|seconds| (1..=3600).contains(seconds)))
        .map(Duration::from_secs)
        .ok_or_else(|| invalid("`lease_seconds` must be a whole number from 1 to 3600"))
}

/// As in libpq, naming an authority makes the weaker modes check the certificate.
fn security(mode: &str, authority: Option<&str>) -> Result<(SslMode, Trust), StoreError> {
    let weak = match authority {
        None => Trust::Anyone,
        Some(tls::SYSTEM) => Trust::HostName,
        Some(_) => Trust::Authority,
    };
    Ok(match mode {
        "disable" => (SslMode::Disable, Trust::Anyone),
        "allow" | "prefer" if authority.is_none() => (SslMode::Prefer, weak),
        "allow" | "prefer" | "require" => (SslMode::Require, weak),
        "verify-ca" if authority.is_some() => (SslMode::Require, weak),
        "verify-ca" => return Err(invalid("sslmode=verify-ca needs `sslrootcert`")),
        "verify-full" => (SslMode::Require, Trust::HostName),
        _ => {
            let modes = "disable, allow, prefer, require, verify-ca or verify-full";
            return Err(invalid(&format!("`sslmode` must be {modes}")));
        }
    })
}

fn fill_in_defaults(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("resmon");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(SILENCE);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(SILENCE);
    }
    config.keepalives_idle(config.get_keepalives_idle().min(SILENCE));
}

fn invalid(problem: &str) -> StoreError {
    StoreError::Unavailable(format!("its URL is not valid: {problem}"))
}
