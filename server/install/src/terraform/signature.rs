//! OpenPGP signatures on checksum lists.

use crate::Error;

/// Whether `signature` was made over `content` with one of the armored keys or their subkeys.
///
/// Expiry is not checked, since a release outlives the key that signed it.
#[cfg(feature = "signatures")]
pub(super) fn holds(
    signature: &[u8],
    content: &[u8],
    armored_keys: &[&str],
) -> Result<bool, Error> {
    use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};

    let Ok((signature, _)) = DetachedSignature::from_reader_single(signature) else {
        return Ok(false);
    };
    let rings = armored_keys.iter().filter_map(|text| SignedPublicKey::from_string_many(text).ok());
    Ok(rings.flat_map(|(keys, _)| keys.flatten()).any(|key| {
        signature.verify(&key.primary_key, content).is_ok()
            || key.public_subkeys.iter().any(|subkey| {
                signature.verify(&subkey.key, content).is_ok()
                    && subkey.verify_bindings(&key.primary_key).is_ok()
            })
    }))
}

#[cfg(not(feature = "signatures"))]
pub(super) fn holds(_: &[u8], _: &[u8], _: &[&str]) -> Result<bool, Error> {
    Err(Error::Untrusted(resmon_model::left_out("check of a registry's signatures")))
}
