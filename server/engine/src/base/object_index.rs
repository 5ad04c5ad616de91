//! Finds the entries that may stand for the same object as another: by id, or by a rare value.
//!
//! Each index is built when a delete first needs it, and may list entries that have gone since.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use resmon_model::conventions::lacks_inputs;
use resmon_model::{Entry, EntryId, Kind, State, Status};

/// A value that more entries than this share, such as a region, does not say which object it is.
const MOST_SHARING: usize = 8;

#[derive(Default)]
pub struct ObjectIndex {
    by_id: Option<HashMap<String, Vec<EntryId>>>,
    by_type: HashMap<String, TypeIndex>,
}

#[derive(Default)]
pub struct TypeIndex {
    by_value: HashMap<u64, Vec<EntryId>>,
    /// Made while something of the type may have been leaving, and not yet read for that.
    pub recent: Vec<EntryId>,
}

impl ObjectIndex {
    pub fn add(&mut self, entry: &Entry, is_new: bool) {
        if let Some(index) = self.by_type.get_mut(entry.urn.type_token()) {
            index.add(entry, is_new);
        }
        if let (Some(index), Some(id)) = (&mut self.by_id, &entry.object.id) {
            index.entry(id.clone()).or_default().push(entry.id);
        }
    }

    /// The entries with this one's id. An id that everything has leads nowhere, so it gives none.
    pub fn sharing_id(&mut self, state: &State, entry: &Entry) -> Vec<EntryId> {
        let index = self.by_id.get_or_insert_with(|| {
            let mut index: HashMap<String, Vec<EntryId>> = HashMap::new();
            for entry in state.entries() {
                if let Some(id) = &entry.object.id {
                    index.entry(id.clone()).or_default().push(entry.id);
                }
            }
            index
        });
        // With no inputs, only its rarity can show that an id is more than that.
        let tells = |sharers| {
            entry.object.has_telling_id() || lacks_inputs(entry) && sharers <= MOST_SHARING
        };
        match entry.object.id.as_ref().and_then(|id| index.get(id)) {
            Some(sharing) if sharing.len() > 1 && tells(sharing.len()) => sharing.clone(),
            _ => Vec::new(),
        }
    }

    /// Empty until [`Self::sharing_id`] has been asked.
    pub fn with_id(&self, id: &str) -> &[EntryId] {
        self.by_id.as_ref().and_then(|index| index.get(id)).map_or(&[], Vec::as_slice)
    }

    pub fn of_type(
        &mut self,
        state: &State,
        type_token: &str,
        is_leaving: impl Fn(EntryId) -> bool,
    ) -> &mut TypeIndex {
        self.by_type.entry(type_token.into()).or_insert_with(|| {
            let mut index = TypeIndex::default();
            for entry in state.entries().filter(|it| it.urn.type_token() == type_token) {
                if entry.status == Status::Live && !is_leaving(entry.id) {
                    index.add(entry, entry.born > state.header().settled_at);
                }
            }
            index
        })
    }
}

impl TypeIndex {
    fn add(&mut self, entry: &Entry, recent: bool) {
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

    /// Those that share a rare value with `entry`, such as a name or a path.
    pub fn similar_to(&self, entry: &Entry) -> Vec<EntryId> {
        let groups = keys(entry).into_iter().filter_map(|key| self.by_value.get(&key));
        let rare = groups.filter(|sharing| sharing.len() <= MOST_SHARING);
        let mut similar: Vec<_> = rare.flatten().copied().filter(|id| *id != entry.id).collect();
        similar.sort_unstable();
        similar.dedup();
        similar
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
