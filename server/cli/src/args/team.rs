//! The flags of commands for keys and tags, and for going back in a stack's history.

use std::str::FromStr;

use clap::{Args, Subcommand};
use resmon_keys::KeyService;

use super::JsonFlag;

pub(super) const KEY_EXAMPLES: &str = "Examples:
  resmon key add 'awskms://alias/state?region=eu-west-1'
  resmon key add file:recovery.key --name recovery    Makes the file if there is none
  resmon key rotate passphrase                        Asks, or reads RESMON_NEW_PASSPHRASE

A KEY is `passphrase`, file:PATH, command:COMMAND, awskms://KEY or hashivault://[MOUNT/]KEY.";

#[derive(Debug, Subcommand)]
pub enum KeyCommand {
    /// Let another key open the store
    Add {
        /// The new key
        key: String,
        /// What to call it. Defaults to its kind
        #[arg(long)]
        name: Option<String>,
    },
    /// List the store's keys. A star marks the one that has opened it
    #[command(visible_alias = "list")]
    Ls(JsonFlag),
    /// Remove a key, unless it is the last
    #[command(visible_alias = "remove")]
    Rm {
        /// From `key ls`
        name: String,
        /// Even if it is the one that has opened the store
        #[arg(short, long)]
        force: bool,
    },
    /// Put a new key in the place of an old one, in one step
    Rotate {
        /// The new key. Left out, KMS or Vault encrypts anew with its latest version
        key: Option<String>,
        /// The old key. Defaults to the one that has opened the store
        #[arg(long)]
        name: Option<String>,
    },
}

#[derive(Debug, Args)]
pub struct RestoreArgs {
    /// A run or edit from `stack history`
    pub run: String,
    /// Even if that forgets a protected resource, or goes back past a `state move`
    #[arg(short, long)]
    pub force: bool,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SecretsProvider {
    Store,
    Passphrase,
    /// The URL of a key in KMS or Vault, as Pulumi writes it.
    Service(String),
}

impl FromStr for SecretsProvider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, KeyService::of_pulumi(text)) {
            ("store", _) => Ok(Self::Store),
            ("passphrase" | "default", _) => Ok(Self::Passphrase),
            (_, Some(service)) => service.map(|_| Self::Service(text.into())).map_err(|it| it.0),
            (_, None) => {
                Err("resmon has `passphrase`, `store`, awskms://KEY and hashivault://KEY".into())
            }
        }
    }
}

#[derive(Debug, Subcommand)]
pub enum TagCommand {
    /// Print a tag's value
    Get {
        /// The tag
        name: String,
    },
    /// Set a tag
    Set {
        /// Up to 40 letters, digits, `-`, `_`, `.` and `:`
        name: String,
        /// Up to 256 characters
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a tag
    #[command(visible_alias = "remove")]
    Rm {
        /// The tag
        name: String,
    },
    /// List the tags
    #[command(visible_alias = "list")]
    Ls(JsonFlag),
}
