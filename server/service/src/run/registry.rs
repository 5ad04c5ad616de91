//! The runs in progress, and the limit on their number.

use std::sync::Arc;

use dashmap::DashMap;
use prometheus_client::metrics::gauge::Gauge;
use resmon_model::StackName;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::RunHandle;
use crate::{Error, Metrics, Result};

pub struct Registry {
    /// By id.
    runs: DashMap<String, Arc<RunHandle>>,
    active: Gauge,
    permits: Arc<Semaphore>,
    max_runs: usize,
}

/// Keeps a run in the registry until it is dropped, however the run ends.
pub struct Listed<'a>(&'a Registry, &'a Arc<RunHandle>);

impl Registry {
    pub fn new(max_runs: usize, metrics: &Metrics) -> Self {
        let permits = Arc::new(Semaphore::new(max_runs.min(Semaphore::MAX_PERMITS)));
        Self { runs: DashMap::new(), active: metrics.active_runs.clone(), permits, max_runs }
    }

    pub fn admit(&self) -> Result<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().map_err(|_| {
            let limit = self.max_runs;
            Error::over_limit(format!(
                "the daemon is at its --max-runs of {limit}: try again when a run has ended"
            ))
        })
    }

    pub fn list<'a>(&'a self, run: &'a Arc<RunHandle>) -> Listed<'a> {
        self.runs.insert(run.id.clone(), run.clone());
        self.active.inc();
        Listed(self, run)
    }

    /// The stack's run that began last, among those that `fits` takes.
    pub fn find(
        &self,
        stack: &StackName,
        fits: impl Fn(&RunHandle) -> bool,
    ) -> Option<Arc<RunHandle>> {
        let runs = self.all().into_iter().filter(|run| run.stack == *stack && fits(run));
        runs.max_by_key(|run| run.info().started_ms)
    }

    pub fn all(&self) -> Vec<Arc<RunHandle>> {
        self.runs.iter().map(|run| run.clone()).collect()
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let Self(registry, run) = self;
        registry.runs.remove(&run.id);
        registry.active.dec();
    }
}
