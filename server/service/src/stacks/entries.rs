//! A state's entries, as they are listed.

use std::collections::BTreeSet;
use std::sync::Arc;

use resmon_model::{Entry, Operation, Pending, State, Status};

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

/// Each after those that it depends on. In a state that is not valid, the rest follow.
pub(super) fn all(state: &State) -> Vec<ListedEntry> {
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
pub(super) fn pending(state: &State) -> Vec<ListedEntry> {
    let mut rows = Vec::new();
    for entry in state.entries().chain(state.new_drafts()) {
        for reason in reasons(state, entry) {
            rows.push(ListedEntry { entry: without_joins(state, entry), pending: Some(reason) });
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
