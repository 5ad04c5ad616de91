//! Pulumi's passphrase encryption: PBKDF2-HMAC-SHA256 and AES-256-GCM.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

const ROUNDS: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();
/// A salt string ends with this word, encrypted, by which a wrong passphrase is told.
const WITNESS: &str = "pulumi";
const CACHED_KEYS: usize = 64;

#[derive(Clone, Default)]
pub struct Passphrase(Zeroizing<String>);

impl Passphrase {
    /// Pulumi allows an empty one.
    pub fn new(text: &str) -> Self {
        Self(Zeroizing::new(text.into()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(resmon_model::MASK)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CipherError {
    #[error(
        "the secrets need a passphrase: set RESMON_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE"
    )]
    NoPassphrase,
    #[error(
        "wrong passphrase: set RESMON_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE to the one the \
         secrets were made with"
    )]
    WrongPassphrase,
    #[error("the encryption salt is damaged: it should look like `v1:SALT:v1:NONCE:DATA`")]
    DamagedSalt,
    #[error("a secret is damaged, or was encrypted under another salt, passphrase or key")]
    DamagedSecret,
    #[error("cannot encrypt: {0}")]
    Encrypt(String),
}

/// A stack's key as a cloud secrets provider keeps it: encrypted by the service at `url`.
#[derive(Clone, Debug)]
pub struct WrappedKey {
    pub url: String,
    pub encrypted: Vec<u8>,
}

/// The key of one stack.
#[derive(Clone)]
pub struct Cipher {
    key: LessSafeKey,
    salt: String,
}

impl Cipher {
    /// Derives the key for a salt string, such as a config file's `encryptionsalt`.
    pub fn unlock(passphrase: &Passphrase, salt: &str) -> Result<Self, CipherError> {
        let (bytes, witness) = (salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':')))
            .and_then(|(bytes, witness)| Some((BASE64.decode(bytes).ok()?, witness)))
            .filter(|(_, witness)| split(witness).is_some())
            .ok_or(CipherError::DamagedSalt)?;
        let cipher = Self { key: derive(passphrase, &bytes), salt: salt.into() };
        if cipher.decrypt(witness).is_ok_and(|word| word == WITNESS) {
            Ok(cipher)
        } else if passphrase.is_empty() {
            Err(CipherError::NoPassphrase)
        } else {
            Err(CipherError::WrongPassphrase)
        }
    }

    /// Derives a key under a new salt.
    pub fn generate(passphrase: &Passphrase) -> Result<Self, CipherError> {
        let bytes: [u8; 8] = random()?;
        let mut cipher = Self { key: derive(passphrase, &bytes), salt: String::new() };
        cipher.salt = format!("v1:{}:{}", BASE64.encode(bytes), cipher.encrypt(WITNESS)?);
        Ok(cipher)
    }

    /// For a key that something else guards. `label` stands in for the salt.
    pub fn of_key(key: &[u8], label: &str) -> Result<Self, CipherError> {
        let key = UnboundKey::new(&AES_256_GCM, key)
            .map_err(|_| CipherError::Encrypt("the key does not have 256 bits".into()))?;
        Ok(Self { key: LessSafeKey::new(key), salt: label.into() })
    }

    pub fn salt(&self) -> &str {
        &self.salt
    }

    pub fn encrypt(&self, plaintext: &str) -> Result<String, CipherError> {
        let nonce: [u8; 12] = random()?;
        let (unique, mut data) = (Nonce::assume_unique_for_key(nonce), Vec::from(plaintext));
        (self.key.seal_in_place_append_tag(unique, Aad::empty(), &mut data))
            .map_err(|_| CipherError::Encrypt("the secret is too long".into()))?;
        Ok(format!("v1:{}:{}", BASE64.encode(nonce), BASE64.encode(data)))
    }

    pub fn decrypt(&self, ciphertext: &str) -> Result<String, CipherError> {
        let open = |(nonce, mut data): (_, Vec<u8>)| {
            let nonce = Nonce::assume_unique_for_key(nonce);
            let plain = self.key.open_in_place(nonce, Aad::empty(), &mut data).ok()?;
            str::from_utf8(plain).ok().map(String::from)
        };
        split(ciphertext).and_then(open).ok_or(CipherError::DamagedSecret)
    }
}

impl fmt::Debug for Cipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cipher").field("salt", &self.salt).finish_non_exhaustive()
    }
}

fn split(ciphertext: &str) -> Option<([u8; 12], Vec<u8>)> {
    let (nonce, data) = ciphertext.strip_prefix("v1:")?.split_once(':')?;
    Some((BASE64.decode(nonce).ok()?.try_into().ok()?, BASE64.decode(data).ok()?))
}

/// One command often needs the same key for its config and for its state, so keys are kept.
fn derive(passphrase: &Passphrase, salt: &[u8]) -> LessSafeKey {
    static KEYS: Mutex<BTreeMap<[u8; 32], LessSafeKey>> = Mutex::new(BTreeMap::new());
    let keys = || KEYS.lock().unwrap_or_else(PoisonError::into_inner);

    let name = Sha256::new().chain_update(Sha256::digest(salt)).chain_update(&*passphrase.0);
    let name: [u8; 32] = name.finalize().into();
    if let Some(key) = keys().get(&name) {
        return key.clone();
    }
    let mut bytes = Zeroizing::new([0; 32]);
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, salt, passphrase.0.as_bytes(), &mut *bytes);
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &*bytes).expect("it has 256 bits"));
    let mut keys = keys();
    if keys.len() == CACHED_KEYS {
        keys.pop_first();
    }
    keys.insert(name, key.clone());
    key
}

fn random<const N: usize>() -> Result<[u8; N], CipherError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| CipherError::Encrypt(error.to_string()))?;
    Ok(bytes)
}
