//! What an id, or a reading, proves about which object it is.

use crate::{Object, Properties, Value};

/// Outputs that clouds give to one object and never to another, at the top or under `metadata`.
const MARKS: [&str; 7] = ["arn", "selfLink", "self_link", "uid", "uniqueId", "unique_id", "uuid"];
const SHORTEST_RANDOM: usize = 8;
/// The lengths of SHA-1 and SHA-256 in hex. Like inputs give like digests, in any place.
const DIGEST_LENGTHS: [usize; 2] = [40, 64];

impl Object {
    /// Whether two readings are of different objects, even if those have one name.
    pub fn contradicts(&self, other: &Self) -> bool {
        MARKS.iter().any(|name| match (self.mark(name), other.mark(name)) {
            (Some(ours), Some(theirs)) => ours != theirs,
            _ => false,
        })
    }

    /// The part of its id, or of a mark, that a server chose at random, so that no other place
    /// has it. `settings` are its provider's.
    pub fn server_made_part(&self, settings: &Properties) -> Option<&str> {
        self.identifying_words().find(|word| {
            looks_random(word) && !quotes(&self.inputs, word) && !quotes(settings, word)
        })
    }

    /// Whether it carries what a provider setting used to say, as in an output `region` or an id
    /// with the project in it. A provider looks for it there, whatever the setting says now.
    pub fn names_old_place(&self, setting: &str, old: Option<&Value>, new: Option<&Value>) -> bool {
        let (old, new) = (old.and_then(Value::as_str), new.and_then(Value::as_str));
        let own = self.outputs.get(setting).and_then(Value::as_str).filter(|it| !it.is_empty());
        let in_id = self.id.as_deref().zip(old).is_some_and(|(id, old)| has_word(id, old));
        in_id || own.is_some() && own != new && (old.is_none() || own == old)
    }

    pub fn has_server_made(&self, part: &str) -> bool {
        self.identifying_words().any(|word| word == part)
    }

    /// Whether having this id says which object it is. Some providers give one id to everything.
    pub fn has_telling_id(&self) -> bool {
        let Some(id) = &self.id else { return false };
        let names_it = |input: &str| {
            let name = input.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default();
            has_word(id, name)
        };
        words_of(id).any(looks_random) || texts(&self.inputs).into_iter().any(names_it)
    }

    /// Whether its id is made of nothing but its inputs and words of its type, so that creating
    /// another with the same inputs would give the same id.
    pub fn has_id_from_inputs(&self, type_token: &str) -> bool {
        self.inputs_spell(self.id.as_deref().unwrap_or_default(), type_token)
    }

    /// The same for any id, such as the one that an import asks for.
    pub fn inputs_spell(&self, id: &str, type_token: &str) -> bool {
        let (given, kind) = (texts(&self.inputs), type_token.to_lowercase());
        let is_given = |word: &str| given.iter().any(|input| has_word(input, word));
        words_of(id).any(is_given)
            && words_of(id).all(|word| is_given(word) || has_word(&kind, &word.to_lowercase()))
    }

    /// The outputs that both readings have, ids and flags aside, and whether each is the same. A
    /// flag is often a setting that a provider cannot read, and only repeats.
    pub fn common_outputs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a str, bool)> {
        let telling =
            |value: &Value| !value.is_blank() && !matches!(value.revealed(), Value::Bool(_));
        self.outputs.iter().filter_map(move |(name, ours)| {
            let theirs = other.outputs.get(name)?;
            let is_id = name == "id" || self.holds_id(name) && other.holds_id(name);
            (telling(ours) && telling(theirs) && !is_id)
                .then(|| (name.as_str(), ours.equivalent(theirs)))
        })
    }

    /// Whether two readings could be of one object that its provider has given two ids.
    pub fn reads_like(&self, other: &Self) -> bool {
        let mut common = self.common_outputs(other).peekable();
        common.peek().is_some() && common.all(|(_, same)| same) && !self.contradicts(other)
    }

    fn identifying_words(&self) -> impl Iterator<Item = &str> {
        let marks = MARKS.iter().filter_map(|name| self.mark(name));
        self.id.as_deref().into_iter().chain(marks).flat_map(words_of)
    }

    /// Whether an output that is no input repeats the id, as a URL does.
    fn holds_id(&self, output: &str) -> bool {
        let text = self.outputs.get(output).and_then(Value::as_str);
        !self.inputs.contains_key(output)
            && text
                .zip(self.id.as_deref())
                .is_some_and(|(text, id)| text != id && text.contains(id))
    }

    fn mark(&self, name: &str) -> Option<&str> {
        let metadata = match self.outputs.get("metadata").map(Value::revealed) {
            Some(Value::List(blocks)) => blocks.first(),
            block => block,
        };
        let nested = match metadata {
            Some(Value::Map(metadata)) => metadata.get(name),
            _ => None,
        };
        self.outputs.get(name).or(nested)?.as_str().filter(|mark| !mark.is_empty())
    }
}

/// Whether `word` stands in `text` with no letter or digit beside it.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_edge = |next: Option<char>| !next.is_some_and(char::is_alphanumeric);
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            is_edge(text[..at].chars().next_back())
                && is_edge(text[at + word.len()..].chars().next())
        })
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// A counter is not random: every server has an object number 1.
fn looks_random(word: &str) -> bool {
    let bytes = word.as_bytes();
    let turns = bytes.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
    let turns = turns.count();
    let is_hex = bytes.iter().all(u8::is_ascii_hexdigit);
    let is_long_key = bytes.len() >= 16 && !bytes.iter().any(u8::is_ascii_lowercase);
    word.is_ascii()
        && bytes.len() >= SHORTEST_RANDOM
        && !DIGEST_LENGTHS.contains(&bytes.len())
        && (turns >= 4 || turns >= 1 && (is_hex || is_long_key))
}

fn quotes(properties: &Properties, word: &str) -> bool {
    let word = word.to_lowercase();
    texts(properties).iter().any(|text| text.to_lowercase().contains(&word))
}

fn texts(properties: &Properties) -> Vec<&str> {
    let (mut found, mut rest): (_, Vec<&Value>) = (Vec::new(), properties.values().collect());
    while let Some(value) = rest.pop() {
        match value.revealed() {
            Value::String(text) => found.push(text.as_str()),
            Value::List(items) => rest.extend(items),
            Value::Map(map) => rest.extend(map.values()),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn object(id: &str, inputs: Json, computed: Json) -> Object {
        let (Value::Map(inputs), Value::Map(mut outputs)) = (inputs.into(), computed.into()) else {
            panic!("not maps")
        };
        outputs.extend(inputs.clone());
        Object { id: Some(id.into()), inputs, outputs, private: Vec::new() }
    }

    #[test]
    fn only_a_random_part_that_nobody_gave_is_a_servers() {
        let settings = Properties::from([("project".into(), "a1b2c3d4".into())]);
        let uid = json!({"metadata": [{"uid": "7c9e6679-7425-40de-944b-e07fc1f90ae7"}]});
        for (id, computed, expected) in [
            ("vpc-0a1b2c3d4e5f60718", json!({}), Some("0a1b2c3d4e5f60718")),
            ("default/web", uid, Some("7c9e6679")),
            ("web-06af41b9", json!({}), None),
            ("projects/a1b2c3d4/web", json!({}), None),
            ("arn:aws:route53resolver:us-east-1:123456789012:web", json!({}), None),
            ("2fd4e1c67a2d28fced849ee1bb76e7391b93eb12", json!({}), None),
            ("1042", json!({}), None),
        ] {
            let object = object(id, json!({"name": "web-06af41b9"}), computed);
            assert_eq!(object.server_made_part(&settings), expected, "{id}");
        }
    }

    #[test]
    fn an_object_may_carry_its_old_place() {
        let (old, new) = (Value::from("us-east-1"), Value::from("eu-west-1"));
        for (id, computed, expected) in [
            ("vpc-0a1b2c3d", json!({"region": "us-east-1"}), true),
            ("regions/us-east-1/vpcs/0a1b2c3d", json!({}), true),
            ("vpc-0a1b2c3d", json!({"region": "eu-west-1"}), false),
            ("vpc-0a1b2c3d", json!({}), false),
        ] {
            let object = object(id, json!({}), computed);
            assert_eq!(object.names_old_place("region", Some(&old), Some(&new)), expected, "{id}");
        }
    }

    #[test]
    fn an_id_tells_if_it_is_random_or_names_an_input() {
        let inputs = json!({"role": "app", "path": "./out/a.txt"});
        for (id, telling, predictable) in [
            ("grant/app", true, true),
            ("/home/out/a.txt", true, false),
            ("app-happy-dog", true, false),
            ("i-0a1b2c3d", true, false),
            ("none", false, false),
            ("happy", false, false),
        ] {
            let object = object(id, inputs.clone(), json!({}));
            let found = (object.has_telling_id(), object.has_id_from_inputs("sql:index:Grant"));
            assert_eq!(found, (telling, predictable), "{id}");
        }
    }

    #[test]
    fn readings_are_alike_whatever_their_ids_but_not_with_another_port_or_arn() {
        let rule = |id: &str, port: u16, arn: &str| {
            let computed = json!({"id": id, "url": format!("x://{id}"), "arn": arn});
            object(id, json!({"group": "web", "port": port, "force": port > 0}), computed)
        };
        assert!(rule("one", 80, "a").reads_like(&rule("two", 80, "")));
        assert!(!rule("one", 80, "a").reads_like(&rule("two", 443, "a")));
        assert!(rule("one", 80, "a").contradicts(&rule("one", 80, "b")));
        assert!(!Object::default().reads_like(&Object::default()));
    }
}
