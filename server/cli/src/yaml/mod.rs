//! YAML as project and config files need it: scalars keep their text, every node knows its place,
//! and a file can be changed without losing its comments.

mod edit;
mod node;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use node::{Data, Entry, Node, Scalar};

use crate::failure::{Failure, Result};
use crate::files::{self, BYTE_ORDER_MARK, Readers};

pub struct Document {
    pub path: PathBuf,
    pub root: Node,
    /// With `\n` for line ends and no byte-order mark. Saving puts back what the file had.
    text: String,
    marked: bool,
    crlf: bool,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        files::read_text(path)?.map(|text| Self::parse(path, &text)).transpose()
    }

    pub fn parse(path: &Path, raw: &str) -> Result<Self> {
        let text =
            raw.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
        let root = parse::parse(&text).map_err(|(line, problem)| {
            let failure = located(path, line, problem);
            // Text copied from a web page has these, and they look just like spaces.
            match text.lines().position(|line| line.contains('\u{a0}')) {
                Some(index) => failure.hint(format!("line {} has a no-break space", index + 1)),
                None => failure,
            }
        })?;
        let (marked, crlf) = (raw.starts_with(BYTE_ORDER_MARK), raw.contains("\r\n"));
        Ok(Self { path: path.into(), root, text, marked, crlf })
    }

    /// Makes the file say `root`, changing only the lines that must change.
    pub fn save(&self, root: &Node) -> Result<()> {
        files::write(&self.path, self.edited(root)?.as_bytes(), Readers::Anyone)
    }

    fn edited(&self, root: &Node) -> Result<String> {
        // Reading the result back catches what a splice cannot see, such as an alias of a changed value.
        let text = edit::rewrite(&self.text, &self.root, root)
            .filter(|text| parse::parse(text).is_ok_and(|read| read == *root))
            .ok_or_else(|| {
                Failure::unwritable(&self.path, "this change would alter other values too")
                    .hint("make the change in an editor")
            })?;
        let text = if self.crlf { text.replace('\n', "\r\n") } else { text };
        Ok(if self.marked { format!("{BYTE_ORDER_MARK}{text}") } else { text })
    }

    pub fn top(&self) -> Field<'_> {
        Field { path: &self.path, name: "the file", line: 1, node: &self.root }
    }
}

fn located(path: &Path, line: usize, problem: impl Display) -> Failure {
    Failure::invalid(format!("{}:{line}: {problem}", path.display()))
}

/// A node with what it takes to complain about it.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    path: &'a Path,
    line: usize,
    pub name: &'a str,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn error(self, problem: impl Display) -> Failure {
        located(self.path, self.line, problem)
    }

    pub fn must_be(self, what: &str) -> Failure {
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
            _ if self.node.is_null() => Ok(Vec::new()),
            _ => Err(self.must_be("a map of `key: value` lines")),
        }
    }

    pub fn items(self) -> Result<Vec<Self>> {
        match &self.node.data {
            Data::List(items) => {
                Ok(items.iter().map(|node| Self { node, line: node.place.line, ..self }).collect())
            }
            _ if self.node.is_null() => Ok(Vec::new()),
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
        Err(odd
            .error(format!("unknown key `{}`", odd.name))
            .suggest(odd.name, known.iter().copied())
            .hint(format!("the keys here are {}", known.join(", "))))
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
