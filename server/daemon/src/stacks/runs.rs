//! Runs in progress and in the past.

use std::sync::Arc;

use resmon_model::StackName;
use resmon_proto::v1;
use resmon_store::{RunRecord, StoreError};
use tonic::Status;

use super::StacksService;
use crate::history::Report;
use crate::locking;
use crate::outbox::{Batches, outbox};
use crate::run::RunHandle;
use crate::wire::Result;

const USUAL_HISTORY: u32 = 20;
/// How far back a run is looked for: first among the latest, since each record may be large.
const SEARCH_DEPTHS: [u32; 2] = [USUAL_HISTORY, 10_000];

impl StacksService {
    pub(super) async fn past_runs(
        &self,
        stack: &StackName,
        limit: u32,
    ) -> Result<Vec<v1::RunInfo>> {
        let records = self.records(stack, if limit == 0 { USUAL_HISTORY } else { limit }).await?;
        Ok(records.into_iter().map(|record| Report::of(record).info).collect())
    }

    pub(super) async fn events(&self, stack: &StackName, id: &str) -> Result<Batches<v1::Event>> {
        let live = match id {
            "" => Some(self.run_in_progress(stack).await?),
            _ => self.listed(stack).filter(|run| run.id == id),
        };
        let (watcher, batches) = outbox();
        if !live.as_ref().is_some_and(|run| run.watch(watcher.clone())) {
            let report = self.report(stack, live.as_ref().map_or(id, |run| &run.id)).await?;
            report.into_events().for_each(|event| watcher.send(event));
            watcher.close(Ok(()));
        }
        Ok(batches)
    }

    pub(super) async fn run_in_progress(&self, stack: &StackName) -> Result<Arc<RunHandle>> {
        if let Some(run) = self.listed(stack) {
            return Ok(run);
        }
        // Only the lock can tell whether another process has a run.
        match self.0.store.lock(stack, "a client that is looking for its run").await {
            Ok(lease) => {
                lease.release().await;
                Err(Status::not_found(format!("stack {stack} has no run in progress")))
            }
            Err(busy @ StoreError::Locked { .. }) => self.listed(stack).ok_or_else(|| {
                Status::failed_precondition(format!(
                    "{busy}, which is not a run of this daemon. To stop it, send that process \
                     SIGINT, or ask its daemon"
                ))
            }),
            Err(error) => Err(locking::explain(&*self.0.store, error).await),
        }
    }

    fn listed(&self, stack: &StackName) -> Option<Arc<RunHandle>> {
        self.0.runs.get(stack).map(|run| run.clone())
    }

    async fn report(&self, stack: &StackName, id: &str) -> Result<Report> {
        for depth in SEARCH_DEPTHS {
            if let Some(record) =
                self.records(stack, depth).await?.into_iter().find(|it| it.id == id)
            {
                return Ok(Report::of(record));
            }
        }
        Err(Status::not_found(format!(
            "stack {stack} has no run {id:?}: see `resmon stack history`"
        )))
    }

    async fn records(&self, stack: &StackName, limit: u32) -> Result<Vec<RunRecord>> {
        match self.0.store.history(stack, limit as usize).await {
            Ok(records) => Ok(records),
            Err(error) => Err(locking::explain(&*self.0.store, error).await),
        }
    }
}
