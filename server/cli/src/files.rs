//! Reading text as editors save it, and writing files whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::failure::{Failure, Result};

pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads UTF-8, or the UTF-16 that PowerShell writes. `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        // A dangling link is a file that has gone missing, not one that was never there.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(None);
        }
        Err(error) => return Err(Failure::unreadable(path, error)),
    };
    let text = decode(bytes).filter(|text| !text.contains('\0'));
    text.map(Some).ok_or_else(|| Failure::unreadable(path, "it is not UTF-8 text"))
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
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
    let permissions = fs::Permissions::from_mode(readers as u32);
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    if let Some(existing) = existing {
        let mode = existing.permissions().mode() & (readers as u32 | 0o111);
        draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}

/// Makes a folder, and any above it, for its owner alone.
pub fn private_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;

    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|error| Failure::unwritable(path, error))
}
