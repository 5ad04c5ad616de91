//! Which of a project's files have changed. An event only says that it is time to look: comparing
//! the tree copes with editors that rename, with new folders and with a changed `.gitignore`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::failure::{Failure, Result};
use crate::project::tree;

/// A save is several events, with gaps shorter than this.
const QUIET: Duration = Duration::from_millis(30);
/// A file that is written all the time must not put the look off for ever.
const LONGEST_WAIT: Duration = Duration::from_millis(300);
const LARGEST_COMPARED: u64 = 8 << 20;

pub struct Watcher {
    roots: Vec<PathBuf>,
    /// A store inside the project changes with every run.
    excluded: Option<PathBuf>,
    watcher: RecommendedWatcher,
    events: watch::Receiver<()>,
    /// With their versions, since a folder that is made anew has lost its watch.
    folders: BTreeMap<PathBuf, Version>,
    files: BTreeMap<PathBuf, (Version, Option<[u8; 32]>)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Version {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    pub is_new: bool,
}

impl Watcher {
    pub fn start(roots: Vec<PathBuf>, excluded: Option<PathBuf>) -> Result<Self> {
        let (sender, events) = watch::channel(());
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if !event.is_ok_and(|it| matches!(it.kind, EventKind::Access(_))) {
                sender.send_replace(());
            }
        });
        let (watcher, (folders, files)) = (watcher.map_err(unwatchable)?, Default::default());
        let mut watcher = Self { roots, excluded, watcher, events, folders, files };
        watcher.look()?;
        Ok(watcher)
    }

    /// Waits for something to happen. It may be cancelled, and then loses nothing.
    pub async fn stirred(&self) {
        let mut events = self.events.clone();
        // It cannot fail while the watcher lives.
        _ = events.changed().await;
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT && timeout(QUIET, events.changed()).await.is_ok() {}
    }

    pub fn is_stirred(&self) -> bool {
        self.events.has_changed().unwrap_or(false)
    }

    /// What is new, gone or of other content since the last look.
    pub fn look(&mut self) -> Result<Vec<Change>> {
        self.events.mark_unchanged();
        let (mut files, mut changes) = (BTreeMap::new(), Vec::new());
        for (path, metadata) in self.list()? {
            let version = Version::of(&metadata);
            let before = self.files.remove(&path);
            let digest = match before {
                Some((old, digest)) if old == version => digest,
                _ => {
                    let content = (version.bytes <= LARGEST_COMPARED).then(|| fs::read(&path).ok());
                    let digest = content.flatten().map(|it| Sha256::digest(it).into());
                    if digest.is_none() || before.is_none_or(|(_, old)| old != digest) {
                        changes.push(Change { path: path.clone(), is_new: before.is_none() });
                    }
                    digest
                }
            };
            files.insert(path, (version, digest));
        }
        let gone = std::mem::replace(&mut self.files, files).into_keys();
        changes.extend(gone.map(|path| Change { path, is_new: false }));
        Ok(changes)
    }

    /// Also watches each folder, but none that is ignored, such as `node_modules`.
    fn list(&mut self) -> Result<BTreeMap<PathBuf, Metadata>> {
        let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::new());
        let outputs = ["/dev/stdout", "/dev/stderr"]
            .map(|it| fs::metadata(it).ok().map(|it| (it.dev(), it.ino())));
        for root in self.roots.clone() {
            // An editor may replace a file that is named by itself, or that a link leads to.
            folders.extend(root.parent().filter(|_| !root.is_dir()).map(Path::to_owned));
            for path in tree::walk(&root).build().flatten().map(ignore::DirEntry::into_path) {
                let is_excluded = self.excluded.as_ref().is_some_and(|it| path.starts_with(it));
                let Some(metadata) = fs::metadata(&path).ok().filter(|_| !is_excluded) else {
                    continue;
                };
                if metadata.is_dir() {
                    folders.insert(path);
                } else if metadata.is_file()
                    && !is_of_editor(&path)
                    && !outputs.contains(&Some((metadata.dev(), metadata.ino())))
                {
                    let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
                    folders.extend(target.as_deref().and_then(Path::parent).map(Path::to_owned));
                    files.insert(path, metadata);
                }
            }
        }
        self.watch(folders)?;
        Ok(files)
    }

    fn watch(&mut self, folders: BTreeSet<PathBuf>) -> Result<()> {
        let mut watched = BTreeMap::new();
        for folder in folders {
            let Ok(version) = fs::metadata(&folder).map(|it| Version::of(&it)) else { continue };
            let before = self.folders.remove(&folder);
            if before != Some(version) {
                match self.watcher.watch(&folder, RecursiveMode::NonRecursive) {
                    Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                        return Err(unwatchable(error).hint(tree::HOW_TO_IGNORE));
                    }
                    // A file may have come between the listing and the watch.
                    Ok(()) => self.events.mark_changed(),
                    Err(_) => {}
                }
            }
            watched.insert(folder, version);
        }
        for folder in std::mem::replace(&mut self.folders, watched).keys() {
            _ = self.watcher.unwatch(folder);
        }
        Ok(())
    }
}

impl Version {
    fn of(it: &Metadata) -> Self {
        Self { inode: it.ino(), bytes: it.len(), changed: (it.ctime(), it.ctime_nsec()) }
    }
}

/// Swap files, backups and lock files.
fn is_of_editor(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let endings =
        ["~", ".swp", ".swo", ".swx", ".tmp", "___jb_tmp___", "___jb_old___", ".DS_Store"];
    name == "4913"
        || name.starts_with(".#")
        || name.starts_with('#')
        || endings.iter().any(|it| name.ends_with(it))
}

fn unwatchable(error: notify::Error) -> Failure {
    Failure::failed(format!("cannot watch the project's files: {error}"))
}
