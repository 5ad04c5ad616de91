//! One run, from finding its stack to its summary. It has a task of its own.

mod admission;
mod client;
mod connection;
mod conversation;
mod driver;
mod extensions;
mod footing;
mod gateway;
mod handle;
mod neighbours;
mod notebook;
mod paths;
mod performance;
mod permission;
pub mod program;
mod programs;
mod publisher;
pub(crate) mod references;
mod registry;
mod request;
mod secret_tracker;
pub(crate) mod secrets;
mod sighting;
pub(crate) mod veil;
mod versions;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use resmon_engine::{Outcome, Summary};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::admission::Admitted;
pub use self::client::{Client, Content, FromClient, StartPass, ToClient};
pub use self::connection::Connection;
use self::driver::Ending;
pub(crate) use self::footing::{Footing, Terms};
pub use self::handle::RunHandle;
use self::handle::{Inbox, Message};
use self::performance::Performance;
use self::program::ProgramSource;
pub(crate) use self::registry::Registry;
pub use self::request::{RunRequest, Scheduled};
use crate::group::{Arrival, Charter, Member};
use crate::shared::Shared;
use crate::{Caller, Error, ErrorKind, Result};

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
        let admitted =
            admission::admit(&self.shared, &self.registry, &run.caller, &mut self.request);
        let seating = take_seat(&self.shared, &run.caller, &self.request, &admitted);
        let Some(seat) = run.stopping.run_until_cancelled(seating).await else {
            self.shared.check_serving()?;
            return Err(Error::new(ErrorKind::Cancelled, "the run was cancelled before it began"));
        };
        let (Admitted { workspace, access, has_job, permit }, (footing, member)) =
            (admitted?, seat?);
        let (footing, member) = (Arc::new(footing), member.map(Arc::new));
        let Self { shared, registry, request, source, inbox, .. } = self;
        let performance = Performance {
            shared,
            registry,
            run: run.clone(),
            footing: footing.clone(),
            member: member.clone(),
            workspace,
            access,
            has_job,
        };
        let span = tracing::info_span!("run", id = %run.id, stack = %run.stack);
        let result = performance.perform(request, source, inbox).instrument(span).await;
        let summary = result.as_ref().ok().map(|(_, ending)| &ending.summary);
        let outcome = summary.map_or(Outcome::Failed, |it| it.outcome);
        if let Some(member) = member {
            member.end(summary.filter(|_| outcome == Outcome::Succeeded).map(|it| &it.outputs));
        }
        // Whoever has seen the summary can start the next run at once.
        if let Some(footing) = Arc::into_inner(footing) {
            footing.leave(outcome).await;
        }
        drop(permit);
        let (last_event, Ending { summary, protocol, .. }) = result?;
        run.broadcast(last_event);
        protocol.map(|()| summary)
    }
}

/// A run that is not admitted still tells its group, which would otherwise wait for it.
async fn take_seat(
    shared: &Shared,
    caller: &Caller,
    request: &RunRequest,
    admitted: &Result<Admitted>,
) -> Result<(Footing, Option<Member>)> {
    let terms = admitted.as_ref().map(|_| Terms::of(request)).map_err(Clone::clone);
    let Some(group) = request.group.clone() else {
        return Ok((
            Footing::take(shared.store.clone(), &terms?, request.lock_timeout).await?,
            None,
        ));
    };
    let RunRequest { stack, options, .. } = request;
    let charter = Charter { group, goal: options.goal.clone(), mode: options.mode };
    let arrival = Arrival { stack: stack.clone(), terms, has_plan: options.plan.is_some() };
    let (footing, member) = shared.groups.join(&shared.store, caller, charter, arrival).await?;
    Ok((footing, Some(member)))
}
