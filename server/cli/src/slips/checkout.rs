//! Where a checkout has deployed to.
//!
//! This is not kept under `RESMON_HOME`, which may be the very thing that is mistyped. Nor is it in
//! the checkout, which may be read-only, and whose files a program may be uploading.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployment {
    pub project: String,
    pub stack: String,
    /// Whether `stack select` had chosen the stack.
    pub selected: bool,
    /// With no password.
    pub store: String,
    /// `RESMON_ADDR`.
    pub address: Option<String>,
    pub home: String,
    pub key_file: Option<String>,
    /// The project and store in which `stack init` has asked for a second copy.
    pub waived_for: Option<(String, String)>,
}

impl Deployment {
    /// Whether the store is on a machine that may not be this one.
    pub fn is_remote(&self) -> bool {
        self.address.as_ref().is_some_and(|address| !address.starts_with("unix:"))
    }

    pub fn is_in_folder(&self) -> bool {
        Path::new(&self.store).is_absolute()
    }

    pub fn shares_store_with(&self, other: &Self) -> bool {
        // Two machines can have a folder of the same name.
        let host = |it: &Self| it.address.clone().filter(|_| it.is_remote() && it.is_in_folder());
        self.store == other.store && host(self) == host(other)
    }

    pub fn is(&self, other: &Self) -> bool {
        (&self.project, &self.stack) == (&other.project, &other.stack)
            && self.shares_store_with(other)
    }
}

pub struct Checkout {
    /// The note is in the first of these that can be written.
    paths: Vec<PathBuf>,
}

impl Checkout {
    pub fn at(root: &Path) -> Self {
        let state = crate::variable("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let ours = state.filter(|state| state.is_absolute()).map(|state| state.join("resmon"));
        let name = format!("checkouts/{}.json", hex::encode(&Sha256::digest(identity(root))[..16]));
        let folders = ours.into_iter().chain([resmon_daemon::home()]);
        Self { paths: folders.map(|folder| folder.join(&name)).collect() }
    }

    /// The last deployment of each stack.
    pub fn deployments(&self) -> BTreeMap<String, Deployment> {
        self.paths.iter().find_map(|path| files::read_note(path)).unwrap_or_default()
    }

    /// A machine that cannot keep the note goes without the guard.
    pub fn set(&self, key: &str, deployment: Option<Deployment>) {
        let mut all = self.deployments();
        match deployment {
            Some(deployment) => _ = all.insert(key.into(), deployment),
            None if all.remove(key).is_none() => return,
            None => {}
        }
        let _ = self.paths.iter().find(|path| files::write_note(path, &all).is_ok());
    }
}

/// A folder that is renamed stays the same checkout, and a new one at an old path is another.
fn identity(root: &Path) -> String {
    let born = fs::metadata(root).and_then(|folder| Ok((folder.ino(), folder.created()?)));
    match born.map(|(inode, time)| (inode, jiff::Timestamp::try_from(time))) {
        Ok((inode, Ok(time))) if !time.is_zero() => format!("{inode} {time}"),
        _ => root.display().to_string(),
    }
}
