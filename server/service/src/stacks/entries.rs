//! A state's entries, as they are listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resmon_engine::edit;
use resmon_model::{
    Entry, Kind, Operation, Pending, Redactor, StackName, State, Status, UrnPattern, version_key,
};

use crate::report::{self, Secrets};
use crate::run::secrets::redactor_of;
use crate::{Result, Workspace};

pub struct EntryQuery {
    pub stack: StackName,
    /// One resource, or with a `*` any number. `None` for all.
    pub resource: Option<String>,
    pub with_values: bool,
    pub show_secrets: bool,
    /// Says where Terraform providers are, as in a run.
    pub workspace: Option<Workspace>,
}

/// An entry as it may be shown.
pub struct ShownEntry {
    pub listed: ListedEntry,
    pub id: String,
    pub provider_version: Option<String>,
    pub inputs: BTreeMap<String, report::Value>,
    pub outputs: BTreeMap<String, report::Value>,
}

pub struct ListedEntry {
    pub entry: Arc<Entry>,
    pub pending: Option<PendingReason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingReason {
    Marked,
    Queued,
    Replaced,
    Vacant,
    InDoubt(Operation),
}

pub(super) fn shown(state: &State, query: &EntryQuery) -> Result<Vec<ShownEntry>> {
    let mut chosen = all(state);
    match query.resource.as_deref() {
        Some(glob) if glob.contains('*') => {
            let pattern = UrnPattern::new(glob);
            chosen.retain(|it| pattern.matches(&it.entry.urn));
        }
        Some(resource) => {
            let urns = edit::resources_meant(state, resource)?;
            chosen.retain(|it| urns.contains(&it.entry.urn));
        }
        None => {}
    }
    let mut redactor = if query.show_secrets { Redactor::default() } else { redactor_of(state) };
    let show = |listed: ListedEntry| {
        let Entry { urn, kind, object, .. } = &*listed.entry;
        let id = redactor.redact(object.id.as_deref().unwrap_or_default()).into_owned();
        let key = (*kind == Kind::Provider).then(|| version_key(urn, &object.inputs));
        let provider_version = key.and_then(|key| state.header().providers.get(&key).cloned());
        let mut secrets =
            if query.show_secrets { Secrets::Shown } else { Secrets::Masked(&mut redactor) };
        let [inputs, outputs] =
            [&object.inputs, &object.outputs].map(|values| match query.with_values {
                true => secrets.properties(values),
                false => BTreeMap::new(),
            });
        ShownEntry { listed, id, provider_version, inputs, outputs }
    };
    Ok(chosen.into_iter().map(show).collect())
}

/// Each after those that it depends on. In a state that is not valid, the rest follow.
fn all(state: &State) -> Vec<ListedEntry> {
    let ordered = state.in_dependency_order();
    let placed: BTreeSet<_> = ordered.iter().map(|entry| entry.id).collect();
    let unplaced = state.entries().filter(|entry| !placed.contains(&entry.id));
    let listed = |entry: &Arc<Entry>| ListedEntry {
        entry: without_joins(state, entry),
        pending: reasons(state, entry).next(),
    };
    ordered.into_iter().chain(unplaced).filter(|it| !it.is_join()).map(listed).collect()
}

/// Its edge to the component itself says the same to a reader.
fn without_joins(state: &State, entry: &Arc<Entry>) -> Arc<Entry> {
    let mut shown = entry.clone();
    if entry.edges.dependencies.iter().any(|id| state.is_join(*id)) {
        Arc::make_mut(&mut shown).edges.dependencies.retain(|id| !state.is_join(*id));
    }
    shown
}

/// An entry that is in doubt and also marked or queued is listed twice.
pub(super) fn pending(state: &State, shows_secrets: bool) -> Vec<ListedEntry> {
    let mut redactor = if shows_secrets { Redactor::default() } else { redactor_of(state) };
    let mut rows = Vec::new();
    for entry in state.entries().chain(state.new_drafts()) {
        for reason in reasons(state, entry) {
            let mut entry = without_joins(state, entry);
            if let Some(id) = &mut Arc::make_mut(&mut Arc::make_mut(&mut entry).object).id {
                *id = redactor.redact(id).into_owned();
            }
            rows.push(ListedEntry { entry, pending: Some(reason) });
        }
    }
    rows
}

fn reasons(state: &State, entry: &Entry) -> impl Iterator<Item = PendingReason> + use<> {
    let doubt = state.intents().get(&entry.id).map(|it| PendingReason::InDoubt(it.operation));
    let waiting = match (state.pending().get(&entry.id), entry.status) {
        (Some(Pending::Marked), _) => Some(PendingReason::Marked),
        (_, Status::Replaced) => Some(PendingReason::Replaced),
        (Some(Pending::Queued), _) => Some(PendingReason::Queued),
        (None, Status::Vacant) => Some(PendingReason::Vacant),
        (None, Status::Live) => None,
    };
    doubt.into_iter().chain(waiting)
}
