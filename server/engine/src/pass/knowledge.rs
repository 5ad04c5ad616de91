//! What a pass is told by its run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, Map, Object, Properties, StackName, State, Status, Urn};

use super::forecast::{Forecast, Veto};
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
    /// Those of them whose objects an earlier run had made.
    pub adopted: HashSet<EntryId>,
    /// The state's version when the run began.
    pub first_version: u64,
    pub forecast: Option<Arc<Forecast>>,
    /// The entries whose objects have been read. A preview's are not kept for the apply.
    pub seen: HashSet<EntryId>,
    /// Deleted ahead of creates, in the belief that the program had dropped them.
    pub deleted_early: HashSet<Urn>,
    /// Found harmed by a delete, and to be created or updated whatever the plan says.
    pub repairs: HashSet<Urn>,
    /// Those of them that have called for another pass.
    pub repaired: HashSet<Urn>,
    /// Holders whose links a preview found to change after the program had seen their outputs.
    pub restless: HashSet<Urn>,
    /// `--provider-change=same-place` was needed for one provider's own new settings, and so says
    /// nothing about two others.
    pub word_is_spent: bool,
    /// How many apply passes came before this one.
    pub applies: u32,
    pub counts: Counts,
}

impl Knowledge {
    pub fn new(state: &State, saved: Option<Plan>) -> Self {
        Self {
            saved: saved.map(Arc::new),
            first_new_entry: state.header().next_entry,
            first_version: state.header().version,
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
    pub objects: TakenOver,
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
    pub veto: Option<Veto>,
}

/// The objects that a program imports or reads, by type.
#[derive(Clone, Default)]
pub(crate) struct TakenOver {
    /// The ids that it asks for.
    ids: HashMap<String, HashSet<String>>,
    found: HashMap<String, Vec<(Object, Arc<ProviderSpec>)>>,
    /// The ids that were asked for and found, and through which provider.
    asked: HashMap<String, Vec<(String, Arc<ProviderSpec>)>>,
}

impl TakenOver {
    pub fn add_id(&mut self, type_token: &str, id: &str) {
        self.ids.entry(type_token.into()).or_default().insert(id.into());
    }

    pub fn add_found(
        &mut self,
        type_token: &str,
        asked: String,
        object: &Object,
        provider: Arc<ProviderSpec>,
    ) {
        self.asked.entry(type_token.into()).or_default().push((asked, provider.clone()));
        self.found.entry(type_token.into()).or_default().push((object.clone(), provider));
    }

    pub fn has_type_of(&self, entry: &Entry) -> bool {
        self.ids.contains_key(entry.urn.type_token())
    }

    pub fn may_include(&self, entry: &Entry) -> bool {
        let ids = self.ids.get(entry.urn.type_token()).zip(entry.object.id.as_ref());
        ids.is_some_and(|(ids, id)| ids.contains(id)) || self.finders(entry).next().is_some()
    }

    /// The providers that have found an object by a name that the entry's inputs spell. It may be
    /// the entry's even if it has come with a new id, and has drifted.
    pub fn namers<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a ProviderSpec> {
        let type_token = entry.urn.type_token();
        let asked = self.asked.get(type_token).into_iter().flatten();
        asked.filter(move |(id, _)| entry.object.inputs_spell(id, type_token)).map(|(_, it)| &**it)
    }

    /// The providers that have found an object with the entry's id, or one that reads like it.
    pub fn finders<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a ProviderSpec> {
        let found = self.found.get(entry.urn.type_token()).into_iter().flatten();
        let is_it = |it: &Object| {
            it.id == entry.object.id && entry.object.has_telling_id()
                || it.reads_like(&entry.object)
        };
        found.filter(move |(object, _)| is_it(object)).map(|(_, provider)| &**provider)
    }
}

impl Census {
    pub fn declares(&self, entry: &Entry) -> bool {
        entry.status != Status::Replaced
            && (self.entries.contains_key(&entry.id) || self.urns.contains(&entry.urn))
    }
}
