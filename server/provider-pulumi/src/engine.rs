//! The `pulumirpc.Engine` endpoint that a plugin is started with, and logs to.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_model::{ROOT_TYPE, StackName, Urn};
use resmon_proto_pulumi::engine_server::{Engine, EngineServer};
use resmon_proto_pulumi::resource_status_server::ResourceStatusServer;
use resmon_proto_pulumi::{self as rpc, LogSeverity};
use resmon_provider::{LogLevel, LogLine, shortened};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::views::Noticeboard;

/// Where a plugin's messages go: to whichever run is using it.
#[derive(Clone)]
pub struct Log(Arc<Mutex<mpsc::Sender<LogLine>>>);

impl Log {
    pub fn new(sender: mpsc::Sender<LogLine>) -> Self {
        Self(Arc::new(Mutex::new(sender)))
    }

    pub fn redirect(&self, sender: mpsc::Sender<LogLine>) {
        *self.sender() = sender;
    }

    /// Drops the line if the run is behind, since a plugin must never wait on its own output.
    pub fn offer(&self, level: LogLevel, urn: Option<&Urn>, text: &str) {
        if !text.trim().is_empty() {
            let line = LogLine { level, urn: urn.cloned(), text: shortened(text.trim_end()) };
            self.sender().try_send(line).ok();
        }
    }

    fn sender(&self) -> MutexGuard<'_, mpsc::Sender<LogLine>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves until it is dropped.
pub struct Endpoint {
    pub address: SocketAddr,
    pub views: Noticeboard,
    _stop: oneshot::Sender<()>,
}

impl Endpoint {
    pub async fn open(stack: &StackName, log: Log) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, (stop, stopped)) = (listener.local_addr()?, oneshot::channel());
        let root = stack.urn(None, ROOT_TYPE, &format!("{}-{}", stack.project(), stack.stack()));
        let service = EngineServer::new(Service { root: root.map_err(io::Error::other)?, log });
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let stopped = async move { _ = stopped.await };
        let views = Noticeboard::default();
        let status = ResourceStatusServer::new(views.clone())
            .max_decoding_message_size(rpc::MAX_MESSAGE_BYTES);
        let server = Server::builder().add_service(service).add_service(status);
        tokio::spawn(server.serve_with_incoming_shutdown(incoming, stopped));
        Ok(Self { address, views, _stop: stop })
    }
}

struct Service {
    root: Urn,
    log: Log,
}

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Engine for Service {
    async fn log(&self, request: Request<rpc::LogRequest>) -> Reply<()> {
        let request = request.into_inner();
        let level = match request.severity() {
            LogSeverity::Debug => return Ok(Response::new(())),
            LogSeverity::Info if request.ephemeral => return Ok(Response::new(())),
            LogSeverity::Info => LogLevel::Info,
            // Only a failed call fails a step.
            LogSeverity::Warning | LogSeverity::Error => LogLevel::Warning,
        };
        self.log.offer(level, Urn::parse(&request.urn).ok().as_ref(), &request.message);
        Ok(Response::new(()))
    }

    async fn get_root_resource(
        &self,
        _: Request<rpc::GetRootResourceRequest>,
    ) -> Reply<rpc::GetRootResourceResponse> {
        Ok(Response::new(rpc::GetRootResourceResponse { urn: self.root.to_string() }))
    }

    async fn require_pulumi_version(
        &self,
        request: Request<rpc::RequirePulumiVersionRequest>,
    ) -> Reply<rpc::RequirePulumiVersionResponse> {
        resmon_pulumi_launch::check_version(&request.get_ref().pulumi_version_range)
            .map_err(Status::unknown)?;
        Ok(Response::new(rpc::RequirePulumiVersionResponse {}))
    }
}
