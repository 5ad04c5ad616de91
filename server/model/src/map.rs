use std::ops::Index;
use std::sync::Arc;
use std::{fmt, iter, slice, vec};

use crate::intern;

/// A map in the order of its keys, which its clones share until one of them changes.
///
/// A resource's properties are handed on many times and seldom edited, and a stack holds all of
/// them at once. So this is one sorted array: build a large one with `collect`, since an `insert`
/// moves the entries after it.
#[derive(Clone)]
pub struct Map<T>(Option<Arc<Vec<Item<T>>>>);

/// Resources of one type have the same keys, so those are shared too.
type Item<T> = (Arc<String>, T);
type Iter<'a, T> = iter::Map<slice::Iter<'a, Item<T>>, fn(&Item<T>) -> (&String, &T)>;
type Column<'a, T, C> = iter::Map<slice::Iter<'a, Item<T>>, fn(&Item<T>) -> &C>;

impl<T> Map<T> {
    pub const fn new() -> Self {
        Self(None)
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.position(key).ok().map(|index| &self.entries()[index].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    pub fn iter(&self) -> Iter<'_, T> {
        self.entries().iter().map(|(key, value)| (&**key, value))
    }

    pub fn keys(&self) -> Column<'_, T, String> {
        self.entries().iter().map(|(key, _)| &**key)
    }

    pub fn values(&self) -> Column<'_, T, T> {
        self.entries().iter().map(|(_, value)| value)
    }

    fn entries(&self) -> &[Item<T>] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(other, _)| other.as_str().cmp(key))
    }
}

impl<T: Clone> Map<T> {
    pub fn get_mut(&mut self, key: &str) -> Option<&mut T> {
        let index = self.position(key).ok()?;
        Some(&mut self.unshared()[index].1)
    }

    pub fn get_or_insert(&mut self, key: &str, default: T) -> &mut T {
        let index = self.position(key).unwrap_or_else(|index| {
            self.insert_at(index, key.into(), default);
            index
        });
        &mut self.unshared()[index].1
    }

    pub fn insert(&mut self, key: String, value: T) -> Option<T> {
        match self.position(&key) {
            Ok(index) => return Some(std::mem::replace(&mut self.unshared()[index].1, value)),
            Err(index) => self.insert_at(index, key, value),
        }
        None
    }

    pub fn remove(&mut self, key: &str) -> Option<T> {
        let index = self.position(key).ok()?;
        Some(self.unshared().remove(index).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&String, &T) -> bool) {
        if let Some(entries) = &mut self.0 {
            Arc::make_mut(entries).retain(|(key, value)| keep(key, value));
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&String, &mut T)> {
        self.0.iter_mut().flat_map(Arc::make_mut).map(|(key, value)| (&**key, value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.iter_mut().map(|(_, value)| value)
    }

    fn insert_at(&mut self, index: usize, key: String, value: T) {
        let entries = self.unshared();
        // Many maps never get a second entry.
        if entries.is_empty() {
            entries.reserve_exact(1);
        }
        entries.insert(index, (intern(key), value));
    }

    fn unshared(&mut self) -> &mut Vec<Item<T>> {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: PartialEq> PartialEq for Map<T> {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.entries(), other.entries());
        std::ptr::eq(ours, theirs) || ours == theirs
    }
}

impl<T: fmt::Debug> fmt::Debug for Map<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<T> Index<&str> for Map<T> {
    type Output = T;

    fn index(&self, key: &str) -> &T {
        self.get(key).expect("the map has this key")
    }
}

/// Of two entries with one key, the later stands.
impl<T> FromIterator<(String, T)> for Map<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries.into_iter().map(|(key, it)| (intern(key), it)));
        if !entries.is_sorted_by(|one, next| one.0 < next.0) {
            entries.reverse();
            entries.sort_by(|one, other| one.0.cmp(&other.0));
            entries.dedup_by(|one, other| one.0 == other.0);
        }
        // Shrinking in place would give nothing back: an allocator keeps a block that is half full.
        if entries.capacity() > entries.len() {
            let mut exact = Vec::with_capacity(entries.len());
            exact.append(&mut entries);
            entries = exact;
        }
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }
}

impl<T: Clone> Extend<(String, T)> for Map<T> {
    fn extend<I: IntoIterator<Item = (String, T)>>(&mut self, entries: I) {
        *self = std::mem::take(self).into_iter().chain(entries).collect();
    }
}

impl<T, const N: usize> From<[(String, T); N]> for Map<T> {
    fn from(entries: [(String, T); N]) -> Self {
        Self::from_iter(entries)
    }
}

impl<T: Clone> IntoIterator for Map<T> {
    type Item = (String, T);
    type IntoIter = iter::Map<vec::IntoIter<Item<T>>, fn(Item<T>) -> (String, T)>;

    fn into_iter(self) -> Self::IntoIter {
        let entries = self.0.map(Arc::unwrap_or_clone).unwrap_or_default();
        entries.into_iter().map(|(key, value)| (Arc::unwrap_or_clone(key), value))
    }
}

impl<'a, T> IntoIterator for &'a Map<T> {
    type Item = (&'a String, &'a T);
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_acts_like_a_btree_map_and_leaves_its_clones_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ours, mut model) = (Map::new(), BTreeMap::new());
        for value in 0..5_000 {
            let (clone, before) = (ours.clone(), model.clone());
            let [key, other] = [(); 2].map(|()| random.usize(..12).to_string());
            match random.usize(..7) {
                0 => assert_eq!(ours.insert(key.clone(), value), model.insert(key, value)),
                1 => assert_eq!(ours.remove(&key), model.remove(&key)),
                2 => assert_eq!(ours.get_or_insert(&key, 0), model.entry(key).or_insert(0)),
                3 => {
                    let entries = [(key.clone(), 1), (other, 2), (key, value)];
                    ours.extend(entries.clone());
                    model.extend(entries);
                }
                4 => {
                    ours.retain(|kept, _| *kept > key);
                    model.retain(|kept, _| *kept > key);
                }
                5 => ours.values_mut().chain(model.values_mut()).for_each(|it| *it += 1),
                _ => {
                    ours.get_mut(&key).into_iter().chain(model.get_mut(&key)).for_each(|it| *it = 7)
                }
            }
            assert!(ours.iter().eq(&model) && clone.iter().eq(&before));
            assert_eq!(ours == clone, model == before);
        }
    }
}
