//! The flags of commands for a store's keys, and for going back in a stack's history.

use clap::{Args, Subcommand, ValueEnum};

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

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum SecretsProvider {
    Store,
    Passphrase,
}
