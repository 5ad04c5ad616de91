//! The format number, which covers both a back end's layout and the bytes in it.

use serde::Deserialize;

use crate::StoreError;

/// The newest format that this build reads, and the one that it writes.
pub const FORMAT: u32 = 2;

/// Shows that [`check_format`] has passed.
#[derive(Clone, Copy)]
pub struct Readable(u32);

impl Readable {
    pub fn number(self) -> u32 {
        self.0
    }
}

pub fn check_format(found: u32) -> Result<Readable, StoreError> {
    match found {
        1..=FORMAT => Ok(Readable(found)),
        0 => Err(StoreError::Damaged("it claims format 0, which never existed".into())),
        _ => Err(StoreError::TooNew { found, supported: FORMAT }),
    }
}

/// The format that a JSON document states, whatever else it holds. `origin` is for messages.
pub fn check_format_of(document: &[u8], origin: &str) -> Result<Readable, StoreError> {
    #[derive(Deserialize)]
    struct AnyFormat {
        format: u32,
    }
    let stated = serde_json::from_slice::<AnyFormat>(document);
    check_format(stated.map_err(|_| StoreError::altered(origin))?.format)
}

/// What tells a manifest from any other store's, whichever keys it has by now.
pub fn store_id(manifest: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Identified {
        #[serde(alias = "salt")]
        id: String,
    }
    serde_json::from_slice::<Identified>(manifest).ok().map(|manifest| manifest.id)
}
