//! What a run is asked to do.

use std::collections::BTreeMap;
use std::time::Duration;

use regex::Regex;
use resmon_model::{Limits, Properties, Urn, UrnPattern};

use crate::plan::Plan;
use crate::program::DefaultProvider;
use crate::scope::Scope;

/// The fields are those of `resmon.v1.Open` and `RunOptions`, where they are described.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub goal: Goal,
    pub mode: Mode,
    /// By `namespace:key`. Each value is a string, or a secret one.
    pub config: Properties,
    pub scope: Scope,
    /// Empty for the built-in ones.
    pub conflict_patterns: Vec<Regex>,
    pub until_stable: bool,
    pub run_program: bool,
    pub continue_on_error: bool,
    pub expect_no_changes: bool,
    /// 0 for the default.
    pub parallel: usize,
    pub stop_in_doubt: bool,
    pub save_plan: bool,
    pub report_objects: bool,
    pub report_records: bool,
    /// For the history, which the service keeps.
    pub record_config: bool,
    pub report_secrets: bool,
    pub premises: BTreeMap<String, String>,
    pub plan: Option<Plan>,
    pub policies: Vec<Policy>,
    /// These three hold the text of URN patterns. They come with the program, and so are no part of a
    /// saved plan.
    pub before_delete: Vec<String>,
    pub protects: Vec<String>,
    pub forgets: Vec<String>,
    pub replace_dependents_first: bool,
    pub planned_surveys: bool,
    pub skip_unchanged: bool,
    /// Every preview is to be confirmed, and an apply says when its outputs have settled.
    pub in_group: bool,
    /// Makes a refresh read only what the program has set, and no run is at work on.
    pub checks_drift: bool,
    /// A provider is given no secret that the same input of the same resource does not hold already.
    pub withholds_secrets: bool,
    /// For the service, which sees what the program is told.
    pub exact_secrets: bool,
    /// The daemon's, which no client chooses.
    pub limits: Limits,
    /// Lets tests have small components [joined](resmon_model::Entry::is_join).
    pub most_unjoined: Option<usize>,
    /// Lets tests have steps held back in a small stack.
    pub most_queued: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Goal {
    #[default]
    Up,
    Destroy,
    Refresh,
    /// Each comes after its parent, if that is among them.
    Import(Vec<ImportGoal>),
    Adopt {
        resource: UrnPattern,
        id: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ImportGoal {
    pub urn: Urn,
    /// `None` for a component, which is there to be the parent of others.
    pub id: Option<String>,
    pub default_provider: Option<DefaultProvider>,
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    pub protect: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Apply,
    Preview,
    PreviewThenApply,
    PreviewThenAsk,
}

/// The engine's share of a provider policy. Rates and deadlines need a clock, so they are layers
/// around the call.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// A package or a type.
    pub scope: String,
    /// 0 for no limit.
    pub concurrency: usize,
    pub retry: Option<Retry>,
    pub harmless_settings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Retry {
    pub retries: u32,
    pub backoff: Duration,
    /// Empty for every error.
    pub on: Vec<Regex>,
}

impl RunOptions {
    /// Whether no resource is left out, by these options or by those of the saved plan.
    pub fn is_whole(&self) -> bool {
        let scope = self.plan.as_ref().map_or(&self.scope, |plan| &plan.scope);
        scope.targets.is_empty() && scope.excludes.is_empty()
    }

    /// Whether the run executes a program.
    pub fn has_program(&self) -> bool {
        match self.goal {
            Goal::Up => true,
            Goal::Destroy | Goal::Refresh => self.run_program,
            Goal::Import(_) | Goal::Adopt { .. } => false,
        }
    }
}
