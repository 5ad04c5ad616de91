//! A provider's entry in `.terraform.lock.hcl` or `resmon.lock`, and whether a binary is the one that it means.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use resmon_model::{LockedProvider, ProviderLock};
use serde::Deserialize;

use super::{Source, hash, unpacked};
use crate::{Error, Plugin, Version, version};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Lock {
    version: String,
    pub(super) hashes: Vec<String>,
    #[serde(skip)]
    is_ours: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Matches,
    Differs,
    /// The lock has only archives' hashes, and the binary's archive was never seen.
    Unknown,
}

impl Lock {
    pub fn of(entry: &LockedProvider) -> Self {
        Self { version: entry.version.clone(), hashes: entry.hashes.clone(), is_ours: true }
    }

    /// The one that it is from.
    pub fn file(&self) -> &'static str {
        if self.is_ours { ProviderLock::FILE } else { LOCK_FILE }
    }

    /// The entry for `source` in a project's folder, under either public host.
    pub fn read(project: &Path, source: &Source) -> Result<Option<Self>, Error> {
        let path = project.join(LOCK_FILE);
        let mut entries = match fs::read(&path) {
            Ok(text) => entries(&String::from_utf8_lossy(&text)),
            Err(problem) if problem.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(problem) => return Err(Error::Unreadable { path, problem }),
        };
        Ok(source.spellings().iter().find_map(|source| entries.remove(&source.to_string())))
    }

    pub fn version(&self) -> Result<Version, Error> {
        version::exact(&self.version).ok_or_else(|| {
            Error::Request(format!("{} has {:?} for a version", self.file(), self.version))
        })
    }

    pub fn judge(&self, home: &Path, plugin: &Plugin) -> Result<Verdict, Error> {
        if !self.has_hashes() {
            return Ok(Verdict::Matches);
        }
        Ok(self.compare(&hash::of_binary(home, &unpacked(home, plugin)?.path)?))
    }

    pub(super) fn has_hashes(&self) -> bool {
        has("h1:", &self.hashes) || has("zh:", &self.hashes)
    }

    pub(super) fn compare(&self, known: &[String]) -> Verdict {
        if !self.has_hashes() || known.iter().any(|hash| self.hashes.contains(hash)) {
            Verdict::Matches
        } else if has("h1:", &self.hashes) || has("zh:", known) {
            Verdict::Differs
        } else {
            Verdict::Unknown
        }
    }
}

fn has(kind: &str, hashes: &[String]) -> bool {
    hashes.iter().any(|hash| hash.starts_with(kind))
}

/// Picks each string out by the word before it. The daemon needs no more of HCL than that, since
/// `resmon-hcl` refuses a lock file that is not valid before it asks for a provider.
fn entries(text: &str) -> BTreeMap<String, Lock> {
    static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"#.*|//.*|/\*(?s:.*?)\*/|"((?:[^"\\\n]|\\.)*)"|([A-Za-z_]+)"#).ok()
    });
    let (mut entries, mut word) = (Vec::<(String, Lock)>::new(), "");
    for token in TOKEN.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        word = token.get(2).map_or(word, |found| found.as_str());
        let Some(string) = token.get(1).map(|found| found.as_str()) else { continue };
        match (word, entries.last_mut()) {
            ("provider" | "module", _) => entries.push((string.to_lowercase(), Lock::default())),
            ("version", Some((_, lock))) => lock.version = string.into(),
            ("hashes", Some((_, lock))) => lock.hashes.push(string.into()),
            _ => {}
        }
    }
    entries.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_past_comments_and_windows_habits() {
        let text = "\u{feff}# by \"tofu init\"\r\nprovider \"a.io/b/c\" {\r\n\
                    version = \"1.0.0\" // version = \"9.0.0\"\r\n constraints = \">= 1.0.0\"\r\n\
                    hashes = [\"h1://x#=\", /* \"h1:old\",\r\n */ \"zh:0\",]\r\n}\r\n\
                    provider \"a.io/b/D\" { version = \"2.0.0\" }";
        let lock = |version: &str, hashes: &[&str]| Lock {
            version: version.into(),
            hashes: hashes.iter().map(ToString::to_string).collect(),
            is_ours: false,
        };
        let expected = [
            ("a.io/b/c".into(), lock("1.0.0", &["h1://x#=", "zh:0"])),
            ("a.io/b/d".into(), lock("2.0.0", &[])),
        ];
        assert_eq!(entries(text), expected.into());
    }
}
