//! What one pass hands to the next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, Map, Object, Properties, Status, Urn, UrnPatterns};
use resmon_problem::{Diagnostic, Reason, Source};

use crate::event::{Counts, PropertyChange};
use crate::program::{Registration, RegistrationKind};

/// What passes have found out about the program. Every pass hands all of it on.
#[derive(Clone, Default)]
pub struct Findings {
    pub survey: Option<Arc<Survey>>,
    pub forecast: Option<Arc<Forecast>>,
    /// New URNs, and the entries that they were found to be.
    pub renames: HashMap<Urn, EntryId>,
    /// Holders whose links a preview found to change after the program had seen their outputs.
    pub unstable_holders: HashSet<Urn>,
    /// The user's word that the place is the same was needed for one provider's own new settings,
    /// and so says nothing about two others.
    pub same_place_is_used: bool,
    pub data_reads: Arc<HashMap<Urn, DataRead>>,
    /// `None` until a dry pass has looked.
    pub outsiders: Option<Outsiders>,
}

/// The resources that read the holder of a slot, and that its fills do not need.
#[derive(Clone, Default)]
pub struct Outsiders {
    /// Pairs of a reader and a holder.
    pub of_holder: HashSet<(Urn, Urn)>,
    /// The readers that no fill at all needs.
    pub of_all: HashSet<Urn>,
}

/// One call of a data source.
#[derive(Clone, PartialEq)]
pub struct DataCall {
    pub arguments: Properties,
    pub settings: Properties,
}

#[derive(Clone)]
pub struct DataRead {
    pub call: DataCall,
    pub result: Properties,
}

/// What the run's applies have done. A dry pass works on a copy, which is dropped with it.
#[derive(Clone, Default)]
pub struct Applied {
    pub counts: Counts,
    /// The entries whose objects have been read.
    pub read: HashSet<EntryId>,
    /// Deleted ahead of creates, in the belief that the program had dropped them.
    pub deleted_early: HashSet<Urn>,
    pub surprises: Surprises,
}

/// What no preview could foresee.
#[derive(Clone, Default)]
pub struct Surprises {
    /// New entries for objects that an earlier run had made.
    pub adopted: HashSet<EntryId>,
    /// Found harmed by a delete, and to be created or updated whatever the plan says.
    pub harmed: HashSet<Urn>,
    /// Those of them that have called for another pass.
    pub repaired: HashSet<Urn>,
}

/// What a survey saw the program declare.
#[derive(Clone, Default)]
pub struct Survey {
    pub urns: HashSet<Urn>,
    /// The entries that it claimed, also by alias.
    pub entries: HashMap<EntryId, Surveyed>,
    /// The entries that the run leaves out, also by a name that only the program has for them.
    pub excluded: Vec<EntryId>,
    pub imports: Imports,
    /// With any of these, something that is missing may still be declared.
    pub skipped_callbacks: Vec<Source>,
    pub has_undecided: bool,
    /// The program asked for values, so something may have been hidden from the survey.
    pub had_requests: bool,
    /// The current settings of providers that can take them in place.
    pub settings: HashMap<EntryId, Properties>,
    /// The whole settings of the providers that have ephemeral ones.
    pub ephemeral: HashMap<Urn, Properties>,
}

#[derive(Clone, Default)]
pub struct Surveyed {
    /// The name that the program has for it.
    pub urn: Option<Urn>,
    /// As far as stored and previewed outputs tell.
    pub inputs: Properties,
    /// The entries that feed each input.
    pub feeds: Map<Vec<EntryId>>,
    pub veto: Option<Veto>,
}

impl Survey {
    pub fn declares(&self, entry: &Entry) -> bool {
        entry.status != Status::Replaced
            && (self.entries.contains_key(&entry.id) || self.urns.contains(&entry.urn))
    }
}

/// What the resources behind a replacement will be given, before the program has declared them.
///
/// A program that awaits the new object's outputs cannot say so until the old one is deleted. So a
/// silent dry pass runs beside it, in which every replacement creates first.
#[derive(Clone, Default)]
pub struct Forecast {
    /// The stored resources that the program declared.
    pub expected: HashMap<EntryId, Expected>,
    pub imports: Imports,
    /// The first error, which may have kept others from being declared.
    pub failure: Option<Diagnostic>,
    /// What the program could not yet say that it declares.
    pub undecided: Arc<UrnPatterns>,
}

#[derive(Clone)]
pub struct Expected {
    /// The name that the program has for it.
    pub urn: Urn,
    pub inputs: Properties,
    pub needs: Vec<Urn>,
    pub veto: Option<Veto>,
    /// Its provider can give it those inputs in place.
    pub in_place: bool,
    /// It is replaced for this reason, and its old object is deleted first.
    pub deleted_first: Option<(Reason, Vec<PropertyChange>)>,
}

/// Why the program does not let a resource be deleted ahead of its replacement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Veto {
    CreatesFirst,
    /// Or read: either way, nothing would make it again.
    Imported,
    /// It is dropped, and its object is imported or read under another name.
    ImportedElsewhere,
}

impl Veto {
    pub fn of(Registration { kind, options, .. }: &Registration) -> Option<Self> {
        if options.import_id.is_some() || matches!(kind, RegistrationKind::External(_)) {
            Some(Self::Imported)
        } else if options.delete_before_replace == Some(false) {
            Some(Self::CreatesFirst)
        } else {
            None
        }
    }
}

/// The objects that a program imports or reads, by type.
#[derive(Clone, Default)]
pub struct Imports {
    /// The ids that it asks for.
    ids: HashMap<String, HashSet<String>>,
    found: HashMap<String, Vec<(Object, Arc<ProviderSpec>)>>,
    /// The ids that were asked for and found, and through which provider.
    asked: HashMap<String, Vec<(String, Arc<ProviderSpec>)>>,
}

impl Imports {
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
