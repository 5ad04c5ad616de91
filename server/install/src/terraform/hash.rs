//! A lock file's two kinds of hash: `zh:` of an archive, and `h1:` of the files in it.
//!
//! Reading a large provider takes seconds, so the cache keeps each `h1:` for as long as the files
//! are untouched. It also keeps which archives have been seen to hold those files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_scratch::Draft;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::layout;
use crate::Error;
use crate::web::{Archive, sha256};

/// The SHA-256 of each file, by its name in the package.
pub(super) struct Digests(BTreeMap<String, String>);

impl Digests {
    /// `package` is a folder, or a file that is alone in its package.
    pub(super) fn of(package: &Path) -> Result<Self, Error> {
        let digest = |(name, path)| Ok((name, sha256(&mut File::open::<PathBuf>(path)?)?));
        let digests = files(package).and_then(|files| files.into_iter().map(digest).collect());
        digests.map(Self).map_err(|problem| Error::Unreadable { path: package.into(), problem })
    }

    /// Go's `dirhash`.
    pub(super) fn h1(&self) -> String {
        let list: String = self.0.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
        format!("h1:{}", BASE64.encode(Sha256::digest(list)))
    }

    /// Taken from a zip file, the hash counts its entries for folders as empty files.
    pub(super) fn with_folders(mut self, folders: Vec<String>) -> Self {
        self.0.extend(folders.into_iter().map(|name| (name, hex::encode(Sha256::digest([])))));
        self
    }
}

fn files(package: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let base = if package.is_dir() { package } else { package.parent().unwrap_or(package) };
    let mut files = Vec::new();
    for entry in WalkDir::new(package).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(base)) {
            files.push((name.to_string_lossy().into(), entry.path().into()));
        }
    }
    Ok(files)
}

pub(super) fn zh(archive: &Archive) -> String {
    format!("zh:{}", archive.sha256)
}

/// The hashes that an unpacked provider is known to answer to. The first is its `h1:`.
pub(crate) fn of_binary(home: &Path, binary: &Path) -> Result<Vec<String>, Error> {
    let package = layout::package_of(binary);
    let stamp = stamp(package)?;
    let h1 = match recall(home, &stamp).pop() {
        Some(h1) => h1,
        None => {
            let h1 = Digests::of(package)?.h1();
            note(home, &stamp, std::slice::from_ref(&h1));
            h1
        }
    };
    let archives = recall(home, &h1);
    Ok([vec![h1], archives].concat())
}

/// Keeps the hashes of what has just been unpacked, in the order that [`of_binary`] gives them.
pub(super) fn remember(home: &Path, package: &Path, hashes: &[String]) -> Result<(), Error> {
    if let [h1, of_archive @ ..] = hashes {
        note(home, &stamp(package)?, std::slice::from_ref(h1));
        let mut archives = recall(home, h1);
        archives.retain(|hash| !of_archive.contains(hash));
        note(home, h1, &[&archives, of_archive].concat());
    }
    Ok(())
}

/// Changes with any of the files. No program can set a file's `ctime` back.
pub(super) fn stamp(package: &Path) -> Result<String, Error> {
    let facts = |(name, path)| {
        let file = fs::metadata::<PathBuf>(path)?;
        Ok(format!(
            "{:?}",
            (name, file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())
        ))
    };
    let all: io::Result<String> =
        files(package).and_then(|files| files.into_iter().map(facts).collect());
    let all = all.map_err(|problem| Error::Unreadable { path: package.into(), problem })?;
    Ok(file_name(&all))
}

fn file_name(key: &str) -> String {
    hex::encode(&Sha256::digest(key)[..16])
}

fn cache(home: &Path) -> PathBuf {
    home.join("cache/hashes")
}

fn recall(home: &Path, key: &str) -> Vec<String> {
    let text = fs::read(cache(home).join(file_name(key))).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_default()
}

/// A cache that cannot be written only costs time.
fn note(home: &Path, key: &str, hashes: &[String]) {
    let write = || {
        fs::create_dir_all(cache(home))?;
        let draft = Draft::inside(&cache(home), 0o644)?;
        draft.file().write_all(&serde_json::to_vec(hashes)?)?;
        draft.replace(&cache(home).join(file_name(key)))
    };
    write().ok();
}
