//! What a run is asked to do.

use std::sync::Arc;
use std::time::Duration;

use resmon_engine::{Goal, Mode, RunOptions};
use resmon_model::{ProviderLock, StackName};
use resmon_provider::Limit;

use crate::Workspace;
use crate::report::Attribution;

pub struct RunRequest {
    pub stack: StackName,
    /// Make the stack if it does not exist.
    pub create: bool,
    pub lock_timeout: Duration,
    pub options: RunOptions,
    /// Rates and deadlines for provider calls.
    pub limits: Vec<Limit>,
    /// `None` for the daemon's own.
    pub workspace: Option<Workspace>,
    /// `None` for that of the workspace.
    pub provider_lock: Option<Arc<ProviderLock>>,
    pub allow_downgrade: bool,
    pub attribution: Attribution,
}

impl RunRequest {
    /// What the history calls this run.
    pub(super) fn operation(&self) -> &'static str {
        if self.options.mode == Mode::Preview {
            return "preview";
        }
        match self.options.goal {
            Goal::Up => "up",
            Goal::Destroy => "destroy",
            Goal::Refresh => "refresh",
            Goal::Import(_) => "import",
            Goal::Adopt { .. } => "adopt",
        }
    }
}
