//! Setting and removing values.

use std::collections::HashSet;

use resmon_model::{PropertyPath, Segment};
use resmon_yaml::{DEEPEST, Data, Limit, Node, Scalar};

use super::protection::name_cipher;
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
        self.path.iter().try_fold(value, |node, segment| match (segment, &node.data) {
            (Segment::Key(key), _) => node.get(key),
            (Segment::Index(index), Data::List(items)) => items.get(*index),
            _ => None,
        })
    }
}

/// The node at `path` from a file's root, made if it is missing. The error says why there is none.
fn reach<'a>(root: &'a mut Node, path: &[Segment]) -> Result<&'a mut Node, String> {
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
        let declared = self.project.config.iter().any(|all| all.key == key.name && all.secret);
        let present = self.fields()?.get(&key.name).and_then(|field| key.within(field.node));
        let was_secret = declared || present.and_then(ciphertext).is_some();
        Ok(secrecy == Secrecy::Secret || (secrecy == Secrecy::AsBefore && was_secret))
    }

    pub fn set(&mut self, key: &Key, value: &str, secrecy: Secrecy) -> Result<()> {
        let (mut root, path) = (self.file.root.clone(), self.path_in_file(key)?);
        let slot = reach(&mut root, &path)
            .map_err(|cause| Failure::invalid(format!("cannot set `{}`: {cause}", key.written)))?;
        let mut added = None;
        if self.encrypts(key, secrecy)? {
            self.check_supported()?;
            let cipher = self.unlock()?;
            let sealed = added.insert(cipher.encrypt(value).map_err(Failure::failed)?);
            *slot = Node::map_of("secure", Node::string(sealed.as_str()));
            name_cipher(&mut root, cipher);
        } else {
            *slot = plain(value, !key.path.is_empty());
        }
        self.save(&root, added.as_deref())
    }

    pub fn remove(&mut self, key: &Key) -> Result<()> {
        if self.fields()?.get(&key.name).and_then(|field| key.within(field.node)).is_none() {
            return Err(self.missing(key));
        }
        let (mut root, mut path) = (self.file.root.clone(), self.path_in_file(key)?);
        let last = path.pop();
        match (reach(&mut root, &path).map(|holder| &mut holder.data), last) {
            (Ok(Data::Map(entries)), Some(Segment::Key(last))) => {
                entries.retain(|entry| entry.key != last);
            }
            (Ok(Data::List(items)), Some(Segment::Index(last))) => drop(items.remove(last)),
            _ => return Err(self.missing(key)),
        }
        self.save(&root, None)
    }

    /// `added` is the ciphertext that the change has made.
    fn save(&self, root: &Node, added: Option<&str>) -> Result<()> {
        let real: HashSet<_> = sealed_in(&self.file.root).into_iter().chain(added).collect();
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
