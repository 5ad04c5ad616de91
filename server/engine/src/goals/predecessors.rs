//! Which dropped entries a new resource is worth comparing with. Each comparison is a provider call,
//! so among many it is only those with which it has the most in common.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use resmon_model::{Entry, EntryId, Properties, Value};

use crate::evaluate::Names;

/// With up to this many pairs of a new resource and a dropped entry, every one is tried.
const FEW_PAIRS: usize = 4096;
/// A value that more entries than this share does not say which one is meant.
const FEW: usize = 8;

/// The dropped entries of one type.
pub struct Predecessors {
    entries: Vec<Arc<Entry>>,
    /// Both hold positions in `entries`, in order. They are empty if every pair is tried.
    by_trait: HashMap<u64, Vec<usize>>,
    by_name: HashMap<String, Vec<usize>>,
}

pub struct Candidates<'a> {
    pub entries: Vec<&'a Arc<Entry>>,
    /// Others are just as alike, so a match with one of these is not unique.
    pub is_sample: bool,
}

impl Predecessors {
    pub fn new(entries: Vec<Arc<Entry>>, new_resources: usize) -> Self {
        let mut this = Self { entries, by_trait: HashMap::new(), by_name: HashMap::new() };
        if this.entries.len() * new_resources > FEW_PAIRS {
            for (position, entry) in this.entries.iter().enumerate() {
                for key in traits(&entry.object.inputs, &entry.names, entry.edges.provider) {
                    this.by_trait.entry(key).or_default().push(position);
                }
                this.by_name.entry(entry.urn.name().into()).or_default().push(position);
            }
        }
        this
    }

    pub fn candidates(
        &self,
        name: &str,
        inputs: &Properties,
        names: &Names,
        provider: Option<EntryId>,
    ) -> Candidates<'_> {
        if self.by_name.is_empty() || self.entries.len() <= FEW {
            return Candidates { entries: self.entries.iter().collect(), is_sample: false };
        }
        // A value that no entry has may be a generated name, or one that its provider respells.
        let keys = traits(inputs, names, provider);
        let mut groups: Vec<_> = keys.iter().filter_map(|key| self.by_trait.get(key)).collect();
        groups.sort_by_key(|group| group.len());
        let mut found = match groups.first() {
            Some(rarest) if rarest.len() <= FEW => most_alike(&groups),
            Some(rarest) => {
                let has_all =
                    |it: &usize| groups.iter().all(|group| group.binary_search(it).is_ok());
                rarest.iter().copied().filter(has_all).take(FEW + 1).collect()
            }
            None => (0..=FEW).collect(),
        };
        let is_sample = found.len() > FEW;
        if is_sample {
            found.truncate(1);
        }
        found.extend(self.by_name.get(name).into_iter().flatten().take(FEW));
        found.sort_unstable();
        found.dedup();
        Candidates { entries: found.into_iter().map(|it| &self.entries[it]).collect(), is_sample }
    }
}

/// Those that are in the most of the small groups.
fn most_alike(groups: &[&Vec<usize>]) -> Vec<usize> {
    let mut shared = HashMap::<usize, usize>::new();
    for position in groups.iter().filter(|group| group.len() <= FEW).copied().flatten() {
        *shared.entry(*position).or_default() += 1;
    }
    let mut ranked: Vec<usize> = shared.keys().copied().collect();
    ranked.sort_by_key(|position| (Reverse(shared[position]), *position));
    ranked.truncate(FEW);
    ranked
}

/// Hashes of the provider, of each generated name's prefix, of each string, number and flag with the
/// keys that lead to it, and of all those together. Places in lists are left out, since a provider
/// may sort them.
fn traits(inputs: &Properties, names: &Names, provider: Option<EntryId>) -> Vec<u64> {
    let mut found: Vec<_> = names.keys().map(hash).chain([hash(provider)]).collect();
    let mut unseen: Vec<_> = inputs.iter().map(|(key, value)| (hash(key), value)).collect();
    while let Some((path, value)) = unseen.pop() {
        match value.revealed() {
            Value::List(items) => unseen.extend(items.iter().map(|item| (path, item))),
            Value::Map(map) => unseen.extend(map.iter().map(|(key, it)| (hash((path, key)), it))),
            Value::Bool(flag) => found.push(hash((path, flag))),
            Value::Resource(reference) => found.push(hash((path, reference.id.as_str()))),
            leaf => found.extend(leaf.leaf_text().map(|text| hash((path, text)))),
        }
    }
    found.sort_unstable();
    found.dedup();
    found.push(hash(&found));
    found
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
