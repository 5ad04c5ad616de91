//! Entries that go to another stack: all of them in a rename, or some in a move.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use resmon_model::conventions::IMPORTED_SETTING;
use resmon_model::{
    Change, EdgeKind, Entry, EntryId, Intent, Kind, Properties, ROOT_TYPE, StackName, State,
    Status, Transfer, Urn, Value, version_key,
};
use resmon_problem::{EditProblem, MoveNotice};
use semver::Version;

use crate::edit::{self, Refusal};
use crate::journal::Journal;

/// The commit that marks a stack as one end of a transfer, or with `None` takes the mark off.
pub fn mark(state: &State, transfer: Option<&Transfer>) -> Change {
    let mut header = state.header().clone();
    (header.transfer, header.version) = (transfer.cloned().map(Arc::new), header.version + 1);
    Change::Header(header)
}

/// The same state with the URNs of `stack`.
pub fn renamed(state: State, stack: &StackName) -> State {
    let first = state.records().find_map(|record| match record {
        Change::Entry(_, Some(entry)) => Some(entry.urn.clone()),
        Change::Intent(_, Some(intent)) => Some(intent.draft?.urn.clone()),
        Change::Generation(urn, _) => Some(urn),
        _ => None,
    });
    let home = |urn: &Urn| format!("{}/{}", urn.project(), urn.stack());
    let Some(old) = first.as_ref().map(home).filter(|old| *old != stack.to_string()) else {
        return state;
    };
    let rename = |urn: &Urn| match (home(urn) == old, urn.is_root()) {
        (false, _) => None,
        (true, false) => stack.address(urn.address()).ok(),
        (true, true) => stack.urn(None, ROOT_TYPE, &stack.to_string().replace('/', "-")).ok(),
    };
    let entry = |entry: Arc<Entry>| Arc::new(with_urns(&entry, &rename));
    let mut new = State::default();
    for record in state.records() {
        new.apply(match record {
            Change::Entry(id, it) => Change::Entry(id, it.map(entry)),
            Change::Intent(id, Some(it)) => {
                Change::Intent(id, Some(Intent { draft: it.draft.map(entry), ..it }))
            }
            Change::Generation(urn, count) => {
                Change::Generation(rename(&urn).unwrap_or(urn), count)
            }
            Change::Outputs(mut outputs) => {
                redirect_all(&mut outputs, &rename);
                Change::Outputs(outputs)
            }
            other => other,
        });
    }
    new
}

/// A retry takes its seed from the URN, and would no longer find what the first try has made.
pub fn check_rename(state: &State) -> Result<(), Refusal> {
    state.drafts().next().map_or(Ok(()), |it| Err(EditProblem::InDoubt(it.urn.clone()).into()))
}

/// What a move takes out of a stack.
pub struct Cargo {
    source: Journal,
    transfer: Transfer,
    /// The resources that were named and their children, each after what it depends on.
    moving: Vec<Arc<Entry>>,
    ids: BTreeSet<EntryId>,
}

/// The commit that gives a cargo to its destination, which stays marked.
pub struct Arrival {
    pub changes: Vec<Change>,
    pub urns: Vec<Urn>,
    pub notices: Vec<MoveNotice>,
}

impl Cargo {
    pub fn choose(source: State, transfer: &Transfer) -> Result<Self, Refusal> {
        let (source, mut roots) = (Journal::new(source), Vec::new());
        for resource in &transfer.resources {
            for urn in edit::resources_named(&source, resource)? {
                if urn.is_root() || urn.is_provider() {
                    return Err(EditProblem::NotMovable(urn).into());
                }
                let entry = source.current(&urn).ok_or(EditProblem::Unsettled(urn.clone()))?;
                roots.push(entry.id);
            }
        }
        let mut ids = BTreeSet::from_iter(source.with_descendants(roots));
        let serves_others = |id: &EntryId, ids: &BTreeSet<EntryId>| {
            source.reached_by(*id).any(|user| !ids.contains(&user.id))
        };
        ids = ids.iter().copied().filter(|id| !serves_others(id, &ids)).collect();
        let ordered = source.in_dependency_order().into_iter();
        let moving = Vec::from_iter(ordered.filter(|entry| ids.contains(&entry.id)).cloned());
        moving.iter().try_for_each(|entry| check_settled(&source, entry))?;
        Ok(Self { source, transfer: transfer.clone(), moving, ids })
    }

    pub fn arrive(&self, destination: State) -> Result<Arrival, Refusal> {
        let root = destination.entries().find(|it| it.urn.is_root()).map(|it| it.id);
        let mut landing = Landing {
            cargo: self,
            root,
            journal: Journal::new(destination),
            ids: HashMap::new(),
            urns: HashMap::new(),
            taken: BTreeSet::new(),
            notices: self.cut_edges(),
        };
        // Links may point forwards, so each entry has its id and URN before any is put.
        for entry in &self.moving {
            landing.make_room(entry)?;
        }
        self.moving.iter().for_each(|entry| landing.put(entry));
        let Landing { mut journal, urns, notices, .. } = landing;
        journal.header.transfer = Some(Arc::new(self.transfer.clone()));
        let urns = self.moving.iter().filter_map(|entry| urns.get(&entry.urn).cloned()).collect();
        Ok(Arrival { changes: journal.take_changes(), urns, notices })
    }

    /// The commit that takes it out of the source, with the mark.
    pub fn leave(mut self) -> (Vec<Change>, Vec<Urn>) {
        self.moving.iter().rev().for_each(|entry| self.source.remove(entry.id));
        self.source.remove_idle_joins();
        self.source.header.transfer = None;
        (self.source.take_changes(), self.moving.iter().map(|entry| entry.urn.clone()).collect())
    }

    /// Neither stack will order its deletes by an edge between the two.
    fn cut_edges(&self) -> Vec<MoveNotice> {
        let mut cut = BTreeSet::new();
        for entry in self.source.entries().filter(|entry| !entry.is_join()) {
            let kinds = [EdgeKind::Provider, EdgeKind::Parent];
            let edges = entry.edges.iter().filter(|(kind, _)| !kinds.contains(kind));
            for target in edges.map(|(_, id)| id).chain(entry.link_sources()) {
                let is_across =
                    |id: &&EntryId| self.ids.contains(id) != self.ids.contains(&entry.id);
                let used = self.source.behind(&target).iter().find(is_across);
                cut.extend(self.source.urns(used).map(|used| (entry.urn.clone(), used.clone())));
            }
        }
        Vec::from_iter((!cut.is_empty()).then(|| MoveNotice::EdgesCut(cut.into_iter().collect())))
    }
}

/// Only a resource with no work left on it moves.
fn check_settled(state: &State, entry: &Entry) -> Result<(), EditProblem> {
    let is_related =
        |draft: &Arc<Entry>| draft.urn == entry.urn || draft.edges.parent == Some(entry.id);
    let is_unsettled = entry.status != Status::Live
        || entry.before_delete.is_some()
        || state.intents().contains_key(&entry.id)
        || state.pending().contains_key(&entry.id)
        || state.old_halves(&entry.urn).next().is_some()
        || state.drafts().any(is_related);
    let provider = entry.edges.provider.and_then(|id| state.entry(id));
    if is_unsettled || provider.is_some_and(|it| it.status != Status::Live) {
        return Err(EditProblem::Unsettled(entry.urn.clone()));
    }
    // It would take the settings of the other stack, whichever place those lead to.
    if provider.is_some_and(|it| it.object.inputs.contains_key(IMPORTED_SETTING)) {
        return Err(EditProblem::PlaceNotKnown(entry.urn.clone()));
    }
    Ok(())
}

/// A cargo on its way into the destination.
struct Landing<'a> {
    cargo: &'a Cargo,
    journal: Journal,
    /// From the source's to the destination's.
    ids: HashMap<EntryId, EntryId>,
    urns: HashMap<Urn, Urn>,
    /// The values of `urns`.
    taken: BTreeSet<Urn>,
    root: Option<EntryId>,
    notices: Vec<MoveNotice>,
}

impl Landing<'_> {
    fn make_room(&mut self, entry: &Entry) -> Result<(), EditProblem> {
        let urn = self.urn_for(entry, entry.urn.name());
        if self.is_taken(&urn) {
            return Err(EditProblem::TakenThere(urn));
        }
        self.ids.insert(entry.id, self.journal.allocate());
        self.taken.insert(urn.clone());
        self.urns.insert(entry.urn.clone(), urn);
        Ok(())
    }

    fn put(&mut self, old: &Entry) {
        let source = &self.cargo.source;
        let mut entry = with_urns(old, &|urn| self.urns.get(urn).cloned());
        let lists = entry.edges.properties.values_mut().chain([&mut entry.edges.dependencies]);
        for list in lists {
            *list = list.iter().flat_map(|id| source.behind(id)).copied().collect();
        }
        let provider = source.provider_of(old).map(|provider| self.provider_for(provider));
        let moved =
            |id: &EntryId| self.ids.get(id).copied().filter(|_| self.cargo.ids.contains(id));
        entry.edges.retarget(|kind, id| match kind {
            EdgeKind::Provider => provider,
            EdgeKind::Parent => moved(&id).or(self.root),
            _ => moved(&id),
        });
        for link in &mut entry.links {
            let sources = Vec::from_iter(link.sources.iter().filter_map(moved));
            if sources.len() < link.sources.len() {
                link.reads.clear();
            }
            link.sources = sources;
        }
        entry.renewed_leaders = entry.renewed_leaders.iter().filter_map(moved).collect();
        (entry.id, entry.born) = (self.ids[&old.id], 0);
        entry.options.newcomer = entry.owns_object();
        let generation = source.generation(&old.urn).max(self.journal.generation(&entry.urn));
        self.journal.record(Change::Generation(entry.urn.clone(), generation));
        self.journal.record(Change::Entry(entry.id, Some(Arc::new(entry))));
    }

    /// An object keeps the settings that it was made with, so it is never looked for elsewhere.
    fn provider_for(&mut self, provider: &Entry) -> EntryId {
        let key = version_key(&provider.urn, &provider.object.inputs);
        if let Some(version) = self.cargo.source.header.providers.get(&key) {
            // The later of the two has written something that the earlier may misread.
            let there = self.journal.header.providers.entry(key).or_default();
            if Version::parse(version).ok() >= Version::parse(there).ok() {
                there.clone_from(version);
            }
        }
        let package = provider.urn.package();
        if let Some(publisher) = self.cargo.source.header.publishers.get(package) {
            self.journal.header.publishers.entry(package.into()).or_insert(publisher.clone());
        }
        if let Some(id) = self.ids.get(&provider.id) {
            return *id;
        }
        let (own, from) = (provider.urn.name(), self.cargo.transfer.from.stack());
        let (mut urn, mut number) = (self.urn_for(provider, own), 0);
        let id = loop {
            match self.journal.current(&urn) {
                Some(there) if plain(&there.object.inputs) == plain(&provider.object.inputs) => {
                    break there.id;
                }
                _ if self.is_taken(&urn) => number += 1,
                _ => break self.copy_provider(provider, &urn),
            }
            urn = self.urn_for(provider, &format!("{from}-{number}-{own}"));
        };
        if number > 0 {
            self.notices.push(MoveNotice::OtherSettings(urn));
        }
        self.ids.insert(provider.id, id);
        id
    }

    fn copy_provider(&mut self, provider: &Entry, urn: &Urn) -> EntryId {
        let id = self.journal.allocate();
        let copy = Entry::new(id, urn.clone(), Kind::Provider, (*provider.object).clone());
        self.journal.put(Entry { config_keys: provider.config_keys.clone(), ..copy });
        id
    }

    /// Under its parent if that moves too, and otherwise at the top.
    fn urn_for(&self, entry: &Entry, name: &str) -> Urn {
        let parent = self.cargo.source.urns(&entry.edges.parent).find_map(|it| self.urns.get(it));
        let urn = self.cargo.transfer.to.urn(parent, entry.urn.type_token(), name);
        urn.unwrap_or_else(|_| entry.urn.clone())
    }

    fn is_taken(&self, urn: &Urn) -> bool {
        self.journal.current(urn).is_some()
            || self.journal.old_halves(urn).next().is_some()
            || self.journal.drafts().any(|draft| draft.urn == *urn)
            || self.taken.contains(urn)
    }
}

fn plain(settings: &Properties) -> BTreeMap<&String, Value> {
    settings.iter().map(|(name, value)| (name, value.without_secrets())).collect()
}

/// `new` gives `None` for a URN that stays as it is.
fn with_urns(entry: &Entry, new: &dyn Fn(&Urn) -> Option<Urn>) -> Entry {
    let mut entry = entry.clone();
    let reads = entry.links.iter_mut().flat_map(|link| &mut link.reads);
    for urn in reads.chain([&mut entry.urn]) {
        *urn = new(urn).unwrap_or_else(|| urn.clone());
    }
    for link in &mut entry.links {
        redirect(&mut link.value, new);
    }
    let object = Arc::make_mut(&mut entry.object);
    redirect_all(&mut object.inputs, new);
    redirect_all(&mut object.outputs, new);
    entry
}

fn redirect_all(values: &mut Properties, new: &dyn Fn(&Urn) -> Option<Urn>) {
    let has_reference = |value: &Value| value.any(&mut |it| matches!(it, Value::Resource(_)));
    // Most have none, and go on sharing their memory.
    if values.values().any(has_reference) {
        values.values_mut().for_each(|value| redirect(value, new));
    }
}

fn redirect(value: &mut Value, new: &dyn Fn(&Urn) -> Option<Urn>) {
    match value {
        Value::Resource(it) => it.urn = new(&it.urn).unwrap_or_else(|| it.urn.clone()),
        Value::List(items) => items.iter_mut().for_each(|item| redirect(item, new)),
        Value::Map(map) => redirect_all(map, new),
        Value::Secret(inner) => redirect(inner, new),
        _ => {}
    }
}
