//! Reading a tree, with errors that name the file and the line.

use std::fmt::Display;
use std::path::Path;

use crate::{Data, Entry, Error, Node, Result, Scalar};

/// A node with what it takes to complain about it.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    path: &'a Path,
    line: usize,
    pub name: &'a str,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub(crate) fn top(path: &'a Path, node: &'a Node) -> Self {
        Self { path, name: "the file", line: 1, node }
    }

    pub fn error(self, problem: impl Display) -> Error {
        Error::at(self.path, self.line, problem)
    }

    pub fn must_be(self, what: &str) -> Error {
        match self.name {
            "the file" => self.error(format!("the file must be {what}")),
            name => self.error(format!("`{name}` must be {what}")),
        }
    }

    /// The entries of a map. A key with nothing after it counts as an empty one.
    pub fn entries(self) -> Result<Vec<Self>> {
        let field = |entry: &'a Entry| Self {
            name: &entry.key,
            line: entry.place.line,
            node: &entry.value,
            ..self
        };
        match &self.node.data {
            Data::Map(entries) => Ok(entries.iter().map(field).collect()),
            Data::Scalar(Scalar::Null, _) => Ok(Vec::new()),
            _ => Err(self.must_be("a map of `key: value` lines")),
        }
    }

    pub fn items(self) -> Result<Vec<Self>> {
        match &self.node.data {
            Data::List(items) => {
                Ok(items.iter().map(|node| Self { node, line: node.place.line, ..self }).collect())
            }
            Data::Scalar(Scalar::Null, _) => Ok(Vec::new()),
            _ => Err(self.must_be("a list")),
        }
    }

    /// The value under `key`, unless it is missing or null.
    pub fn get(self, key: &str) -> Result<Option<Self>> {
        Ok(self.entries()?.into_iter().find(|field| field.name == key && !field.node.is_null()))
    }

    /// Reads the value under `key`, if there is one.
    pub fn read<T>(self, key: &str, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key)?.map(read).transpose()
    }

    pub fn require(self, key: &str) -> Result<Self> {
        self.get(key)?.ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    /// Refuses any key but `known`.
    pub fn allow(self, known: &[&str]) -> Result<()> {
        let Some(odd) = self.entries()?.into_iter().find(|field| !known.contains(&field.name))
        else {
            return Ok(());
        };
        let mut error = odd.error(format!("unknown key `{}`", odd.name));
        if let Some(name) = resmon_model::nearest(odd.name, known.iter().copied()) {
            error = error.hint(format!("did you mean `{name}`?"));
        }
        Err(error.hint(format!("the keys here are {}", known.join(", "))))
    }

    pub fn text(self) -> Result<&'a str> {
        self.node.text().ok_or_else(|| self.must_be("a single value, not a list or map"))
    }

    pub fn texts(self) -> Result<Vec<String>> {
        self.items()?.into_iter().map(|item| item.text().map(String::from)).collect()
    }

    pub fn flag(self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.must_be("true or false")),
        }
    }
}
