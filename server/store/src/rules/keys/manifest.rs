//! The one document that a store keeps in the clear: its format, and its data key, encrypted once
//! for each of its keys.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::slot::{Guard, Slot};
use crate::StoreError;
use crate::version::{FORMAT, check_format_of};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// That of the resmon that last wrote it. Each stack has its own, which may be newer.
    format: u32,
    /// Random, and the same for the life of the store.
    pub id: String,
    pub keys: Vec<Slot>,
    /// Tells a damaged manifest from a wrong key.
    checksum: String,
}

/// As format 1 wrote it. It stays so until its keys change.
#[derive(Deserialize)]
struct WithOneKey {
    format: u32,
    derivation: Guard,
    salt: String,
    data_key: String,
    checksum: String,
}

impl Manifest {
    pub fn new(id: String, key: Slot) -> Self {
        Self { format: FORMAT, id, keys: vec![key], checksum: String::new() }
    }

    /// `origin` says where it was read, for messages.
    pub fn parse(document: &[u8], origin: &str) -> Result<Self, StoreError> {
        check_format_of(document, origin)?;
        let whole = match serde_json::from_slice::<Self>(document) {
            Ok(it) => (it.checksum == it.expected_checksum()).then_some(it),
            Err(_) => serde_json::from_slice(document).ok().and_then(WithOneKey::upgrade),
        };
        whole.ok_or_else(|| StoreError::altered(origin))
    }

    pub fn into_document(mut self) -> String {
        self.format = FORMAT;
        self.checksum = self.expected_checksum();
        to_json(&self) + "\n"
    }

    fn expected_checksum(&self) -> String {
        checksum(&(self.format, &self.id, &self.keys))
    }
}

impl WithOneKey {
    fn upgrade(self) -> Option<Manifest> {
        let Self { format, derivation: guard, salt: id, data_key, checksum: stated } = self;
        if stated != checksum(&(format, &guard, &id, &data_key)) {
            return None;
        }
        let (salt, data_key) = (hex::decode(&id).ok()?, hex::decode(data_key).ok()?);
        let name = guard.kind().into();
        Some(Manifest::new(id, Slot { name, added: None, guard, format, salt, data_key }))
    }
}

fn checksum(fields: &impl Serialize) -> String {
    hex::encode(digest(&SHA256, to_json(fields).as_bytes()))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and integers are valid JSON")
}
