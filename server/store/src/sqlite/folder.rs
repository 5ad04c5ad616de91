//! Where things are in a store's folder:
//!
//! ```text
//! store.json                       the manifest
//! stacks/PROJECT/STACK/state.db    a stack's folder appears and goes in one rename
//! locks/PROJECT/STACK
//! ```

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use resmon_model::StackName;
use tempfile::TempDir;

use super::database::Database;
use super::lock::{StackLock, Witness};
use crate::cipher::Secret;
use crate::{KeySource, StoreError, files, manifest};

const MANIFEST: &str = "store.json";
const STACKS: &str = "stacks";
const LOCKS: &str = "locks";
const DATABASE: &str = "state.db";

pub struct Folder {
    root: PathBuf,
    secret: Secret,
}

impl Folder {
    pub fn open(root: &Path, key: &KeySource) -> Result<Self, StoreError> {
        let root = std::path::absolute(root).map_err(failed(root))?;
        let secret = match unlock(&root, key)? {
            Some(secret) => secret,
            None => initialize(&root, key)?,
        };
        if !root.join(STACKS).is_dir() {
            return Err(missing(&root.join(STACKS)));
        }
        Ok(Self { root, secret })
    }

    pub fn create(&self, stack: &StackName) -> Result<(), StoreError> {
        match self.locate(stack) {
            Ok(_) => return Err(StoreError::StackExists(stack.clone())),
            Err(StoreError::NoStack(_)) => {}
            Err(error) => return Err(error),
        }
        let path = self.path(STACKS, stack);
        let project = files::parent(&path);
        let draft = scratch_folder(project).map_err(failed(project))?;
        Database::create(&draft.path().join(DATABASE), &self.secret, stack)?;
        match files::sync_folder(draft.path()).and_then(|()| fs::rename(&draft, &path)) {
            Err(_) if path.exists() => Err(StoreError::StackExists(stack.clone())),
            renamed => renamed.and_then(|()| files::sync_folder(project)).map_err(failed(&path)),
        }
    }

    pub fn remove(&self, stack: &StackName, lock: &StackLock) -> Result<(), StoreError> {
        let path = self.path(STACKS, stack);
        let project = files::parent(&path);
        let remove = || {
            let bin = scratch_folder(project)?;
            lock.forget_commits()?;
            fs::rename(&path, &bin)?;
            files::sync_folder(project)?;
            fs::remove_file(self.path(LOCKS, stack))
        };
        remove().map_err(failed(&path))
    }

    /// Sorted by name.
    pub fn stacks(&self, only_project: Option<&str>) -> Result<Vec<StackName>, StoreError> {
        let mut stacks = Vec::new();
        for (project, path) in named_folders(&self.root.join(STACKS))? {
            if only_project.is_none_or(|only| only == project) {
                let names = named_folders(&path)?.into_iter();
                stacks.extend(names.filter_map(|(name, _)| StackName::new(&project, &name).ok()));
            }
        }
        stacks.sort();
        Ok(stacks)
    }

    pub fn database(&self, stack: &StackName) -> Result<Database, StoreError> {
        let path = self.locate(stack)?.join(DATABASE);
        // Without the lock, a stack can be removed at any moment. That is not damage.
        Database::open(&path, &self.secret, stack)
            .map_err(|error| self.locate(stack).err().unwrap_or(error))
    }

    pub fn lock(&self, stack: &StackName, holder: &str) -> Result<StackLock, StoreError> {
        // Asked first so that a typo leaves no lock file, and again in case of a removal.
        self.locate(stack)?;
        let lock = StackLock::take(&self.path(LOCKS, stack), stack, holder)?;
        self.locate(stack).map(|_| lock)
    }

    pub fn witness(&self, stack: &StackName) -> Witness {
        Witness::read(self.path(LOCKS, stack), stack)
    }

    /// The folder of a stack that exists.
    fn locate(&self, stack: &StackName) -> Result<PathBuf, StoreError> {
        let path = self.path(STACKS, stack);
        let exists = || path.try_exists().map_err(failed(&path));
        if !exists()? {
            let witness = self.witness(stack);
            // It may have been made, and committed to, since the first look.
            if !exists()? {
                witness.check(0)?;
                return Err(StoreError::NoStack(stack.clone()));
            }
        }
        Ok(path)
    }

    fn path(&self, area: &str, stack: &StackName) -> PathBuf {
        self.root.join(area).join(escape(stack.project())).join(escape(stack.stack()))
    }
}

/// `None` if there is no manifest.
fn unlock(root: &Path, key: &KeySource) -> Result<Option<Secret>, StoreError> {
    let path = root.join(MANIFEST);
    match fs::read(&path) {
        Ok(document) => manifest::unlock(&document, key, &path.display().to_string()).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed(&path)(error)),
    }
}

/// Makes a new store. Processes that race to do so take turns, and the losers open the winner's.
fn initialize(root: &Path, key: &KeySource) -> Result<Secret, StoreError> {
    let turn = files::make_folder(root).and_then(|()| File::open(root)).map_err(failed(root))?;
    turn.lock().map_err(failed(root))?;
    if let Some(secret) = unlock(root, key)? {
        return Ok(secret);
    }
    let in_use = |area| fs::read_dir(root.join(area)).is_ok_and(|mut list| list.next().is_some());
    if in_use(STACKS) || in_use(LOCKS) {
        return Err(missing(&root.join(MANIFEST)));
    }
    key.provide_default()?;
    let (document, secret) = manifest::create(key)?;
    files::make_folder(&root.join(STACKS))
        .and_then(|()| files::write_new(&root.join(MANIFEST), document.as_bytes()))
        .map_err(failed(root))?;
    Ok(secret)
}

/// A folder whose name no stack can have.
fn scratch_folder(parent: &Path) -> io::Result<TempDir> {
    files::make_folder(parent)?;
    tempfile::Builder::new()
        .prefix("~")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

fn named_folders(parent: &Path) -> Result<Vec<(String, PathBuf)>, StoreError> {
    let mut found = Vec::new();
    for item in fs::read_dir(parent).map_err(failed(parent))? {
        let item = item.map_err(failed(parent))?;
        if item.path().is_dir() {
            found.push((item.file_name().to_string_lossy().replace('+', ""), item.path()));
        }
    }
    Ok(found)
}

/// Puts `+` before each capital, so that names stay apart where the file system ignores case.
fn escape(name: &str) -> String {
    name.chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('+').into_iter().chain([c]))
        .collect()
}

fn missing(path: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is missing", path.display()))
}

pub fn failed(path: &Path) -> impl Fn(io::Error) -> StoreError + '_ {
    move |error| StoreError::Unavailable(format!("{}: {error}", path.display()))
}
