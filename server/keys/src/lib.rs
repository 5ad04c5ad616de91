//! Where a store's keys come from. A key is a secret that this process gets to see, or is kept by
//! a service that encrypts and decrypts for it.

mod kms;
mod material;
mod service;
mod vault;

use std::path::PathBuf;
use std::str::FromStr;

use secrecy::SecretString;

pub use self::material::{Material, from_command, from_file};
pub use self::service::KeyService;

/// The text names the cause and the way out, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct KeyError(pub String);

#[derive(Clone, Debug)]
pub enum KeySource {
    Passphrase(SecretString),
    /// A file of at least 32 bytes that the user named.
    File(PathBuf),
    /// The user named no key. This file is made if it is missing when a new local store is.
    DefaultFile(PathBuf),
    /// A shell command that prints what a key file would hold.
    Command(String),
    Service(KeyService),
}

/// Every key but a passphrase, which must not be on a command line. No error quotes the text, in
/// case that is a key itself.
impl FromStr for KeySource {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        match text.trim().split_once(':') {
            Some(("file", path)) if !path.is_empty() => {
                Ok(Self::File(path.strip_prefix("//").unwrap_or(path).into()))
            }
            Some(("command", command)) if !command.is_empty() => Ok(Self::Command(command.into())),
            Some((kms::SCHEME | vault::SCHEME, _)) => text.trim().parse().map(Self::Service),
            _ => Err(KeyError(
                "write a key as file:PATH, command:COMMAND, awskms://KEY or hashivault://KEY"
                    .into(),
            )),
        }
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
