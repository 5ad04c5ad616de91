//! Setting and removing values.

use resmon_model::{PropertyPath, Segment};
use resmon_yaml::{Data, Node, Scalar};

use super::{SALT, StackConfig, ciphertext, full_key};
use crate::failure::{Failure, Result};
use crate::files;

/// A config key, or a place inside its value.
pub struct Key {
    pub(super) written: String,
    /// With its namespace.
    pub(super) name: String,
    path: Vec<Segment>,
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

/// The node at `path`, made if it is missing.
fn reach<'a>(node: &'a mut Node, path: &[Segment]) -> Option<&'a mut Node> {
    path.iter().try_fold(node, |node, segment| {
        if ciphertext(node).is_some() {
            return None;
        }
        match segment {
            Segment::Key(key) => node.entry(key),
            Segment::Index(index) => node.item(*index),
            Segment::Any => None,
        }
    })
}

impl StackConfig<'_> {
    pub fn set(&mut self, key: &Key, value: &str, secrecy: Secrecy) -> Result<()> {
        let (mut root, path) = (self.file.root.clone(), self.path_in_file(key)?);
        let slot = reach(&mut root, &path).ok_or_else(|| {
            Failure::invalid(format!("cannot set `{}`: there is no such place", key.written))
                .hint("a path goes through maps and lists only, and a list grows by one at its end")
        })?;
        let declared = self.project.config.iter().any(|all| all.key == key.name && all.secret);
        let was_secret = declared || ciphertext(slot).is_some();
        if secrecy == Secrecy::Secret || (secrecy == Secrecy::AsBefore && was_secret) {
            self.check_supported()?;
            let cipher = self.unlock()?;
            let sealed = Node::string(cipher.encrypt(value).map_err(Failure::failed)?);
            *slot = Node::map_of("secure", sealed);
            if let Some(salt) = root.entry(SALT).filter(|salt| salt.is_null()) {
                *salt = Node::string(cipher.salt());
            }
        } else {
            *slot = plain(value, !key.path.is_empty());
        }
        files::write_yaml(&self.file, &root)
    }

    pub fn remove(&mut self, key: &Key) -> Result<()> {
        if self.fields()?.get(&key.name).and_then(|field| key.within(field.node)).is_none() {
            return Err(self.missing(key));
        }
        let (mut root, mut path) = (self.file.root.clone(), self.path_in_file(key)?);
        let last = path.pop();
        match (reach(&mut root, &path).map(|holder| &mut holder.data), last) {
            (Some(Data::Map(entries)), Some(Segment::Key(last))) => {
                entries.retain(|entry| entry.key != last);
            }
            (Some(Data::List(items)), Some(Segment::Index(last))) => drop(items.remove(last)),
            _ => return Err(self.missing(key)),
        }
        files::write_yaml(&self.file, &root)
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
