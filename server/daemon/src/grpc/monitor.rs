//! `resmon.v1.Monitor`: reads a client's stream, and hands what it says to a run.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{FutureExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::{self, RunResponse};
use resmon_service::run::{Client, Connection};
use resmon_service::{Caller, Error, Result, Service, queue};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::codec::{BufferSettings, EncodeBody};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::server::NamedService;
use tonic::{Request, Status};
use tonic_prost::ProstEncoder;

use super::requests::{Batch, Requests};
use super::responses::Responses;
use super::wire::program::Reader;
use super::{auth, compat, status, wire};

/// A dropped stream looks like a half-close until, a moment later, its other half goes too.
const DROP_SHOWS_WITHIN: Duration = Duration::from_millis(100);

/// Not the generated server, which would decode a whole request before anything could refuse it.
#[derive(Clone)]
pub struct MonitorEdge(pub Arc<Service>);

impl NamedService for MonitorEdge {
    const NAME: &str = v1::monitor_server::SERVICE_NAME;
}

impl tower::Service<http::Request<Body>> for MonitorEdge {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let response = match request.uri().path() {
            "/resmon.v1.Monitor/Run" => self.run(Request::from_http(request)),
            _ => Err(Status::unimplemented("")),
        };
        ready(Ok(response.unwrap_or_else(Status::into_http)))
    }
}

impl MonitorEdge {
    /// Answers at once, since some clients write nothing until they have had the headers.
    fn run(&self, request: Request<Body>) -> Result<http::Response<Body>, Status> {
        let caller = auth::caller(&request)?;
        self.0.check_serving().map_err(status::from_error)?;
        let (sender, batches) = queue::channel();
        let client: Arc<dyn Client> = Arc::new(Responses(sender));
        let requests = Requests::new(request.into_inner(), self.0.limits());
        let served = AssertUnwindSafe(attend(self.0.clone(), caller, requests, client.clone()));
        tokio::spawn(async move {
            client
                .close(served.catch_unwind().await.unwrap_or_else(|_| Err(Error::run_panicked())));
        });

        let responses =
            batches.map_ok(|messages| RunResponse { messages }).map_err(status::from_error);
        let encoder = ProstEncoder::new(BufferSettings::default());
        let body = EncodeBody::new_server(encoder, responses, None, Default::default(), None);
        let mut response = http::Response::new(Body::new(body));
        response.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
        Ok(response)
    }
}

async fn attend(
    service: Arc<Service>,
    caller: Caller,
    mut requests: Requests,
    client: Arc<dyn Client>,
) -> Result<()> {
    let first = tokio::select! {
        first = requests.first() => first?,
        () = service.draining() => return service.check_serving(),
    };
    match first {
        Some(Kind::Open(it)) => open(&service, &caller, *it, requests, client).await,
        Some(Kind::Join(it)) => join(&service, &caller, &it.ticket, requests, client).await,
        _ => Err(Error::invalid("a stream must begin with `open` or `join`")),
    }
}

async fn open(
    service: &Service,
    caller: &Caller,
    mut open: v1::Open,
    requests: Requests,
    client: Arc<dyn Client>,
) -> Result<()> {
    compat::read_plugins(&mut open)?;
    // A large plan takes seconds to read.
    let read = spawn_blocking(|| wire::open::read(open)).await;
    let (request, program) = read.unwrap_or_else(|_| Err(Error::run_panicked()))?;
    let connection = service.runs.open(caller, request, program, client.clone());
    let run = connection.run().clone();
    let _reading = AbortOnDropHandle::new(tokio::spawn(async move {
        let ending = forward(requests, &connection, &*client).await;
        // The run hears by itself of a client that has gone altogether.
        if ending.is_err() || timeout(DROP_SHOWS_WITHIN, client.gone().cancelled()).await.is_err() {
            connection.hang_up(ending);
        }
    }));
    run.finished().await.map(drop)
}

async fn join(
    service: &Service,
    caller: &Caller,
    ticket: &str,
    requests: Requests,
    client: Arc<dyn Client>,
) -> Result<()> {
    let connection = service.runs.join(caller, ticket, client.clone())?;
    let forwarded = async {
        connection.hang_up(forward(requests, &connection, &*client).await);
        client.gone().cancelled().await;
    };
    tokio::select! {
        () = forwarded => {}
        _ = connection.run().finished() => {}
    }
    Ok(())
}

/// Passes everything on to the run, and gives how the stream ended.
async fn forward(
    mut requests: Requests,
    connection: &Connection,
    client: &dyn Client,
) -> Result<()> {
    let reader = Reader { stack: connection.run().stack.clone(), limits: requests.limits };
    let read_all = async {
        while let Some(Batch { messages, is_large }) = requests.next().await? {
            connection.send(reader.read_all(messages), is_large).await?;
        }
        Ok(())
    };
    client.gone().run_until_cancelled(read_all).await.unwrap_or(Ok(()))
}
