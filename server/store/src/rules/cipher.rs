//! Authenticated encryption. Records are encrypted whole, so that a secret which nobody marked
//! is as safe as one that was, and a changed byte cannot pass for data.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};

use super::format::v1;
use crate::StoreError;
use crate::system::random;
use crate::version::FORMAT;

/// What ciphers are derived from.
#[derive(Clone)]
pub struct KeyMaterial(Prk);

impl KeyMaterial {
    pub fn new(salt: &[u8], material: &[u8]) -> Self {
        Self(Salt::new(HKDF_SHA256, salt).extract(material))
    }

    pub fn cipher(&self, purpose: &[&[u8]]) -> Cipher {
        let key = self.0.expand(purpose, &AES_256_GCM).expect("one key is within HKDF's limit");
        Cipher(LessSafeKey::new(key.into()))
    }

    /// A key for someone else's cipher.
    pub fn derive(&self, purpose: &[&[u8]]) -> [u8; 32] {
        let mut key = [0; 32];
        let filled = self.0.expand(purpose, HKDF_SHA256).and_then(|bytes| bytes.fill(&mut key));
        filled.expect("one key is within HKDF's limit");
        key
    }
}

/// Where an encrypted value belongs. It decrypts nowhere else.
#[derive(Clone, Copy)]
pub enum Context {
    DataKey,
    Head,
    Record(i64),
    Run,
    Late,
    Undo(i64),
}

impl Context {
    /// The format is part of it, so no resmon can take a row of one format for another's.
    fn label(self, format: u32) -> Aad<Vec<u8>> {
        let (tag, number) = match self {
            Self::DataKey => (0, 0),
            Self::Head => (1, 0),
            Self::Record(row_id) => (2, row_id),
            Self::Run => (3, 0),
            Self::Late => (4, 0),
            Self::Undo(number) => (5, number),
        };
        let format: &[u8] = if format == v1::FORMAT { &[] } else { &format.to_be_bytes() };
        Aad::from([&[tag], &number.to_be_bytes()[..], format].concat())
    }
}

/// AES-256-GCM. An encrypted value is a random nonce, the ciphertext and the tag.
#[derive(Clone)]
pub struct Cipher(LessSafeKey);

impl Cipher {
    /// Encrypts bytes of the format that this build writes.
    pub fn encrypt(&self, context: Context, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce = random::<NONCE_LEN>()?;
        let mut encrypted = Vec::with_capacity(NONCE_LEN + plain.len() + MAX_TAG_LEN);
        encrypted.extend_from_slice(&nonce);
        encrypted.extend_from_slice(plain);
        let (nonce, label) = (Nonce::assume_unique_for_key(nonce), context.label(FORMAT));
        let tag = (self.0.seal_in_place_separate_tag(nonce, label, &mut encrypted[NONCE_LEN..]))
            .map_err(|_| StoreError::Unavailable("a record is too large to encrypt".into()))?;
        encrypted.extend_from_slice(tag.as_ref());
        Ok(encrypted)
    }

    /// `None` unless this cipher encrypted exactly these bytes for `context`, in `format`.
    pub fn decrypt(&self, context: Context, format: u32, encrypted: &[u8]) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = encrypted.split_first_chunk()?;
        let (nonce, mut plain) = (Nonce::assume_unique_for_key(*nonce), ciphertext.to_vec());
        let length = self.0.open_in_place(nonce, context.label(format), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}
