//! Starting and stopping a daemon.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use resmon_proto::v1::monitor_server::{self, MonitorServer};
use resmon_proto::v1::stacks_server::{self, StacksServer};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::Connected;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use wildmatch::WildMatch;

use crate::access::Access;
use crate::auth::{Guard, Token};
use crate::daemon::Daemon;
use crate::listener::{self, Address, LONGEST_SOCKET_PATH, SocketFile};
use crate::monitor::MonitorService;
use crate::settings::Limits;
use crate::stacks::StacksService;
use crate::traces::Exporter;
use crate::{Error, Settings, Storage, default_socket, logging};

const WARM_PROVIDERS: usize = 16;
const IDLE_SWEEP: Duration = Duration::from_secs(30);
/// How long clients get to read the end of their streams.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// A client that leaves a ping unanswered for this long has gone away.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const TLS_HANDSHAKE: Duration = Duration::from_secs(10);
/// Health and reflection decode without our codec, so their size is what bounds their depth.
const SMALL_REQUEST_BYTES: usize = 512;

/// Serves until SIGTERM or SIGINT, and then until what is in flight has been recorded.
pub async fn serve(settings: Settings) -> Result<(), Error> {
    let collector = settings.otlp_endpoint.as_deref().filter(|url| !url.is_empty());
    let traces = collector.map(Exporter::new).transpose()?;
    logging::start(settings.log_format, traces.as_ref());
    let mut signals =
        Signals::new().map_err(|why| Error(format!("cannot catch signals: {why}")))?;
    let address = match &settings.listen {
        Some(text) => Address::parse(text).await?,
        None => Address::Unix(default_socket()),
    };
    let token = match address {
        // Only its owner can use the socket, and a token in the environment is another daemon's.
        Address::Unix(_) => None,
        Address::Tcp(_) => Token::read(settings.token_file.as_deref())?,
    };
    check_exposure(&settings, &address, token.is_some())?;
    let (store, remote) = (settings.storage.open().await?, matches!(address, Address::Tcp(_)));
    let access = Access {
        remote,
        store: (!remote).then(|| settings.storage.identity()),
        allowed: settings.allow_provider.iter().map(|it| WildMatch::new(it.trim())).collect(),
    };
    let daemon = Daemon::new(store, access, settings.limits, WARM_PROVIDERS);
    let _metrics = match &settings.metrics_listen {
        Some(text) => Some(serve_metrics(daemon.clone(), listener::resolve(text).await?)?),
        None => None,
    };
    let _sweeper = AbortOnDropHandle::new(tokio::spawn(end_idle_providers(daemon.clone())));
    let serving = listen(daemon.clone(), &settings, address, token).await?;

    signals.next().await;
    tracing::info!(runs = daemon.runs.len(), "draining; a second signal interrupts providers");
    let _impatience = AbortOnDropHandle::new(tokio::spawn(async move {
        signals.next().await;
        tracing::warn!("interrupting providers");
        daemon.interrupting.cancel();
    }));
    _ = tokio::time::timeout(LAST_WORDS, serving.stop().await).await;
    if let Some(traces) = traces {
        traces.flush().await;
    }
    tracing::info!("stopped");
    Ok(())
}

/// The same server, for one command of a process that found no daemon.
pub struct Embedded {
    address: String,
    serving: Serving,
    _folder: TempDir,
}

impl Embedded {
    pub async fn start(storage: Storage) -> Result<Self, Error> {
        let daemon = Daemon::new(storage.open().await?, Access::default(), Limits::DEFAULT, 0);
        let folder = private_folder()
            .map_err(|why| Error(format!("cannot make a folder for a socket: {why}")))?;
        let path = folder.path().join("s");
        let (incoming, socket) = listener::bind_unix(&path)?;
        let serving =
            Serving::start(daemon, Server::builder(), incoming, None, Some(socket)).await?;
        Ok(Self { address: format!("unix:{}", path.display()), serving, _folder: folder })
    }

    /// In the form of `RESMON_ADDR`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Cancels any run, waits until what it has in flight is recorded, and ends the providers.
    pub async fn shut_down(self) {
        drop(self.serving.stop().await);
    }
}

fn private_folder() -> io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let mut builder = tempfile::Builder::new();
    builder.prefix("resmon-").permissions(std::fs::Permissions::from_mode(0o700));
    let short = |folder: &TempDir| folder.path().as_os_str().len() + 2 <= LONGEST_SOCKET_PATH;
    builder.tempdir().ok().filter(short).map_or_else(|| builder.tempdir_in("/tmp"), Ok)
}

fn check_exposure(settings: &Settings, address: &Address, has_token: bool) -> Result<(), Error> {
    let problem = match address {
        Address::Unix(_) if settings.tls_cert.is_some() => {
            "TLS is for TCP: add `--listen HOST:PORT`, or leave out --tls-cert"
        }
        Address::Unix(_) => return Ok(()),
        Address::Tcp(_) if !has_token => {
            "a daemon on TCP needs a token: set RESMON_TOKEN or --token-file"
        }
        Address::Tcp(address) if !address.ip().is_loopback() && settings.tls_cert.is_none() => {
            "a daemon on TCP beyond loopback needs TLS: set --tls-cert and --tls-key"
        }
        Address::Tcp(_) if !settings.storage.is_explicit() => {
            "a daemon on TCP needs --store, and --key-file or RESMON_PASSPHRASE, so that its \
             state cannot vanish with a container"
        }
        Address::Tcp(_) => return Ok(()),
    };
    Err(Error(problem.into()))
}

async fn listen(
    daemon: Arc<Daemon>,
    settings: &Settings,
    address: Address,
    token: Option<Token>,
) -> Result<Serving, Error> {
    let (serving, address) = match address {
        Address::Unix(path) => {
            let (incoming, socket) = listener::bind_unix(&path)?;
            let serving = Serving::start(daemon, Server::builder(), incoming, token, Some(socket));
            (serving.await?, format!("unix:{}", path.display()))
        }
        Address::Tcp(address) => {
            let (server, scheme) = tcp_server(settings)?;
            let (incoming, bound) = listener::bind_tcp(address)?;
            let serving = Serving::start(daemon, server, incoming, token, None);
            (serving.await?, format!("{scheme}://{bound}"))
        }
    };
    tracing::info!(%address, version = %env!("CARGO_PKG_VERSION"), "listening");
    Ok(serving)
}

fn tcp_server(settings: &Settings) -> Result<(Server, &'static str), Error> {
    let server = Server::builder()
        .http2_keepalive_interval(Some(KEEP_ALIVE))
        .http2_keepalive_timeout(Some(KEEP_ALIVE));
    let Some((certificate, key)) = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref()) else {
        return Ok((server, "http"));
    };
    let read = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(resmon_model::decode_pem(&bytes).into_owned()),
        Err(why) => Err(Error(format!("cannot read {}: {why}", path.display()))),
    };
    let identity = Identity::from_pem(read(certificate)?, read(key)?);
    let server =
        server.tls_config(ServerTlsConfig::new().identity(identity).timeout(TLS_HANDSHAKE));
    let server = server.map_err(|error| {
        let why = std::error::Error::source(&error).map(|it| format!(": {it}")).unwrap_or_default();
        Error(format!("--tls-cert and --tls-key are not a PEM certificate and its key{why}"))
    })?;
    Ok((server, "https"))
}

/// A daemon with its services up.
struct Serving {
    daemon: Arc<Daemon>,
    health: HealthReporter,
    closing: CancellationToken,
    task: AbortOnDropHandle<()>,
    _socket: Option<SocketFile>,
}

impl Serving {
    async fn start<IO>(
        daemon: Arc<Daemon>,
        mut server: Server,
        incoming: impl Stream<Item = io::Result<IO>> + Send + 'static,
        token: Option<Token>,
        socket: Option<SocketFile>,
    ) -> Result<Self, Error>
    where
        IO: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let (health, routes) = routes(&daemon, token)
            .map_err(|why| Error(format!("cannot serve reflection: {why}")))?;
        set_health(&health, ServingStatus::Serving).await;
        let closing = CancellationToken::new();
        let closed = closing.clone().cancelled_owned();
        let served = server.add_routes(routes).serve_with_incoming_shutdown(incoming, closed);
        let task = AbortOnDropHandle::new(tokio::spawn(async {
            if let Err(error) = served.await {
                tracing::error!(%error, "the server failed");
            }
        }));
        Ok(Self { daemon, health, closing, task, _socket: socket })
    }

    /// Drains the daemon. The task that it returns ends when the last client has hung up.
    async fn stop(self) -> AbortOnDropHandle<()> {
        set_health(&self.health, ServingStatus::NotServing).await;
        self.daemon.drain().await;
        self.closing.cancel();
        self.task
    }
}

fn routes(
    daemon: &Arc<Daemon>,
    token: Option<Token>,
) -> Result<(HealthReporter, Routes), tonic_reflection::server::Error> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(resmon_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let v1 = reflection().build_v1()?.max_decoding_message_size(SMALL_REQUEST_BYTES);
    let v1alpha = reflection().build_v1alpha()?.max_decoding_message_size(SMALL_REQUEST_BYTES);
    let largest = daemon.limits.max_request_bytes();
    let monitor = MonitorServer::new(MonitorService(daemon.clone()));
    let stacks = StacksServer::new(StacksService(daemon.clone()));
    let guard = Guard { token, refusals: daemon.metrics.unauthenticated.clone() };
    let (reporter, health) = tonic_health::server::health_reporter();
    let routes = Routes::new(health.max_decoding_message_size(SMALL_REQUEST_BYTES))
        .add_service(InterceptedService::new(
            monitor.max_decoding_message_size(largest),
            guard.clone(),
        ))
        .add_service(InterceptedService::new(
            stacks.max_decoding_message_size(largest),
            guard.clone(),
        ))
        .add_service(InterceptedService::new(v1, guard.clone()))
        .add_service(InterceptedService::new(v1alpha, guard));
    Ok((reporter, routes))
}

async fn set_health(health: &HealthReporter, status: ServingStatus) {
    for service in ["", monitor_server::SERVICE_NAME, stacks_server::SERVICE_NAME] {
        health.set_service_status(service, status).await;
    }
}

fn serve_metrics(
    daemon: Arc<Daemon>,
    address: SocketAddr,
) -> Result<AbortOnDropHandle<impl Sized>, Error> {
    let (incoming, bound) = listener::bind_tcp(address)?;
    let page = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        std::future::ready(Ok::<_, Infallible>(daemon.metrics.page(request.uri().path())))
    });
    let served = Server::builder().accept_http1(true).serve_with_incoming(page, incoming);
    tracing::info!(url = %format!("http://{bound}/metrics"), "serving metrics");
    Ok(AbortOnDropHandle::new(tokio::spawn(served)))
}

async fn end_idle_providers(daemon: Arc<Daemon>) {
    loop {
        tokio::time::sleep(IDLE_SWEEP).await;
        daemon.pool.end_idle().await;
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> io::Result<Self> {
        let (terminate, interrupt) = (SignalKind::terminate(), SignalKind::interrupt());
        Ok(Self { terminate: signal(terminate)?, interrupt: signal(interrupt)? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
