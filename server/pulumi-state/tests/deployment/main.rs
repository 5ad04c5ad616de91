//! Pulumi's own CLI reads and writes these files in integration-tests/pulumi-interop.

mod from_pulumi;
mod generate;
mod round_trip;

use resmon_model::{StackName, State};
use resmon_pulumi_state::{Cipher, CipherError, Import, ImportError, Passphrase};

/// Made by Pulumi, with the passphrase `x`.
const SALT: &str = "v1:Q0Z+SiBH/iA=:v1:AChRWpVu1SFFcc9P:bMSMy/nEWhl/nn/mndbAQFvuuC7p6A==";
const SEED_SALT: [u8; 32] = [7; 32];

fn stack() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

fn cipher() -> Cipher {
    Cipher::unlock(&Passphrase::new("x"), SALT).unwrap()
}

fn import_with(bytes: &[u8], passphrase: &str) -> Result<State, ImportError> {
    let passphrase = &Passphrase::new(passphrase);
    resmon_pulumi_state::import(
        bytes,
        &Import {
            data_key: None,
            stack: &stack(),
            passphrase,
            salt: SEED_SALT,
            version: 1,
            limits: Default::default(),
            memory: 1 << 30,
        },
    )
}

fn import(bytes: &[u8]) -> Result<State, ImportError> {
    import_with(bytes, "x")
}

#[test]
fn pulumis_ciphertext_is_read() {
    let secret = "v1:KQhqy2uCrMn85CqW:hgoloM+lHRwDrLw8uOdIOJTuSzvUHQ==";
    assert_eq!(cipher().decrypt(secret).unwrap(), "s3cret");
    for damaged in [&secret.replace("hg", "Hg"), &secret.replace("KQhq", ""), "v1:", "s3cret"] {
        assert_eq!(cipher().decrypt(damaged), Err(CipherError::DamagedSecret));
    }
}

#[test]
fn a_new_salt_opens_with_its_passphrase_and_no_nonce_repeats() {
    let passphrase = Passphrase::new("pässword");
    let cipher = Cipher::generate(&passphrase).unwrap();
    let [one, other] = ["a", "a"].map(|text| cipher.encrypt(text).unwrap());
    assert_ne!(one, other);
    assert_eq!(Cipher::unlock(&passphrase, cipher.salt()).unwrap().decrypt(&one).unwrap(), "a");
    assert_eq!(Cipher::unlock(&passphrase, "v1:AAAA").unwrap_err(), CipherError::DamagedSalt);
}
