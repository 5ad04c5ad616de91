//! `resmon.v1.Monitor`: reads a client's stream, and hands what it says to a run.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::monitor_server::Monitor;
use resmon_proto::v1::{self, ClientMessage, RunRequest, RunResponse};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Request, Response, Status, Streaming};

use crate::daemon::Daemon;
use crate::outbox::outbox;
use crate::run::{self, Client, Origin, RunHandle, Signal};
use crate::settings::Limits;
use crate::wire::open::Opening;
use crate::wire::program::{Reader, What};
use crate::wire::{Result, invalid};

/// How many requests may be read before the run has taken the first of them.
const READ_AHEAD: usize = 4;
/// A dropped stream looks like a half-close until, a moment later, its other half goes too.
const DROP_SHOWS_WITHIN: Duration = Duration::from_millis(100);

pub struct MonitorService(pub Arc<Daemon>);

#[tonic::async_trait]
impl Monitor for MonitorService {
    type RunStream = BoxStream<'static, Result<RunResponse>>;

    /// Answers at once, since some clients write nothing until they have had the headers.
    async fn run(
        &self,
        request: Request<Streaming<RunRequest>>,
    ) -> Result<Response<Self::RunStream>> {
        self.0.check_serving()?;
        let (client, batches) = outbox();
        let requests =
            Requests { stream: request.into_inner(), limits: self.0.limits, held: Vec::new() };
        let served = AssertUnwindSafe(attend(self.0.clone(), requests, client.clone()));
        self.0.work.spawn(async move {
            let broken =
                |_| Err(Status::internal("the run ended unexpectedly: see the daemon's log"));
            client.close(served.catch_unwind().await.unwrap_or_else(broken));
        });
        Ok(Response::new(batches.map_ok(|messages| RunResponse { messages }).boxed()))
    }
}

async fn attend(daemon: Arc<Daemon>, mut requests: Requests, client: Client) -> Result<()> {
    let Some(first) = daemon.draining.run_until_cancelled(requests.first()).await else {
        return daemon.check_serving();
    };
    match first? {
        Some(Kind::Open(it)) => open(daemon, *it, requests, client).await,
        Some(Kind::Join(it)) => join(&daemon, &it.ticket, requests, client).await,
        _ => Err(invalid("a stream must begin with `open` or `join`")),
    }
}

async fn open(
    daemon: Arc<Daemon>,
    wire: v1::Open,
    requests: Requests,
    client: Client,
) -> Result<()> {
    let opening = Opening::read(wire)?;
    let (run, inbox) = RunHandle::new(&opening, client.clone());
    let reading = tokio::spawn(requests.forward(run.clone(), Origin::Opener, client));
    let watching = tokio::spawn(cancel_when_left(daemon.clone(), run.clone()));
    let _tasks = [reading, watching].map(AbortOnDropHandle::new);
    run::execute(daemon, opening, run, inbox).await
}

async fn cancel_when_left(daemon: Arc<Daemon>, run: Arc<RunHandle>) {
    tokio::select! {
        () = run.opener.gone().cancelled() => run.cancel("its client went away"),
        () = daemon.draining.cancelled() => run.cancel("the daemon is shutting down"),
    }
    daemon.interrupting.cancelled().await;
    run.send(Signal::Interrupt);
}

async fn join(daemon: &Daemon, ticket: &str, requests: Requests, client: Client) -> Result<()> {
    let (_, (run, pass)) = daemon.tickets.remove(ticket).ok_or_else(|| {
        Status::permission_denied("the ticket is wrong, has been used, or its pass is over")
    })?;
    run.send(Signal::Joined(pass, client.clone()));
    let forwarded = async {
        requests.forward(run.clone(), Origin::Joined(pass), client.clone()).await;
        client.gone().cancelled().await;
    };
    tokio::select! {
        () = forwarded => {}
        () = run.ended() => {}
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
                Err(status) => return Err(status),
            }
        }
        Ok(Some(std::mem::take(&mut self.held)))
    }

    fn too_large(&self) -> Status {
        Status::resource_exhausted(format!(
            "a request is larger than {} bytes: send smaller batches, and keep each resource \
             within the daemon's --max-resource-bytes of {}",
            self.limits.max_request_bytes(),
            self.limits.max_resource_bytes
        ))
    }

    /// Passes everything on to the run, and then says how the stream ended.
    async fn forward(mut self, run: Arc<RunHandle>, origin: Origin, client: Client) {
        let read = client.gone().run_until_cancelled(self.read_all(&run, origin, &client)).await;
        let ending = read.unwrap_or(Ok(()));
        if origin == Origin::Opener
            && ending.is_ok()
            && timeout(DROP_SHOWS_WITHIN, client.gone().cancelled()).await.is_ok()
        {
            return;
        }
        run.send(Signal::StreamEnded(origin, ending));
    }

    async fn read_all(&mut self, run: &RunHandle, origin: Origin, client: &Client) -> Result<()> {
        let reader = Reader { stack: run.stack.clone(), limits: self.limits };
        let window = Arc::new(Semaphore::new(READ_AHEAD));
        while let Some(messages) = self.next().await? {
            // All or none, so that an `end` never counts after a registration that was refused.
            let mut batch = Vec::with_capacity(messages.len());
            for message in messages {
                let said = reader.read(message)?;
                match said.what {
                    // Not queued, since it must also end a wait for the lock.
                    What::Cancel { interrupt } if origin == Origin::Opener => {
                        run.cancel_on_request(interrupt);
                    }
                    _ => batch.push(said),
                }
            }
            run.send(Signal::Said(origin, batch, window.clone().acquire_owned().await.ok()));
            run.wait_for(&run.opener).await;
            run.wait_for(client).await;
        }
        Ok(())
    }
}
