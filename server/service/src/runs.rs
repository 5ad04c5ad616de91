//! The calls that start runs, and that find them while they are in progress or past.

use std::sync::Arc;

use resmon_model::StackName;
use resmon_store::RunRecord;

use crate::queue::{self, Batches};
use crate::report::history::Report;
use crate::report::{Event, RunInfo};
use crate::run::program::{self, ProgramKind, ProgramSource, Tickets};
use crate::run::{self, Client, Connection, Registry, RunHandle, RunRequest};
use crate::shared::Shared;
use crate::{Caller, Error, ErrorKind, Result, locking};

const USUAL_HISTORY: u32 = 20;
/// How far back a run is looked for: first among the latest, since each record may be large.
const SEARCH_DEPTHS: [u32; 2] = [USUAL_HISTORY, 10_000];

pub struct Runs {
    shared: Arc<Shared>,
    registry: Arc<Registry>,
    tickets: Tickets,
}

impl Runs {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let registry = Arc::new(Registry::new(shared.limits.max_runs, &shared.metrics));
        Self { shared, registry, tickets: Tickets::default() }
    }

    /// Starts a run that has no client. It goes on whether or not the handle is kept.
    pub fn start(
        &self,
        caller: &Caller,
        request: RunRequest,
        source: Box<dyn ProgramSource>,
    ) -> Arc<RunHandle> {
        caller.log_call("start run");
        run::spawn(&self.shared, &self.registry, caller, request, source, None)
    }

    /// Starts a run whose program `client` executes or launches. It is cancelled if the client goes.
    pub fn open(
        &self,
        caller: &Caller,
        request: RunRequest,
        program: ProgramKind,
        client: Arc<dyn Client>,
    ) -> Connection {
        caller.log_call("open run");
        let source = program::of_client(program, client.clone(), &self.tickets);
        let opener = Some(client.clone());
        let run = run::spawn(&self.shared, &self.registry, caller, request, source, opener);
        Connection::of_opener(run, client)
    }

    /// Makes `client` the program of the pass that the ticket was given out for.
    pub fn join(
        &self,
        caller: &Caller,
        ticket: &str,
        client: Arc<dyn Client>,
    ) -> Result<Connection> {
        caller.log_call("join run");
        let Some((run, pass)) = self.tickets.redeem(ticket) else {
            let why = "the ticket is wrong, has been used, or its pass is over";
            return Err(Error::new(ErrorKind::Denied, why));
        };
        Ok(Connection::join(run, pass, client))
    }

    /// The runs in progress, oldest first.
    pub fn list(&self, caller: &Caller) -> Vec<RunInfo> {
        caller.log_call("list runs");
        let mut runs: Vec<_> = self.registry.all().iter().map(|run| run.info()).collect();
        runs.sort_by_key(|run| run.started_ms);
        runs
    }

    /// A stack's past runs, newest first.
    pub async fn history(
        &self,
        caller: &Caller,
        stack: &StackName,
        limit: Option<u32>,
    ) -> Result<Vec<RunInfo>> {
        caller.log_call("list history");
        let records = self.records(stack, limit.unwrap_or(USUAL_HISTORY)).await?;
        Ok(records.into_iter().map(|record| Report::info_of(&record)).collect())
    }

    /// The events of the run with this id, or else of the one in progress.
    pub async fn watch(
        &self,
        caller: &Caller,
        stack: &StackName,
        id: Option<&str>,
    ) -> Result<Batches<Event>> {
        caller.log_call("watch run");
        let (live, id) = match id {
            Some(id) => (self.registry.get(stack).filter(|run| run.id == id), id.to_owned()),
            None => {
                let run = self.in_progress(stack).await?;
                (Some(run.clone()), run.id.clone())
            }
        };
        if let Some(events) = live.and_then(|run| run.watch()) {
            return Ok(events);
        }
        let (sender, events) = queue::channel();
        for event in self.report(stack, &id).await?.into_events() {
            sender.send(event);
        }
        sender.close(Ok(()));
        Ok(events)
    }

    pub async fn cancel(
        &self,
        caller: &Caller,
        stack: &StackName,
        interrupt_providers: bool,
    ) -> Result<()> {
        caller.log_call("cancel run");
        self.in_progress(stack).await?.cancel(caller, interrupt_providers);
        Ok(())
    }

    async fn in_progress(&self, stack: &StackName) -> Result<Arc<RunHandle>> {
        if let Some(run) = self.registry.get(stack) {
            return Ok(run);
        }
        match self.shared.store.holder(stack).await {
            Ok(None) => Err(Error::not_found(format!("stack {stack} has no run in progress"))),
            Ok(Some(holder)) => self.registry.get(stack).ok_or_else(|| {
                Error::refused(format!(
                    "stack {stack} is in use by {holder}, which is not a run of this daemon. To \
                     stop it, send that process SIGINT, or ask its daemon"
                ))
            }),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }

    async fn report(&self, stack: &StackName, id: &str) -> Result<Report> {
        for depth in SEARCH_DEPTHS {
            let records = self.records(stack, depth).await?;
            if let Some(record) = records.into_iter().find(|it| it.id == id) {
                return Ok(Report::of(record));
            }
        }
        Err(Error::not_found(format!(
            "stack {stack} has no run {id:?}: see `resmon stack history`"
        )))
    }

    async fn records(&self, stack: &StackName, limit: u32) -> Result<Vec<RunRecord>> {
        match self.shared.store.history(stack, limit as usize).await {
            Ok(records) => Ok(records),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }
}
