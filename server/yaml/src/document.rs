//! One file: its tree, and what it takes to write it back as it was.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use resmon_model::NotText;

use crate::{Error, Field, Node, Result, edit, parse};

pub struct Document {
    pub path: PathBuf,
    pub root: Node,
    /// With `\n` for line ends and no byte-order mark. An edit puts back what the file had.
    text: String,
    marked: bool,
    crlf: bool,
}

/// An edit that cannot be made alone, as that of a value which an alias repeats.
#[derive(Debug, thiserror::Error)]
#[error("this change would alter other values too")]
pub struct Entangled;

impl Document {
    /// `path` is for messages.
    pub fn parse(path: &Path, content: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = content.as_ref();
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

    /// The text that says `root`, with only those lines changed that must change.
    pub fn edited(&self, root: &Node) -> Result<String, Entangled> {
        // Reading the result back catches what a splice cannot see, such as an alias of a changed value.
        let text = edit::rewrite(&self.text, &self.root, root)
            .filter(|text| parse::parse(text).is_ok_and(|read| read == *root))
            .ok_or(Entangled)?;
        let text = if self.crlf { text.replace('\n', "\r\n") } else { text };
        Ok(if self.marked { format!("\u{feff}{text}") } else { text })
    }

    pub fn top(&self) -> Field<'_> {
        Field::top(&self.path, &self.root)
    }
}
