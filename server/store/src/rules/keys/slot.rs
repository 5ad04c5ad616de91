//! One copy of the data key, encrypted with one of the store's keys.

use argon2::{Algorithm, Argon2, Params, Version};
use jiff::Timestamp;
use resmon_keys::{KeyService, KeySource, Material};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::rules::cipher::{Cipher, Context, KeyMaterial};
use crate::system::{blocking, random};
use crate::version::FORMAT;

/// RFC 9106's choice for machines that cannot spare 2 GiB.
const ARGON2ID: Guard = Guard::Argon2id { memory_kib: 64 * 1024, passes: 3, lanes: 4 };

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub added: Option<Timestamp>,
    pub guard: Guard,
    /// That of the resmon that encrypted it.
    pub format: u32,
    #[serde(with = "hex")]
    pub salt: Vec<u8>,
    #[serde(with = "hex")]
    pub data_key: Vec<u8>,
}

/// A command is not recorded, since whoever can write to the store must not choose what its users
/// run. What it prints is as good as a key file, and the other way round.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    KeyFile,
    Command,
    Argon2id { memory_kib: u32, passes: u32, lanes: u32 },
    Kms(String),
    Vault(String),
}

impl Guard {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::KeyFile => "file",
            Self::Command => "command",
            Self::Argon2id { .. } => "passphrase",
            Self::Kms(_) => "kms",
            Self::Vault(_) => "vault",
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Kms(url) | Self::Vault(url) => Some(url),
            _ => None,
        }
    }

    /// Whether it is worth trying that key.
    pub fn suits(&self, key: &KeySource) -> bool {
        match key {
            KeySource::Passphrase(_) => matches!(self, Self::Argon2id { .. }),
            KeySource::Service(service) => self.kind() == service.kind(),
            _ => matches!(self, Self::KeyFile | Self::Command),
        }
    }
}

/// A key whose file has been read, or whose command has run.
pub enum Key {
    Passphrase(SecretString),
    Material(Guard, Vec<Material>),
    Service(KeyService),
}

impl Key {
    pub async fn fetch(source: &KeySource) -> Result<Self, StoreError> {
        let source = source.clone();
        blocking(move || {
            Ok(match source {
                KeySource::Passphrase(text) if text.expose_secret().is_empty() => {
                    return Err(StoreError::Key("the passphrase is empty: give one".into()));
                }
                KeySource::Passphrase(text) => Self::Passphrase(text),
                KeySource::File(path) | KeySource::DefaultFile(path) => {
                    Self::Material(Guard::KeyFile, resmon_keys::from_file(&path)?)
                }
                KeySource::Command(command) => {
                    Self::Material(Guard::Command, resmon_keys::from_command(&command)?)
                }
                KeySource::Service(service) => Self::Service(service),
            })
        })
        .await
    }

    /// The slot is named after its kind, and has been seen to open.
    pub async fn lock(&self, plain: &[u8]) -> Result<Slot, StoreError> {
        let (added, salt) =
            (Timestamp::from_second(Timestamp::now().as_second()).ok(), random::<16>()?);
        let slot = |guard: Guard, data_key| {
            let name = guard.kind().into();
            Slot { name, added, guard, format: FORMAT, salt: salt.into(), data_key }
        };
        let guard = match self {
            Self::Passphrase(_) => ARGON2ID,
            Self::Material(guard, _) => guard.clone(),
            Self::Service(service) => {
                let (encrypted, exact) = service.encrypt(plain).await?;
                // A policy may allow the one call and not the other.
                if *exact.decrypt(&encrypted).await? != plain {
                    return Err(StoreError::Key(format!(
                        "{exact} does not give back what it took"
                    )));
                }
                let guard = if exact.kind() == "kms" { Guard::Kms } else { Guard::Vault };
                return Ok(slot(guard(exact.to_string()), encrypted));
            }
        };
        let encrypted = self.ciphers(&guard, &salt).await?[0].encrypt(Context::DataKey, plain)?;
        Ok(slot(guard, encrypted))
    }

    /// The data key, or `None` if this is not the slot's key.
    pub async fn unlock(&self, slot: &Slot) -> Result<Option<Material>, StoreError> {
        if let Self::Service(service) = self {
            return Ok(Some(service.decrypt(&slot.data_key).await?));
        }
        let decrypt = |it: &Cipher| it.decrypt(Context::DataKey, slot.format, &slot.data_key);
        Ok(self.ciphers(&slot.guard, &slot.salt).await?.iter().find_map(decrypt).map(Material::new))
    }

    async fn ciphers(&self, guard: &Guard, salt: &[u8]) -> Result<Vec<Cipher>, StoreError> {
        let materials = match (self, guard) {
            (Self::Material(_, materials), _) => materials.clone(),
            (Self::Passphrase(text), &Guard::Argon2id { memory_kib, passes, lanes }) => {
                let (text, salt) = (text.clone(), salt.to_vec());
                let stretched = move || {
                    Params::new(memory_kib, passes, lanes, None)
                        .and_then(|cost| stretch(text.expose_secret(), &salt, cost))
                        .map_err(|error| StoreError::Key(format!("cannot derive a key: {error}")))
                };
                vec![blocking(stretched).await?]
            }
            _ => Vec::new(),
        };
        Ok(materials.iter().map(|it| KeyMaterial::new(salt, it).cipher(&[b"data key"])).collect())
    }
}

fn stretch(passphrase: &str, salt: &[u8], cost: Params) -> argon2::Result<Material> {
    let mut key = Material::new(vec![0; 32]);
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, cost);
    argon2.hash_password_into(passphrase.as_bytes(), salt, &mut key)?;
    Ok(key)
}
