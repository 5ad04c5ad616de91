//! Picking out resources by pattern. There may be a pattern for each resource, so neither a list of
//! patterns nor a list of resources is searched from end to end for each item of the other.

use std::collections::{HashMap, HashSet};
use std::fmt;

use aho_corasick::AhoCorasick;
use foldhash::fast::RandomState;
use wildmatch::WildMatchPattern;

use crate::address_set::AddressSet;
use crate::{Entry, EntryId, InstanceKey, TerraformAddress, Urn};

/// No real address has so many modules, and an [`AddressSet`] has a level for each.
const MOST_MODULES: usize = 256;

/// Picks out resources by whole URN, `TYPE::NAME` or bare name, where `*` stands for any text.
///
/// Among resources that are named by Terraform addresses, a pattern that is one picks out what it
/// [contains](TerraformAddress::contains) instead.
#[derive(Clone, Debug, PartialEq)]
pub struct UrnPattern {
    text: String,
    // No URN holds a NUL, so this leaves `?` an ordinary character.
    glob: WildMatchPattern<'*', '\0'>,
    address: Option<Box<TerraformAddress>>,
}

impl UrnPattern {
    pub fn new(text: &str) -> Self {
        let address = address_in(text).map(Box::new);
        Self { text: text.into(), glob: WildMatchPattern::new(text), address }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it is this very URN, which then wins over others that a `*` in its name matches.
    pub fn spells_out(&self, urn: &Urn) -> bool {
        self.as_str() == urn.as_str()
    }

    pub fn matches(&self, urn: &Urn) -> bool {
        match self.as_addresses(urn) {
            Some((address, instance)) => address.contains(&instance),
            None if self.text.contains('*') => forms(urn).iter().any(|it| self.glob.matches(it)),
            None => forms(urn).contains(&self.as_str()),
        }
    }

    /// Whether it is a Terraform address, and this resource is in it.
    pub fn contains(&self, urn: &Urn) -> bool {
        self.as_addresses(urn).is_some_and(|(address, instance)| address.contains(&instance))
    }

    fn as_addresses(&self, urn: &Urn) -> Option<(&TerraformAddress, TerraformAddress)> {
        Some((self.address.as_ref()?, TerraformAddress::of(urn)?))
    }

    /// Every URN that it matches as text has each of these in it.
    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.text.split('*').filter(|piece| !piece.is_empty())
    }

    /// The same for every URN that it matches in either way.
    fn sure_pieces(&self) -> Vec<&str> {
        match &self.address {
            None => self.pieces().collect(),
            Some(address) if address.to_string() != self.text => Vec::new(),
            Some(_) => self.text.split("[*]").flat_map(|it| it.split('*')).collect(),
        }
    }
}

fn address_in(text: &str) -> Option<TerraformAddress> {
    TerraformAddress::parse(text).filter(|it| it.modules.len() <= MOST_MODULES)
}

fn has_wildcard(TerraformAddress { modules, resource }: &TerraformAddress) -> bool {
    let mut keys = modules.iter().map(|it| &it.key).chain(resource.iter().map(|it| &it.key));
    keys.any(|key| *key == InstanceKey::Any)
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
    /// Those with no wildcard, and where each was in the list.
    literals: HashMap<String, usize>,
    globs: Vec<UrnPattern>,
    /// Finds each glob's rarest piece. `None` if there is no glob, or one has no piece.
    pieces: Option<AhoCorasick>,
    /// By their places in the list.
    addresses: AddressSet,
    has_wildcards: bool,
}

impl UrnPatterns {
    pub fn new(texts: &[String]) -> Self {
        let mut set = Self::default();
        for (index, text) in texts.iter().enumerate() {
            let address = address_in(text);
            if let Some(address) = &address {
                set.addresses.add(address, index);
            }
            if text.contains('*') {
                set.globs.push(UrnPattern::new(text));
            }
            if address.as_ref().map_or(text.contains('*'), has_wildcard) {
                set.has_wildcards = true;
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
        self.has_wildcards
    }

    pub fn matches(&self, urn: &Urn) -> bool {
        if self.literals_naming(urn).next().is_some() {
            return true;
        }
        let Some(pieces) = &self.pieces else { return self.globs.iter().any(|it| it.matches(urn)) };
        let mut found = pieces.find_overlapping_iter(urn.as_str());
        found.any(|piece| self.globs[piece.pattern().as_usize()].matches(urn))
    }

    /// The places in the list of the literals and the addresses that match.
    fn literals_naming(&self, urn: &Urn) -> impl Iterator<Item = usize> {
        let instance = if self.addresses.is_empty() { None } else { TerraformAddress::of(urn) };
        let containing = instance.map(|it| self.addresses.containing(&it)).unwrap_or_default();
        let spelt = forms(urn).into_iter().filter_map(|form| self.literals.get(form).copied());
        spelt.chain(containing)
    }

    /// The patterns with no wildcard that name none of `urns`, in the order that they were given.
    pub fn literals_missing_from<'a>(&self, urns: impl Iterator<Item = &'a Urn>) -> Vec<String> {
        if self.literals.is_empty() {
            return Vec::new();
        }
        let found: HashSet<_> = urns.flat_map(|urn| self.literals_naming(urn)).collect();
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
        let pieces = pattern.sure_pieces();
        let keys = pieces.iter().flat_map(|piece| piece.as_bytes().array_windows());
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
    fn a_terraform_address_matches_what_is_in_it() {
        let names = [
            "a_x.y",
            "a_x.y[0]",
            r#"a_x.y["*.example.com"]"#,
            r#"a_x.y["w.example.com"]"#,
            "a_x.yz",
            "module.m.a_x.y[0]",
            "module.m[1].a_x.y",
            "module.m[1].module.n.a_x.y",
        ];
        let urns = names.map(|name| urn(&format!("tf-a:index:a_x::{name}")));
        let entries = (0..).zip(&urns).map(|(id, urn)| {
            Entry::new(EntryId(id), urn.clone(), Kind::Component, Object::default())
        });
        let index = UrnIndex::new(entries.collect::<Vec<_>>().iter());
        let table: [(&str, &[usize]); 10] = [
            ("a_x.y", &[0, 1, 2, 3]),
            ("a_x.y[*]", &[0, 1, 2, 3]),
            ("a_x.y[00]", &[1]),
            (r#"a_x.y["*.example.com"]"#, &[2]),
            ("a_x.y*", &[0, 1, 2, 3, 4]),
            ("module.m", &[5, 6, 7]),
            ("module.m[1]", &[6, 7]),
            ("module.m.a_x.y", &[5]),
            ("module.m[*].a_x.y[*]", &[5, 6]),
            ("module.m[*].module.n", &[7]),
        ];
        for (text, expected) in table {
            let (pattern, set) = (UrnPattern::new(text), UrnPatterns::new(&[text.into()]));
            for (id, urn) in urns.iter().enumerate() {
                let matches = expected.contains(&id);
                assert_eq!([pattern.matches(urn), set.matches(urn)], [matches; 2], "{text} {urn}");
                let found = index.candidates(&pattern);
                assert!(!matches || found.is_none_or(|it| it.contains(&EntryId(id as u64))));
            }
        }
        assert!(!UrnPattern::new("a_x.y").matches(&urn("a:b:C::a_x.y[0]")));
        let texts = ["module.m", "module.o[*]", r#"a_x.y["*"]"#, "module.o"].map(String::from);
        assert_eq!(UrnPatterns::new(&texts).literals_missing_from(urns.iter()), texts[2..]);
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
