//! What a daemon does, apart from how it is asked: stacks, runs and schemas.
//!
//! Every call takes its [`Caller`] and fails with an [`Error`]. Nothing here knows of gRPC, and only
//! [`report`] knows of the protocol's messages.

mod access;
mod allow_list;
mod caller;
mod crash;
mod drift;
mod error;
mod fakes;
mod group;
mod locking;
pub mod machine;
mod metrics;
mod notes;
mod providers;
pub mod queue;
mod random;
pub mod report;
pub mod run;
mod runs;
mod schemas;
mod shared;
pub mod stacks;
mod trace;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use resmon_store::Store;

pub use allow_list::AllowList;
pub use caller::Caller;
pub use drift::Drift;
pub use error::{Error, ErrorKind, Result};
pub use fakes::Fakes;
pub use group::Group;
pub use locking::DEFAULT_STACK;
pub use metrics::Metrics;
pub use resmon_codegen::Language;
pub use resmon_model::Limits;
pub use resmon_provider_terraform::{Attribute, Catalog, Form, Kind as TypeKind, Parameter, Type};
pub use runs::Runs;
pub use schemas::{Release, Schemas};
use shared::Shared;
use stacks::{Edits, Stacks};
pub use trace::TRACE_TARGET;
pub use workspace::{Job, JobPolicy, VariablePatterns, Workspace};

pub struct Settings {
    /// Where installed providers and the cache of their schemas are.
    pub home: PathBuf,
    /// The same for two processes that use one store. It can hold a password.
    pub store_identity: String,
    /// `None` for the default.
    pub allowed: Option<AllowList>,
    pub jobs: JobPolicy,
    pub limits: Limits,
    /// How many provider processes are kept between runs.
    pub warm_providers: usize,
    /// If set, no provider is ever started.
    pub fakes: Option<Arc<Fakes>>,
}

impl Settings {
    /// For a service that is part of one command, and keeps no provider warm.
    pub fn new(home: PathBuf, store_identity: String) -> Self {
        let (jobs, limits) = (JobPolicy::default(), Limits::DEFAULT);
        Self { home, store_identity, allowed: None, jobs, limits, warm_providers: 0, fakes: None }
    }
}

pub struct Service {
    pub stacks: Stacks,
    pub edits: Edits,
    pub runs: Runs,
    pub schemas: Schemas,
    pub drift: Drift,
    shared: Arc<Shared>,
}

impl Service {
    pub fn new(store: Arc<dyn Store>, settings: Settings) -> Self {
        let shared = Arc::new(Shared::new(store, &settings));
        Self {
            stacks: Stacks::new(shared.clone(), settings.store_identity),
            drift: Drift::new(shared.clone()),
            edits: Edits(shared.clone()),
            runs: Runs::new(shared.clone()),
            schemas: Schemas::of_host(shared.terraform.clone(), settings.allowed),
            shared,
        }
    }

    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    /// Fails once a drain has begun.
    pub fn check_serving(&self) -> Result<()> {
        self.shared.check_serving()
    }

    /// Resolves when a drain begins.
    pub async fn draining(&self) {
        self.shared.draining.cancelled().await;
    }

    /// Starts nothing new, waits for what is in flight to be recorded, and ends the providers.
    pub async fn drain(&self) {
        self.shared.draining.cancel();
        self.shared.work.close();
        self.shared.work.wait().await;
        self.shared.pool.end_all().await;
    }

    /// Makes a drain ask providers to give up their calls.
    pub fn interrupt_providers(&self) {
        self.shared.interrupting.cancel();
    }

    /// Ends the providers that have waited too long for another run.
    pub async fn end_idle_providers(&self) {
        self.shared.pool.end_idle().await;
    }
}
