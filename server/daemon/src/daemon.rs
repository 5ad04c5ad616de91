//! What the runs and calls of one daemon share.

use std::sync::Arc;

use dashmap::DashMap;
use resmon_engine::PassId;
use resmon_model::StackName;
use resmon_provider::Pool;
use resmon_store::Store;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;

use crate::access::Access;
use crate::hosts::Hosts;
use crate::metrics::Metrics;
use crate::run::RunHandle;
use crate::settings::Limits;

pub struct Daemon {
    pub store: Arc<dyn Store>,
    pub pool: Arc<Pool>,
    pub access: Access,
    pub limits: Limits,
    pub metrics: Metrics,
    /// The runs that hold their stack's lock.
    pub runs: DashMap<StackName, Arc<RunHandle>>,
    /// The passes whose program has yet to join.
    pub tickets: DashMap<String, (Arc<RunHandle>, PassId)>,
    /// Work that must not be cut short, by a client that leaves or by a shutdown.
    pub work: TaskTracker,
    pub draining: CancellationToken,
    /// Cancelled if the drain should not wait for providers.
    pub interrupting: CancellationToken,
    run_slots: Arc<Semaphore>,
}

impl Daemon {
    /// Up to `warm` provider processes are kept between runs.
    pub fn new(store: Arc<dyn Store>, access: Access, limits: Limits, warm: usize) -> Arc<Self> {
        Arc::new(Self {
            pool: Arc::new(Pool::new(Arc::new(Hosts::new(store.clone())), warm)),
            store,
            access,
            limits,
            metrics: Metrics::new(),
            runs: DashMap::new(),
            tickets: DashMap::new(),
            work: TaskTracker::new(),
            draining: CancellationToken::new(),
            interrupting: CancellationToken::new(),
            run_slots: Arc::new(Semaphore::new(limits.max_runs.min(Semaphore::MAX_PERMITS))),
        })
    }

    pub fn check_serving(&self) -> Result<(), Status> {
        match self.draining.is_cancelled() {
            true => Err(Status::unavailable("the daemon is shutting down")),
            false => Ok(()),
        }
    }

    pub fn admit_run(&self) -> Result<OwnedSemaphorePermit, Status> {
        self.check_serving()?;
        self.run_slots.clone().try_acquire_owned().map_err(|_| {
            let limit = self.limits.max_runs;
            Status::resource_exhausted(format!(
                "the daemon is at its --max-runs of {limit}: try again when a run has ended"
            ))
        })
    }

    /// Starts nothing new, waits for what is in flight to be recorded, and ends the providers.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.work.close();
        self.work.wait().await;
        self.pool.end_all().await;
    }
}
