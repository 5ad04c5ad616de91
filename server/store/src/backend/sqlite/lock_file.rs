//! A stack's lock file. Its lock is the one that every release takes.
//!
//! The file holds the number of the last commit, then the holder's name. SQLite takes a lost or
//! damaged write-ahead log for a shorter one, and only that number can tell the difference.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use resmon_model::StackName;

use super::flock::Flock;
use crate::StoreError;
use crate::files::{self, failed};

/// The number is written twice, as two lines, so that a torn write reads as no number.
const COUNT_BYTES: usize = 42;

pub struct LockFile {
    lock: Flock,
    path: PathBuf,
}

impl LockFile {
    pub fn take(path: &Path, stack: &StackName, holder: &str) -> Result<Self, StoreError> {
        match Self::try_take(path, holder).map_err(failed(path))? {
            Some(lock) => Ok(lock),
            None => Err(StoreError::locked(stack, holder_of(path))),
        }
    }

    fn try_take(path: &Path, holder: &str) -> io::Result<Option<Self>> {
        files::make_folder(files::parent(path))?;
        loop {
            let mut options = File::options();
            options.read(true).write(true).create(true).truncate(false).mode(0o600);
            let Some(lock) = Flock::take(options.open(path)?)? else { return Ok(None) };
            // Removing a stack unlinks its lock file, and a lock on that one keeps nobody out.
            if lock.0.metadata()?.nlink() > 0 {
                lock.0.set_len(COUNT_BYTES as u64)?;
                lock.0.write_all_at(holder.as_bytes(), COUNT_BYTES as u64)?;
                return Ok(Some(Self { lock, path: path.into() }));
            }
        }
    }

    /// False once it has been removed or replaced.
    pub fn is_in_place(&self) -> bool {
        let identity = |file: io::Result<_>| file.as_ref().map(files::identity).ok();
        identity(self.path.metadata()) == identity(self.lock.0.metadata())
    }

    /// Call it once the commit is durable. It is not synced: the number may lag, but never lead.
    pub fn note_commits(&self, commits: u64) -> io::Result<()> {
        self.lock.0.write_all_at(format!("{commits:020}\n").repeat(2).as_bytes(), 0)
    }

    pub fn forget_commits(&self) -> io::Result<()> {
        self.note_commits(0)?;
        self.lock.0.sync_all()
    }
}

pub fn holder_of(path: &Path) -> String {
    let content = fs::read(path).unwrap_or_default();
    match content.get(COUNT_BYTES..) {
        None | Some([]) => "another process".into(),
        Some(holder) => String::from_utf8_lossy(holder).into(),
    }
}

/// How many commits a stack is known to have had. Read it before the stack.
pub struct KnownCommits {
    path: PathBuf,
    stack: StackName,
    commits: u64,
}

impl KnownCommits {
    pub fn read(path: PathBuf, stack: &StackName) -> Self {
        let count = |content: Vec<u8>| {
            let (first, second) = content.get(..COUNT_BYTES)?.split_at(COUNT_BYTES / 2);
            if first != second {
                return None;
            }
            str::from_utf8(first).ok()?.trim_end().parse().ok()
        };
        let commits = fs::read(&path).ok().and_then(count).unwrap_or(0);
        Self { path, stack: stack.clone(), commits }
    }

    pub fn check(&self, found: u64) -> Result<(), StoreError> {
        if found >= self.commits {
            return Ok(());
        }
        let problem = format!(
            "it had {} commits, but {found} are left, so a file of it is missing or older. \
             Restore it, or delete {} to go on with what is left",
            self.commits,
            self.path.display()
        );
        Err(StoreError::damaged(&self.stack, problem))
    }
}
