//! Files and folders that only their owner can read, and that survive a power cut.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::StoreError;

/// Makes a folder and any missing parents.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_folder(parent(path))?;
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if !path.is_dir() => Err(error),
        _ => sync_folder(parent(path)),
    }
}

/// Makes a file that appears whole or not at all. Fails if one is there.
pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    write(path, content, |draft| match draft.persist_noclobber(path) {
        Err(_) if path.exists() => Err(io::ErrorKind::AlreadyExists.into()),
        persisted => Ok(persisted?),
    })
}

/// Replaces a file whole or not at all.
pub fn write_over(path: &Path, content: &[u8]) -> io::Result<()> {
    write(path, content, |draft| {
        // After `sudo`, the file must still be its owner's.
        let old = path.metadata()?;
        _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
        Ok(draft.persist(path)?)
    })
}

fn write(
    path: &Path,
    content: &[u8],
    persist: impl FnOnce(NamedTempFile) -> io::Result<File>,
) -> io::Result<()> {
    let folder = parent(path);
    make_folder(folder)?;
    let prefix = format!(".{}.draft-", path.file_name().unwrap_or_default().display());
    let mut draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    persist(draft)?;
    // Any other draft is that of a killed process, or of one that has now lost the race.
    for other in starting_with(folder, &prefix) {
        _ = fs::remove_file(other);
    }
    sync_folder(folder)
}

/// What a folder holds under names that start so. Nothing if it cannot be read.
pub fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let items = fs::read_dir(folder).into_iter().flatten().flatten();
    let found = items.filter(|item| item.file_name().to_string_lossy().starts_with(prefix));
    found.map(|item| item.path()).collect()
}

/// Tells a file from any that has taken its name, for as long as it is open.
pub fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn failed(path: &Path) -> impl Fn(io::Error) -> StoreError + '_ {
    move |error| {
        let problem = format!("{}: {error}", path.display());
        match error.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                StoreError::Denied(problem)
            }
            _ => StoreError::Unavailable(problem),
        }
    }
}
