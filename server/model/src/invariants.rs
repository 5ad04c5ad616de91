//! What is true of a state after every commit.

use std::collections::HashSet;

use crate::{EdgeKind, Entry, EntryId, Kind, Operation, State, Status, Urn, Value};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("{0} has two live entries")]
    Duplicate(Urn),
    #[error("{0} has an edge ({1:?}) to entry {2}, which does not exist")]
    DanglingEdge(Urn, EdgeKind, EntryId),
    #[error("{0} has a link to entry {1}, which does not exist")]
    DanglingLink(Urn, EntryId),
    #[error("{0} is on a cycle of dependencies, or depends on one")]
    Cycle(Urn),
    #[error("{0} has no provider of its package")]
    NoProvider(Urn),
    #[error("{0} has no id")]
    NoId(Urn),
    #[error("{0} holds an unknown value")]
    Unknown(Urn),
    #[error("entry {0} is beyond the stack's counter, so its number could be used twice")]
    BeyondCounter(EntryId),
    #[error("a pending delete or an operation in doubt names entry {0}, which does not exist")]
    Orphan(EntryId),
}

impl State {
    /// Everything wrong with this state; empty if it is valid.
    pub fn violations(&self) -> Vec<Violation> {
        let mut found = Vec::new();
        let mut live = HashSet::new();
        for entry in self.entries() {
            if entry.status != Status::Replaced && !live.insert(&entry.urn) {
                found.push(Violation::Duplicate(entry.urn.clone()));
            }
            self.check_edges(entry, &mut found);
            check_object(entry, &mut found);
        }
        if found.is_empty() {
            let ordered: HashSet<EntryId> =
                self.in_dependency_order().iter().map(|entry| entry.id).collect();
            let stuck = self.entries().filter(|entry| !ordered.contains(&entry.id));
            found.extend(stuck.map(|entry| Violation::Cycle(entry.urn.clone())));
        }
        let ids = self.entries().map(|entry| entry.id).chain(self.intents().keys().copied());
        found.extend(
            ids.filter(|id| id.0 >= self.header().next_entry).map(Violation::BeyondCounter),
        );

        let about_entries = self
            .intents()
            .iter()
            .filter(|(_, it)| it.operation != Operation::Create || it.draft.is_none());
        let named = about_entries.map(|(id, _)| id).chain(self.pending().keys());
        found
            .extend(named.filter(|id| self.entry(**id).is_none()).map(|id| Violation::Orphan(*id)));
        found
    }

    fn check_edges(&self, entry: &Entry, found: &mut Vec<Violation>) {
        let urn = || entry.urn.clone();
        let missing = |id: EntryId| self.entry(id).is_none();
        let dangling = entry.edges.iter().filter(|(_, id)| missing(*id));
        found.extend(dangling.map(|(kind, id)| Violation::DanglingEdge(urn(), kind, id)));
        found.extend(
            entry
                .link_sources()
                .filter(|id| missing(*id))
                .map(|id| Violation::DanglingLink(urn(), id)),
        );

        let provider = entry.edges.provider.and_then(|id| self.entry(id));
        if entry.owns_object() && !provider.is_some_and(|provider| provider.kind == Kind::Provider)
        {
            found.push(Violation::NoProvider(urn()));
        }
    }
}

fn check_object(entry: &Entry, found: &mut Vec<Violation>) {
    let object = &entry.object;
    if (entry.owns_object() || entry.kind == Kind::Provider) && object.id.is_none() {
        found.push(Violation::NoId(entry.urn.clone()));
    }
    if object.inputs.values().chain(object.outputs.values()).any(Value::has_unknown) {
        found.push(Violation::Unknown(entry.urn.clone()));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Change, Header, Object};

    fn component(id: u64, name: &str, parent: Option<u64>) -> Entry {
        let urn = Urn::new("dev", "shop", None, "my:index:Group", name).unwrap();
        let mut entry = Entry::new(EntryId(id), urn, Kind::Component, Object::default());
        entry.edges.parent = parent.map(EntryId);
        entry
    }

    fn violations(entries: impl IntoIterator<Item = Entry>) -> Vec<Violation> {
        let mut state = State::default();
        state.apply(Change::Header(Header { next_entry: 10, ..Header::default() }));
        entries
            .into_iter()
            .for_each(|entry| state.apply(Change::Entry(entry.id, Some(Arc::new(entry)))));
        state.violations()
    }

    #[test]
    fn a_urn_may_have_old_halves_but_one_live_entry() {
        let old = Entry { status: Status::Replaced, ..component(1, "a", None) };
        assert_eq!(violations([old, component(2, "a", None)]), []);
        assert!(matches!(
            violations([component(1, "a", None), component(2, "a", None)])[..],
            [Violation::Duplicate(_)]
        ));
    }

    #[test]
    fn edges_neither_dangle_nor_loop() {
        assert!(matches!(
            violations([component(1, "a", Some(2))])[..],
            [Violation::DanglingEdge(..)]
        ));
        let ring = [component(1, "a", Some(2)), component(2, "b", Some(1))];
        assert!(matches!(violations(ring)[..], [Violation::Cycle(_), Violation::Cycle(_)]));
    }

    #[test]
    fn an_object_needs_an_id_and_a_provider() {
        let entry = Entry { kind: Kind::Managed, ..component(1, "a", None) };
        assert!(matches!(violations([entry])[..], [Violation::NoProvider(_), Violation::NoId(_)]));
    }
}
