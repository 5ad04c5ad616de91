//! The one document that a store keeps in the clear: its format, and its data key, encrypted with
//! the user's key.

use argon2::{Algorithm, Argon2, Params, Version};
use ring::digest::{SHA256, digest};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::cipher::{Cipher, Context, KeyMaterial};
use super::key::{KeySource, read_key_file};
use crate::StoreError;
use crate::system::random;
use crate::version::{FORMAT, check_format};

/// RFC 9106's choice for machines that cannot spare 2 GiB.
const ARGON2ID: Derivation = Derivation::Argon2id { memory_kib: 64 * 1024, passes: 3, lanes: 4 };

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// That of the resmon that made the store. Each stack has its own, which may be newer.
    format: u32,
    derivation: Derivation,
    salt: String,
    data_key: String,
    /// Tells a damaged manifest from a wrong key.
    checksum: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Derivation {
    KeyFile,
    Argon2id { memory_kib: u32, passes: u32, lanes: u32 },
}

/// A manifest for a new store, with a fresh data key.
pub fn create(key: &KeySource) -> Result<String, StoreError> {
    let derivation = match key {
        KeySource::Passphrase(_) => ARGON2ID,
        KeySource::File(_) | KeySource::DefaultFile(_) => Derivation::KeyFile,
    };
    let (salt, data_key) = (random::<16>()?, Zeroizing::new(random::<32>()?));
    let encrypted = derivation.ciphers(key, &salt)?[0].encrypt(Context::DataKey, &*data_key)?;
    let mut manifest = Manifest {
        format: FORMAT,
        derivation,
        salt: hex::encode(salt),
        data_key: hex::encode(encrypted),
        checksum: String::new(),
    };
    manifest.checksum = manifest.expected_checksum();
    Ok(to_json(&manifest) + "\n")
}

/// `origin` says where the manifest was read, for messages.
pub fn data_key(document: &[u8], key: &KeySource, origin: &str) -> Result<KeyMaterial, StoreError> {
    #[derive(Deserialize)]
    struct AnyFormat {
        format: u32,
    }
    let damaged = || StoreError::Damaged(format!("{origin} is not as resmon wrote it"));
    check_format(serde_json::from_slice::<AnyFormat>(document).map_err(|_| damaged())?.format)?;
    let manifest: Manifest = serde_json::from_slice(document).map_err(|_| damaged())?;
    if manifest.checksum != manifest.expected_checksum() {
        return Err(damaged());
    }
    let salt = hex::decode(manifest.salt).map_err(|_| damaged())?;
    let encrypted = hex::decode(manifest.data_key).map_err(|_| damaged())?;
    let ciphers = manifest.derivation.ciphers(key, &salt)?;
    let data_key = ciphers
        .iter()
        .find_map(|cipher| cipher.decrypt(Context::DataKey, manifest.format, &encrypted));
    let data_key = Zeroizing::new(data_key.ok_or_else(|| wrong_key(key))?);
    Ok(KeyMaterial::new(&[], &data_key))
}

fn wrong_key(key: &KeySource) -> StoreError {
    StoreError::Key(match key {
        KeySource::Passphrase(_) => {
            "wrong passphrase: set RESMON_PASSPHRASE to the one that this store was made with"
                .into()
        }
        KeySource::File(path) | KeySource::DefaultFile(path) => format!(
            "wrong key: this store was not made with {}. Name its key file with --key-file",
            path.display()
        ),
    })
}

impl Manifest {
    fn expected_checksum(&self) -> String {
        let fields = to_json(&(self.format, self.derivation, &self.salt, &self.data_key));
        hex::encode(digest(&SHA256, fields.as_bytes()))
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and integers are valid JSON")
}

impl Derivation {
    /// The ciphers that may guard the data key. There is at least one.
    fn ciphers(self, key: &KeySource, salt: &[u8]) -> Result<Vec<Cipher>, StoreError> {
        let refuse = |text: &str| Err(StoreError::Key(text.into()));
        let materials = match (self, key) {
            (Self::KeyFile, KeySource::File(path) | KeySource::DefaultFile(path)) => {
                read_key_file(path)?
            }
            (Self::KeyFile, KeySource::Passphrase(_)) => {
                return refuse(
                    "this store was made with a key file, not a passphrase: unset RESMON_PASSPHRASE",
                );
            }
            (Self::Argon2id { memory_kib, passes, lanes }, KeySource::Passphrase(passphrase)) => {
                if passphrase.expose_secret().is_empty() {
                    return refuse("the passphrase is empty: set RESMON_PASSPHRASE, or unset it");
                }
                let stretched = Params::new(memory_kib, passes, lanes, None)
                    .and_then(|cost| stretch(passphrase.expose_secret(), salt, cost))
                    .map_err(|error| StoreError::Key(format!("cannot derive a key: {error}")))?;
                vec![stretched]
            }
            (Self::Argon2id { .. }, _) => {
                return refuse("this store was made with a passphrase: set RESMON_PASSPHRASE");
            }
        };
        Ok(materials.iter().map(|it| KeyMaterial::new(salt, it).cipher(&[b"data key"])).collect())
    }
}

fn stretch(passphrase: &str, salt: &[u8], cost: Params) -> argon2::Result<Zeroizing<Vec<u8>>> {
    let mut key = Zeroizing::new(vec![0; 32]);
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, cost);
    argon2.hash_password_into(passphrase.as_bytes(), salt, &mut key)?;
    Ok(key)
}
