//! One run, from taking its stack's lock to its summary.

mod audience;
mod driver;
mod gateway;
mod handle;
mod launched;
mod programs;
mod pulumi;
mod secrets;
mod taint;
mod watchers;

use std::sync::{Arc, Weak};

use resmon_engine::{Diagnostic, Event, Run};
use resmon_model::call::ProviderError;
use resmon_provider::{Context, Permission, Session};
use resmon_store::Lease;
use tokio::sync::mpsc;
use tonic::Status;
use tracing::Instrument;

use self::audience::Audience;
use self::driver::{Driver, Ending};
use self::gateway::Gateway;
pub use self::handle::{Client, Inbox, Origin, RunHandle, Signal};
use self::programs::Programs;
use self::taint::Taint;
use crate::access::Workspace;
use crate::crash;
use crate::daemon::Daemon;
use crate::locking::{self, Claim};
use crate::traces::Trace;
use crate::wire::open::Opening;

/// How many lines providers may log before they wait for the run to take them.
const LOG_LINES: usize = 1024;

type SharedLease = Arc<Box<dyn Lease>>;

/// The error is the status of a run that could not be opened, or whose client broke the protocol.
pub async fn execute(
    daemon: Arc<Daemon>,
    mut opening: Opening,
    run: Arc<RunHandle>,
    inbox: Inbox,
) -> Result<(), Status> {
    let slot = daemon.admit_run()?;
    let workspace = daemon.access.workspace(std::mem::take(&mut opening.workspace))?;
    let lease = Arc::new(lock(&daemon, &opening, &run).await?);
    let _watchers = run.close_watchers_on_drop();
    let span = tracing::info_span!("run", id = %run.id, stack = %run.stack);
    let result = hold(&daemon, opening, workspace, &lease, &run, inbox).instrument(span).await;
    // Whoever has seen the summary can start the next run at once.
    if let Some(lease) = Arc::into_inner(lease) {
        lease.release().await;
    }
    drop(slot);
    let (summary, status) = result?;
    run.broadcast(summary);
    status
}

async fn lock(
    daemon: &Daemon,
    opening: &Opening,
    run: &RunHandle,
) -> Result<Box<dyn Lease>, Status> {
    let claim = Claim {
        stack: &opening.stack,
        purpose: run.operation,
        create: locking::may_create(&opening.stack, opening.create),
        patience: opening.lock_timeout,
    };
    let locked = run.stopping.run_until_cancelled(locking::lock(&*daemon.store, claim)).await;
    locked.unwrap_or_else(|| {
        daemon.check_serving()?;
        Err(Status::cancelled("the run was cancelled before it began"))
    })
}

/// All that happens under the lock. Gives the summary event, and the status to follow it.
async fn hold(
    daemon: &Arc<Daemon>,
    opening: Opening,
    workspace: Workspace,
    lease: &SharedLease,
    run: &Arc<RunHandle>,
    inbox: Inbox,
) -> Result<(resmon_proto::v1::Event, Result<(), Status>), Status> {
    let state = locking::load_valid(&***lease, &run.stack).await?;
    let mut audience = Audience::new(run.clone(), &opening.options.config, &state);
    lease.record_run(audience.record()).await.map_err(locking::status)?;
    let trace = Trace::of_run(run);
    let _listed = Listed::new(daemon, run);
    tracing::info!(operation = run.operation, "run began");
    audience.announce();
    for warning in lease.warnings() {
        audience.publish(None, &Event::Diagnostic(Diagnostic::warning(warning)));
    }

    let (log, logs) = mpsc::channel(LOG_LINES);
    let Workspace { directory, environment } = workspace;
    let config = opening.options.config.clone();
    let context = Context { stack: run.stack.clone(), environment, directory, config, log };
    let gateway = gateway(daemon, &opening, &context, lease, run, trace.clone());
    let programs = Programs::new(gateway.clone(), run.clone(), &opening, context.directory);
    let taint = Taint::new(&run.stack, &opening.options.config);
    let engine = Run::new(opening.stack, state, opening.options);
    let driver =
        Driver::new(engine, gateway.clone(), lease.clone(), programs, taint, &mut audience);
    let Ending { summary, status } = driver.drive(inbox, logs).await;
    // Before the lock goes, so that no abandoned call is at work beside the next run.
    gateway.session.close().await;

    let event = audience.conclude(&summary);
    crash::point("before-history");
    if let Err(error) = lease.record_run(audience.record()).await {
        let warning = Diagnostic::warning(format!("this run is not in the history: {error}"));
        audience.publish(None, &Event::Diagnostic(warning));
    }
    daemon.metrics.run_ended(run.operation, summary.outcome);
    trace.end_run(summary.outcome);
    tracing::info!(operation = run.operation, outcome = ?summary.outcome, "run ended");
    Ok((event, status))
}

fn gateway(
    daemon: &Arc<Daemon>,
    opening: &Opening,
    context: &Context,
    lease: &SharedLease,
    run: &Arc<RunHandle>,
    trace: Trace,
) -> Arc<Gateway> {
    let permission = while_held(Arc::downgrade(lease), run.clone());
    let (pool, limits) = (daemon.pool.clone(), opening.limits.clone());
    let session = Session::new(pool, context.clone(), limits, permission, run.stopping.clone());
    Arc::new(Gateway { daemon: daemon.clone(), stack: run.stack.clone(), session, trace })
}

fn while_held(lease: Weak<Box<dyn Lease>>, run: Arc<RunHandle>) -> Permission {
    const LOST: &str = "this daemon no longer holds the stack's lock";
    Box::new(move || {
        if lease.upgrade().is_some_and(|lease| lease.is_held()) {
            return Ok(());
        }
        run.cancel(LOST);
        Err(ProviderError::new(format!("not started, because {LOST}")))
    })
}

/// Keeps a run in the daemon's list, however the run ends.
struct Listed<'a>(&'a Daemon, &'a Arc<RunHandle>);

impl<'a> Listed<'a> {
    fn new(daemon: &'a Daemon, run: &'a Arc<RunHandle>) -> Self {
        daemon.runs.insert(run.stack.clone(), run.clone());
        daemon.metrics.active_runs.inc();
        Self(daemon, run)
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let Self(daemon, run) = self;
        daemon.runs.remove_if(&run.stack, |_, listed| Arc::ptr_eq(listed, run));
        daemon.metrics.active_runs.dec();
    }
}
