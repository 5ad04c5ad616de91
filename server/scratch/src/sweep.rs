//! Removing what has lost its owner. No failure here is worth stopping a command for.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{Mode, OFlags};

use crate::{Kind, LOCK_FILE, RANDOM_LETTERS};

const LONGEST_NOTE: u64 = 4096;
const FOLDERS_REMEMBERED: usize = 10_000;

/// Sweeps the system's temporary folder, and the places that the notes in it name.
pub fn sweep_temp() {
    once(&std::env::temp_dir());
}

/// Removes what killed processes of this user left directly in `folder`.
pub fn sweep(folder: &Path) {
    sweep_kinds(folder, &[Kind::Folder, Kind::Draft, Kind::Note]);
}

/// To list a folder for each file that is written to it would take quadratic time.
pub(crate) fn once(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut swept = SWEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if swept.len() == FOLDERS_REMEMBERED {
        swept.clear();
    }
    if swept.insert(folder.into()) {
        drop(swept);
        sweep(folder);
    }
}

fn sweep_kinds(folder: &Path, kinds: &[Kind]) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(kind) = kinds.iter().find(|kind| is_named_as(&name, **kind)) {
            remove_if_abandoned(&entry, *kind).ok();
        }
    }
}

fn is_named_as(name: &OsStr, kind: Kind) -> bool {
    let (prefix, suffix) = kind.affixes();
    let letters = name.to_str().and_then(|name| name.strip_prefix(prefix)?.strip_suffix(suffix));
    letters.is_some_and(|letters| {
        letters.len() == RANDOM_LETTERS && letters.bytes().all(|it| it.is_ascii_alphanumeric())
    })
}

fn remove_if_abandoned(entry: &DirEntry, kind: Kind) -> io::Result<()> {
    let path = entry.path();
    // Anyone can put a link or a pipe into /tmp.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = File::from(rustix::fs::open(&path, flags, Mode::empty())?);
    let found = opened.metadata()?;
    let fits = if kind == Kind::Folder { found.is_dir() } else { found.is_file() };
    if !fits || found.uid() != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    opened.try_lock()?;
    match kind {
        Kind::Folder => {
            if let Ok(lock) = File::options().read(true).write(true).open(path.join(LOCK_FILE)) {
                lock.try_lock()?;
            }
            fs::remove_dir_all(path)
        }
        Kind::Draft => fs::remove_file(path),
        Kind::Note => {
            let mut place = Vec::new();
            (&opened).take(LONGEST_NOTE).read_to_end(&mut place)?;
            sweep_kinds(OsStr::from_bytes(&place).as_ref(), &[Kind::Folder, Kind::Draft]);
            fs::remove_file(path)
        }
    }
}
