//! What encrypts a file's secure values: a passphrase, a key that the stack's store gives to whoever
//! can open it, or a key of the stack's own that a service keeps.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use resmon_model::StackName;
use resmon_proto::v1::GetConfigKeyRequest;
use resmon_pulumi_state::{Cipher, Passphrase, WrappedKey};
use resmon_yaml::{Data, Field, Node};

use super::{
    Key, SALT, SWITCH, Secrets, StackConfig, ciphertext, passphrase, sealed, sealed_in, service_key,
};
use crate::args::{Globals, SecretsProvider};
use crate::daemon::Daemon;
use crate::failure::{Cause, Failure, Result};
use crate::{compat, files};

pub(super) const PROVIDER: &str = "secretsprovider";
const STORE: &str = "store";
/// For a service, the key as that has encrypted it. For the store, `PROJECT/STACK:WITNESS`. The key
/// is derived from that name, which therefore outlasts a rename. The witness is the name again,
/// encrypted, by which another store is told.
pub(super) const KEY_NAME: &str = "encryptedkey";

#[derive(Clone)]
pub(super) struct Unlocked {
    pub cipher: Cipher,
    /// What a file says in order to name it.
    keys: Vec<(&'static str, String)>,
}

impl Unlocked {
    fn by_passphrase(cipher: Cipher) -> Self {
        Self { keys: vec![(SALT, cipher.salt().into())], cipher }
    }

    fn by_key(key: &[u8], provider: &str, name: String) -> Result<Self> {
        let cipher = Cipher::of_key(key, "").map_err(Failure::failed)?;
        Ok(Self { cipher, keys: vec![(PROVIDER, provider.into()), (KEY_NAME, name)] })
    }

    /// Says in a file how its values are encrypted, unless it does.
    pub fn name_in(&self, root: &mut Node) {
        for (key, text) in &self.keys {
            if let Some(slot) = root.entry(key).filter(|slot| slot.text() == Some("")) {
                *slot = Node::string(text);
            }
        }
    }
}

impl StackConfig<'_> {
    /// Call it before decrypting one key's value, or with `None` all.
    pub async fn prepare_to_read(&mut self, globals: &Globals, key: Option<&Key>) -> Result<()> {
        let is_needed = |(name, field): (&String, &Field)| {
            key.is_none_or(|key| key.name == *name) && !sealed(field.node).is_empty()
        };
        if self.fields()?.iter().any(is_needed) {
            self.unlocked = self.fetch_key(globals).await?;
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
            Err(failure) if failure.cause == Cause::Denial && is_preview => Ok(Secrets::Withheld),
            prepared => prepared.map(|()| Secrets::Decrypted),
        }
    }

    /// Call it before encrypting. A project that names its store shares no passphrase unless asked to.
    pub async fn prepare_to_write(&mut self, globals: &Globals, stack: &StackName) -> Result<()> {
        let is_new = self.salt()?.is_none() && sealed_in(&self.file.root).is_empty();
        self.unlocked = match self.provider() {
            Some(SecretsProvider::Service(url)) if is_new && self.wrapped_key()?.is_none() => {
                Some(new_key_of_service(&url).await?)
            }
            None if is_new && self.project.store.is_some() && passphrase::from_env()?.is_none() => {
                self.check_supported()?;
                Some(new_key_of_store(globals, stack).await?)
            }
            _ => self.fetch_key(globals).await?,
        };
        Ok(())
    }

    /// Encrypts every secure value anew, in one write.
    pub async fn change_provider(
        &mut self,
        globals: &Globals,
        stack: &StackName,
        provider: &SecretsProvider,
    ) -> Result<()> {
        let has_secrets = !sealed_in(&self.file.root).is_empty();
        self.prepare_to_read(globals, None).await?;
        let old = if has_secrets {
            self.check_supported()?;
            Some(self.unlock()?.cipher.clone())
        } else {
            None
        };
        let new = match provider {
            SecretsProvider::Store => new_key_of_store(globals, stack).await?,
            SecretsProvider::Service(url) => new_key_of_service(url).await?,
            SecretsProvider::Passphrase => {
                // The usual variable has the old passphrase, if there is one.
                let usual = passphrase::from_env()?.filter(|_| matches!(self.salt(), Ok(None)));
                let text = usual.map_or_else(|| passphrase::replacement(self.interactive), Ok)?;
                Unlocked::by_passphrase(
                    Cipher::generate(&Passphrase::new(&text)).map_err(Failure::failed)?,
                )
            }
        };
        let mut root = self.file.root.clone();
        if let Some(old) = old
            && let Some(Node { data: Data::Map(values), .. }) = root.entry("config")
        {
            values.iter_mut().try_for_each(|it| encrypt_anew(&mut it.value, &old, &new.cipher))?;
        }
        if let Data::Map(entries) = &mut root.data {
            entries.retain(|entry| ![SALT, PROVIDER, KEY_NAME].contains(&entry.key.as_str()));
        }
        new.name_in(&mut root);
        files::write_yaml(&self.file, &root)
    }

    /// Whether the file has a key from that provider already.
    pub fn is_under(&self, provider: &SecretsProvider) -> Result<bool> {
        Ok(match provider {
            SecretsProvider::Passphrase => self.salt()?.is_some(),
            _ => {
                self.provider().as_ref() == Some(provider) && self.file.root.get(KEY_NAME).is_some()
            }
        })
    }

    /// The stack's own key, if a service keeps one.
    pub fn wrapped_key(&self) -> Result<Option<WrappedKey>> {
        let (Some(SecretsProvider::Service(url)), Some(field)) =
            (self.provider(), self.file.top().get(KEY_NAME)?)
        else {
            return Ok(None);
        };
        let encrypted = BASE64.decode(String::from_iter(field.text()?.split_whitespace()));
        let encrypted = encrypted.map_err(|_| field.must_be("in base64, as it was written"))?;
        Ok((!encrypted.is_empty()).then_some(WrappedKey { url, encrypted }))
    }

    pub(super) fn unlock(&mut self) -> Result<&Unlocked> {
        let unlocked = match self.unlocked.take() {
            Some(unlocked) => unlocked,
            None => Unlocked::by_passphrase(self.derive_key()?),
        };
        Ok(self.unlocked.insert(unlocked))
    }

    fn derive_key(&self) -> Result<Cipher> {
        let path = &self.file.path;
        match self.salt()? {
            _ if self.provider().is_some_and(|it| it != SecretsProvider::Passphrase) => {
                Err(Failure::unreadable(path, format!("its secure values need its `{KEY_NAME}`")))
            }
            Some(salt) if let Some(cipher) = remembered().get(salt) => Ok(cipher.clone()),
            Some(salt) => {
                let passphrase = passphrase::existing(path, self.interactive)?;
                let cipher =
                    Cipher::unlock(&Passphrase::new(&passphrase), salt).map_err(|cause| {
                        Failure::invalid(format!("cannot unlock {}: {cause}", path.display()))
                            .hint(passphrase::HOW_TO_GIVE)
                    })?;
                remembered().insert(salt.into(), cipher.clone());
                Ok(cipher)
            }
            None if !sealed_in(&self.file.root).is_empty() => {
                let problem = format!("it has secure values but no `{SALT}`, as with Pulumi Cloud");
                Err(Failure::unreadable(path, problem).hint(SWITCH))
            }
            None => {
                let other_way =
                    "or use the store's keys: `resmon stack change-secrets-provider store`";
                let passphrase =
                    passphrase::new(path, self.interactive).map_err(|it| it.hint(other_way))?;
                Cipher::generate(&Passphrase::new(&passphrase)).map_err(Failure::failed)
            }
        }
    }

    /// `None` also for one that resmon lacks, which `check_supported` refuses.
    fn provider(&self) -> Option<SecretsProvider> {
        self.file.root.get(PROVIDER)?.text()?.parse().ok()
    }

    /// `None` if the file names no key that the store or a service has.
    async fn fetch_key(&self, globals: &Globals) -> Result<Option<Unlocked>> {
        if self.provider() == Some(SecretsProvider::Store) {
            return self.key_of_store(globals).await.map(Some);
        }
        let Some(key) = self.wrapped_key()? else { return Ok(None) };
        let plain = service_key::unwrap(&key).await?.ok_or_else(service_key::unusable)?;
        Unlocked::by_key(&plain, &key.url, BASE64.encode(key.encrypted)).map(Some)
    }

    async fn key_of_store(&self, globals: &Globals) -> Result<Unlocked> {
        let field = self.file.top().require(KEY_NAME)?;
        let parse = |text: &'_ str| {
            let (name, witness) = text.split_once(':')?;
            Some((StackName::from_displayed(name)?, witness.to_owned()))
        };
        let (stack, witness) =
            parse(field.text()?).ok_or_else(|| field.must_be("as resmon wrote it"))?;
        let (key, store) = ask_store(globals, &stack).await?;
        let unlocked = Unlocked::by_key(&key, STORE, field.text()?.into())?;
        if unlocked.cipher.decrypt(&witness).is_err() {
            let file = self.file.path.display();
            return Err(Failure::invalid(format!(
                "the secure values in {file} are under the keys of another store than {store}"
            ))
            .hint("use that store. To leave it, first run `resmon stack change-secrets-provider passphrase` there"));
        }
        Ok(unlocked)
    }
}

/// By salt. `resmon dev` would otherwise ask for a passphrase, and derive its key, at every edit.
fn remembered() -> MutexGuard<'static, BTreeMap<String, Cipher>> {
    static CIPHERS: Mutex<BTreeMap<String, Cipher>> = Mutex::new(BTreeMap::new());
    CIPHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn new_key_of_service(url: &str) -> Result<Unlocked> {
    let (key, plain) = service_key::generate(url).await?;
    Unlocked::by_key(&plain, url, BASE64.encode(key.encrypted))
}

async fn new_key_of_store(globals: &Globals, stack: &StackName) -> Result<Unlocked> {
    let ((key, _), name) = (ask_store(globals, stack).await?, stack.to_string());
    let witness =
        Cipher::of_key(&key, "").and_then(|it| it.encrypt(&name)).map_err(Failure::failed)?;
    Unlocked::by_key(&key, STORE, format!("{name}:{witness}"))
}

/// Also gives the store's name.
async fn ask_store(globals: &Globals, stack: &StackName) -> Result<(Vec<u8>, String)> {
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
