//! Authenticated encryption. Records are sealed whole, so that a secret which nobody marked is
//! as safe as one that was, and a changed byte cannot pass for data.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use ring::rand::{SecureRandom, SystemRandom};

use crate::StoreError;
use crate::format::{FORMAT, v1};

/// Key material that ciphers are derived from.
#[derive(Clone)]
pub struct Secret(Prk);

impl Secret {
    pub fn new(salt: &[u8], material: &[u8]) -> Self {
        Self(Salt::new(HKDF_SHA256, salt).extract(material))
    }

    pub fn cipher(&self, purpose: &[&[u8]]) -> Cipher {
        let key = self.0.expand(purpose, &AES_256_GCM).expect("one key is within HKDF's limit");
        Cipher(LessSafeKey::new(key.into()))
    }
}

/// Where a sealed value belongs. It opens nowhere else.
#[derive(Clone, Copy)]
pub enum Place {
    DataKey,
    Head,
    Record(i64),
    Run,
    Late,
}

impl Place {
    /// The format is sealed in too, so no resmon can take a row of one format for another's.
    fn label(self, format: u32) -> Aad<Vec<u8>> {
        let (tag, number) = match self {
            Self::DataKey => (0, 0),
            Self::Head => (1, 0),
            Self::Record(slot) => (2, slot),
            Self::Run => (3, 0),
            Self::Late => (4, 0),
        };
        let format: &[u8] = if format == v1::FORMAT { &[] } else { &format.to_be_bytes() };
        Aad::from([&[tag], &number.to_be_bytes()[..], format].concat())
    }
}

/// AES-256-GCM. A sealed value is a random nonce, the ciphertext and the tag.
#[derive(Clone)]
pub struct Cipher(LessSafeKey);

impl Cipher {
    /// Seals bytes of the format that this build writes.
    pub fn seal(&self, place: Place, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = Vec::with_capacity(NONCE_LEN + plain.len() + MAX_TAG_LEN);
        sealed.extend_from_slice(&nonce);
        sealed.extend_from_slice(plain);
        let (nonce, label) = (Nonce::assume_unique_for_key(nonce), place.label(FORMAT));
        let tag = (self.0.seal_in_place_separate_tag(nonce, label, &mut sealed[NONCE_LEN..]))
            .map_err(|_| StoreError::Unavailable("a record is too large to encrypt".into()))?;
        sealed.extend_from_slice(tag.as_ref());
        Ok(sealed)
    }

    /// `None` unless this cipher sealed exactly these bytes for `place`, in `format`.
    pub fn open(&self, place: Place, format: u32, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = sealed.split_first_chunk()?;
        let (nonce, mut plain) = (Nonce::assume_unique_for_key(*nonce), ciphertext.to_vec());
        let length = self.0.open_in_place(nonce, place.label(format), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}

pub fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| StoreError::Unavailable("the system gave no random bytes".into()))?;
    Ok(bytes)
}
