//! What encrypts a file's secure values: a passphrase, or a key that the stack's store gives to
//! whoever can open it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use resmon_model::StackName;
use resmon_proto::v1::GetConfigKeyRequest;
use resmon_pulumi_state::{Cipher, Passphrase};
use resmon_yaml::{Data, Field, Node};

use super::{Key, SALT, SWITCH, Secrets, StackConfig, ciphertext, passphrase, sealed, sealed_in};
use crate::args::{Globals, SecretsProvider};
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::{compat, files};

pub(super) const PROVIDER: &str = "secretsprovider";
pub(super) const STORE: &str = "store";
/// `PROJECT/STACK:WITNESS`. The key is derived from that name, which therefore outlasts a rename.
/// The witness is the name again, encrypted, by which another store is told.
pub(super) const KEY_NAME: &str = "encryptedkey";

impl StackConfig<'_> {
    /// Call it before decrypting one key's value, or with `None` all.
    pub async fn prepare_to_read(&mut self, globals: &Globals, key: Option<&Key>) -> Result<()> {
        let is_needed = |(name, field): (&String, &Field)| {
            key.is_none_or(|key| key.name == *name) && !sealed(field.node).is_empty()
        };
        if self.uses_store()? && self.fields()?.iter().any(is_needed) {
            self.cipher = Some(self.cipher_of_store(globals).await?);
        }
        Ok(())
    }

    /// A preview goes on without the secure values if the daemon keeps their key from its caller.
    pub async fn prepare_for_run(
        &mut self,
        globals: &Globals,
        is_preview: bool,
    ) -> Result<Secrets> {
        match self.prepare_to_read(globals, None).await {
            Err(failure) if failure.is_denial && is_preview => Ok(Secrets::Withheld),
            prepared => prepared.map(|()| Secrets::Decrypted),
        }
    }

    /// Call it before encrypting. A project that names its store shares no passphrase unless asked to.
    pub async fn prepare_to_write(&mut self, globals: &Globals, stack: &StackName) -> Result<()> {
        let is_open = self.file.top().get(PROVIDER)?.is_none()
            && self.salt()?.is_none()
            && sealed_in(&self.file.root).is_empty();
        if self.uses_store()? {
            self.cipher = Some(self.cipher_of_store(globals).await?);
        } else if is_open && self.project.store.is_some() && passphrase::from_env()?.is_none() {
            self.cipher = Some(new_cipher_of_store(globals, stack).await?);
        }
        Ok(())
    }

    /// Encrypts every secure value anew, in one write.
    pub async fn change_provider(
        &mut self,
        globals: &Globals,
        stack: &StackName,
        provider: SecretsProvider,
    ) -> Result<()> {
        self.check_supported()?;
        self.prepare_to_read(globals, None).await?;
        let has_secrets = !sealed_in(&self.file.root).is_empty();
        let old = if has_secrets { Some(self.unlock()?.clone()) } else { None };
        let new = match provider {
            SecretsProvider::Store => new_cipher_of_store(globals, stack).await?,
            SecretsProvider::Passphrase => {
                // The usual variable has the old passphrase, if there is one.
                let usual = passphrase::from_env()?.filter(|_| matches!(self.salt(), Ok(None)));
                let text = usual.map_or_else(|| passphrase::replacement(self.interactive), Ok)?;
                Cipher::generate(&Passphrase::new(&text)).map_err(Failure::failed)?
            }
        };
        let mut root = self.file.root.clone();
        if let Some(old) = old
            && let Some(Node { data: Data::Map(values), .. }) = root.entry("config")
        {
            values.iter_mut().try_for_each(|entry| encrypt_anew(&mut entry.value, &old, &new))?;
        }
        if let Data::Map(entries) = &mut root.data {
            entries.retain(|entry| ![SALT, PROVIDER, KEY_NAME].contains(&entry.key.as_str()));
        }
        name_cipher(&mut root, &new);
        files::write_yaml(&self.file, &root)
    }

    pub(super) fn unlock(&mut self) -> Result<&Cipher> {
        let path = &self.file.path;
        let cipher = match (self.cipher.take(), self.salt()?) {
            (Some(cipher), _) => cipher,
            (None, _) if self.uses_store()? => {
                return Err(Failure::unreadable(path, "its secure values need the store's key"));
            }
            (None, Some(salt)) if let Some(cipher) = unlocked().get(salt) => cipher.clone(),
            (None, Some(salt)) => {
                let passphrase = passphrase::existing(path, self.interactive)?;
                let cipher =
                    Cipher::unlock(&Passphrase::new(&passphrase), salt).map_err(|cause| {
                        Failure::invalid(format!("cannot unlock {}: {cause}", path.display()))
                            .hint(passphrase::HOW_TO_GIVE)
                    })?;
                unlocked().insert(salt.into(), cipher.clone());
                cipher
            }
            (None, None) if !sealed_in(&self.file.root).is_empty() => {
                let problem = format!("it has secure values but no `{SALT}`, as with Pulumi Cloud");
                return Err(Failure::unreadable(path, problem).hint(SWITCH));
            }
            (None, None) => {
                let other_way =
                    "or use the store's keys: `resmon stack change-secrets-provider store`";
                let passphrase =
                    passphrase::new(path, self.interactive).map_err(|it| it.hint(other_way))?;
                Cipher::generate(&Passphrase::new(&passphrase)).map_err(Failure::failed)?
            }
        };
        Ok(self.cipher.insert(cipher))
    }

    fn uses_store(&self) -> Result<bool> {
        Ok(self.file.top().read(PROVIDER, Field::text)? == Some(STORE))
    }

    async fn cipher_of_store(&self, globals: &Globals) -> Result<Cipher> {
        let field = self.file.top().require(KEY_NAME)?;
        let parse = |text: &'_ str| {
            let (name, witness) = text.split_once(':')?;
            Some((StackName::from_displayed(name)?, witness.to_owned()))
        };
        let (stack, witness) =
            parse(field.text()?).ok_or_else(|| field.must_be("as resmon wrote it"))?;
        let (key, store) = fetch_key(globals, &stack).await?;
        let cipher = Cipher::of_key(&key, field.text()?).map_err(Failure::failed)?;
        if cipher.decrypt(&witness).is_err() {
            let file = self.file.path.display();
            return Err(Failure::invalid(format!(
                "the secure values in {file} are under the keys of another store than {store}"
            ))
            .hint("use that store. To leave it, first run `resmon stack change-secrets-provider passphrase` there"));
        }
        Ok(cipher)
    }
}

/// By salt. `resmon dev` would otherwise ask for a passphrase, and derive its key, at every edit.
fn unlocked() -> MutexGuard<'static, BTreeMap<String, Cipher>> {
    static UNLOCKED: Mutex<BTreeMap<String, Cipher>> = Mutex::new(BTreeMap::new());
    UNLOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says in a file how its values are encrypted, unless it does.
pub(super) fn name_cipher(root: &mut Node, cipher: &Cipher) {
    // Unlike a passphrase's salt, a key's name has a slash before its first colon.
    let is_store = cipher.salt().split(':').next().is_some_and(|name| name.contains('/'));
    let keys = match is_store {
        true => &[(PROVIDER, STORE), (KEY_NAME, cipher.salt())][..],
        false => &[(SALT, cipher.salt())],
    };
    for (key, text) in keys {
        if let Some(slot) = root.entry(key).filter(|slot| slot.is_null()) {
            *slot = Node::string(*text);
        }
    }
}

async fn new_cipher_of_store(globals: &Globals, stack: &StackName) -> Result<Cipher> {
    let ((key, _), name) = (fetch_key(globals, stack).await?, stack.to_string());
    let witness =
        Cipher::of_key(&key, "").and_then(|it| it.encrypt(&name)).map_err(Failure::failed)?;
    Cipher::of_key(&key, &format!("{name}:{witness}")).map_err(Failure::failed)
}

/// Also gives the store's name.
async fn fetch_key(globals: &Globals, stack: &StackName) -> Result<(Vec<u8>, String)> {
    let stack = Some(crate::context::wire_name(stack));
    Daemon::with(globals, async |daemon| {
        compat::require_current(&daemon.connection, "config under the store's keys").await?;
        let response =
            daemon.connection.stacks().get_config_key(GetConfigKeyRequest { stack }).await?;
        Ok((response.into_inner().key, compat::store_name(&daemon.connection).await?))
    })
    .await
}

fn encrypt_anew(node: &mut Node, old: &Cipher, new: &Cipher) -> Result<()> {
    if let Some(sealed) = ciphertext(node) {
        let text = old.decrypt(sealed.trim()).and_then(|plain| new.encrypt(&plain));
        *node = Node::map_of("secure", Node::string(text.map_err(Failure::invalid)?));
        return Ok(());
    }
    match &mut node.data {
        Data::Scalar(..) => Ok(()),
        Data::List(items) => items.iter_mut().try_for_each(|item| encrypt_anew(item, old, new)),
        Data::Map(entries) => {
            entries.iter_mut().try_for_each(|it| encrypt_anew(&mut it.value, old, new))
        }
    }
}
