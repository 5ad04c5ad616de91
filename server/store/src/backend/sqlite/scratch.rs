//! Folders in which a stack is made or taken apart, and the sweeping of those that a killed
//! process has left.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::flock::Flock;
use crate::files;

/// No stack's name starts with it, and nor would that of a folder that someone has set aside.
const PREFIX: &str = "~resmon-scratch-";

pub struct Scratch {
    folder: TempDir,
    /// A shared lock on its parent, which keeps sweepers out.
    _in_use: Flock,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        files::make_folder(parent)?;
        let in_use = Flock(File::open(parent)?);
        in_use.0.lock_shared()?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        Ok(Self { folder: builder.tempdir_in(parent)?, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Does nothing while one of the parent's is in use.
pub fn sweep(parent: &Path) {
    let found = files::starting_with(parent, PREFIX);
    if !found.is_empty()
        && let Ok(turn) = File::open(parent).map(Flock)
        && turn.0.try_lock().is_ok()
    {
        for folder in found {
            _ = fs::remove_dir_all(folder);
        }
    }
}
