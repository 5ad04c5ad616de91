//! How other tasks reach a run.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use resmon_engine::{Input, PassId};
use resmon_model::{StackName, Value};
use resmon_proto::v1;
use resmon_proto::v1::server_message::Kind;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::watchers::Watchers;
use crate::history::now_ms;
use crate::outbox::Outbox;
use crate::random;
use crate::wire::names;
use crate::wire::open::Opening;
use crate::wire::program::Said;

pub type Client = Outbox<v1::ServerMessage>;
pub type Inbox = mpsc::UnboundedReceiver<Signal>;

impl Client {
    pub fn tell(&self, kind: Kind) {
        self.send(v1::ServerMessage { kind: Some(kind) });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Opener,
    Joined(PassId),
}

pub enum Signal {
    Input(Input),
    /// The permit is the sender's place in its window.
    Said(Origin, Vec<Said>, Option<OwnedSemaphorePermit>),
    /// Nothing more will come from there. An error is a broken protocol or connection.
    StreamEnded(Origin, Result<(), Status>),
    Joined(PassId, Client),
    /// A launched program has left without an `end`, and its launcher has not said why.
    Vanished(PassId),
    /// Holds secrets that the engine will not see.
    Conceal(Value),
    Interrupt,
}

pub struct RunHandle {
    pub id: String,
    pub stack: StackName,
    pub operation: &'static str,
    pub opener: Client,
    /// Cancelled when the run is.
    pub stopping: CancellationToken,
    started_ms: OnceLock<i64>,
    signals: mpsc::UnboundedSender<Signal>,
    watchers: Mutex<Watchers>,
}

impl RunHandle {
    pub fn new(opening: &Opening, opener: Client) -> (Arc<Self>, Inbox) {
        let (signals, inbox) = mpsc::unbounded_channel();
        let handle = Self {
            id: random::hex::<8>(),
            stack: opening.stack.clone(),
            operation: opening.operation(),
            opener,
            stopping: CancellationToken::new(),
            started_ms: OnceLock::new(),
            signals,
            watchers: Mutex::default(),
        };
        (Arc::new(handle), inbox)
    }

    /// The run's clock starts when this is first asked for, which is once it has the lock.
    pub fn info(&self) -> v1::RunInfo {
        v1::RunInfo {
            id: self.id.clone(),
            stack: Some(names::stack_to_wire(&self.stack)),
            operation: self.operation.into(),
            started_ms: *self.started_ms.get_or_init(now_ms),
            ended_ms: 0,
            summary: None,
        }
    }

    /// Does nothing once the run has finished.
    pub fn send(&self, signal: Signal) {
        _ = self.signals.send(signal);
    }

    pub fn cancel(&self, why: &str) {
        // The engine hears first, so that it knows why the calls that were waiting fail.
        self.send(Signal::Input(Input::Cancel(format!("the run is stopping, because {why}"))));
        self.stopping.cancel();
        tracing::info!(id = self.id, stack = %self.stack, why, "run cancelled");
    }

    pub fn cancel_on_request(&self, interrupt_providers: bool) {
        self.cancel("it was cancelled");
        if interrupt_providers {
            self.send(Signal::Interrupt);
        }
    }

    /// Resolves once the run takes no more signals.
    pub async fn ended(&self) {
        self.signals.closed().await;
    }

    /// Holds new work back while a client is behind with its reading.
    pub async fn wait_for(&self, client: &Client) {
        if client.is_backed_up() {
            self.stopping.run_until_cancelled(client.room()).await;
        }
    }

    /// False if the run is over.
    pub fn watch(&self, watcher: Outbox<v1::Event>) -> bool {
        self.watchers().add(watcher)
    }

    pub(super) fn broadcast(&self, event: v1::Event) {
        self.watchers().show(&event);
        self.opener.tell(Kind::Event(event));
    }

    pub(super) fn close_watchers_on_drop(&self) -> impl Sized + '_ {
        struct Closer<'a>(&'a RunHandle);
        impl Drop for Closer<'_> {
            fn drop(&mut self) {
                self.0.watchers().close();
            }
        }
        Closer(self)
    }

    fn watchers(&self) -> MutexGuard<'_, Watchers> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
