//! How other tasks reach a run.

use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};

use resmon_engine::{Diagnostic, Input, PassId, Problem, Summary};
use resmon_model::{StackName, Value};
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, SetOnce, mpsc};
use tokio_util::sync::CancellationToken;

use super::client::Origin;
use super::paths::PathQueries;
use super::{Client, FromClient, RunRequest, ToClient};
use crate::queue::Batches;
use crate::report::watchers::Watchers;
use crate::report::{Attribution, Event, RunInfo, attribution};
use crate::{Caller, Result, random};

pub(super) type Inbox = mpsc::UnboundedReceiver<Message>;

/// What a run's task is sent.
pub(super) enum Message {
    Input(Input),
    /// The permit is the batch's place in its sender's window.
    Batch(Origin, Vec<FromClient>, Option<OwnedSemaphorePermit>),
    HungUp(Origin, Result<()>),
    Joined(PassId, Arc<dyn Client>),
    /// A launched program has left without an `end`, and its launcher has not said why.
    Vanished(PassId),
    /// Holds secrets that the engine will not see.
    Conceal(Value),
    /// For the user at once, which an event of the engine's is not while a commit is under way.
    Notice(Diagnostic),
    Interrupt,
    /// The client is to confirm the preview, once it has heard these warnings.
    Ask {
        warnings: Vec<Diagnostic>,
        no_changes: bool,
    },
    /// The apply is agreed to, and waits for no other stack.
    Turn,
}

pub struct RunHandle {
    pub id: String,
    pub stack: StackName,
    pub(super) operation: &'static str,
    /// Who started it, and whose access its providers have.
    pub(super) caller: Caller,
    /// Cancelled when the run is.
    pub(super) stopping: CancellationToken,
    /// What a launched program shows in place of a named caller's own token.
    pub(super) program_token: Option<String>,
    pub(super) path_queries: PathQueries,
    is_preview: bool,
    /// The client that opened the run, if one did.
    opener: Option<Arc<dyn Client>>,
    attribution: Attribution,
    info: OnceLock<RunInfo>,
    silence: Once,
    messages: mpsc::UnboundedSender<Message>,
    watchers: Mutex<Watchers>,
    result: SetOnce<Result<Summary>>,
}

impl RunHandle {
    pub(super) fn new(
        caller: &Caller,
        request: &RunRequest,
        opener: Option<Arc<dyn Client>>,
    ) -> (Arc<Self>, Inbox) {
        let (messages, inbox) = mpsc::unbounded_channel();
        let handle = Self {
            id: random::hex::<8>(),
            stack: request.stack.clone(),
            operation: request.operation(),
            caller: caller.clone(),
            stopping: CancellationToken::new(),
            program_token: matches!(caller, Caller::Named(_)).then(random::hex::<32>),
            path_queries: PathQueries::default(),
            is_preview: request.is_preview(),
            opener,
            attribution: request.attribution.clone(),
            info: OnceLock::new(),
            silence: Once::new(),
            messages,
            watchers: Mutex::default(),
            result: SetOnce::new(),
        };
        (Arc::new(handle), inbox)
    }

    /// The start of the pass and of the steps under way, then every event to the end. `None` if the
    /// run is over, when the history has them.
    pub fn watch(&self) -> Option<Batches<Event>> {
        self.watchers().add()
    }

    /// Nothing new starts, and what is in flight is recorded.
    pub fn cancel(&self, caller: &Caller, interrupt_providers: bool) {
        tracing::info!(id = self.id, %caller, interrupt_providers, "cancellation asked for");
        self.stop("it was cancelled");
        if interrupt_providers {
            self.send(Message::Interrupt);
        }
    }

    /// Waits until the run is over and its lock is free. A run that failed has a summary too: the
    /// error is that of one that could not begin, or whose client broke the protocol.
    pub async fn finished(&self) -> Result<&Summary> {
        self.result.wait().await.as_ref().map_err(Clone::clone)
    }

    /// The run's clock starts when this is first asked for, which is once it has the lock.
    pub(crate) fn info(&self) -> RunInfo {
        let Self { id, stack, operation, caller, .. } = self;
        let begun = || attribution::begun(id, stack, operation, caller, &self.attribution);
        self.info.get_or_init(begun).clone()
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.is_preview
    }

    pub(crate) fn program_with(&self, token: &str) -> Option<Caller> {
        let Caller::Named(identity) = &self.caller else { return None };
        // Digests are compared, so that the time taken shows nothing.
        let is_ours = Sha256::digest(self.program_token.as_ref()?) == Sha256::digest(token);
        is_ours.then(|| Caller::Named(identity.of_program(&self.stack).into()))
    }

    pub(super) fn note_silent_store(&self) {
        let warning = || Problem::StoreSilent(resmon_store::OUTAGE.as_secs()).warning();
        self.silence.call_once(|| self.send(Message::Notice(warning())));
    }

    /// Does nothing once the run has finished.
    pub(super) fn send(&self, message: Message) {
        _ = self.messages.send(message);
    }

    pub(super) fn stop(&self, why: &str) {
        // The engine hears first, so that it knows why the calls that were waiting fail.
        self.send(Message::Input(Input::Cancel(format!("the run is stopping, because {why}"))));
        self.stopping.cancel();
        tracing::info!(id = self.id, stack = %self.stack, why, "run cancelled");
    }

    pub(super) fn has_opener(&self) -> bool {
        self.opener.is_some()
    }

    /// Tells the opener, if there is one.
    pub(super) fn tell(&self, message: ToClient) {
        if let Some(opener) = &self.opener {
            opener.tell(message);
        }
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.opener.as_ref().is_some_and(|opener| opener.is_backed_up())
    }

    pub(super) async fn opener_gone(&self) {
        match &self.opener {
            Some(opener) => opener.gone().cancelled().await,
            None => std::future::pending().await,
        }
    }

    pub(super) async fn wait_for_opener(&self) {
        if let Some(opener) = &self.opener {
            self.wait_for(&**opener).await;
        }
    }

    /// Holds new work back while a client is behind with its reading.
    pub(super) async fn wait_for(&self, client: &dyn Client) {
        if client.is_backed_up() {
            self.stopping.run_until_cancelled(client.room()).await;
        }
    }

    pub(super) fn broadcast(&self, event: Event) {
        self.watchers().show(&event);
        self.tell(ToClient::Event(event));
    }

    /// Gives the run's own client a fuller event than its watchers.
    pub(super) fn confide(&self, public: &Event, private: Event) {
        self.watchers().show(public);
        self.tell(ToClient::Event(private));
    }

    pub(super) fn finish(&self, result: Result<Summary>) {
        self.watchers().close();
        _ = self.result.set(result);
    }

    fn watchers(&self) -> MutexGuard<'_, Watchers> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
