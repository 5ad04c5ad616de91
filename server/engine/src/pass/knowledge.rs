//! What a pass is told by its run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Map, Properties, StackName, State, Status, Urn};

use crate::{Counts, Plan, RunOptions, Source};

/// The same for every pass.
pub(crate) struct Setup {
    pub stack: StackName,
    pub options: RunOptions,
}

impl Setup {
    pub fn new(stack: StackName, options: RunOptions) -> Self {
        Self { stack, options }
    }
}

/// What earlier passes found out or did.
#[derive(Clone, Default)]
pub(crate) struct Knowledge {
    pub census: Option<Arc<Census>>,
    /// New URNs, and the entries that they were found to be.
    pub renames: HashMap<Urn, EntryId>,
    /// A plan file, which binds every step.
    pub saved: Option<Arc<Plan>>,
    /// The run's own preview, which binds deletes and replacements.
    pub shown: Option<Arc<Plan>>,
    /// Entries from this id on were made by this run.
    pub first_new_entry: u64,
    /// Deleted ahead of creates, in the belief that the program had dropped them.
    pub deleted_early: HashSet<Urn>,
    /// Found damaged by a delete, and to be mended whatever the plan says.
    pub repairs: HashSet<Urn>,
    /// Holders whose links a preview found to change after the program had seen their outputs.
    pub restless: HashSet<Urn>,
    /// How many apply passes came before this one.
    pub applies: u32,
    pub counts: Counts,
}

impl Knowledge {
    pub fn new(state: &State, saved: Option<Plan>) -> Self {
        Self {
            saved: saved.map(Arc::new),
            first_new_entry: state.header().next_entry,
            ..Self::default()
        }
    }
}

/// What a survey saw the program declare.
#[derive(Clone, Default)]
pub(crate) struct Census {
    pub urns: HashSet<Urn>,
    /// The entries that it claimed, also by alias.
    pub entries: HashMap<EntryId, Declared>,
    /// The entries that `--exclude` leaves out, also by a name that only the program has for them.
    pub excluded: Vec<EntryId>,
    /// The objects that it imports or reads, by type and id.
    pub objects: HashSet<(String, String)>,
    /// With any of these, something that is missing may still be declared.
    pub skipped_callbacks: Vec<Source>,
    /// The program asked for nothing, so nothing can have been hidden from the survey.
    pub whole: bool,
    /// The current settings of providers that can take them in place.
    pub settings: HashMap<EntryId, Properties>,
}

#[derive(Clone, Default)]
pub(crate) struct Declared {
    /// As far as stored and previewed outputs tell.
    pub inputs: Properties,
    /// The entries that feed each input.
    pub feeds: Map<Vec<EntryId>>,
}

impl Census {
    pub fn declares(&self, entry: &Entry) -> bool {
        entry.status != Status::Replaced
            && (self.entries.contains_key(&entry.id) || self.urns.contains(&entry.urn))
    }
}
