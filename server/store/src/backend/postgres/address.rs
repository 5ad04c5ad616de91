//! What a `postgres://` URL asks for. No message quotes the URL, which may hold a password.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::password;
use super::tls::{self, Trust};
use crate::StoreError;
use crate::backend::url::{invalid, parse_term};

/// How long a server may be silent before its connection counts as broken.
pub const SILENCE: Duration = Duration::from_secs(10);
const USUAL_PORT: u16 = 5432;

/// The parameters that the driver lacks, or reads in another way than libpq.
const OURS: [&str; 13] = [
    "gssencmode",
    "keepalives_count",
    "lease_seconds",
    "passfile",
    "port",
    "ssl_min_protocol_version",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "sslsni",
    "target_session_attrs",
    "tcp_user_timeout",
];
/// Those that change nothing here. All text is sent as UTF-8, whatever the terminal has.
const IDLE: [&str; 5] =
    ["client_encoding", "fallback_application_name", "gsslib", "krbsrvname", "sslcompression"];

pub struct Address {
    /// In the order to try them. There is at least one.
    pub servers: Vec<Server>,
    pub role: Role,
    pub tls: MakeRustlsConnect,
    pub term: Duration,
}

pub struct Server {
    pub config: Config,
    /// What to call it in a message.
    pub name: String,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

type Parameters<'a> = HashMap<&'a str, String>;

impl Address {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // The rest of such a password would be read as the host, and be shown as one.
        if base.matches('@').count() > 1 || query.contains('@') {
            return Err(invalid("write `@` as %40 and `?` as %3F in a name or password"));
        }
        let (mut ours, mut others) = (Parameters::new(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some((name, value)) if OURS.contains(&name) => {
                    ours.insert(name, percent_decode_str(value).decode_utf8_lossy().into());
                }
                Some((name, _)) if IDLE.contains(&name) => {}
                _ => others.push(parameter),
            }
        }
        let parsed = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| match error.source() {
            Some(cause) if !query.contains("password=") => invalid(&cause.to_string()),
            _ => invalid("a parameter is unknown or malformed"),
        })?;
        let given = |name| ours.get(name).map(String::as_str);
        if given("gssencmode").is_some_and(|mode| !["disable", "prefer"].contains(&mode)) {
            return Err(invalid("resmon has no GSSAPI, so `gssencmode` must be disable or prefer"));
        }
        let (ssl_mode, trust) =
            security(given("sslmode").unwrap_or("prefer"), given("sslrootcert"))?;
        set_timers(config.ssl_mode(ssl_mode), &ours)?;
        let tls = tls::connector(&tls::Options {
            trust,
            authority: given("sslrootcert"),
            certificate: given("sslcert"),
            key: given("sslkey"),
            sends_name: given("sslsni") != Some("0"),
            only_tls13: given("ssl_min_protocol_version") == Some("TLSv1.3"),
        })?;
        Ok(Self {
            servers: servers(&config, &ours)?,
            role: role(given("target_session_attrs").unwrap_or("any"))?,
            tls,
            term: parse_term(given("lease_seconds"))?,
        })
    }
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

fn role(name: &str) -> Result<Role, StoreError> {
    Ok(match name {
        "any" => Role::Any,
        "read-write" => Role::ReadWrite,
        "read-only" => Role::ReadOnly,
        "primary" => Role::Primary,
        "standby" => Role::Standby,
        "prefer-standby" => Role::PreferStandby,
        _ => {
            let roles = "any, read-write, read-only, primary, standby or prefer-standby";
            return Err(invalid(&format!("`target_session_attrs` must be {roles}")));
        }
    })
}

fn set_timers(config: &mut Config, ours: &Parameters) -> Result<(), StoreError> {
    let number = |name: &str| match ours.get(name).map(|text| text.parse::<u32>()) {
        Some(Err(_)) => Err(invalid(&format!("`{name}` must be a whole number"))),
        number => Ok(number.and_then(Result::ok).filter(|number| *number > 0)),
    };
    if let Some(count) = number("keepalives_count")? {
        config.keepalives_retries(count);
    }
    let milliseconds = number("tcp_user_timeout")?.map(|it| Duration::from_millis(it.into()));
    config.tcp_user_timeout(milliseconds.unwrap_or(SILENCE));
    config.keepalives_idle(config.get_keepalives_idle().min(SILENCE));
    Ok(())
}

/// The driver can try several hosts itself, but waits for ever for one that is frozen.
fn servers(all: &Config, ours: &Parameters) -> Result<Vec<Server>, StoreError> {
    let passfile = ours.get("passfile").map(String::as_str);
    let mut hosts = Vec::new();
    for host in all.get_hosts() {
        match host {
            Host::Tcp(names) => hosts.extend(names.split(',').map(String::from)),
            Host::Unix(folder) => hosts.push(folder.display().to_string()),
        }
    }
    if hosts.is_empty() {
        hosts.extend(all.get_hostaddrs().iter().map(ToString::to_string));
    }
    if hosts.is_empty() {
        return Err(invalid("it names no host"));
    }
    let ports = match ours.get("port") {
        Some(list) => list.split(',').map(str::parse).collect(),
        None => Ok(all.get_ports().to_vec()),
    };
    let ports = ports.map_err(|_| invalid("`port` must be a port's number, or a list of them"))?;
    let server = |(index, host): (usize, &String)| {
        let port = ports.get(index).or(ports.first()).copied().unwrap_or(USUAL_PORT);
        let mut config = without_hosts(all);
        config.host(host).port(port);
        if let Some(address) = all.get_hostaddrs().get(index) {
            config.hostaddr(*address);
        }
        if let Some(password) = password::find(all, host, port, passfile) {
            config.password(password);
        }
        if !host.starts_with('/') {
            return Server { config, name: format!("PostgreSQL at {host}:{port}") };
        }
        config.ssl_mode(SslMode::Disable);
        Server { config, name: format!("PostgreSQL at {host}") }
    };
    Ok(hosts.iter().enumerate().map(server).collect())
}

fn without_hosts(all: &Config) -> Config {
    let mut one = Config::new();
    one.application_name(all.get_application_name().unwrap_or("resmon"))
        .ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .connect_timeout(all.get_connect_timeout().copied().unwrap_or(SILENCE))
        .tcp_user_timeout(all.get_tcp_user_timeout().copied().unwrap_or(SILENCE))
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle());
    all.get_keepalives_interval().map(|interval| one.keepalives_interval(interval));
    all.get_keepalives_retries().map(|count| one.keepalives_retries(count));
    all.get_user().map(|user| one.user(user));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    one
}
