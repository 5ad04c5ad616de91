//! The daemon's process: its flags, sockets, log and exporters, and how it starts and stops.

mod embedded;
mod listener;
mod log_queue;
mod logging;
mod open_files;
mod scraping;
mod serving;
pub mod settings;
pub mod storage;
mod test_engine;
#[cfg_attr(not(feature = "traces"), path = "no_traces.rs")]
mod traces;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use resmon_identity::AccessFile;
use resmon_service::{AllowList, Caller, JobPolicy, Service};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::{Identity, Server, ServerTlsConfig};

pub use self::embedded::Embedded;
use self::listener::Address;
pub use self::logging::log_for_command;
use self::serving::{Api, Serving};
pub use self::test_engine::TestEngine;
use crate::grpc::auth::{Admission, Token};
use crate::{Error, Settings, default_socket, home};

const WARM_PROVIDERS: usize = 16;
const IDLE_SWEEP: Duration = Duration::from_secs(30);
/// How long clients get to read the end of their streams.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// A client that leaves a ping unanswered for this long has gone away.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
const TLS_HANDSHAKE: Duration = Duration::from_secs(10);
/// How many connections may be open that have not sent the token.
const LOBBY: u32 = 256;

/// Serves until SIGTERM or SIGINT, and then until what is in flight has been recorded.
pub async fn serve(settings: Settings) -> Result<(), Error> {
    let (traces, ignored) = traces::choose(settings.otlp_endpoint.as_deref())?;
    let _log = logging::start(settings.log_format, traces.as_ref())
        .map_err(|why| Error(format!("cannot start the log: {why}")))?;
    if let Some(why) = ignored {
        tracing::warn!("no traces are sent: {why}");
    }
    let mut signals =
        Signals::new().map_err(|why| Error(format!("cannot catch signals: {why}")))?;
    let address = match &settings.listen {
        Some(text) => Address::parse(text).await?,
        None => Address::Unix(default_socket()),
    };
    let admission = admission(&settings, &address)?;
    let jobs = job_policy(&settings)?;
    open_files::raise_for(settings.limits.max_runs);
    let service = Arc::new(Service::new(
        settings.storage.open().await?,
        resmon_service::Settings {
            home: home(),
            store_identity: settings.storage.identity(),
            allowed: (!settings.allow_provider.is_empty())
                .then(|| AllowList::new(&settings.allow_provider)),
            jobs,
            limits: settings.limits.into(),
            warm_providers: WARM_PROVIDERS,
            fakes: None,
        },
    ));
    let _metrics = match &settings.metrics_listen {
        Some(text) => Some(scraping::serve(service.clone(), listener::resolve(text).await?)?),
        None => None,
    };
    let _sweeper = AbortOnDropHandle::new(tokio::spawn(end_idle_providers(service.clone())));
    let checker =
        if matches!(address, Address::Unix(_)) { Caller::Owner } else { Caller::TokenHolder };
    let serving = listen(Api::whole(service.clone(), admission).await?, &settings, address)?;

    match settings.drift_every {
        Some(period) => tokio::select! {
            () = signals.next() => {}
            () = service.drift.check_every(period, &service.runs, &checker) => {}
        },
        None => signals.next().await,
    }
    let runs = service.runs.list(&Caller::Owner).unwrap_or_default().len();
    tracing::info!(runs, "draining; a second signal interrupts providers");
    let _impatience = AbortOnDropHandle::new(tokio::spawn(async move {
        signals.next().await;
        tracing::warn!("interrupting providers");
        service.interrupt_providers();
    }));
    _ = tokio::time::timeout(LAST_WORDS, serving.stop().await).await;
    if let Some(traces) = traces {
        traces.flush().await;
    }
    tracing::info!("stopped");
    Ok(())
}

/// Who may call at this address, unless it would be unsafe to listen there.
fn admission(settings: &Settings, address: &Address) -> Result<Admission, Error> {
    let refuse = |problem: &str| Err(Error(problem.into()));
    let Address::Tcp(address) = address else {
        if settings.tls_cert.is_some() {
            return refuse("TLS is for TCP: add `--listen HOST:PORT`, or leave out --tls-cert");
        }
        if settings.access.is_some() {
            return refuse(
                "only its owner can use a socket: for --access, add `--listen HOST:PORT`",
            );
        }
        // A token in the environment is another daemon's.
        return Ok(Admission::OwnersSocket);
    };
    let file = settings.access.as_deref().map(AccessFile::open).transpose().map_err(Error)?;
    let single = Token::read(settings.token_file.as_deref(), file.as_ref())?;
    if single.is_none() && file.is_none() {
        return refuse("a daemon on TCP needs a token: set RESMON_TOKEN, --token-file or --access");
    }
    if !address.ip().is_loopback() && settings.tls_cert.is_none() {
        return refuse("a daemon on TCP beyond loopback needs TLS: set --tls-cert and --tls-key");
    }
    if !settings.storage.is_explicit() {
        return refuse(
            "a daemon on TCP needs --store or RESMON_STORE, and --key-file or RESMON_PASSPHRASE, so that its \
             state cannot vanish with a container",
        );
    }
    Ok(Admission::Tokens { single, file: file.map(Arc::new) })
}

fn job_policy(settings: &Settings) -> Result<JobPolicy, Error> {
    let real = |root: &Path| {
        let unusable = |why| Error(format!("cannot use {} as --job-root: {why}", root.display()));
        root.canonicalize().map_err(unusable)
    };
    let root = settings.job_root.as_deref().map(real).transpose()?;
    Ok(JobPolicy { root, variables: settings.job_env.clone().unwrap_or_default() })
}

fn listen(api: Api, settings: &Settings, address: Address) -> Result<Serving, Error> {
    let (serving, address) = match address {
        Address::Unix(path) => {
            (Serving::on_socket(api, &path)?, format!("unix:{}", path.display()))
        }
        Address::Tcp(address) => {
            let (server, scheme) = tcp_server(settings)?;
            let (incoming, bound) = listener::bind_tcp(address, LOBBY)?;
            (Serving::start(api, server, incoming), format!("{scheme}://{bound}"))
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
        Ok(bytes) => Ok(resmon_model::decode_pem(&bytes)),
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

async fn end_idle_providers(service: Arc<Service>) {
    loop {
        tokio::time::sleep(IDLE_SWEEP).await;
        service.end_idle_providers().await;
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
