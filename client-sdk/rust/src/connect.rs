//! Reaching a daemon: over its Unix socket, or over TCP with a token and TLS.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs, io};

use resmon_proto::v1::monitor_client::MonitorClient;
use resmon_proto::v1::stacks_client::StacksClient;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, Certificate, ClientTlsConfig};
use tonic::{Code, Request, Status};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A run can be silent for as long as a database takes to start, which middleboxes take for dead.
const KEEPALIVE: Duration = Duration::from_secs(30);
/// The daemon enforces the limits, and its refusals name them.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// A gRPC channel that adds the token, if there is one, to every call.
pub type Channel = InterceptedService<transport::Channel, Bearer>;

/// Where a daemon listens, and what it takes to be let in.
#[derive(Clone)]
pub struct Endpoint {
    /// `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`.
    pub address: String,
    /// Sent over TCP only.
    pub token: Option<String>,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub tls_ca: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    #[error(
        "{0:?} is not a daemon's address: set RESMON_ADDR to `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`"
    )]
    Address(String),
    #[error("cannot tell where the daemon's socket is: set RESMON_ADDR, RESMON_HOME or HOME")]
    NoHome,
    #[error("cannot read {} ({variable}): {cause}", path.display())]
    File { variable: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} (RESMON_TLS_CA) holds no PEM certificate", .0.display())]
    Authority(PathBuf),
    #[error(
        "the token must be one line of printable ASCII: check RESMON_TOKEN or RESMON_TOKEN_FILE"
    )]
    Token,
    #[error("the token would travel to {0} unencrypted: beyond loopback, use `https://`")]
    Cleartext(String),
    /// Nothing listens there. A socket file may be left over from a daemon that was killed.
    #[error(
        "no daemon is listening at {0}: start one with `resmon serve`, or set RESMON_ADDR to where one is"
    )]
    NotListening(String),
    #[error("cannot connect to the daemon at {address}: {cause}; {advice}")]
    Unreachable { address: String, cause: String, advice: &'static str },
}

impl Endpoint {
    /// The daemon at this address, with no token.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: address.into(), token: None, tls_ca: None }
    }

    pub fn unix(socket: &Path) -> Self {
        Self::new(format!("unix:{}", socket.display()))
    }

    /// The daemon at `RESMON_ADDR`, or else at the socket under `RESMON_HOME`, with the
    /// credentials of [`Endpoint::with_env_credentials`].
    pub fn from_env() -> Result<Self, ConnectError> {
        let endpoint = match variable("RESMON_ADDR") {
            Some(address) => Self::new(address),
            None => {
                let default = || Some(env::home_dir()?.join(".resmon"));
                let home = variable("RESMON_HOME").map(PathBuf::from).or_else(default);
                Self::unix(&home.ok_or(ConnectError::NoHome)?.join("resmon.sock"))
            }
        };
        endpoint.with_env_credentials()
    }

    /// Takes the token from `RESMON_TOKEN` or `RESMON_TOKEN_FILE`, and the authorities from
    /// `RESMON_TLS_CA`. A Unix socket needs neither.
    pub fn with_env_credentials(mut self) -> Result<Self, ConnectError> {
        if self.is_unix() {
            return Ok(self);
        }
        self.token = match (variable("RESMON_TOKEN"), variable("RESMON_TOKEN_FILE")) {
            (None, Some(file)) => Some(read("RESMON_TOKEN_FILE", file.as_ref())?),
            (token, _) => token,
        };
        self.tls_ca = variable("RESMON_TLS_CA").map(PathBuf::from);
        Ok(self)
    }

    pub fn is_unix(&self) -> bool {
        self.address.starts_with("unix:")
    }

    /// Opens a connection. A wrong token shows only in the first call: see [`Connection::explain`].
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        let (transport, bearer) = (self.transport()?, self.bearer()?);
        let channel = transport.connect().await.map_err(|error| self.failure(&error))?;
        Ok(Connection {
            channel: InterceptedService::new(channel, bearer),
            address: self.address.clone(),
        })
    }

    fn transport(&self) -> Result<transport::Endpoint, ConnectError> {
        let malformed = || ConnectError::Address(self.address.clone());
        let transport = transport::Endpoint::from_shared(self.address.clone())
            .map_err(|_| malformed())?
            .connect_timeout(CONNECT_TIMEOUT);
        if self.is_unix() {
            return if self.address == "unix:" { Err(malformed()) } else { Ok(transport) };
        }
        let uri = transport.uri().clone();
        let host = uri.host().filter(|host| !host.is_empty() && uri.path() == "/");
        let host = host.ok_or_else(malformed)?.trim_matches(['[', ']']);
        let transport = transport.tcp_keepalive(Some(KEEPALIVE));
        match uri.scheme_str() {
            Some("https") => {
                transport.tls_config(self.tls(host)?).map_err(|error| self.failure(&error))
            }
            Some("http") if self.token.is_none() || is_loopback(host) => Ok(transport),
            Some("http") => Err(ConnectError::Cleartext(self.address.clone())),
            _ => Err(malformed()),
        }
    }

    fn tls(&self, host: &str) -> Result<ClientTlsConfig, ConnectError> {
        let tls = ClientTlsConfig::new().domain_name(host).timeout(CONNECT_TIMEOUT);
        let Some(path) = &self.tls_ca else { return Ok(tls.with_native_roots()) };
        let pem = read("RESMON_TLS_CA", path)?;
        if !pem.contains("-----BEGIN CERTIFICATE-----") {
            return Err(ConnectError::Authority(path.clone()));
        }
        Ok(tls.ca_certificate(Certificate::from_pem(pem)))
    }

    fn bearer(&self) -> Result<Bearer, ConnectError> {
        let Some(token) = self.token.as_ref().filter(|_| !self.is_unix()) else {
            return Ok(Bearer(None));
        };
        let header = format!("Bearer {}", token.trim());
        let header = header.parse::<AsciiMetadataValue>().ok().filter(|_| header.is_ascii());
        let mut header = header.ok_or(ConnectError::Token)?;
        header.set_sensitive(true);
        Ok(Bearer(Some(header)))
    }

    fn failure(&self, error: &transport::Error) -> ConnectError {
        let (address, root) = (self.address.clone(), root_cause(error));
        let cause = root.to_string();
        let advice = match root.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                return ConnectError::NotListening(address);
            }
            Some(io::ErrorKind::PermissionDenied) if self.is_unix() => {
                "a daemon's socket is for its owner alone"
            }
            _ if cause.contains("CaUsedAsEndEntity") => {
                "its certificate is an authority's: make it with `-addext basicConstraints=CA:FALSE`"
            }
            _ if cause.to_lowercase().contains("cert") => {
                "set RESMON_TLS_CA to the authority that signed its certificate, and use a host name that the certificate lists"
            }
            Some(io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => {
                "if it does not serve TLS, use `http://`"
            }
            _ => "check RESMON_ADDR",
        };
        ConnectError::Unreachable { address, cause, advice }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("address", &self.address).finish_non_exhaustive()
    }
}

/// An open connection to a daemon. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Connection {
    channel: Channel,
    address: String,
}

impl Connection {
    pub fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn is_local(&self) -> bool {
        self.address.starts_with("unix:")
    }

    /// For services other than the two below, such as health.
    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub fn monitor(&self) -> MonitorClient<Channel> {
        MonitorClient::new(self.channel()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn stacks(&self) -> StacksClient<Channel> {
        StacksClient::new(self.channel()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// Says why a call failed, for people. The daemon's own refusals already do.
    pub fn explain(&self, status: &Status) -> String {
        let address = &self.address;
        match (status.code(), std::error::Error::source(status)) {
            (Code::Unauthenticated, _) => format!(
                "the daemon at {address} did not accept the call ({}): set RESMON_TOKEN or RESMON_TOKEN_FILE to its token",
                status.message()
            ),
            (_, Some(source)) => {
                let advice = match address.starts_with("http://") {
                    true => "check that it is running and, if it serves TLS, use `https://`",
                    false => "check that it is running",
                };
                let cause = root_cause(source);
                format!("lost the connection to the daemon at {address}: {cause}; {advice}")
            }
            (code, None) if status.message().is_empty() => {
                format!("the call to {address} failed: {code}")
            }
            (_, None) => status.message().to_owned(),
        }
    }
}

/// The part of a [`Channel`] that holds the token.
#[derive(Clone, Debug)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn read(variable: &'static str, path: &Path) -> Result<String, ConnectError> {
    let unreadable = |cause| ConnectError::File { variable, path: path.to_owned(), cause };
    let bytes = fs::read(path).map_err(unreadable)?;
    let (text, encoding, invalid) = encoding_rs::UTF_8.decode(&bytes);
    if invalid {
        let problem = format!("it is not valid {}: save it as UTF-8", encoding.name());
        return Err(unreadable(io::Error::new(io::ErrorKind::InvalidData, problem)));
    }
    // A file that was joined from several may have a byte-order mark before each part.
    Ok(text.replace('\u{feff}', ""))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

type DynError = dyn std::error::Error + 'static;

fn root_cause(mut error: &DynError) -> &DynError {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    fn with_token(address: &str, token: &str) -> Endpoint {
        Endpoint { token: Some(token.into()), ..Endpoint::new(address) }
    }

    #[test]
    fn a_malformed_address_is_refused() {
        for address in ["", "unix:", "localhost:1", "/a.sock", "ftp://localhost", "http://a:1/b"] {
            let refusal = Endpoint::new(address).transport().unwrap_err();
            assert!(matches!(refusal, ConnectError::Address(_)), "{address}: {refusal}");
        }
    }

    #[test]
    fn a_token_goes_unencrypted_only_to_loopback() {
        for address in ["http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1"] {
            assert!(with_token(address, "t").transport().is_ok(), "{address}");
        }
        let refusal = with_token("http://daemon.invalid:1", "t").transport().unwrap_err();
        assert!(matches!(refusal, ConnectError::Cleartext(_)));
    }

    #[test]
    fn a_token_is_never_shown() {
        let endpoint = with_token("http://localhost:1", "hunter2\n");
        assert!(!format!("{endpoint:?} {:?}", endpoint.bearer().unwrap()).contains("hunter2"));
        let refusal = with_token("http://localhost:1", "hunter2\nmore").bearer().unwrap_err();
        assert!(!refusal.to_string().contains("hunter2"));
    }

    #[tokio::test]
    async fn a_missing_or_stale_socket_says_how_to_start_a_daemon() {
        let folder = tempfile::tempdir().unwrap();
        let stale = folder.path().join("stale.sock");
        drop(UnixListener::bind(&stale).unwrap());
        for socket in [stale, folder.path().join("missing.sock")] {
            let message = Endpoint::unix(&socket).connect().await.unwrap_err().to_string();
            assert!(message.contains(socket.to_str().unwrap()), "{message}");
            assert!(message.contains("resmon serve"), "{message}");
        }
    }
}
