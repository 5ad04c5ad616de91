//! A state, with the changes to it that have yet to be committed.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use resmon_model::{
    Change, EdgeKind, Entry, EntryId, Header, Intent, Kind, Link, Object, Operation, Pending,
    State, Status, Urn, UrnIndex, UrnPattern,
};

/// So many searches by pattern cost less than an index for them.
const UNINDEXED_SEARCHES: usize = 16;

/// Each method leaves the state valid, so a commit may fall between any two.
pub struct Journal {
    state: State,
    /// Ahead of the state's own until the changes are taken.
    pub header: Header,
    changes: Vec<Change>,
    /// It has had a change that is more than a note of how an object stands.
    pub needs_consent: bool,
    /// The joins that entries may be about to get an edge to.
    wanted_joins: HashSet<EntryId>,
    searches: Cell<usize>,
    names: OnceCell<UrnIndex>,
}

impl Deref for Journal {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Journal {
    pub fn new(state: State) -> Self {
        let (changes, needs_consent, wanted_joins, searches, names) = Default::default();
        Self {
            header: state.header().clone(),
            state,
            changes,
            needs_consent,
            wanted_joins,
            searches,
            names,
        }
    }

    pub fn into_state(self) -> State {
        self.state
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        if !self.changes.is_empty() || self.header != *self.state.header() {
            self.header.version += 1;
            self.note(Change::Header(self.header.clone()));
        }
        std::mem::take(&mut self.changes)
    }

    /// The version that the changes being made now will have.
    pub fn next_version(&self) -> u64 {
        self.header.version + 1
    }

    pub fn record(&mut self, change: Change) {
        self.needs_consent = true;
        self.note(change);
    }

    fn note(&mut self, change: Change) {
        if let (Some(names), Change::Entry(id, Some(entry))) = (self.names.get_mut(), &change)
            && self.state.entry(*id).is_none_or(|old| old.urn != entry.urn)
        {
            names.add(entry);
        }
        self.state.apply(change.clone());
        self.changes.push(change);
    }

    pub fn allocate(&mut self) -> EntryId {
        self.header.next_entry += 1;
        EntryId(self.header.next_entry - 1)
    }

    /// Writes nothing if the entry is already so. Edges and links to entries that have gone since
    /// it was made are left out.
    pub fn put(&mut self, mut entry: Entry) {
        let own = entry.id;
        let exists = |id: &EntryId| *id == own || self.entry(*id).is_some();
        if !entry.edges.targets().all(|target| exists(&target)) {
            entry.edges.retarget(|_, target| Some(target).filter(exists));
        }
        drop_sources(&mut entry.links, |source| !exists(&source));
        // A delete may have begun to put it at risk since it was made.
        let same_object = |old: &&Arc<Entry>| (old.status, old.born) == (entry.status, entry.born);
        let baseline = self.entry(entry.id).filter(same_object).and_then(|old| old.before_delete);
        entry.before_delete =
            if entry.status == Status::Live { baseline.or(entry.before_delete) } else { None };
        let old = self.entry(entry.id);
        if old.is_none_or(|old| **old != entry) {
            // New settings that matter are counted as a step, and the rest need no one's consent.
            self.needs_consent |= entry.kind != Kind::Provider || old.is_none();
            self.note(Change::Entry(entry.id, Some(Arc::new(entry))));
        }
    }

    pub fn edit(&mut self, id: EntryId, edit: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.entry(id).map(|entry| Entry::clone(entry)) {
            edit(&mut entry);
            self.put(entry);
        }
    }

    /// Records how an entry's object was found.
    pub fn observe(&mut self, id: EntryId, object: Object) {
        if let Some(entry) = self.entry(id).filter(|entry| *entry.object != object) {
            let entry = Entry { object: Arc::new(object), ..Entry::clone(entry) };
            self.note(Change::Entry(id, Some(Arc::new(entry))));
        }
    }

    pub fn clear_baseline(&mut self, id: EntryId) {
        if let Some(entry) = self.entry(id) {
            let entry = Entry { before_delete: None, ..Entry::clone(entry) };
            self.note(Change::Entry(id, Some(Arc::new(entry))));
        }
    }

    /// Adds an object that has come to exist. Whatever held its URN becomes an old half.
    pub fn put_new(&mut self, entry: Entry) {
        if let Some(old) = self.current(&entry.urn).map(|old| old.id).filter(|old| *old != entry.id)
        {
            self.edit(old, |old| old.status = Status::Replaced);
        }
        // A vacant entry is filled in place, which leaves its followers no old half to point at.
        for follower in self.followers(entry.id).collect::<Vec<_>>() {
            self.edit(follower, |follower| follower.renewed_leaders.push(entry.id));
        }
        self.advance_seed(&entry.urn);
        self.set_intent(entry.id, None);
        self.put(entry);
    }

    pub fn advance_seed(&mut self, urn: &Urn) {
        self.record(Change::Generation(urn.clone(), self.generation(urn).wrapping_add(1)));
    }

    pub fn set_intent(&mut self, id: EntryId, intent: Option<Intent>) {
        if self.intents().get(&id) != intent.as_ref() {
            self.record(Change::Intent(id, intent));
        }
    }

    pub fn set_pending(&mut self, id: EntryId, pending: Option<Pending>) {
        if self.pending().get(&id) != pending.as_ref() {
            self.record(Change::Pending(id, pending));
        }
    }

    /// Notes that an entry's object is gone, but keeps its place for a successor.
    pub fn vacate(&mut self, id: EntryId) {
        if self.entry(id).is_some_and(|entry| entry.status == Status::Replaced) {
            return self.remove(id);
        }
        self.clear_pending_work(id);
        for holder in self.holders(id).collect::<Vec<_>>() {
            self.edit(holder, |holder| {
                drop_sources(&mut holder.links, |source| source == id);
            });
        }
        self.edit(id, |entry| {
            entry.status = Status::Vacant;
            entry.links.clear();
        });
    }

    /// Drops an entry with every edge and link to it. Its children go to its parent.
    pub fn remove(&mut self, id: EntryId) {
        let Some(parent) = self.entry(id).map(|entry| entry.edges.parent) else { return };
        // A join that is of no more use is not worth editing for each of its members.
        let is_idle = |it: &EntryId| !self.wanted_joins.contains(it) && self.is_idle_join(*it);
        for join in self.direct_dependents(id).filter(is_idle).collect::<Vec<_>>() {
            self.note(Change::Entry(join, None));
        }
        for other in self
            .direct_dependents(id)
            .chain(self.holders(id))
            .filter(|other| *other != id)
            .collect::<Vec<_>>()
        {
            self.edit(other, |other| {
                other.edges.retarget(|kind, target| {
                    if target != id {
                        Some(target)
                    } else if kind == EdgeKind::Parent {
                        parent
                    } else {
                        None
                    }
                });
                drop_sources(&mut other.links, |source| source == id);
            });
        }
        self.clear_pending_work(id);
        self.record(Change::Entry(id, None));
    }

    /// The join of just these members of a component. A join is never given others, since its
    /// dependents may be dropped, and must still go before the members that they had.
    pub fn join(
        &mut self,
        component: &Urn,
        members: Vec<EntryId>,
        urn: impl Fn(&str) -> Urn,
    ) -> EntryId {
        let of_first = members.first().into_iter().flat_map(|it| self.direct_dependents(*it));
        let mut joins = of_first.filter(|id| self.is_join(*id));
        let existing = joins.find(|id| self.behind(id) == members);
        drop(joins);
        let id = existing.unwrap_or_else(|| {
            let id = self.allocate();
            let mut name = format!("{} {id}", component.address());
            // An import numbers the entries anew.
            while self.current(&urn(&name)).is_some() {
                name.push('+');
            }
            let mut join = Entry::new(id, urn(&name), Kind::Component, Object::default());
            join.edges.dependencies = members;
            self.put(join);
            id
        });
        self.wanted_joins.insert(id);
        id
    }

    fn is_idle_join(&self, id: EntryId) -> bool {
        self.is_join(id)
            && self.direct_dependents(id).next().is_none()
            && !self.drafts().any(|draft| draft.edges.dependencies.contains(&id))
    }

    /// For when no step is left that might use one.
    pub fn remove_idle_joins(&mut self) {
        let idle = self.joins().iter().copied().filter(|id| self.is_idle_join(*id));
        for join in idle.collect::<Vec<_>>() {
            self.note(Change::Entry(join, None));
        }
        self.wanted_joins.clear();
    }

    fn clear_pending_work(&mut self, id: EntryId) {
        self.set_pending(id, None);
        // A create in doubt is about some other object, which may still be out there.
        if self.intents().get(&id).is_some_and(|intent| intent.operation != Operation::Create) {
            self.set_intent(id, None);
        }
    }

    /// Oldest first.
    pub fn matching(&self, pattern: &UrnPattern) -> Vec<EntryId> {
        self.searches.set(self.searches.get() + 1);
        let names = (self.searches.get() > UNINDEXED_SEARCHES)
            .then(|| self.names.get_or_init(|| UrnIndex::new(self.entries().map(|it| &**it))));
        let matches = |entry: &&Arc<Entry>| pattern.matches(&entry.urn);
        let Some(candidates) = names.and_then(|names| names.candidates(pattern)) else {
            return self.entries().filter(matches).map(|it| it.id).collect();
        };
        let found = candidates.iter().filter_map(|id| self.entry(*id)).filter(matches);
        found.map(|it| it.id).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// `roots`, and whatever depends on them through entries that `follow` accepts.
    pub fn with_dependents(
        &self,
        roots: impl IntoIterator<Item = EntryId>,
        follow: impl Fn(&Entry) -> bool,
    ) -> Vec<EntryId> {
        let accepted = |id: &EntryId| self.entry(*id).is_some_and(|it| it.is_join() || follow(it));
        let mut found = closure(roots, |id| self.direct_dependents(id).filter(accepted).collect());
        found.retain(|id| !self.is_join(*id));
        found
    }

    /// `roots`, their children, and so on.
    pub fn with_descendants(&self, roots: impl IntoIterator<Item = EntryId>) -> Vec<EntryId> {
        closure(roots, |id| self.children(id).collect())
    }

    /// `roots`, what is deleted with them, and so on.
    fn with_deleted_with(&self, roots: impl IntoIterator<Item = EntryId>) -> Vec<EntryId> {
        let owner = |id: &EntryId| self.entry(*id)?.edges.deleted_with;
        closure(roots, |id| self.direct_dependents(id).filter(|it| owner(it) == Some(id)).collect())
    }

    /// `roots`, and whatever they depend on.
    pub fn with_dependencies(&self, roots: impl IntoIterator<Item = EntryId>) -> Vec<EntryId> {
        closure(roots, |id| self.entry(id).iter().flat_map(|entry| entry.edges.targets()).collect())
    }

    /// The live entries that are to be replaced whenever this one is.
    pub fn followers(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        self.direct_dependents(id).filter(move |other| {
            self.entry(*other).is_some_and(|it| {
                it.status == Status::Live
                    && (it.edges.deleted_with == Some(id) || it.edges.replace_with.contains(&id))
            })
        })
    }

    pub fn children(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        self.direct_dependents(id).filter(move |child| {
            self.entry(*child).is_some_and(|child| child.edges.parent == Some(id))
        })
    }

    pub fn urns<'a>(
        &'a self,
        ids: impl IntoIterator<Item = &'a EntryId>,
    ) -> impl Iterator<Item = &'a Urn> {
        ids.into_iter().filter_map(|id| Some(&self.entry(*id)?.urn))
    }

    /// What is deleted with an entry whose delete is in doubt, or was the last thing recorded.
    pub fn perhaps_deleted(&self) -> HashSet<EntryId> {
        let owners = self.entries().filter(|entry| {
            entry.status == Status::Vacant
                || self.intents().get(&entry.id).is_some_and(|it| it.operation == Operation::Delete)
        });
        self.with_deleted_with(owners.map(|entry| entry.id)).into_iter().collect()
    }

    /// The objects that exist, or may, in a provider's place.
    pub fn reached_by(&self, provider: EntryId) -> impl Iterator<Item = &Arc<Entry>> {
        let stored = self.direct_dependents(provider).filter_map(|id| self.entry(id));
        let objects = stored.filter(|entry| entry.owns_object()).chain(self.drafts());
        objects.filter(move |entry| entry.edges.provider == Some(provider))
    }

    pub fn provider_of(&self, entry: &Entry) -> Option<&Arc<Entry>> {
        self.entry(entry.edges.provider?)
    }

    pub fn is_marked(&self, id: EntryId) -> bool {
        self.pending().get(&id) == Some(&Pending::Marked)
    }
}

/// A link whose source has gone keeps its value, but no later step starts from it. It is still set
/// back before its other sources go.
fn drop_sources(links: &mut [Link], is_gone: impl Fn(EntryId) -> bool) {
    for link in links.iter_mut().filter(|link| link.sources.iter().any(|it| is_gone(*it))) {
        link.reads.clear();
        link.sources.retain(|source| !is_gone(*source));
    }
}

fn closure(
    roots: impl IntoIterator<Item = EntryId>,
    next: impl Fn(EntryId) -> Vec<EntryId>,
) -> Vec<EntryId> {
    let mut seen = HashSet::new();
    let mut found: Vec<EntryId> = roots.into_iter().filter(|id| seen.insert(*id)).collect();
    let mut visited = 0;
    while let Some(&id) = found.get(visited) {
        found.extend(next(id).into_iter().filter(|id| seen.insert(*id)));
        visited += 1;
    }
    found
}
