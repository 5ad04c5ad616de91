//! Temporary files and folders that are swept up if their owner is killed.
//!
//! Each has a name that only we give, and its owner holds a lock on it, which the kernel lets go
//! when the owner dies. One that is outside the system's temporary folder has a note there, so
//! that the next command finds it whatever that command is about.

mod sweep;
#[cfg(test)]
mod tests;

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempDir};

pub use sweep::{sweep, sweep_temp};

const RANDOM_LETTERS: usize = 8;
/// NFS shows other hosts the lock on a file, but not the lock on a folder.
const LOCK_FILE: &str = "lock";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Folder,
    Draft,
    Note,
}

impl Kind {
    /// What goes before and after the random letters.
    fn affixes(self) -> (&'static str, &'static str) {
        match self {
            Self::Folder => ("resmon-", ".scratch"),
            Self::Draft => (".resmon-", ".draft"),
            Self::Note => ("resmon-", ".scratch-note"),
        }
    }

    fn builder(self, mode: u32) -> Builder<'static, 'static> {
        let (prefix, suffix) = self.affixes();
        let mut builder = Builder::new();
        builder.prefix(prefix).rand_bytes(RANDOM_LETTERS).suffix(suffix);
        builder.permissions(Permissions::from_mode(mode));
        builder
    }
}

/// A folder for its owner alone, removed when dropped.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// Closed first, since NFS cannot remove a folder in which a file is open.
    locks: Vec<File>,
    _folder: TempDir,
    _note: Option<NamedTempFile>,
}

impl Folder {
    /// In the system's temporary folder.
    pub fn new() -> io::Result<Self> {
        Self::make(&env::temp_dir(), 0o700, None)
    }

    /// Like [`Folder::new`], but in `/tmp` if that is of no use for a socket, whose path is short.
    pub fn for_socket() -> io::Result<Self> {
        /// Of about 100 bytes, this leaves room for the name that a Terraform provider chooses.
        const LONGEST_PATH: usize = 84;
        match Self::new() {
            Ok(usual) if usual.path().as_os_str().len() <= LONGEST_PATH => Ok(usual),
            _ => Self::make(Path::new("/tmp"), 0o700, None),
        }
    }

    /// With the usual permissions, for a folder that will be moved into place.
    pub fn inside(parent: &Path) -> io::Result<Self> {
        let mut made = Self::make(parent, 0o777, note(parent).ok())?;
        let lock = File::create_new(made.path.join(LOCK_FILE))?;
        lock.lock().ok();
        made.locks.push(lock);
        made.path.push("contents");
        fs::create_dir(&made.path)?;
        Ok(made)
    }

    fn make(parent: &Path, mode: u32, note: Option<NamedTempFile>) -> io::Result<Self> {
        sweep::once(parent);
        loop {
            let folder = Kind::Folder.builder(mode).tempdir_in(parent)?;
            match File::open(folder.path()) {
                Ok(lock) if claim(&lock)? => {
                    let path = folder.path().into();
                    return Ok(Self { path, locks: vec![lock], _folder: folder, _note: note });
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A file that is written beside its place and then moved there, or else removed when dropped.
pub struct Draft {
    file: NamedTempFile,
    _note: Option<NamedTempFile>,
}

impl Draft {
    /// The umask narrows `mode`.
    pub fn inside(folder: &Path, mode: u32) -> io::Result<Self> {
        sweep::once(folder);
        // Without a note, it is still swept when that folder is next written to.
        let note = note(folder).ok();
        Ok(Self { file: claimed_file(Kind::Draft, folder, mode)?, _note: note })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Takes the place of whatever is at `path`.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        self.file.persist(path)?;
        Ok(())
    }

    /// Fails if something is at `path`.
    pub fn place(self, path: &Path) -> io::Result<()> {
        self.file.persist_noclobber(path)?;
        Ok(())
    }
}

/// Says that `folder` needs a sweep if this process dies.
fn note(folder: &Path) -> io::Result<NamedTempFile> {
    let mut note = claimed_file(Kind::Note, &env::temp_dir(), 0o600)?;
    note.write_all(path::absolute(folder)?.as_os_str().as_bytes())?;
    Ok(note)
}

fn claimed_file(kind: Kind, folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let file = kind.builder(mode).tempfile_in(folder)?;
        if claim(file.as_file())? {
            return Ok(file);
        }
    }
}

/// Locks what was just made. False if a sweep got to it first.
fn claim(made: &File) -> io::Result<bool> {
    // Where the file system has no locks, a sweep gets none either, and removes nothing.
    made.lock_shared().ok();
    Ok(made.metadata()?.nlink() > 0)
}
