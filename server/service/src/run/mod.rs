//! One run, from finding its stack to its summary. It has a task of its own.

mod client;
mod connection;
mod conversation;
mod driver;
mod footing;
mod gateway;
mod handle;
mod permission;
pub mod program;
mod programs;
mod publisher;
mod registry;
mod request;
mod secret_tracker;
pub(crate) mod secrets;
mod versions;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use resmon_engine::{Event, Outcome, Problem, Run, RunOptions, Summary};
use resmon_provider::{Context, Session};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

pub use self::client::{Client, Content, FromClient, StartPass, ToClient};
pub use self::connection::Connection;
use self::driver::{Driver, Ending};
use self::footing::{Footing, Ground};
use self::gateway::Gateway;
pub use self::handle::RunHandle;
use self::handle::{Inbox, Message};
use self::permission::RunPermission;
use self::program::{ProgramSource, Setup};
use self::programs::Programs;
use self::publisher::Publisher;
pub(crate) use self::registry::Registry;
pub use self::request::RunRequest;
use self::secret_tracker::SecretTracker;
use self::versions::ProviderVersions;
use crate::shared::Shared;
use crate::trace::Trace;
use crate::{Caller, Error, ErrorKind, Result, Workspace, crash, report};

/// How many lines providers may log before they wait for the run to take them.
const LOG_LINES: usize = 1024;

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
        if self.request.provider_lock.is_none() && run.caller.is_local() {
            self.request.provider_lock = workspace.lock()?;
        }
        let taking = Footing::take(self.shared.store.clone(), &self.request);
        let Some(footing) = run.stopping.run_until_cancelled(taking).await else {
            self.shared.check_serving()?;
            return Err(Error::new(ErrorKind::Cancelled, "the run was cancelled before it began"));
        };
        let footing = Arc::new(footing?);
        let span = tracing::info_span!("run", id = %run.id, stack = %run.stack);
        let result = self.perform(workspace, &footing).instrument(span).await;
        // Whoever has seen the summary can start the next run at once.
        if let Some(footing) = Arc::into_inner(footing) {
            footing
                .leave(result.as_ref().map_or(Outcome::Failed, |(_, it)| it.summary.outcome))
                .await;
        }
        drop(permit);
        let (last_event, Ending { summary, protocol }) = result?;
        run.broadcast(last_event);
        protocol.map(|()| summary)
    }

    /// The event is the summary, which has yet to be sent.
    async fn perform(
        self,
        workspace: Workspace,
        footing: &Arc<Footing>,
    ) -> Result<(report::Event, Ending)> {
        let Self { shared, registry, run, request, source, inbox } = self;
        let RunRequest { stack, options, limits, provider_lock, allow_downgrade, .. } = request;
        let Ground { state, warnings, unborn } = footing.ground(request.create).await?;
        let mut publisher = Publisher::new(run.clone(), &options, &state);
        footing.record_start(publisher.record()).await?;
        let trace = Trace::of_run(&run.id, &stack, run.operation);
        let _listed = registry.list(&run);
        tracing::info!(operation = run.operation, caller = %run.caller, "run began");
        run.tell(ToClient::Opened { run_id: run.id.clone() });
        for warning in warnings {
            publisher.publish(None, &Event::Diagnostic(warning.warning()));
        }

        let versions =
            Arc::new(ProviderVersions::new(&state, provider_lock.clone(), allow_downgrade));
        let saves_plan = options.save_plan;
        let (log, logs) = mpsc::channel(LOG_LINES);
        let Workspace { directory, environment, plugins } = workspace;
        let context = Context {
            stack: stack.clone(),
            environment,
            directory: directory.clone(),
            plugins,
            lock: provider_lock,
            config: options.config.clone(),
            limits: shared.limits,
            log,
        };
        let permission =
            RunPermission { run: run.clone(), lease: footing.lease(), versions: versions.clone() };
        let gateway = Arc::new(Gateway {
            session: Session::new(
                shared.pool.clone(),
                context,
                limits,
                Box::new(permission),
                run.stopping.clone(),
            ),
            access: shared.access(&run.caller),
            shared: shared.clone(),
            stack: stack.clone(),
            trace: trace.clone(),
            versions: versions.clone(),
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
        let driver = Driver::new(
            engine,
            gateway.clone(),
            footing.clone(),
            programs,
            secrets,
            &mut publisher,
        );
        let ending = driver.drive(inbox, logs).await;
        // Before the lock goes, so that no abandoned call is at work beside the next run.
        gateway.session.close().await;

        let outcome = ending.summary.outcome;
        if let Some(header) = unborn.filter(|_| outcome == Outcome::Succeeded) {
            footing.give_birth(header, saves_plan).await?;
        }
        let unrecorded = versions.unrecorded().filter(|_| outcome == Outcome::Succeeded);
        if let Some(change) = unrecorded.filter(|_| !run.is_preview())
            && let Err(error) = footing.commit(vec![change]).await
        {
            tracing::warn!(%error, "the providers' versions are not recorded");
        }
        let last_event = publisher.conclude(&ending.summary);
        crash::point("before-history");
        if let Err(error) = footing.record_end(publisher.record()).await {
            let warning = Problem::HistoryNotWritten(error.to_string()).warning();
            publisher.publish(None, &Event::Diagnostic(warning));
        }
        shared.metrics.run_ended(run.operation, outcome);
        trace.end_run(outcome);
        tracing::info!(operation = run.operation, ?outcome, "run ended");
        Ok((last_event, ending))
    }
}
