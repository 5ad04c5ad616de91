//! One file: its tree, and what it takes to write it back as it was.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use resmon_model::NotText;

use crate::{Error, Field, Limit, MOST_BYTES, Node, Result, edit, parse};

pub struct Document {
    pub path: PathBuf,
    pub root: Node,
    /// With `\n` for line ends and no byte-order mark. An edit puts back what the file had.
    text: String,
    marked: bool,
    crlf: bool,
}

/// Why an edit is refused.
#[derive(Debug, thiserror::Error)]
pub enum Unwritable {
    /// As for a value that an alias repeats.
    #[error("this change would alter other values too")]
    Entangled,
    #[error("it could not be read back: {0}")]
    Unreadable(String),
}

impl Document {
    /// `path` is for messages.
    pub fn parse(path: &Path, content: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = content.as_ref();
        if bytes.len() > MOST_BYTES {
            return Err(Error::unreadable(path, Limit::Bytes));
        }
        // Not `decode_file`, since YAML allows any number of marks before a document.
        let raw = resmon_model::decode(bytes).map_err(|cause| Error::unreadable(path, cause))?;
        if raw.contains('\0') {
            return Err(Error::unreadable(path, NotText::Nul));
        }
        let text = raw.replace("\r\n", "\n").replace('\r', "\n");
        let root = parse::parse(&text).map_err(|(line, problem)| {
            let error = Error::at(path, line, problem);
            // Text copied from a web page has these, and they look just like spaces.
            match text.lines().position(|line| line.contains('\u{a0}')) {
                Some(index) => error.hint(format!("line {} has a no-break space", index + 1)),
                None => error,
            }
        })?;
        let (marked, crlf) = (Encoding::for_bom(bytes).is_some(), raw.contains("\r\n"));
        Ok(Self { path: path.into(), root, text, marked, crlf })
    }

    /// The text that says `root`, with only those lines changed that must change. JSON, which
    /// has no comments to keep, is written anew.
    pub fn edited(&self, root: &Node) -> Result<String, Unwritable> {
        let text = match self.path.extension().is_some_and(|ending| ending == "json") {
            true => root.to_indented_json(0) + "\n",
            false => edit::rewrite(&self.text, &self.root, root).ok_or(Unwritable::Entangled)?,
        };
        let mark = if self.marked { "\u{feff}" } else { "" };
        let saved = mark.to_owned() + &text.replace('\n', if self.crlf { "\r\n" } else { "\n" });
        if saved.len() > MOST_BYTES {
            return Err(Unwritable::Unreadable(Limit::Bytes.to_string()));
        }
        // Reading the result back catches what a splice cannot see, such as an alias of a changed value.
        let read = parse::parse(&text).map_err(|(_, problem)| Unwritable::Unreadable(problem))?;
        if read == *root || read.to_json() == root.to_json() && text.starts_with('{') {
            Ok(saved)
        } else {
            Err(Unwritable::Entangled)
        }
    }

    pub fn top(&self) -> Field<'_> {
        Field::top(&self.path, &self.root)
    }
}
