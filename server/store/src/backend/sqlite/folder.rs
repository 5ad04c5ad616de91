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
use super::lock_file::{KnownCommits, LockFile};
use crate::StoreError;
use crate::backend::Manifest;
use crate::files::{self, failed};

const MANIFEST: &str = "store.json";
const STACKS: &str = "stacks";
const LOCKS: &str = "locks";
const DATABASE: &str = "state.db";

pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: &Path) -> Result<Self, StoreError> {
        Ok(Self { root: std::path::absolute(root).map_err(failed(root))? })
    }

    pub fn manifest(
        &self,
        make: impl FnOnce() -> Result<String, StoreError>,
    ) -> Result<Manifest, StoreError> {
        let document = match read_manifest(&self.root)? {
            Some(document) => document,
            None => initialize(&self.root, make)?,
        };
        Ok(Manifest { document, origin: self.root.join(MANIFEST).display().to_string() })
    }

    pub fn check_layout(&self) -> Result<(), StoreError> {
        let stacks = self.root.join(STACKS);
        if stacks.is_dir() { Ok(()) } else { Err(missing(&stacks)) }
    }

    pub fn create(&self, stack: &StackName, uid: &[u8], head: &[u8]) -> Result<(), StoreError> {
        match self.locate(stack) {
            Ok(_) => return Err(StoreError::StackExists(stack.clone())),
            Err(StoreError::NoStack(_)) => {}
            Err(error) => return Err(error),
        }
        let path = self.path(STACKS, stack);
        let project = files::parent(&path);
        let scratch = scratch_folder(project).map_err(failed(project))?;
        Database::create(&scratch.path().join(DATABASE), stack, uid, head)?;
        match files::sync_folder(scratch.path()).and_then(|()| fs::rename(&scratch, &path)) {
            Err(_) if path.exists() => Err(StoreError::StackExists(stack.clone())),
            renamed => renamed.and_then(|()| files::sync_folder(project)).map_err(failed(&path)),
        }
    }

    pub fn remove(&self, stack: &StackName, lock: &LockFile) -> Result<(), StoreError> {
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
        Database::open(&path, stack).map_err(|error| self.locate(stack).err().unwrap_or(error))
    }

    pub fn lock(&self, stack: &StackName, holder: &str) -> Result<LockFile, StoreError> {
        // Asked first so that a typo leaves no lock file, and again in case of a removal.
        self.locate(stack)?;
        let lock = LockFile::take(&self.path(LOCKS, stack), stack, holder)?;
        self.locate(stack).map(|_| lock)
    }

    pub fn known_commits(&self, stack: &StackName) -> KnownCommits {
        KnownCommits::read(self.path(LOCKS, stack), stack)
    }

    /// The folder of a stack that exists.
    fn locate(&self, stack: &StackName) -> Result<PathBuf, StoreError> {
        let path = self.path(STACKS, stack);
        let exists = || path.try_exists().map_err(failed(&path));
        if !exists()? {
            let known = self.known_commits(stack);
            // It may have been made, and committed to, since the first look.
            if !exists()? {
                known.check(0)?;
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
fn read_manifest(root: &Path) -> Result<Option<Vec<u8>>, StoreError> {
    let path = root.join(MANIFEST);
    match fs::read(&path) {
        Ok(document) => Ok(Some(document)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed(&path)(error)),
    }
}

/// Makes a new store. Processes that race to do so take turns, and the losers open the winner's.
fn initialize(
    root: &Path,
    make: impl FnOnce() -> Result<String, StoreError>,
) -> Result<Vec<u8>, StoreError> {
    let turn = files::make_folder(root).and_then(|()| File::open(root)).map_err(failed(root))?;
    turn.lock().map_err(failed(root))?;
    if let Some(document) = read_manifest(root)? {
        return Ok(document);
    }
    let in_use = |area| fs::read_dir(root.join(area)).is_ok_and(|mut list| list.next().is_some());
    if in_use(STACKS) || in_use(LOCKS) {
        return Err(missing(&root.join(MANIFEST)));
    }
    let document = make()?;
    files::make_folder(&root.join(STACKS))
        .and_then(|()| files::write_new(&root.join(MANIFEST), document.as_bytes()))
        .map_err(failed(root))?;
    Ok(document.into())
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
    let mut escaped = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            escaped.push('+');
        }
        escaped.push(letter);
    }
    escaped
}

fn missing(path: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is missing", path.display()))
}
