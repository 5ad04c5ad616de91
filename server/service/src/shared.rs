//! What the runs and calls of one daemon share.

use std::sync::Arc;

use resmon_model::StackName;
use resmon_provider::Pool;
use resmon_provider_terraform::TerraformHost;
use resmon_store::Store;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Access;
use crate::group::Groups;
use crate::providers::Hosts;
use crate::{
    AllowList, Caller, Error, ErrorKind, Fakes, JobPolicy, Limits, Metrics, Result, Settings,
};

pub struct Shared {
    pub store: Arc<dyn Store>,
    pub pool: Arc<Pool>,
    pub terraform: TerraformHost,
    pub limits: Limits,
    pub metrics: Metrics,
    /// Work that must not be cut short, by a caller that leaves or by a shutdown.
    pub work: TaskTracker,
    pub draining: CancellationToken,
    /// Cancelled if the drain should not wait for providers.
    pub interrupting: CancellationToken,
    pub jobs: JobPolicy,
    pub groups: Groups,
    pub fakes: Option<Arc<Fakes>>,
    allowed: Option<AllowList>,
}

impl Shared {
    pub fn new(store: Arc<dyn Store>, settings: &Settings) -> Self {
        let terraform = TerraformHost::new(&settings.home);
        let hosts = Hosts::new(terraform.clone(), &settings.home);
        Self {
            store,
            pool: Arc::new(Pool::new(Arc::new(hosts), settings.warm_providers)),
            terraform,
            limits: Limits {
                memory: settings.limits.memory.min(crate::machine::memory()),
                ..settings.limits
            },
            metrics: Metrics::new(),
            work: TaskTracker::new(),
            draining: CancellationToken::new(),
            interrupting: CancellationToken::new(),
            jobs: settings.jobs.clone(),
            groups: Groups::default(),
            fakes: settings.fakes.clone(),
            allowed: settings.allowed.clone(),
        }
    }

    pub fn access(&self, caller: &Caller, stack: &StackName) -> Access {
        Access::new(caller, Some(stack), self.allowed.clone())
    }

    pub fn check_serving(&self) -> Result<()> {
        if self.draining.is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, "the daemon is shutting down"));
        }
        Ok(())
    }
}
