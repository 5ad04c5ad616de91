//! A gRPC server that is up, and the service behind it.

use std::io;
use std::path::Path;
use std::sync::Arc;

use futures::Stream;
use resmon_service::Service;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::Connected;

use super::listener::{self, SocketFile};
use crate::Error;
use crate::grpc::auth::Admission;
use crate::grpc::{self, Health};

/// What a server serves.
pub struct Api {
    routes: Routes,
    /// `None` if it has no work that could be in flight.
    drained: Option<(Arc<Service>, Health)>,
}

impl Api {
    pub async fn whole(service: Arc<Service>, admission: Admission) -> Result<Self, Error> {
        let (routes, health) = grpc::routes(&service, admission)?;
        health.set(true).await;
        Ok(Self { routes, drained: Some((service, health)) })
    }

    pub fn of_schemas(schemas: resmon_service::Schemas) -> Self {
        Self { routes: grpc::schema_routes(schemas), drained: None }
    }
}

pub struct Serving {
    drained: Option<(Arc<Service>, Health)>,
    closing: CancellationToken,
    task: AbortOnDropHandle<()>,
    _socket: Option<SocketFile>,
}

impl Serving {
    pub fn on_socket(api: Api, path: &Path) -> Result<Self, Error> {
        let (incoming, socket) = listener::bind_unix(path)?;
        Ok(Self { _socket: Some(socket), ..Self::start(api, Server::builder(), incoming) })
    }

    pub fn start<IO>(
        Api { routes, drained }: Api,
        mut server: Server,
        incoming: impl Stream<Item = io::Result<IO>> + Send + 'static,
    ) -> Self
    where
        IO: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let closing = CancellationToken::new();
        let closed = closing.clone().cancelled_owned();
        let served = server.add_routes(routes).serve_with_incoming_shutdown(incoming, closed);
        let task = AbortOnDropHandle::new(tokio::spawn(async {
            if let Err(error) = served.await {
                tracing::error!(%error, "the server failed");
            }
        }));
        Self { drained, closing, task, _socket: None }
    }

    /// Drains the service. The task that it returns ends when the last client has hung up.
    pub async fn stop(self) -> AbortOnDropHandle<()> {
        if let Some((service, health)) = &self.drained {
            health.set(false).await;
            service.drain().await;
        }
        self.closing.cancel();
        self.task
    }
}
