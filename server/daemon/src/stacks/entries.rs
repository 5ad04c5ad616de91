//! A state's entries, as clients are shown them.

use std::collections::BTreeSet;

use resmon_model::{EdgeKind, Entry, Kind, Operation, Pending, State, Status};
use resmon_proto::v1::{self, PendingReason};

/// Each after those that it depends on. In a state that is not valid, the rest follow.
pub fn all(state: &State) -> Vec<v1::EntryInfo> {
    let ordered = state.in_dependency_order();
    let placed: BTreeSet<_> = ordered.iter().map(|entry| entry.id).collect();
    let unplaced = state.entries().filter(|entry| !placed.contains(&entry.id));
    ordered.into_iter().chain(unplaced).map(|entry| info(state, entry)).collect()
}

fn info(state: &State, entry: &Entry) -> v1::EntryInfo {
    let kind = match entry.kind {
        Kind::Managed => v1::ResourceKind::Managed,
        Kind::Component => v1::ResourceKind::Component,
        Kind::Provider => v1::ResourceKind::Provider,
        Kind::External => v1::ResourceKind::External,
    };
    let edges = entry.edges.iter();
    let others = edges.filter(|(kind, _)| !matches!(kind, EdgeKind::Parent | EdgeKind::Provider));
    v1::EntryInfo {
        entry: entry.id.0,
        urn: entry.urn.to_string(),
        kind: kind.into(),
        id: entry.object.id.clone().unwrap_or_default(),
        parent: entry.edges.parent.map(|id| id.0),
        provider: entry.edges.provider.map(|id| id.0),
        dependencies: distinct(others.map(|(_, id)| id.0)),
        links: distinct(entry.link_sources().map(|id| id.0)),
        protected: entry.options.protect,
        pending: reasons(state, entry).next().unwrap_or_default().into(),
    }
}

fn distinct(ids: impl Iterator<Item = u64>) -> Vec<u64> {
    ids.collect::<BTreeSet<_>>().into_iter().collect()
}

/// An entry that is in doubt and also marked or queued is listed twice.
pub fn pending(state: &State) -> Vec<v1::PendingEntry> {
    let rows = state.entries().chain(state.drafts()).flat_map(|entry| {
        reasons(state, entry).map(|reason| v1::PendingEntry {
            urn: entry.urn.to_string(),
            id: entry.object.id.clone().unwrap_or_default(),
            reason: reason.into(),
        })
    });
    rows.collect()
}

fn reasons(state: &State, entry: &Entry) -> impl Iterator<Item = PendingReason> + use<> {
    let doubt = state.intents().get(&entry.id).map(|intent| match intent.operation {
        Operation::Create => PendingReason::CreateInDoubt,
        Operation::Update => PendingReason::UpdateInDoubt,
        Operation::Delete => PendingReason::DeleteInDoubt,
    });
    let waiting = match (state.pending().get(&entry.id), entry.status) {
        (Some(Pending::Marked), _) => Some(PendingReason::Marked),
        (_, Status::Replaced) => Some(PendingReason::Replaced),
        (Some(Pending::Queued), _) => Some(PendingReason::Queued),
        (None, Status::Vacant) => Some(PendingReason::Vacant),
        (None, Status::Live) => None,
    };
    doubt.into_iter().chain(waiting)
}
