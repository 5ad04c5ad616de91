//! Schemas are fetched once for each binary, and kept on disk and in memory.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use prost::Message;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::catalog::{Catalog, Contents};

/// Part of every cache key. Raise it when the `.proto` files declare more of a schema.
const CACHE_FORMAT: u32 = 3;
const MOST_IN_MEMORY: usize = 16;

/// A provider's file as it was when it was looked at. Hashing it would mean reading a gigabyte.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binary {
    pub path: PathBuf,
    fingerprint: String,
    /// A wrapper stays the same when what it wraps changes.
    is_script: bool,
}

impl Binary {
    pub fn examine(path: &Path) -> io::Result<Self> {
        // Each of a user's projects may have its own link to one file.
        let real = fs::canonicalize(path)?;
        let file = fs::metadata(&real)?;
        let facts = (CACHE_FORMAT, real, file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        let fingerprint = hex::encode(&Sha256::digest(format!("{facts:?}"))[..12]);
        let mut start = [0; 2];
        let readable = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        Ok(Self { path: path.into(), fingerprint, is_script: readable && &start == b"#!" })
    }
}

type Slot = Arc<OnceCell<Arc<Catalog>>>;

pub(crate) struct Cache {
    folder: PathBuf,
    /// By file name, the one used longest ago first.
    slots: Mutex<VecDeque<(String, Slot)>>,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, slots: Mutex::default() }
    }

    /// Awaits `fetch` only if the schemas are nowhere to be found, and nobody else is fetching them.
    pub async fn get(
        &self,
        package: &str,
        binary: &Binary,
        fetch: impl Future<Output = Result<Contents, String>>,
    ) -> Result<Arc<Catalog>, String> {
        if binary.is_script {
            return Ok(Arc::new(Catalog::new(package, fetch.await?)));
        }
        let name = format!("{package}-{}", binary.fingerprint);
        let (file, slot) = (self.folder.join(&name), self.slot(name));
        let load = async {
            let source = file.clone();
            if let Some(contents) = crate::unblock(move || read(&source)).await {
                return Ok(Arc::new(Catalog::new(package, contents)));
            }
            let contents = fetch.await?;
            let encoded = contents.encode_to_vec();
            if let Err(error) = crate::unblock(move || write(&file, &encoded)).await {
                tracing::warn!(package, %error, "cannot cache a provider's schemas");
            }
            Ok(Arc::new(Catalog::new(package, contents)))
        };
        slot.get_or_try_init(|| load).await.cloned()
    }

    fn slot(&self, name: String) -> Slot {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let known = slots.iter().position(|(other, _)| *other == name);
        let slot = known.and_then(|index| slots.remove(index)).unwrap_or_default().1;
        slots.push_back((name, slot.clone()));
        if slots.len() > MOST_IN_MEMORY {
            slots.pop_front();
        }
        slot
    }
}

/// A file holds a SHA-256 and then the contents. `None` if it is missing or damaged.
fn read(file: &Path) -> Option<Contents> {
    let bytes = fs::read(file).ok()?;
    let (checksum, encoded) = bytes.split_first_chunk::<32>()?;
    (Sha256::digest(encoded)[..] == checksum[..]).then(|| Contents::decode(encoded).ok())?
}

fn write(file: &Path, encoded: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let draft = resmon_scratch::Draft::inside(folder, 0o600)?;
    draft.file().write_all(&Sha256::digest(encoded))?;
    draft.file().write_all(encoded)?;
    draft.replace(file)
}
