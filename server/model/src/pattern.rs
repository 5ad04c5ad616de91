//! Picking out resources by pattern. There may be a pattern for each resource, so neither a list of
//! patterns nor a list of resources is searched from end to end for each item of the other.

use std::collections::{HashMap, HashSet};
use std::fmt;

use aho_corasick::AhoCorasick;
use foldhash::fast::RandomState;
use wildmatch::WildMatchPattern;

use crate::{Entry, EntryId, Urn};

/// Picks out resources by whole URN, `TYPE::NAME` or bare name, where `*` stands for any text.
#[derive(Clone, Debug, PartialEq)]
pub struct UrnPattern {
    text: String,
    // No URN holds a NUL, so this leaves `?` an ordinary character.
    glob: WildMatchPattern<'*', '\0'>,
}

impl UrnPattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), glob: WildMatchPattern::new(text) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_glob(&self) -> bool {
        self.text.contains('*')
    }

    /// Whether it is this very URN, which then wins over others that a `*` in its name matches.
    pub fn spells_out(&self, urn: &Urn) -> bool {
        self.as_str() == urn.as_str()
    }

    pub fn matches(&self, urn: &Urn) -> bool {
        if self.is_glob() {
            forms(urn).iter().any(|form| self.glob.matches(form))
        } else {
            forms(urn).contains(&self.as_str())
        }
    }

    /// Every URN that it matches has each of these in it.
    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.text.split('*').filter(|piece| !piece.is_empty())
    }
}

impl fmt::Display for UrnPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn forms(urn: &Urn) -> [&str; 3] {
    [urn.as_str(), urn.address(), urn.name()]
}

/// Any number of patterns, to match one URN against.
#[derive(Clone, Default)]
pub struct UrnPatterns {
    /// With where each was in the list.
    literals: HashMap<String, usize>,
    globs: Vec<UrnPattern>,
    /// Finds each glob's rarest piece. `None` if there is no glob, or one has no piece.
    pieces: Option<AhoCorasick>,
}

impl UrnPatterns {
    pub fn new(texts: &[String]) -> Self {
        let mut set = Self::default();
        for (index, text) in texts.iter().enumerate() {
            if text.contains('*') {
                set.globs.push(UrnPattern::new(text));
            } else {
                set.literals.entry(text.clone()).or_insert(index);
            }
        }
        let mut uses = HashMap::<&str, usize>::new();
        for piece in set.globs.iter().flat_map(UrnPattern::pieces) {
            *uses.entry(piece).or_default() += 1;
        }
        let rarest = set.globs.iter().map(|glob| glob.pieces().min_by_key(|piece| uses[piece]));
        let rarest = rarest.collect::<Option<Vec<_>>>().filter(|pieces| !pieces.is_empty());
        set.pieces = rarest.and_then(|pieces| AhoCorasick::new(pieces).ok());
        set
    }

    pub fn is_empty(&self) -> bool {
        self.literals.is_empty() && self.globs.is_empty()
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    pub fn matches(&self, urn: &Urn) -> bool {
        if forms(urn).iter().any(|form| self.literals.contains_key(*form)) {
            return true;
        }
        let Some(pieces) = &self.pieces else { return self.globs.iter().any(|it| it.matches(urn)) };
        let mut found = pieces.find_overlapping_iter(urn.as_str());
        found.any(|piece| self.globs[piece.pattern().as_usize()].matches(urn))
    }

    /// The patterns with no `*` that name none of `urns`, in the order that they were given.
    pub fn literals_missing_from<'a>(&self, urns: impl Iterator<Item = &'a Urn>) -> Vec<String> {
        if self.literals.is_empty() {
            return Vec::new();
        }
        let found: HashSet<_> =
            urns.flat_map(forms).filter_map(|it| self.literals.get(it)).collect();
        let mut missing: Vec<_> = self.literals.iter().filter(|it| !found.contains(it.1)).collect();
        missing.sort_by_key(|(_, index)| **index);
        missing.into_iter().map(|(text, _)| text.clone()).collect()
    }
}

/// Any number of entries, to match one pattern against. Each is filed under every four bytes of its
/// URN.
pub struct UrnIndex(HashMap<[u8; 4], Vec<EntryId>, RandomState>);

impl UrnIndex {
    pub fn new<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut index = Self(HashMap::default());
        entries.for_each(|entry| index.add(entry));
        index
    }

    pub fn add(&mut self, entry: &Entry) {
        for key in entry.urn.as_str().as_bytes().array_windows() {
            self.0.entry(*key).or_default().push(entry.id);
        }
    }

    /// Includes all that the pattern matches. `None` if the pattern is too short to look up.
    pub fn candidates(&self, pattern: &UrnPattern) -> Option<&[EntryId]> {
        let keys = pattern.pieces().flat_map(|piece| piece.as_bytes().array_windows());
        keys.map(|key| self.0.get(key).map_or(&[][..], Vec::as_slice)).min_by_key(|ids| ids.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kind, Object, StackName};

    fn urn(address: &str) -> Urn {
        StackName::new("shop", "dev").unwrap().address(address).unwrap()
    }

    #[test]
    fn patterns_match_urns_addresses_and_names() {
        let urn = urn("a:b:C::web");
        for text in [urn.as_str(), "a:b:C::web", "web", "w*", "**::web"] {
            assert!(UrnPattern::new(text).matches(&urn), "{text}");
        }
        for text in ["we", "we?", "*::db"] {
            assert!(!UrnPattern::new(text).matches(&urn), "{text}");
        }
    }

    #[test]
    fn a_set_and_an_index_find_what_trying_each_pair_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |parts: &[&str]| -> String {
            (0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]).collect()
        };
        let entries: Vec<Entry> = (0..200)
            .map(|id| (EntryId(id), urn(&format!("t:C::{}", text(&["ab", "é", "b"])))))
            .map(|(id, urn)| Entry::new(id, urn, Kind::Component, Object::default()))
            .collect();
        let (index, mut matched) = (UrnIndex::new(entries.iter()), 0);
        for _ in 0..300 {
            let texts = [(); 3].map(|()| text(&["ab", "é", "b", "*", "t:C::"]));
            let (set, each) = (UrnPatterns::new(&texts), texts.map(|it| UrnPattern::new(&it)));
            for entry in &entries {
                let matching: Vec<_> = each.iter().filter(|it| it.matches(&entry.urn)).collect();
                assert_eq!(set.matches(&entry.urn), !matching.is_empty());
                for candidates in matching.into_iter().filter_map(|it| index.candidates(it)) {
                    assert!(candidates.contains(&entry.id));
                    matched += 1;
                }
            }
        }
        assert!(matched > 100);
    }
}
