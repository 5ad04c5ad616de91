//! Reading text as editors save it, and writing files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use resmon_scratch::Draft;
use resmon_yaml::{Document, Limit, MOST_BYTES, Node};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match File::open(path).and_then(read_within_limit) {
        Ok(bytes) => Ok(Some(bytes)),
        // A dangling link is a file that has gone missing, not one that was never there.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(Failure::unreadable(path, error)),
    }
}

/// Reads no more than a config file may hold, since the source may have no end.
pub fn read_within_limit(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)? > MOST_BYTES {
        return Err(io::Error::other(Limit::Bytes));
    }
    Ok(bytes)
}

/// `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let text =
        resmon_model::decode_file(&bytes).map_err(|cause| Failure::unreadable(path, cause))?;
    Ok(Some(text.into_owned()))
}

/// `None` if there is no such file.
pub fn read_yaml(path: &Path) -> Result<Option<Document>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    Ok(Some(Document::parse(path, bytes)?))
}

/// Makes the file say `root`, and keeps its comments.
pub fn write_yaml(file: &Document, root: &Node) -> Result<()> {
    let text = file.edited(root).map_err(|cause| {
        Failure::unwritable(&file.path, cause).hint("make the change in an editor")
    })?;
    write(&file.path, text.as_bytes(), Readers::Anyone)
}

/// Something that resmon has noted for itself, and can do without.
pub fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read(path).ok()??).ok()
}

pub fn write_note(path: &Path, note: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(note).map_err(Failure::failed)?;
    if read(path).ok().flatten().as_ref() == Some(&json) {
        return Ok(());
    }
    private_folder(path.parent().unwrap_or(path))?;
    write(path, &json, Readers::Owner)
}

/// A file that is not there is no error.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Failure::unwritable(path, error))
        }
        _ => Ok(()),
    }
}

/// Who may read a file. One that exists keeps its permissions, where those are narrower.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner = 0o600,
    Anyone = 0o666,
}

/// Replaces the file in one step, so that a crash leaves either the old content or the new.
pub fn write(path: &Path, content: &[u8], readers: Readers) -> Result<()> {
    replace(path, content, readers).map_err(|error| Failure::unwritable(path, error))
}

fn replace(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // Such as /dev/stdout, which must be written to rather than replaced.
        return fs::write(path, content);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let draft = Draft::inside(folder, readers as u32)?;
    if let Some(existing) = existing {
        let mode = existing.permissions().mode() & (readers as u32 | 0o111);
        draft.file().set_permissions(fs::Permissions::from_mode(mode))?;
    }
    draft.file().write_all(content)?;
    draft.file().sync_all()?;
    draft.replace(&path)?;
    File::open(folder)?.sync_all()
}

/// Makes a folder, and any above it, for its owner alone.
pub fn private_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;

    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|error| Failure::unwritable(path, error))
}
