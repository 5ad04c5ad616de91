//! One run, from taking its stack's lock to its summary. It has a task of its own.

mod client;
mod connection;
mod conversation;
mod driver;
mod gateway;
mod handle;
pub mod program;
mod programs;
mod publisher;
mod registry;
mod request;
mod secret_tracker;
mod secrets;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures::FutureExt;
use resmon_engine::{Event, Mode, Outcome, Problem, Run, RunOptions, Summary};
use resmon_model::State;
use resmon_model::call::ProviderError;
use resmon_provider::{Context, Permission, Session};
use resmon_store::{Lease, StoreError};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

pub use self::client::{Client, Content, FromClient, StartPass, ToClient};
pub use self::connection::Connection;
use self::driver::{Driver, Ending};
use self::gateway::Gateway;
pub use self::handle::RunHandle;
use self::handle::{Inbox, Message};
use self::program::{ProgramSource, Setup};
use self::programs::Programs;
use self::publisher::Publisher;
pub(crate) use self::registry::Registry;
pub use self::request::RunRequest;
use self::secret_tracker::SecretTracker;
use crate::locking::{self, Claim};
use crate::shared::Shared;
use crate::trace::Trace;
use crate::{Caller, Error, ErrorKind, Result, Workspace, crash, report};

/// How many lines providers may log before they wait for the run to take them.
const LOG_LINES: usize = 1024;

type SharedLease = Arc<Box<dyn Lease>>;

pub(crate) fn spawn(
    shared: &Arc<Shared>,
    registry: &Arc<Registry>,
    caller: &Caller,
    request: RunRequest,
    source: Box<dyn ProgramSource>,
    opener: Option<Arc<dyn Client>>,
) -> Arc<RunHandle> {
    let (handle, inbox) = RunHandle::new(caller, &request, opener);
    let (run, registry) = (handle.clone(), registry.clone());
    let task = Task { shared: shared.clone(), registry, run: run.clone(), request, source, inbox };
    let stopper = tokio::spawn(stop_when_left(shared.clone(), run.clone()));
    shared.work.spawn(async move {
        let _stopper = AbortOnDropHandle::new(stopper);
        let result = AssertUnwindSafe(task.execute()).catch_unwind().await;
        run.finish(result.unwrap_or_else(|_| Err(Error::run_panicked())));
    });
    handle
}

async fn stop_when_left(shared: Arc<Shared>, run: Arc<RunHandle>) {
    tokio::select! {
        () = run.opener_gone() => run.stop("its client went away"),
        () = shared.draining.cancelled() => run.stop("the daemon is shutting down"),
    }
    shared.interrupting.cancelled().await;
    run.send(Message::Interrupt);
}

struct Task {
    shared: Arc<Shared>,
    registry: Arc<Registry>,
    run: Arc<RunHandle>,
    request: RunRequest,
    source: Box<dyn ProgramSource>,
    inbox: Inbox,
}

impl Task {
    async fn execute(mut self) -> Result<Summary> {
        let run = self.run.clone();
        self.shared.check_serving()?;
        let permit = self.registry.admit()?;
        let workspace = self.shared.access(&run.caller).workspace(self.request.workspace.take())?;
        let tentative = is_tentative(&self.shared, &self.request).await;
        let lease = Arc::new(lock(&self.shared, &self.request, &run).await?);
        let span = tracing::info_span!("run", id = %run.id, stack = %run.stack);
        let result = self.hold(workspace, &lease).instrument(span).await;
        // Whoever has seen the summary can start the next run at once.
        if let Some(lease) = Arc::into_inner(lease) {
            let outcome = result.as_ref().map_or(Outcome::Failed, |(_, it)| it.summary.outcome);
            if tentative && outcome == Outcome::Failed {
                remove_if_empty(lease).await;
            } else {
                lease.release().await;
            }
        }
        drop(permit);
        let (last_event, Ending { summary, protocol }) = result?;
        run.broadcast(last_event);
        protocol.map(|()| summary)
    }

    /// All that happens under the lock. The event is the summary, which has yet to be sent.
    async fn hold(
        self,
        workspace: Workspace,
        lease: &SharedLease,
    ) -> Result<(report::Event, Ending)> {
        let Self { shared, registry, run, request, source, inbox } = self;
        let RunRequest { stack, options, limits, .. } = request;
        let state = locking::load_valid(&***lease, &stack).await?;
        let mut publisher = Publisher::new(run.clone(), &options, &state);
        let is_preview = options.mode == Mode::Preview;
        let record = |it| if is_preview { lease.record_preview(it) } else { lease.record_run(it) };
        record(publisher.record()).await?;
        let trace = Trace::of_run(&run.id, &stack, run.operation);
        let _listed = registry.list(&run);
        tracing::info!(operation = run.operation, caller = %run.caller, "run began");
        run.tell(ToClient::Opened { run_id: run.id.clone() });
        for warning in lease.warnings() {
            publisher.publish(None, &Event::Diagnostic(Problem::LateResult(warning).warning()));
        }

        let (log, logs) = mpsc::channel(LOG_LINES);
        let Workspace { directory, environment, plugins } = workspace;
        let context = Context {
            stack: stack.clone(),
            environment,
            directory: directory.clone(),
            plugins,
            config: options.config.clone(),
            limits: shared.limits,
            log,
        };
        let permission = while_held(Arc::downgrade(lease), run.clone());
        let gateway = Arc::new(Gateway {
            session: Session::new(
                shared.pool.clone(),
                context,
                limits,
                permission,
                run.stopping.clone(),
            ),
            access: shared.access(&run.caller),
            shared: shared.clone(),
            stack: stack.clone(),
            trace: trace.clone(),
        });
        let setup = Setup {
            run: run.clone(),
            gateway: gateway.clone(),
            config: options.config.clone(),
            parallel: options.parallel,
            terraform_workspace: state.header().terraform.as_ref().map(|it| it.workspace.clone()),
            directory: run.caller.is_local().then_some(directory),
        };
        let programs = Programs::new(source, setup);
        let secrets = (!options.exact_secrets).then(|| SecretTracker::new(&stack, &options.config));
        let engine = Run::new(stack, state, RunOptions { limits: shared.limits, ..options });
        let driver =
            Driver::new(engine, gateway.clone(), lease.clone(), programs, secrets, &mut publisher);
        let ending = driver.drive(inbox, logs).await;
        // Before the lock goes, so that no abandoned call is at work beside the next run.
        gateway.session.close().await;

        let last_event = publisher.conclude(&ending.summary);
        crash::point("before-history");
        if let Err(error) = record(publisher.record()).await {
            let warning = Problem::HistoryNotWritten(error.to_string()).warning();
            publisher.publish(None, &Event::Diagnostic(warning));
        }
        let outcome = ending.summary.outcome;
        shared.metrics.run_ended(run.operation, outcome);
        trace.end_run(outcome);
        tracing::info!(operation = run.operation, ?outcome, "run ended");
        Ok((last_event, ending))
    }
}

/// Whether the run makes its stack before anyone has agreed to a change.
async fn is_tentative(shared: &Shared, request: &RunRequest) -> bool {
    matches!(request.options.mode, Mode::Preview | Mode::PreviewThenAsk)
        && matches!(shared.store.history(&request.stack, 0).await, Err(StoreError::NoStack(_)))
}

async fn remove_if_empty(lease: Box<dyn Lease>) {
    let is_empty = |state: State| state.entries().next().is_none() && state.intents().is_empty();
    if !lease.load().await.is_ok_and(is_empty) {
        return lease.release().await;
    }
    if let Err(error) = lease.remove().await {
        tracing::warn!(%error, "the empty stack of a failed preview stays");
    }
}

async fn lock(shared: &Shared, request: &RunRequest, run: &RunHandle) -> Result<Box<dyn Lease>> {
    let claim = Claim {
        stack: &request.stack,
        purpose: run.operation,
        create: locking::may_create(&request.stack, request.create),
        patience: request.lock_timeout,
    };
    let locked = run.stopping.run_until_cancelled(locking::lock(&*shared.store, claim)).await;
    locked.unwrap_or_else(|| {
        shared.check_serving()?;
        Err(Error::new(ErrorKind::Cancelled, "the run was cancelled before it began"))
    })
}

fn while_held(lease: Weak<Box<dyn Lease>>, run: Arc<RunHandle>) -> Permission {
    const LOST: &str = "this daemon no longer holds the stack's lock";
    Box::new(move || {
        if lease.upgrade().is_some_and(|lease| lease.is_held()) {
            return Ok(());
        }
        run.stop(LOST);
        Err(ProviderError::new(format!("not started, because {LOST}")))
    })
}
