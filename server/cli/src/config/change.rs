//! Setting and removing values.

use std::collections::HashSet;

use resmon_model::{PropertyPath, Segment};
use resmon_yaml::{DEEPEST, Data, Limit, Node, Scalar};

use super::{StackConfig, ciphertext, full_key, sealed_in};
use crate::failure::{Failure, Result};
use crate::files;

/// A config key, or a place inside its value.
pub struct Key {
    pub(super) written: String,
    /// With its namespace.
    pub(super) name: String,
    pub(super) path: Vec<Segment>,
}

pub struct Assignment {
    pub key: Key,
    pub value: Node,
    pub secrecy: Secrecy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    /// Secret if the project declares it so, or if the value that it replaces is.
    AsBefore,
    Secret,
    Plain,
}

impl Key {
    pub fn whole(text: &str, project: &str) -> Result<Self> {
        Ok(Self { written: text.into(), name: full_key(text, project)?, path: Vec::new() })
    }

    /// Reads `[NAMESPACE:]KEY.inner[0]`.
    pub fn path(text: &str, project: &str) -> Result<Self> {
        let split = text.split_once(':').filter(|(namespace, _)| !namespace.contains('['));
        let (namespace, path) = split.unwrap_or((project, text));
        match &path.parse::<PropertyPath>().map_err(Failure::invalid)?.0[..] {
            segments if segments.len() >= DEEPEST => {
                Err(Failure::invalid(format!("the path is too long: {}", Limit::Depth)))
            }
            [Segment::Key(first), rest @ ..] if !rest.contains(&Segment::Any) => {
                let name = full_key(&format!("{namespace}:{first}"), project)?;
                Ok(Self { written: text.into(), name, path: rest.into() })
            }
            _ => {
                Err(Failure::invalid(format!("`{text}` must start with a key and name one place")))
            }
        }
    }

    pub(super) fn within<'a>(&self, value: &'a Node) -> Option<&'a Node> {
        within(value, &self.path)
    }
}

pub(super) fn within<'a>(value: &'a Node, path: &[Segment]) -> Option<&'a Node> {
    path.iter().try_fold(value, |node, segment| match (segment, &node.data) {
        (Segment::Key(key), _) => node.get(key),
        (Segment::Index(index), Data::List(items)) => items.get(*index),
        _ => None,
    })
}

/// The node at `path` from `root`, made if it is missing. The error says why there is none.
pub(super) fn reach<'a>(root: &'a mut Node, path: &[Segment]) -> Result<&'a mut Node, String> {
    path.iter().enumerate().try_fold(root, |node, (depth, segment)| {
        // Values begin under `config` and their key.
        if depth >= 2 && ciphertext(node).is_some() {
            return Err("the path leads into a secure value".into());
        }
        let length = match &node.data {
            Data::List(items) => Some(items.len()),
            _ => node.is_null().then_some(0),
        };
        match (segment, length) {
            (Segment::Key(key), _) => {
                node.entry(key).ok_or(format!("what would hold `{key}` is no map"))
            }
            (Segment::Index(index), Some(length)) => node.item(*index).ok_or(format!(
                "a list grows by one item at its end, so the limit for that index is {length}"
            )),
            _ => Err("what would hold that item is no list".into()),
        }
    })
}

impl StackConfig<'_> {
    /// Whether `set` would.
    pub fn encrypts(&self, key: &Key, secrecy: Secrecy) -> Result<bool> {
        let declared = self.project.config.iter().filter(|it| it.secret).any(|it| {
            it.written == key.name || it.key == key.name && key.path.starts_with(&it.path)
        });
        let present = self.fields()?.get(&key.name).and_then(|field| key.within(field.node));
        let was_secret = declared || present.and_then(ciphertext).is_some();
        Ok(secrecy == Secrecy::Secret || (secrecy == Secrecy::AsBefore && was_secret))
    }

    /// Sets all of them or none.
    pub fn set(&mut self, assignments: &[Assignment]) -> Result<()> {
        let (mut root, mut added) = (self.file.root.clone(), Vec::new());
        for Assignment { key, value, secrecy } in assignments {
            let slot = reach(&mut root, &self.path_in_file(key)?).map_err(|cause| {
                Failure::invalid(format!("cannot set `{}`: {cause}", key.written))
            })?;
            if self.encrypts(key, *secrecy)? {
                self.check_supported()?;
                let text = value.text().map_or_else(|| value.to_json(), String::from);
                let unlocked = self.unlock()?;
                let sealed = unlocked.cipher.encrypt(&text).map_err(Failure::failed)?;
                *slot = Node::map_of("secure", Node::string(sealed.as_str()));
                unlocked.name_in(&mut root);
                added.push(sealed);
            } else {
                *slot = value
                    .text()
                    .map_or_else(|| value.clone(), |text| plain(text, !key.path.is_empty()));
            }
        }
        self.save(&root, &added)
    }

    pub fn remove(&self, key: &Key) -> Result<()> {
        let mut root = self.file.root.clone();
        if self.take_out(&mut root, key)? { self.save(&root, &[]) } else { Err(self.missing(key)) }
    }

    /// Passes over those that are not set.
    pub fn remove_any(&self, keys: &[Key]) -> Result<()> {
        let (mut root, mut has_changed) = (self.file.root.clone(), false);
        for key in keys {
            has_changed |= self.take_out(&mut root, key)?;
        }
        if has_changed { self.save(&root, &[]) } else { Ok(()) }
    }

    /// Returns whether it was there.
    fn take_out(&self, root: &mut Node, key: &Key) -> Result<bool> {
        let mut path = self.path_in_file(key)?;
        let last = within(root, &path).is_some().then(|| path.pop()).flatten();
        let Some(last) = last else { return Ok(false) };
        match (reach(root, &path).map(|holder| &mut holder.data), last) {
            (Ok(Data::Map(entries)), Segment::Key(last)) => {
                entries.retain(|entry| entry.key != last)
            }
            (Ok(Data::List(items)), Segment::Index(last)) => drop(items.remove(last)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `added` are the ciphertexts that the change has made.
    fn save(&self, root: &Node, added: &[String]) -> Result<()> {
        let real: HashSet<_> = sealed_in(&self.file.root)
            .into_iter()
            .chain(added.iter().map(String::as_str))
            .collect();
        if !sealed_in(root).iter().all(|text| real.contains(text)) {
            return Err(Failure::invalid(
                "this would leave a map whose only key is `secure`, which reads as a ciphertext",
            )
            .hint("give the map another key first, or set the whole value as JSON text"));
        }
        files::write_yaml(&self.file, root)
    }

    /// A key that the file already has keeps its spelling there.
    fn path_in_file(&self, key: &Key) -> Result<Vec<Segment>> {
        let spelling = self.fields()?.get(&key.name).map_or(key.name.as_str(), |field| field.name);
        let start = ["config", spelling].map(|key| Segment::Key(key.into()));
        Ok([&start[..], &key.path].concat())
    }
}

/// Inside a map or list a type matters, and `true`, `false` and whole numbers get theirs.
fn plain(value: &str, nested: bool) -> Node {
    let whole = value.parse::<i64>().is_ok_and(|number| number.to_string() == value);
    if nested && (whole || value.parse::<bool>().is_ok()) {
        return Data::Scalar(Scalar::of(value), value.into()).into();
    }
    Node::string(value)
}
