//! The calls that start runs, and that find them while they are in progress or past.

use std::sync::Arc;

use resmon_identity::Role;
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
        caller.authorize("join", Role::Read, None)?;
        let Some((run, pass)) = self.tickets.redeem(ticket) else {
            let why = "the ticket is wrong, has been used, or its pass is over";
            return Err(Error::new(ErrorKind::Denied, why));
        };
        Ok(Connection::join(run, pass, client))
    }

    /// The runs in progress, oldest first.
    pub fn list(&self, caller: &Caller) -> Result<Vec<RunInfo>> {
        caller.authorize("list runs", Role::Read, None)?;
        let visible = self.registry.all().into_iter().filter(|run| caller.may_read(&run.stack));
        let mut runs: Vec<_> = visible.map(|run| run.info()).collect();
        runs.sort_by_key(|run| run.started_ms);
        Ok(runs)
    }

    /// Whose program this token was given to, if its run is in progress.
    pub fn program_with(&self, token: &str) -> Option<Caller> {
        self.registry.all().iter().find_map(|run| run.program_with(token))
    }

    /// A stack's past runs, newest first.
    pub async fn history(
        &self,
        caller: &Caller,
        stack: &StackName,
        limit: Option<u32>,
    ) -> Result<Vec<RunInfo>> {
        caller.authorize("stack history", Role::Read, Some(stack))?;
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
        caller.authorize("watch", Role::Read, Some(stack))?;
        let (live, id) = match id {
            Some(id) => (self.registry.find(stack, |run| run.id == id), id.to_owned()),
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
        caller.authorize("cancel", Role::Deploy, Some(stack))?;
        self.in_progress(stack).await?.cancel(caller, interrupt_providers);
        Ok(())
    }

    /// The run that holds the stack comes before any preview.
    async fn in_progress(&self, stack: &StackName) -> Result<Arc<RunHandle>> {
        let holding = || self.registry.find(stack, |run| !run.is_preview());
        if let Some(run) = holding() {
            return Ok(run);
        }
        match (self.shared.store.holder(stack).await, self.registry.find(stack, |_| true)) {
            (Ok(Some(holder)), _) => holding().ok_or_else(|| {
                Error::refused(format!(
                    "stack {stack} is in use by {holder}, which is not a run of this daemon. To \
                     stop it, send that process SIGINT, or ask its daemon"
                ))
            }),
            (_, Some(preview)) => Ok(preview),
            (Ok(None), None) => {
                Err(Error::not_found(format!("stack {stack} has no run in progress")))
            }
            (Err(error), None) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }

    async fn report(&self, stack: &StackName, id: &str) -> Result<Report> {
        match self.shared.store.run(stack, id).await {
            Ok(record) => Ok(Report::of(record)),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }

    async fn records(&self, stack: &StackName, limit: u32) -> Result<Vec<RunRecord>> {
        match self.shared.store.history(stack, limit as usize).await {
            Ok(records) => Ok(records),
            Err(error) => Err(locking::explain(&*self.shared.store, error).await),
        }
    }
}
