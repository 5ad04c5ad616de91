//! What stays the same for the whole of a pass.

use std::sync::Arc;

use resmon_model::conventions::expects_reads;
use resmon_model::{Entry, EntryId, Settings, StackName, State, UrnPatterns, changed_settings};

use crate::ids::PassKind;
use crate::options::{Goal, RunOptions};
use crate::scope::Scope;

/// The same for every pass of a run.
pub struct Setup {
    pub stack: StackName,
    pub options: RunOptions,
    pub before_delete: UrnPatterns,
    pub protects: UrnPatterns,
    pub forgets: UrnPatterns,
    /// Entries from this id on were made by this run.
    first_new_entry: u64,
    first_version: u64,
}

impl Setup {
    pub fn new(stack: StackName, options: RunOptions, state: &State) -> Self {
        let header = state.header();
        Self {
            stack,
            before_delete: UrnPatterns::new(&options.before_delete),
            protects: UrnPatterns::new(&options.protects),
            forgets: UrnPatterns::new(&options.forgets),
            options,
            first_new_entry: header.next_entry,
            first_version: header.version,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Survey,
    /// A preview that is bound by nothing, leaves nothing out and shows nothing.
    Forecast,
    Preview,
    Apply,
}

impl Purpose {
    /// What the program and the client are told.
    pub fn kind(self) -> PassKind {
        match self {
            Self::Survey | Self::Forecast => PassKind::Survey,
            Self::Preview => PassKind::Preview,
            Self::Apply => PassKind::Apply,
        }
    }
}

#[derive(Clone)]
pub struct Rules {
    pub setup: Arc<Setup>,
    pub purpose: Purpose,
    /// An apply has come before this pass.
    pub follows_apply: bool,
}

impl Rules {
    pub fn options(&self) -> &RunOptions {
        &self.setup.options
    }

    pub fn scope(&self) -> &Scope {
        &self.setup.options.scope
    }

    pub fn goal(&self) -> &Goal {
        &self.setup.options.goal
    }

    pub fn reports_objects(&self) -> bool {
        self.options().report_objects && self.purpose == Purpose::Preview
            || self.options().report_records && !self.is_silent()
    }

    pub fn is_survey(&self) -> bool {
        self.purpose == Purpose::Survey
    }

    /// Whether the run's surveys are forecasts too.
    pub fn plans_surveys(&self) -> bool {
        self.options().planned_surveys && *self.goal() == Goal::Up
    }

    /// The purpose that its steps go by. Only in [`Purpose::Survey`] do they answer from the state.
    pub fn steps_as(&self) -> Purpose {
        if self.is_survey() && self.plans_surveys() { Purpose::Forecast } else { self.purpose }
    }

    pub fn answers_from_state(&self) -> bool {
        self.steps_as() == Purpose::Survey
    }

    /// Whether it works on a copy of the state, with calls that change nothing.
    pub fn is_dry(&self) -> bool {
        self.purpose != Purpose::Apply
    }

    /// Whether it only finds something out for another pass. It reports no step, and deletes nothing.
    pub fn is_silent(&self) -> bool {
        matches!(self.purpose, Purpose::Survey | Purpose::Forecast)
    }

    pub fn has_program(&self) -> bool {
        self.is_survey() || *self.goal() == Goal::Up
    }

    /// Whether the run reads this package's objects, at least before it changes them.
    pub fn reads_objects_of(&self, package: &str) -> bool {
        expects_reads(package) || self.scope().refresh
    }

    pub fn object_predates_run(&self, entry: &Entry) -> bool {
        entry.born <= self.setup.first_version
    }

    pub fn entry_is_new(&self, entry: &Entry) -> bool {
        entry.id.0 >= self.setup.first_new_entry
    }

    pub fn settings_of<'a>(&'a self, package: &'a str) -> Settings<'a> {
        let policy = self.options().policies.iter().find(|policy| policy.scope == package);
        Settings { package, harmless: policy.map_or(&[], |policy| &policy.harmless_settings) }
    }

    /// Whether two providers may well reach the same objects.
    pub fn same_place(&self, state: &State, one: Option<EntryId>, other: Option<EntryId>) -> bool {
        if one == other {
            return true;
        }
        let entry = |id: Option<EntryId>| state.entry(id?);
        let Some((one, other)) = entry(one).zip(entry(other)) else { return false };
        let settings = self.settings_of(one.urn.package());
        settings.place_changes(&one.object.inputs, &other.object.inputs).is_empty()
    }

    /// Whether two providers have the same settings, or only fresher ones for the same place.
    pub fn same_provider(
        &self,
        state: &State,
        one: Option<EntryId>,
        other: Option<EntryId>,
    ) -> bool {
        let entry = |id: Option<EntryId>| state.entry(id?);
        let Some((ours, theirs)) = entry(one).zip(entry(other)) else { return one == other };
        let both_default = ours.urn.is_default_provider() && theirs.urn.is_default_provider();
        changed_settings(&ours.object.inputs, &theirs.object.inputs).is_empty()
            || (both_default || ours.urn == theirs.urn) && self.same_place(state, one, other)
    }
}
