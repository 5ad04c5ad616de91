//! What a run is asked to do.

use std::time::Duration;

use resmon_engine::{Goal, Mode, RunOptions};
use resmon_model::StackName;
use resmon_provider::Limit;

use crate::Workspace;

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
