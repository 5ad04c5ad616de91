//! Where a store's key comes from.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use zeroize::Zeroizing;

use crate::system::random;
use crate::{StoreError, files};

const SHORTEST_KEY: usize = 32;
const LONGEST_KEY: u64 = 64 * 1024;
const HOW_TO_MAKE: &str = "`openssl rand -hex 32` prints a good key";

/// What unlocks a store.
#[derive(Clone, Debug)]
pub enum KeySource {
    Passphrase(SecretString),
    /// A file of at least 32 bytes that the user named. It is never made.
    File(PathBuf),
    /// Like `File`, but made if it is missing when a new local store is.
    DefaultFile(PathBuf),
}

impl KeySource {
    /// Makes the default key file, unless it exists or another process gets there first.
    pub(crate) fn provide_default(&self) -> Result<(), StoreError> {
        let Self::DefaultFile(path) = self else { return Ok(()) };
        if path.exists() {
            return Ok(());
        }
        let key = Zeroizing::new(hex::encode(random::<32>()?) + "\n");
        match files::write_new(path, key.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(StoreError::Key(
                format!("cannot make the key file {}: {error}", path.display()),
            )),
            _ => Ok(()),
        }
    }
}

/// The keys that a file stands for: at least one, and a new store takes the first.
///
/// Its text comes first, which stays the same however an editor saves it. Its bytes are a key too,
/// since a key need not be text, and older stores took a byte-order mark for part of theirs.
/// The white space around either does not count.
pub fn read_key_file(path: &Path) -> Result<Vec<Zeroizing<Vec<u8>>>, StoreError> {
    let refuse =
        |problem: String| StoreError::Key(format!("the key file {} {problem}", path.display()));
    let mut content = Zeroizing::new(Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(LONGEST_KEY + 1).read_to_end(&mut content))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => refuse(format!(
                "does not exist. Name the store's key with --key-file, or restore it from a \
                 backup. For a new store, set RESMON_PASSPHRASE or make the file: {HOW_TO_MAKE}"
            )),
            _ => refuse(format!("cannot be read: {error}")),
        })?;
    if content.len() as u64 > LONGEST_KEY {
        return Err(refuse(format!("is too large to be a key. {HOW_TO_MAKE}")));
    }
    let mut keys = Vec::new();
    if let Ok(text) = resmon_model::decode(&content) {
        let text = Zeroizing::new(text.into_owned());
        keys.push(Zeroizing::new(text.trim_ascii().as_bytes().to_vec()));
    }
    keys.push(Zeroizing::new(content.trim_ascii().to_vec()));
    keys.retain(|key| key.len() >= SHORTEST_KEY);
    if keys.is_empty() {
        return Err(refuse(format!("holds fewer than {SHORTEST_KEY} bytes. {HOW_TO_MAKE}")));
    }
    Ok(keys)
}
