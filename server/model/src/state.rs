use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::{Entry, EntryId, Properties, StackName, Status, Urn};

/// A stack's state. It changes only through [`Change`]s, so a store that keeps each change's
/// record, and applies them in any order to [`State::default`], gets the same state back.
#[derive(Clone, Debug, Default)]
pub struct State {
    header: Header,
    outputs: Properties,
    entries: BTreeMap<EntryId, Arc<Entry>>,
    intents: BTreeMap<EntryId, Intent>,
    pending: BTreeMap<EntryId, Pending>,
    generations: HashMap<Urn, u32>,
    current: HashMap<Urn, EntryId>,
    old_halves: BTreeSet<(Urn, EntryId)>,
    /// Pairs of an entry and one with an edge to it.
    dependents: BTreeSet<(EntryId, EntryId)>,
    /// Pairs of an entry and one with a link to it.
    holders: BTreeSet<(EntryId, EntryId)>,
    joins: BTreeSet<EntryId>,
    vacant: BTreeSet<EntryId>,
}

/// What a stack has one of. Every commit ends with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Random, fixed when the stack is made, and secret. Seeds and plan digests derive from it.
    pub salt: [u8; 32],
    /// Counts commits.
    pub version: u64,
    /// No entry or intent has ever had this id or a higher one.
    pub next_entry: u64,
    /// The version at which a run last ended with nothing left to delete.
    pub settled_at: u64,
    /// Types with a delete that may have taken a newer object with it, which must be read back.
    pub read_back: BTreeSet<String>,
    /// Set if the stack was imported from a Terraform state file.
    pub terraform: Option<Arc<TerraformOrigin>>,
    /// Set while the stack is one end of a move or rename that is unfinished.
    pub transfer: Option<Arc<Transfer>>,
    /// The version that each provider last ran as, by [`version_key`](crate::version_key).
    pub providers: BTreeMap<String, String>,
    /// By package, who published it, for providers whose settings do not say.
    pub publishers: BTreeMap<String, String>,
    /// What the stack was called before each rename, as `PROJECT/STACK`.
    pub former_names: BTreeSet<String>,
}

/// A command that changes two stacks.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub from: StackName,
    pub to: StackName,
    /// As the user named them. Empty if the whole stack is renamed.
    pub resources: Vec<String>,
}

/// What it takes to run a stack as Terraform did, and to give its state back.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TerraformOrigin {
    pub workspace: String,
    pub lineage: String,
    pub serial: u64,
    pub terraform_version: String,
    /// Of its providers, each with the host that the file gave it.
    pub sources: Vec<String>,
    /// The stack's version just after the import.
    pub imported_at: u64,
}

/// A provider call that was about to start. One that a later run finds is in doubt.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub operation: Operation,
    /// For a create, the entry as it will be but for its id and outputs. Its edges may dangle.
    pub draft: Option<Arc<Entry>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// Why an entry is listed for deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    /// The program dropped it. Declaring it again takes it off the queue.
    Queued,
    /// Someone marked it. The next run deletes it before any create, declared or not.
    Marked,
}

/// Sets one record of a state, or with `None` removes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Header(Header),
    Outputs(Properties),
    Entry(EntryId, Option<Arc<Entry>>),
    Intent(EntryId, Option<Intent>),
    Pending(EntryId, Option<Pending>),
    /// How many objects have come to exist under a URN, which selects the seed of the next.
    Generation(Urn, u32),
}

impl State {
    pub fn new(salt: [u8; 32]) -> Self {
        Self { header: Header { salt, ..Header::default() }, ..Self::default() }
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Header(header) => self.header = header,
            Change::Outputs(outputs) => self.outputs = outputs,
            Change::Entry(id, entry) => self.set_entry(id, entry),
            Change::Intent(id, intent) => drop(set(&mut self.intents, id, intent)),
            Change::Pending(id, pending) => _ = set(&mut self.pending, id, pending),
            Change::Generation(urn, generation) => _ = self.generations.insert(urn, generation),
        }
    }

    fn set_entry(&mut self, id: EntryId, entry: Option<Arc<Entry>>) {
        if let Some(old) = set(&mut self.entries, id, entry.clone()) {
            if self.current.get(&old.urn) == Some(&id) {
                self.current.remove(&old.urn);
            }
            self.old_halves.remove(&(old.urn.clone(), id));
            old.edges.targets().for_each(|target| _ = self.dependents.remove(&(target, id)));
            old.link_sources().for_each(|source| _ = self.holders.remove(&(source, id)));
            self.joins.remove(&id);
            self.vacant.remove(&id);
        }
        if let Some(new) = entry {
            if new.status == Status::Replaced {
                self.old_halves.insert((new.urn.clone(), id));
            } else {
                self.current.insert(new.urn.clone(), id);
            }
            self.dependents.extend(new.edges.targets().map(|target| (target, id)));
            self.holders.extend(new.link_sources().map(|source| (source, id)));
            self.joins.extend(new.is_join().then_some(id));
            self.vacant.extend((new.status == Status::Vacant).then_some(id));
        }
    }

    /// The changes that build this state from nothing.
    pub fn records(&self) -> impl Iterator<Item = Change> + '_ {
        (self.entries.iter().map(|(id, entry)| Change::Entry(*id, Some(entry.clone()))))
            .chain(
                self.intents.iter().map(|(id, intent)| Change::Intent(*id, Some(intent.clone()))),
            )
            .chain(self.pending.iter().map(|(id, pending)| Change::Pending(*id, Some(*pending))))
            .chain(
                self.generations.iter().map(|(urn, count)| Change::Generation(urn.clone(), *count)),
            )
            .chain([Change::Outputs(self.outputs.clone()), Change::Header(self.header.clone())])
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn outputs(&self) -> &Properties {
        &self.outputs
    }

    pub fn entry(&self, id: EntryId) -> Option<&Arc<Entry>> {
        self.entries.get(&id)
    }

    /// Every entry, oldest first.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    /// The entry that holds a URN now: any but the old half of a replacement.
    pub fn current(&self, urn: &Urn) -> Option<&Arc<Entry>> {
        self.entry(*self.current.get(urn)?)
    }

    /// The entries that held a URN until they were replaced.
    pub fn old_halves(&self, urn: &Urn) -> impl Iterator<Item = EntryId> + '_ {
        let range = (urn.clone(), EntryId(0))..=(urn.clone(), EntryId(u64::MAX));
        self.old_halves.range(range).map(|(_, id)| *id)
    }

    /// The entries with an edge of any kind to `id`, or to a join that has one.
    pub fn dependents(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        self.direct_dependents(id).flat_map(|dependent| {
            let join = self.is_join(dependent).then_some(dependent);
            let users = join.into_iter().flat_map(|join| self.direct_dependents(join));
            join.is_none().then_some(dependent).into_iter().chain(users)
        })
    }

    /// The entries with an edge of their own to `id`. They may be joins.
    pub fn direct_dependents(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        self.dependents.range(pairs_from(id)).map(|pair| pair.1)
    }

    /// The same, but beginning half-way between the oldest and the newest.
    pub fn direct_dependents_from_middle(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        let mut ids = self.dependents.range(pairs_from(id)).map(|pair| pair.1.0);
        let first = ids.next().unwrap_or(0);
        let middle = (id, EntryId(first.midpoint(ids.next_back().unwrap_or(first))));
        let (start, end) = pairs_from(id).into_inner();
        self.dependents
            .range(middle..=end)
            .chain(self.dependents.range(start..middle))
            .map(|it| it.1)
    }

    pub fn joins(&self) -> &BTreeSet<EntryId> {
        &self.joins
    }

    pub fn is_join(&self, id: EntryId) -> bool {
        self.joins.contains(&id)
    }

    /// What an edge to `id` stands for, sorted: a join's members, or else just that entry.
    pub fn behind<'a>(&'a self, id: &'a EntryId) -> &'a [EntryId] {
        match self.joins.get(id).and_then(|id| self.entry(*id)) {
            Some(join) => &join.edges.dependencies,
            None => std::slice::from_ref(id),
        }
    }

    /// The vacant entries among what an edge to `id` stands for.
    pub fn vacant_behind<'a>(&'a self, id: &'a EntryId) -> impl Iterator<Item = EntryId> + 'a {
        let members = self.behind(id);
        let span = members.first().zip(members.last()).map(|(first, last)| *first..=*last);
        let vacant = span.into_iter().flat_map(|span| self.vacant.range(span)).copied();
        vacant.filter(|it| members.binary_search(it).is_ok())
    }

    /// The entries with a link to `id`.
    pub fn holders(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        self.holders.range(pairs_from(id)).map(|pair| pair.1)
    }

    pub fn intents(&self) -> &BTreeMap<EntryId, Intent> {
        &self.intents
    }

    /// The entries that creates in doubt would have made.
    pub fn drafts(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.intents.values().filter_map(|intent| intent.draft.as_ref())
    }

    /// Those of them that are not to fill a vacant entry.
    pub fn new_drafts(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.drafts().filter(|draft| !self.entries.contains_key(&draft.id))
    }

    pub fn pending(&self) -> &BTreeMap<EntryId, Pending> {
        &self.pending
    }

    pub fn generation(&self, urn: &Urn) -> u32 {
        self.generations.get(urn).copied().unwrap_or(0)
    }

    /// Every entry after all that it has an edge to. One on or behind a cycle or a dangling edge
    /// is left out; a valid state has none.
    pub fn in_dependency_order(&self) -> Vec<&Arc<Entry>> {
        let mut unplaced: HashMap<EntryId, usize> = HashMap::new();
        for (_, dependent) in &self.dependents {
            *unplaced.entry(*dependent).or_default() += 1;
        }
        let mut ready: BTreeSet<EntryId> =
            self.entries.keys().filter(|id| !unplaced.contains_key(id)).copied().collect();
        let mut order = Vec::with_capacity(self.entries.len());
        while let Some(id) = ready.pop_first() {
            order.extend(self.entry(id));
            for dependent in self.direct_dependents(id) {
                let count = unplaced.entry(dependent).or_insert(1);
                *count -= 1;
                if *count == 0 {
                    ready.insert(dependent);
                }
            }
        }
        order
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (&self.header, &self.outputs, &self.entries)
            == (&other.header, &other.outputs, &other.entries)
            && (&self.intents, &self.pending, &self.generations)
                == (&other.intents, &other.pending, &other.generations)
    }
}

fn set<T>(records: &mut BTreeMap<EntryId, T>, id: EntryId, record: Option<T>) -> Option<T> {
    match record {
        Some(record) => records.insert(id, record),
        None => records.remove(&id),
    }
}

fn pairs_from(id: EntryId) -> RangeInclusive<(EntryId, EntryId)> {
    (id, EntryId(0))..=(id, EntryId(u64::MAX))
}
