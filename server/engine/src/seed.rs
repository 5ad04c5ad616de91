//! Everything that looks random in a run derives from the stack's salt, so that it repeats.

use resmon_model::{State, Urn};
use sha2::{Digest, Sha256};

pub fn digest(state: &State, parts: &[&str]) -> [u8; 32] {
    let mut hasher = Sha256::new_with_prefix(state.header().salt);
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// The seed of the next object to be created under `urn`.
pub fn next(state: &State, urn: &Urn) -> [u8; 32] {
    digest(state, &["seed", urn.as_str(), &state.generation(urn).to_string()])
}

pub fn name(state: &State, urn: &Urn, prefix: &str) -> String {
    let prefix = if prefix.is_empty() { urn.name() } else { prefix };
    format!("{prefix}-{}", &hex::encode(next(state, urn))[..7])
}

/// Shaped like the UUIDs that Pulumi gives its providers.
pub fn provider_id(state: &State, urn: &Urn) -> String {
    let hex =
        hex::encode(digest(state, &["provider", urn.as_str(), &state.generation(urn).to_string()]));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
