//! A stack's lock file. The operating system frees the lock when its holder dies.
//!
//! The file holds the number of the last commit, then the holder's name. SQLite takes a lost or
//! damaged write-ahead log for a shorter one, and only that number can tell the difference.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use resmon_model::StackName;

use crate::StoreError;
use crate::files::{self, failed};

/// The number is written twice, as two lines, so that a torn write reads as no number.
const COUNT_BYTES: usize = 42;

pub struct LockFile(File);

impl LockFile {
    pub fn take(path: &Path, stack: &StackName, holder: &str) -> Result<Self, StoreError> {
        match Self::try_take(path, holder).map_err(failed(path))? {
            Some(lock) => Ok(lock),
            None => Err(StoreError::Locked { stack: stack.clone(), holder: holder_of(path) }),
        }
    }

    fn try_take(path: &Path, holder: &str) -> io::Result<Option<Self>> {
        files::make_folder(files::parent(path))?;
        loop {
            // Opened close-on-exec, like every `File`, so no provider inherits the lock.
            let file =
                File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
            let lock = match file.try_lock() {
                Ok(()) => Self(file),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            };
            // Removing a stack unlinks its lock file, and a lock on that one keeps nobody out.
            if lock.0.metadata()?.nlink() > 0 {
                lock.0.set_len(COUNT_BYTES as u64)?;
                lock.0.write_all_at(holder.as_bytes(), COUNT_BYTES as u64)?;
                return Ok(Some(lock));
            }
        }
    }

    /// Call it once the commit is durable. It is not synced: the number may lag, but never lead.
    pub fn note_commits(&self, commits: u64) -> io::Result<()> {
        self.0.write_all_at(format!("{commits:020}\n").repeat(2).as_bytes(), 0)
    }

    pub fn forget_commits(&self) -> io::Result<()> {
        self.note_commits(0)?;
        self.0.sync_all()
    }
}

impl Drop for LockFile {
    /// Closing is not enough: a child between fork and exec shares the open file.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

fn holder_of(path: &Path) -> String {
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
