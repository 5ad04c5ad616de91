//! Searching text for any of a growing set of strings, in time that does not grow with the set.
//!
//! Each needle is filed under a few of its own bytes, its anchor. An automaton would take hundreds
//! of times the needles' size in memory, and would have to be built again as they arrive.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;

/// A shorter needle is never found.
const SHORTEST: usize = 4;
/// An anchor is the widest of these that its needle has room for.
const WIDTHS: [usize; 2] = [8, SHORTEST];
/// A needle this long is compared at only so many places in a text, and then searched for once.
/// Otherwise repetitive text would cost its length times the needle's.
const LONG: usize = 256;
const COMPARISONS: usize = 8;

#[derive(Default)]
pub(crate) struct Needles {
    /// For each width, the needles by anchor.
    tables: [HashMap<u64, Vec<Needle>, RandomState>; 2],
}

struct Needle {
    text: Box<str>,
    /// Where its anchor starts.
    offset: usize,
}

impl Needles {
    pub fn insert(&mut self, text: String) {
        let Some(kind) = WIDTHS.iter().position(|width| *width <= text.len()) else { return };
        let table = &mut self.tables[kind];
        // Keys begin alike and end alike, so take an anchor that few others have.
        let (mut best, mut fewest) = ((0, 0), usize::MAX);
        for (offset, anchor) in anchors(&text, WIDTHS[kind]) {
            let filed = table.get(&anchor).map_or(&[][..], Vec::as_slice);
            if filed.iter().any(|needle| *needle.text == text) {
                return;
            }
            if filed.len() < fewest {
                (best, fewest) = ((offset, anchor), filed.len());
            }
            if fewest == 0 {
                break;
            }
        }
        let (offset, anchor) = best;
        let needle = Needle { text: text.into(), offset };
        table.entry(anchor).or_insert_with(|| Vec::with_capacity(1)).push(needle);
    }

    /// Calls `stop` with the places where `text` has a needle, in no order, until it says yes.
    pub fn find(&self, text: &str, mut stop: impl FnMut(Range<usize>) -> bool) -> bool {
        let mut comparisons = HashMap::<*const Needle, usize>::new();
        for (table, width) in self.tables.iter().zip(WIDTHS).filter(|(it, _)| !it.is_empty()) {
            for (at, anchor) in anchors(text, width) {
                for needle in table.get(&anchor).into_iter().flatten() {
                    let length = needle.text.len();
                    let mut count = 0;
                    if length >= LONG {
                        count = *comparisons.entry(needle).and_modify(|it| *it += 1).or_insert(1);
                    }
                    let stopped = if count < COMPARISONS {
                        needle.place_in(text, at).is_some_and(&mut stop)
                    } else if count == COMPARISONS {
                        text.match_indices(&*needle.text).any(|(at, _)| stop(at..at + length))
                    } else {
                        false
                    };
                    if stopped {
                        return true;
                    }
                }
            }
        }
        false
    }
}

impl Needle {
    /// Its place, if `text` has all of it around the anchor that is `at`.
    fn place_in(&self, text: &str, at: usize) -> Option<Range<usize>> {
        let start = at.checked_sub(self.offset)?;
        let place = start..start + self.text.len();
        (text.get(place.clone())? == &*self.text).then_some(place)
    }
}

/// Each run of `width` bytes as a number, with where it starts.
fn anchors(text: &str, width: usize) -> impl Iterator<Item = (usize, u64)> {
    let mask = u64::MAX >> (64 - 8 * width);
    let windows = text.bytes().scan(0, move |window: &mut u64, byte| {
        *window = ((*window << 8) | u64::from(byte)) & mask;
        Some(*window)
    });
    windows.skip(width - 1).enumerate()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_finds_what_trying_each_needle_at_each_place_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |lengths: Range<usize>| -> String {
            (0..random.usize(lengths)).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect()
        };
        let (mut needles, mut all) = (Needles::default(), BTreeSet::new());
        for _ in 0..300 {
            let (needle, haystack) = (text(SHORTEST..10), text(0..40));
            needles.insert(needle.clone());
            all.insert(needle);
            let mut expected = Vec::new();
            for (at, _) in haystack.char_indices() {
                let here = all.iter().filter(|needle| haystack[at..].starts_with(*needle));
                expected.extend(here.map(|needle| (at, at + needle.len())));
            }
            let mut found = Vec::new();
            needles.find(&haystack, |place| {
                found.push((place.start, place.end));
                false
            });
            found.sort_unstable();
            expected.sort_unstable();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_long_needle_is_found_in_repetitive_text() {
        let mut needles = Needles::default();
        needles.insert("a".repeat(200_000) + "b");
        let text = "a".repeat(600_000);
        assert!(!needles.find(&text, |_| true));
        assert!(needles.find(&(text + "b"), |place| place == (400_000..600_001)));
    }

    #[test]
    fn needles_that_begin_alike_get_anchors_of_their_own() {
        let mut needles = Needles::default();
        (0..1000).for_each(|n| needles.insert(format!("-----BEGIN KEY-----\n{n:04}\n-----END")));
        assert!(needles.tables[0].values().all(|filed| filed.len() == 1));
    }
}
