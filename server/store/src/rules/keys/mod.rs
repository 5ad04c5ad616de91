//! A store's keys. Records are encrypted with its one data key, of which each key guards a copy.

mod manifest;
mod slot;
mod unlock;

use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_keys::{KeyService, KeySource, Material};
use resmon_model::{StackName, nearest};
use zeroize::Zeroizing;

use self::manifest::Manifest;
use self::slot::{Key, Slot};
use super::cipher::KeyMaterial;
use crate::backend::{self, Backend};
use crate::system::{random, random_name};
use crate::{KeyInfo, Keys, StoreError, files};

const LONGEST_NAME: usize = 64;

pub struct KeyRing<B> {
    backend: Arc<B>,
    /// The manifest's.
    id: String,
    data_key: Material,
    /// The slot that was opened, and the AWS profile to reach KMS with.
    in_use: Slot,
    profile: Option<String>,
}

/// Makes a key file, unless it exists or another process gets there first. Says whether it did.
pub fn make_key_file(path: &Path) -> Result<bool, StoreError> {
    let key = Zeroizing::new(hex::encode(random::<32>()?) + "\n");
    if path.exists() {
        return Ok(false);
    }
    match files::write_new(path, key.as_bytes()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(refusal(format!("cannot make the key file {}: {error}", path.display()))),
    }
}

impl<B: Backend> KeyRing<B> {
    /// Makes the store if there is none.
    pub async fn open(
        backend: Arc<B>,
        source: KeySource,
        profile: Option<String>,
    ) -> Result<Self, StoreError> {
        let make = async {
            // Other machines would not have a key that was made here unasked.
            if let (KeySource::DefaultFile(path), true) = (&source, B::IS_LOCAL) {
                make_key_file(path)?;
            }
            let (slot, _) = lock_and_try(&source, &*Zeroizing::new(random::<32>()?)).await?;
            Ok(Manifest::new(random_name()?, slot).into_document())
        };
        let backend::Manifest { document, origin } = backend.manifest(make).await?;
        let Manifest { id, keys, .. } = Manifest::parse(&document, &origin)?;
        let (slot, data_key) = unlock::unlock(&keys, &source, profile.as_deref()).await?;
        Ok(Self { backend, id, data_key, in_use: slot.clone(), profile })
    }

    pub fn data_key(&self) -> KeyMaterial {
        KeyMaterial::new(&[], &self.data_key)
    }

    async fn read(&self) -> Result<(Vec<u8>, Manifest), StoreError> {
        let gone = || refusal("the store has been removed or replaced since it was opened".into());
        let backend::Manifest { document, origin } =
            self.backend.manifest(async { Err(gone()) }).await?;
        let manifest = Manifest::parse(&document, &origin)?;
        if manifest.id == self.id { Ok((document, manifest)) } else { Err(gone()) }
    }

    /// Begins again if someone else changes the keys meanwhile.
    async fn change<T>(
        &self,
        edit: impl Fn(&mut Vec<Slot>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        loop {
            let (old, mut manifest) = self.read().await?;
            if !manifest.keys.contains(&self.in_use) {
                return Err(refusal("the key in use has been removed or rotated just now".into()));
            }
            let outcome = edit(&mut manifest.keys)?;
            if self.backend.swap_manifest(&old, manifest.into_document()).await? {
                return Ok(outcome);
            }
        }
    }

    /// A key that is there twice would still open the store after it is removed. So this also gives
    /// the slots that it has been compared with.
    async fn new_slot(
        &self,
        source: &KeySource,
        replaces: &str,
    ) -> Result<(Slot, Vec<Slot>), StoreError> {
        let (slot, key) = lock_and_try(source, &self.data_key).await?;
        let others = self.read().await?.1.keys;
        for other in others.iter().filter(|it| it.guard.suits(source)) {
            let is_same = match other.guard.url() {
                Some(_) => other.guard == slot.guard && other.name != replaces,
                None => key.unlock(other).await?.is_some(),
            };
            if is_same {
                return Err(refusal(format!(
                    "the store has that key already, as `{}`",
                    other.name
                )));
            }
        }
        Ok((slot, others))
    }
}

/// A command that prints another key each time would lock everyone out.
async fn lock_and_try(source: &KeySource, data_key: &[u8]) -> Result<(Slot, Key), StoreError> {
    let key = Key::fetch(source).await?;
    let slot = key.lock(data_key).await?;
    if matches!(key, Key::Material(..)) && Key::fetch(source).await?.unlock(&slot).await?.is_none()
    {
        return Err(refusal(
            "the key was another when it was fetched a second time, so it could never open the \
             store: a key's file or command must always give the same"
                .into(),
        ));
    }
    Ok((slot, key))
}

fn check_no_new_key(slots: &[Slot], compared: &[Slot]) -> Result<(), StoreError> {
    match slots.iter().find(|slot| !compared.contains(slot)) {
        Some(new) => Err(refusal(format!(
            "the key `{}` has been added or rotated just now: see `resmon key ls`, and try again",
            new.name
        ))),
        None => Ok(()),
    }
}

#[async_trait]
impl<B: Backend> Keys for KeyRing<B> {
    async fn list(&self) -> Result<Vec<KeyInfo>, StoreError> {
        let info = |slot: Slot| KeyInfo {
            in_use: slot == self.in_use,
            kind: slot.guard.kind(),
            url: slot.guard.url().map(String::from),
            added: slot.added,
            name: slot.name,
        };
        Ok(self.read().await?.1.keys.into_iter().map(info).collect())
    }

    async fn add(&self, key: &KeySource, name: Option<&str>) -> Result<String, StoreError> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        let is_name = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.len() <= LONGEST_NAME
                && name.chars().all(is_allowed)
        };
        if !name.is_none_or(is_name) {
            return Err(refusal(format!(
                "a key's name has up to {LONGEST_NAME} letters, digits, `-`, `_`, `.` and `@`, and \
                 starts with a letter or digit"
            )));
        }
        let (slot, compared) = self.new_slot(key, "").await?;
        self.change(|slots| {
            check_no_new_key(slots, &compared)?;
            let (mut chosen, mut number) = (name.unwrap_or(&slot.name).to_owned(), 1);
            while slots.iter().any(|slot| slot.name == chosen) {
                if name.is_some() {
                    return Err(refusal(format!("the store has a key `{chosen}` already")));
                }
                number += 1;
                chosen = format!("{}-{number}", slot.name);
            }
            slots.push(Slot { name: chosen.clone(), ..slot.clone() });
            Ok(chosen)
        })
        .await
    }

    async fn remove(&self, name: &str, force: bool) -> Result<(), StoreError> {
        self.change(|slots| {
            let removed = slots.remove(position(slots, name)?);
            if slots.is_empty() {
                return Err(refusal(format!(
                    "`{name}` is the store's last key, without which nothing in it could be read: \
                     add another first, or use `resmon key rotate`"
                )));
            }
            if removed == self.in_use && !force {
                return Err(refusal(format!(
                    "`{name}` is the key that has opened the store now. To show that another \
                     works, run this with that one, or add --force"
                )));
            }
            Ok(())
        })
        .await
    }

    async fn rotate(
        &self,
        name: Option<&str>,
        key: Option<&KeySource>,
    ) -> Result<String, StoreError> {
        let (name, slots) = (name.unwrap_or(&self.in_use.name), self.read().await?.1.keys);
        let key = match (key, slots[position(&slots, name)?].guard.url()) {
            (Some(key), _) => key.clone(),
            (None, Some(url)) => {
                KeySource::Service(KeyService::stored(url, self.profile.as_deref())?)
            }
            (None, None) => {
                return Err(refusal(format!(
                    "name the key that is to take the place of `{name}`, such as `passphrase` or \
                     file:NEW-FILE"
                )));
            }
        };
        let (slot, compared) = self.new_slot(&key, name).await?;
        let slot = Slot { name: name.into(), ..slot };
        self.change(|slots| {
            check_no_new_key(slots, &compared)?;
            let index = position(slots, name)?;
            slots[index] = slot.clone();
            Ok(name.into())
        })
        .await
    }

    fn for_config(&self, stack: &StackName) -> [u8; 32] {
        self.data_key().derive(&[b"config", stack.to_string().as_bytes()])
    }
}

fn position(slots: &[Slot], name: &str) -> Result<usize, StoreError> {
    slots.iter().position(|slot| slot.name == name).ok_or_else(|| {
        let guess = nearest(name, slots.iter().map(|slot| &*slot.name));
        let guess = guess.map(|name| format!(" Did you mean {name}?")).unwrap_or_default();
        refusal(format!("the store has no key `{name}`.{guess} `resmon key ls` lists them"))
    })
}

fn refusal(text: String) -> StoreError {
    StoreError::Key(text)
}
