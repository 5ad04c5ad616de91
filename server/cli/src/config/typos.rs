//! Keys that look misspelt. A program may read any key, so these are only ever warnings.

use resmon_model::{Segment, one_typo_from};
use resmon_yaml::{Data, Node};

use super::{Key, StackConfig};
use crate::failure::{Failure, Result};

/// Among shorter names, one letter is a difference and no slip.
const SHORTEST: usize = 4;
/// What resmon itself reads.
const BUILT_IN: [&str; 1] = ["pulumi:disable-default-providers"];

impl StackConfig<'_> {
    /// For a key that is about to be given a value.
    pub fn misspelt(&self, key: &Key) -> Result<Option<Failure>> {
        let fields = self.fields()?;
        if let Some(field) = fields.get(&key.name) {
            let near = near_member(field.node, &key.path);
            return Ok(near.map(|(written, meant)| warning(written, meant)));
        }
        if self.declared().any(|declared| declared == key.name) {
            return Ok(None);
        }
        let known = self.declared().chain(fields.keys().map(String::as_str));
        Ok(meant(&key.name, known).map(|meant| warning(&key.name, meant)))
    }

    /// The file's keys that are near a declared one which it does not set.
    pub fn misspelt_in_file(&self) -> Result<Vec<Failure>> {
        let fields = self.fields()?;
        let unset: Vec<_> = self.declared().filter(|key| !fields.contains_key(*key)).collect();
        let mut warnings = Vec::new();
        for (key, field) in &fields {
            if let Some(meant) = meant(key, unset.iter().copied())
                && self.declared().all(|declared| declared != key)
            {
                let warning = warning(key, meant);
                warnings.push(Failure { message: field.error(warning.message).message, ..warning });
            }
        }
        Ok(warnings)
    }

    fn declared(&self) -> impl Iterator<Item = &str> {
        self.project.config.iter().map(|declared| declared.key.as_str()).chain(BUILT_IN)
    }
}

fn warning(written: &str, meant: &str) -> Failure {
    Failure::failed(format!("the config key `{written}` looks misspelt"))
        .hint(format!("did you mean `{meant}`?"))
}

/// A hint for a key that is missing while one like it is set.
pub fn set_instead<'a>(missing: &str, set: impl Iterator<Item = &'a str>) -> Option<String> {
    meant(missing, set).map(|near| format!("`{near}` is set: is that a misspelling of it?"))
}

/// The first key of `path` that `node` lacks, and the one beside it that it is near.
fn near_member<'a>(node: &'a Node, path: &'a [Segment]) -> Option<(&'a str, &'a str)> {
    match (&node.data, path.split_first()?) {
        (Data::List(items), (Segment::Index(index), rest)) => near_member(items.get(*index)?, rest),
        (Data::Map(entries), (Segment::Key(key), rest)) => match node.get(key) {
            Some(inner) => near_member(inner, rest),
            None => Some((key, &entries.iter().find(|entry| is_near(key, &entry.key))?.key)),
        },
        _ => None,
    }
}

/// Each key has its namespace.
fn meant<'a>(key: &str, mut known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let (namespace, name) = key.split_once(':')?;
    known.find(|other| {
        other.split_once(':').is_some_and(|(other_namespace, other_name)| {
            (namespace == other_namespace && is_near(name, other_name))
                || (name == other_name && is_near(namespace, other_namespace))
        })
    })
}

/// `subnet1` is not a slip for `subnet2`.
pub fn is_near(one: &str, other: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    one.len().max(other.len()) >= SHORTEST
        && letters(one) != letters(other)
        && one_typo_from(one, [other]).is_some()
}
