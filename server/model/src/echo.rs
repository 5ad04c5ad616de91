//! Recognizing a secret in a value that has lost its mark.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::quoting::Spellings;
use crate::{Properties, Value};

/// A secret this long is recognized when a value repeats it. A shorter one would be by chance.
const SHORTEST_ECHO: usize = 4;
/// One this long also between punctuation, such as a password in a URL, unless it is a word.
const SHORTEST_FIELD: usize = 6;
/// And one this long anywhere in a text.
const SHORTEST_PART: usize = 8;
/// A run of letters this long is taken to be random.
const LONGER_THAN_A_WORD: usize = 12;

/// Secrets, to be found again in the values that copy or quote them.
#[derive(Default)]
pub struct Echoes {
    whole: HashSet<Arc<str>>,
    /// A search may have to spell some out first.
    parts: Mutex<Spellings>,
}

impl Echoes {
    /// The secrets among a resource's inputs, but for a common word that is also in the plain ones:
    /// where a user is called `postgres` in secret, and a server in public, the word tells nothing.
    pub fn of<const N: usize>(inputs: [&Properties; N]) -> Self {
        let mut public = HashSet::new();
        for properties in inputs.iter().filter(|it| it.values().any(Value::has_secret)) {
            each_leaf(properties, |text, secret| {
                let words = text.split(|c: char| !c.is_alphanumeric());
                if !secret {
                    public.extend(words.filter(|word| is_common(word)).map(str::to_owned));
                }
            });
        }
        let mut echoes = Self::default();
        for input in inputs {
            echoes.learn_where(input, |text| !public.contains(text));
        }
        echoes
    }

    /// Only the secrets that nothing repeats by chance.
    pub fn of_uncommon(inputs: &Properties) -> Self {
        let mut echoes = Self::default();
        echoes.learn_where(inputs, |text| !is_common(text));
        echoes
    }

    /// Remembers every secret in `properties`.
    pub fn learn(&mut self, properties: &Properties) {
        self.learn_where(properties, |_| true);
    }

    fn learn_where(&mut self, properties: &Properties, wanted: impl Fn(&str) -> bool) {
        each_leaf(properties, |text, secret| {
            if secret && wanted(text) {
                self.learn_text(text);
            }
        });
    }

    /// False if the secret was known already, or is too short to recognize.
    pub fn learn_text(&mut self, secret: &str) -> bool {
        if secret.len() < SHORTEST_ECHO || self.whole.contains(secret) {
            return false;
        }
        let secret = Arc::<str>::from(secret);
        if secret.len() >= SHORTEST_PART || !is_common(&secret) {
            self.parts().add_quotings(&secret);
        }
        self.whole.insert(secret)
    }

    fn parts(&self) -> MutexGuard<'_, Spellings> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn shows_in(&self, text: &str) -> bool {
        if self.whole.is_empty() {
            return false;
        }
        let stands_apart = |Range { start, end }| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[end..].starts_with(char::is_alphanumeric)
        };
        self.whole.contains(text)
            || self.parts().find(text, |place| place.len() >= SHORTEST_PART || stands_apart(place))
    }

    /// Whether a part of `value` that is not marked as secret shows one.
    pub fn leak_from(&self, value: &Value) -> bool {
        match value {
            Value::List(items) => items.iter().any(|item| self.leak_from(item)),
            Value::Map(fields) => fields.iter().any(|(key, field)| {
                (!is_common(key) && self.shows_in(key)) || self.leak_from(field)
            }),
            leaf => leaf.leaf_text().is_some_and(|text| self.shows_in(&text)),
        }
    }

    /// Marks each property that leaks, whole: a copy that holds one secret may hold others, too
    /// short to recognize.
    pub fn mark(&self, properties: &mut Properties) {
        if self.whole.is_empty() {
            return;
        }
        for value in properties.values_mut().filter(|value| self.leak_from(value)) {
            *value = value.without_secrets().secret();
        }
    }
}

/// Visits each string and number, and says whether it is secret.
fn each_leaf(properties: &Properties, mut visit: impl FnMut(&str, bool)) {
    let mut unseen: Vec<_> = properties.values().map(|value| (value, false)).collect();
    while let Some((value, secret)) = unseen.pop() {
        match value {
            Value::Secret(inner) => unseen.push((inner, true)),
            Value::List(items) => unseen.extend(items.iter().map(|item| (item, secret))),
            Value::Map(fields) => unseen.extend(fields.values().map(|field| (field, secret))),
            leaf => {
                if let Some(text) = leaf.leaf_text() {
                    visit(&text, secret);
                }
            }
        }
    }
}

/// Whether a text may well turn up where it has nothing to do with a secret of the same spelling:
/// it is short, a small number, or one word such as `postgres`.
pub fn is_common(text: &str) -> bool {
    let all = |skip, test: fn(&u8) -> bool| text.as_bytes().iter().skip(skip).all(test);
    let one_case = all(1, u8::is_ascii_lowercase) || all(0, u8::is_ascii_uppercase);
    let is_word = text.len() < LONGER_THAN_A_WORD && all(0, u8::is_ascii_alphabetic) && one_case;
    let is_small_number = text.len() < SHORTEST_PART && all(0, u8::is_ascii_digit);
    text.len() < SHORTEST_FIELD || is_word || is_small_number
}

impl Value {
    /// The text of a string or a number that has no secret mark.
    pub fn leaf_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::String(text) => Some(text.into()),
            Self::Number(number) => Some(number.to_string().into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn knowing(secrets: &[&str]) -> Echoes {
        let mut echoes = Echoes::default();
        secrets.iter().for_each(|secret| _ = echoes.learn_text(secret));
        echoes
    }

    #[test]
    fn the_shorter_a_secret_the_more_plainly_it_must_show() {
        let echoes = knowing(&["abc", "test", "hunter2", "p@ss \"wörd\""]);
        let quoted = ["xp@ss \"wörd\"x", "u:p%40ss%20%22w%C3%B6rd%22@", r#""p@ss \"wörd\"""#];
        for text in ["test", "db://app:hunter2@db"].iter().chain(&quoted) {
            assert!(echoes.shows_in(text), "{text}");
        }
        for text in ["abc", "db.test", "hunter23", "éhunter2"] {
            assert!(!echoes.shows_in(text), "{text}");
        }
    }

    #[test]
    fn each_of_many_secrets_is_found_and_a_line_that_they_share_is_not() {
        let keys: Vec<_> = (0..300).map(|n| format!("-----BEGIN-----\nkey {n}\n")).collect();
        let echoes = knowing(&keys.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(keys.iter().all(|key| echoes.shows_in(&format!("<{key}>"))));
        assert!(!echoes.shows_in("-----BEGIN-----\ncertificate\n"));
    }

    #[test]
    fn a_word_that_is_also_a_plain_input_is_no_secret() {
        let login = Value::from(json!(["postgres", "swordfish"])).secret();
        let inputs = [("login".into(), login), ("name".into(), "postgres-db".into())].into();
        let echoes = Echoes::of([&inputs]);
        assert!(!echoes.shows_in("postgres") && echoes.shows_in("app:swordfish@db"));
    }

    #[test]
    fn a_property_that_leaks_in_a_value_a_number_or_a_key_is_marked_whole() {
        let given = Value::from(json!({"word": "fig-90210", "pin": 445566})).secret();
        let echoes = Echoes::of([&Properties::from([("login".into(), given)])]);
        let reply = json!({"a": [{"x": "fig-90210"}], "b": 445566, "c": {"fig-90210": 1}, "d": 1});
        let Value::Map(mut reply) = reply.into() else { panic!("not a map") };
        echoes.mark(&mut reply);
        assert_eq!(
            format!("{reply:?}"),
            r#"{"a": [secret], "b": [secret], "c": [secret], "d": 1}"#
        );
    }
}
