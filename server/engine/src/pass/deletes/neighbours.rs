//! The entries that may stand for the same object as one that is being deleted, whatever their ids.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use resmon_model::{Entry, EntryId, Kind};

/// A value that more entries than this share, such as a region, does not say which object it is.
const MOST_SHARING: usize = 8;

/// An index of the entries of one type. It may list stale ones.
#[derive(Default)]
pub(super) struct Neighbours {
    by_value: HashMap<u64, Vec<EntryId>>,
    /// Made while a leaver of the type may have been about, and not yet watched.
    pub recent: Vec<EntryId>,
}

impl Neighbours {
    pub fn add(&mut self, entry: &Entry, recent: bool) {
        for key in keys(entry) {
            let sharing = self.by_value.entry(key).or_default();
            if sharing.len() <= MOST_SHARING && !sharing.contains(&entry.id) {
                sharing.push(entry.id);
            }
        }
        if recent {
            self.recent.push(entry.id);
        }
    }

    /// Those that share a rare value with `leaver`, such as a name or a path.
    pub fn like(&self, leaver: &Entry) -> Vec<EntryId> {
        let groups = keys(leaver).into_iter().filter_map(|key| self.by_value.get(&key));
        let rare = groups.filter(|sharing| sharing.len() <= MOST_SHARING);
        let mut like: Vec<EntryId> =
            rare.flatten().copied().filter(|id| *id != leaver.id).collect();
        like.sort_unstable();
        like.dedup();
        like
    }
}

fn keys(entry: &Entry) -> Vec<u64> {
    let object = &entry.object;
    let values = if entry.kind == Kind::External { &object.outputs } else { &object.inputs };
    let texts: Vec<(&str, &str)> = (values.iter())
        .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
        .filter(|(_, text)| !text.is_empty())
        .collect();
    let mut keys = vec![hash(&texts)];
    for (name, text) in &texts {
        // Two spellings of a path end alike.
        let ending = text.rsplit('/').find(|part| !part.is_empty()).unwrap_or(text);
        keys.extend([hash(&(name, text)), hash(&(ending.to_lowercase(), name))]);
    }
    keys
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
