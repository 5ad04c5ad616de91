//! Which store to use, and with which key.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use resmon_store::{KeySource, Store};

use super::settings::{home, variable};
use crate::Error;

// A doc comment here would become the help of any command that has these flags.
#[derive(Args, Clone, Default)]
pub struct Storage {
    /// A folder, or an s3://, gs://, az:// or postgres:// URL [default: the project file's `store`,
    /// which `serve` does not read, or else $RESMON_HOME/state]
    #[arg(long, env = "RESMON_STORE", hide_env_values = true, value_name = "LOCATION")]
    pub store: Option<String>,

    /// The store's key, in place of RESMON_KEY or RESMON_PASSPHRASE [default: $RESMON_HOME/key]
    #[arg(long, env = "RESMON_KEY_FILE", value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}

impl Storage {
    /// Whether both the store and its key were chosen, and not left to their defaults.
    pub(crate) fn is_explicit(&self) -> bool {
        self.store.is_some() && !matches!(self.key(), Ok(KeySource::DefaultFile(_)))
    }

    /// Makes the store if there is none.
    pub async fn open(&self) -> Result<Arc<dyn Store>, Error> {
        Ok(resmon_store::open(&self.location(), self.key()?, resmon_engine::late::merge).await?)
    }

    /// The same for two processes that use one store.
    pub fn identity(&self) -> String {
        let location = self.location();
        fs::canonicalize(&location).map_or(location, |folder| folder.to_string_lossy().into_owned())
    }

    fn key(&self) -> Result<KeySource, Error> {
        Ok(match (&self.key_file, variable("RESMON_KEY"), variable("RESMON_PASSPHRASE")) {
            (Some(path), ..) => KeySource::File(path.clone()),
            (_, Some(key), _) => key.parse().map_err(|why| Error(format!("RESMON_KEY: {why}")))?,
            (.., Some(passphrase)) => KeySource::Passphrase(passphrase.into()),
            _ => KeySource::DefaultFile(home().join("key")),
        })
    }

    fn location(&self) -> String {
        self.store.clone().unwrap_or_else(|| home().join("state").to_string_lossy().into_owned())
    }
}

/// Leaves out the location, which may hold a password.
impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Storage").field("key_file", &self.key_file).finish_non_exhaustive()
    }
}
