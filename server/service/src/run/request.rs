//! What a run is asked to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use resmon_engine::{Goal, Mode, RunOptions};
use resmon_model::{ProviderLock, StackName};
use resmon_provider::Limit;

use crate::report::Attribution;
use crate::{Group, Job, Workspace};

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
    /// For Pulumi programs and plugins.
    pub organization: Option<String>,
    pub attribution: Attribution,
    pub job: Option<Job>,
    pub group: Option<Group>,
    pub scheduled: Option<Scheduled>,
}

/// Marks a check for drift that the daemon has started itself.
pub struct Scheduled {
    /// Where the stack was last deployed from, if that is on this machine.
    pub directory: Option<PathBuf>,
}

impl RunRequest {
    pub fn new(stack: StackName, options: RunOptions) -> Self {
        Self {
            stack,
            options,
            create: false,
            lock_timeout: Duration::ZERO,
            limits: Vec::new(),
            workspace: None,
            provider_lock: None,
            allow_downgrade: false,
            organization: None,
            attribution: Attribution::default(),
            job: None,
            group: None,
            scheduled: None,
        }
    }

    pub(super) fn is_preview(&self) -> bool {
        self.options.mode == Mode::Preview
    }

    /// What the history calls this run.
    pub(super) fn operation(&self) -> &'static str {
        if self.is_preview() {
            return if self.options.checks_drift { "drift" } else { "preview" };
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
