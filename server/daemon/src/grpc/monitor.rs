//! `resmon.v1.Monitor`: reads a client's stream, and hands what it says to a run.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt};
use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::monitor_server::Monitor;
use resmon_proto::v1::{self, ClientMessage, RunRequest, RunResponse};
use resmon_service::run::{Client, Connection};
use resmon_service::{Caller, Error, Limits, Result, Service, queue};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Request, Streaming};

use super::responses::Responses;
use super::wire::program::Reader;
use super::{Replies, Reply, compat, max_request_bytes, reply, status, wire};

/// A dropped stream looks like a half-close until, a moment later, its other half goes too.
const DROP_SHOWS_WITHIN: Duration = Duration::from_millis(100);

pub struct MonitorEdge(pub Arc<Service>);

#[tonic::async_trait]
impl Monitor for MonitorEdge {
    type RunStream = Replies<RunResponse>;

    /// Answers at once, since some clients write nothing until they have had the headers.
    async fn run(&self, request: Request<Streaming<RunRequest>>) -> Reply<Self::RunStream> {
        reply(request, |caller, stream| async move {
            self.0.check_serving()?;
            let (sender, batches) = queue::channel();
            let client: Arc<dyn Client> = Arc::new(Responses(sender));
            let requests = Requests { stream, limits: self.0.limits(), held: Vec::new() };
            let served = AssertUnwindSafe(attend(self.0.clone(), caller, requests, client.clone()));
            tokio::spawn(async move {
                client.close(
                    served.catch_unwind().await.unwrap_or_else(|_| Err(Error::run_panicked())),
                );
            });
            Ok(batches
                .map_ok(|messages| RunResponse { messages })
                .map_err(status::from_error)
                .boxed())
        })
        .await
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
    let (request, program) = wire::open::read(open)?;
    let connection = service.runs.open(caller, request, program, client.clone());
    let run = connection.run().clone();
    let _reading = AbortOnDropHandle::new(tokio::spawn(async move {
        let ending = requests.forward(&connection, &*client).await;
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
        connection.hang_up(requests.forward(&connection, &*client).await);
        client.gone().cancelled().await;
    };
    tokio::select! {
        () = forwarded => {}
        _ = connection.run().finished() => {}
    }
    Ok(())
}

/// The client's half of a stream.
struct Requests {
    stream: Streaming<RunRequest>,
    limits: Limits,
    /// What came in one request with the first message.
    held: Vec<ClientMessage>,
}

impl Requests {
    async fn first(&mut self) -> Result<Option<Kind>> {
        let Some(mut messages) = self.next().await? else { return Ok(None) };
        self.held = messages.split_off(1);
        Ok(messages.pop().and_then(|message| message.kind))
    }

    /// At least one message, or `None` once the client has closed its half.
    async fn next(&mut self) -> Result<Option<Vec<ClientMessage>>> {
        while self.held.is_empty() {
            match self.stream.message().await {
                Ok(Some(request)) => self.held = request.messages,
                Ok(None) => return Ok(None),
                Err(status) if status.code() == Code::OutOfRange => return Err(self.too_large()),
                Err(status) => return Err(status::unreadable(status)),
            }
        }
        Ok(Some(std::mem::take(&mut self.held)))
    }

    fn too_large(&self) -> Error {
        Error::over_limit(format!(
            "a request is larger than {} bytes: send smaller batches, and keep each resource \
             within the daemon's --max-resource-bytes of {}",
            max_request_bytes(&self.limits),
            self.limits.max_resource_bytes
        ))
    }

    /// Passes everything on to the run, and gives how the stream ended.
    async fn forward(mut self, connection: &Connection, client: &dyn Client) -> Result<()> {
        let reader = Reader { stack: connection.run().stack.clone(), limits: self.limits };
        let read_all = async {
            while let Some(messages) = self.next().await? {
                connection.send(reader.read_all(messages)).await?;
            }
            Ok(())
        };
        client.gone().run_until_cancelled(read_all).await.unwrap_or(Ok(()))
    }
}
