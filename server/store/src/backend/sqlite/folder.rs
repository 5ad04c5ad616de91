//! Where things are in a store's folder:
//!
//! ```text
//! store.json                       the manifest
//! stacks/PROJECT/STACK/state.db    a stack's folder appears and goes in one rename
//! locks/PROJECT/STACK
//! late/PROJECT/STACK/              these two are made by a run whose stack was taken from it
//! rescued/PROJECT/STACK/
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use resmon_model::StackName;

use super::database::Database;
use super::flock::Flock;
use super::late::LateFolder;
use super::lock_file::{KnownCommits, LockFile, holder_of};
use super::manifest::{ManifestFile, missing};
use super::scratch::{self, Scratch};
use crate::StoreError;
use crate::files::{self, failed};
use crate::system::random;

const STACKS: &str = "stacks";
const LOCKS: &str = "locks";
const LATE: &str = "late";
const RESCUED: &str = "rescued";
const DATABASE: &str = "state.db";

pub struct Folder {
    root: PathBuf,
    pub manifest: ManifestFile,
    swept: Once,
}

impl Folder {
    pub fn new(root: &Path) -> Result<Self, StoreError> {
        let root = std::path::absolute(root).map_err(failed(root))?;
        Ok(Self { manifest: ManifestFile::new(&root, [STACKS, LOCKS]), root, swept: Once::new() })
    }

    pub fn check_layout(&self) -> Result<(), StoreError> {
        let stacks = self.root.join(STACKS);
        if stacks.is_dir() { Ok(()) } else { Err(missing(&stacks)) }
    }

    pub fn create(&self, stack: &StackName, uid: &[u8], head: &[u8]) -> Result<(), StoreError> {
        self.swept.call_once(|| self.sweep());
        match self.locate(stack) {
            Ok(_) => return Err(StoreError::StackExists(stack.clone())),
            Err(StoreError::NoStack(_)) => {}
            Err(error) => return Err(error),
        }
        let path = self.path(STACKS, stack);
        let project = files::parent(&path);
        let scratch = Scratch::new(project).map_err(failed(project))?;
        Database::create(&scratch.path().join(DATABASE), stack, uid, head)?;
        match files::sync_folder(scratch.path()).and_then(|()| fs::rename(scratch.path(), &path)) {
            Err(_) if path.exists() => Err(StoreError::StackExists(stack.clone())),
            renamed => renamed.and_then(|()| files::sync_folder(project)).map_err(failed(&path)),
        }
    }

    pub fn remove(&self, stack: &StackName, lock: &LockFile) -> Result<(), StoreError> {
        let path = self.path(STACKS, stack);
        let project = files::parent(&path);
        let remove = || {
            let bin = Scratch::new(project)?;
            lock.forget_commits()?;
            fs::rename(&path, bin.path())?;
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

    /// For a reader, which must also get by on a disk that is full or read-only.
    pub fn database_to_read(&self, stack: &StackName) -> Result<Database, StoreError> {
        match self.database(stack) {
            Err(error @ (StoreError::Unavailable(_) | StoreError::Denied(_)))
                if self.holder(stack)?.is_none() =>
            {
                Database::open_at_rest(&self.locate(stack)?.join(DATABASE), stack).or(Err(error))
            }
            opened => opened,
        }
    }

    /// Locks the stack's folder, and then its lock file. People remove lock files, and only the
    /// first lock outlasts that.
    pub fn lock(&self, stack: &StackName, holder: &str) -> Result<(Flock, LockFile), StoreError> {
        self.swept.call_once(|| self.sweep());
        loop {
            let path = self.locate(stack)?;
            let opened = match File::open(&path) {
                Err(_) if !path.exists() => continue,
                opened => opened.map_err(failed(&path))?,
            };
            let Some(folder) = Flock::take(opened).map_err(failed(&path))? else {
                let holder = holder_of(&self.path(LOCKS, stack));
                return Err(StoreError::locked(stack, holder));
            };
            let file = self.lock_file(stack, holder)?;
            // The stack may have been removed meanwhile, and even made again.
            let locked = files::identity(&folder.0.metadata().map_err(failed(&path))?);
            if path.metadata().is_ok_and(|now| files::identity(&now) == locked) {
                return Ok((folder, file));
            }
        }
    }

    pub fn lock_file(&self, stack: &StackName, holder: &str) -> Result<LockFile, StoreError> {
        LockFile::take(&self.path(LOCKS, stack), stack, holder)
    }

    pub fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        let (folder, file) = (self.locate(stack)?, self.path(LOCKS, stack));
        let is_taken = |path| Flock::is_taken(path).map_err(failed(path));
        Ok((is_taken(&folder)? || is_taken(&file)?).then(|| holder_of(&file)))
    }

    pub fn late(&self, stack: &StackName) -> LateFolder {
        LateFolder(self.path(LATE, stack))
    }

    /// Copies a database that has lost its place, and gives the folder that the copy is in.
    pub fn rescue(&self, stack: &StackName, database: &Database) -> Result<PathBuf, StoreError> {
        let folder = self.path(RESCUED, stack).join(hex::encode(random::<4>()?));
        files::make_folder(&folder).map_err(failed(&folder))?;
        let copied = database.copy_to(&folder.join(DATABASE));
        copied.inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
        Ok(folder)
    }

    fn sweep(&self) {
        for (_, project) in named_folders(&self.root.join(STACKS)).unwrap_or_default() {
            scratch::sweep(&project);
        }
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
