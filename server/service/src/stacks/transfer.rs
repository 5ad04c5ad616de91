//! A whole state, out and in, as Pulumi's deployment JSON.

use std::sync::Arc;

use resmon_engine::transfer::check_overwrite;
use resmon_model::{Header, StackName, State};
use resmon_pulumi_state::{ImportError, Passphrase, Secrets};
use resmon_store::Lease;

use super::marks;
use crate::shared::Shared;
use crate::{Caller, Error, Limits, Result, machine};

pub struct Export {
    pub stack: StackName,
    /// Write secrets in the clear. Otherwise, a state with secrets needs a passphrase.
    pub show_secrets: bool,
    pub passphrase: Passphrase,
    /// That of the stack's Pulumi config file. `None` makes a new one.
    pub encryption_salt: Option<String>,
}

pub struct Import {
    pub stack: StackName,
    /// Make the stack if it does not exist.
    pub create: bool,
    /// Even if that forgets objects.
    pub force: bool,
    pub passphrase: Passphrase,
    pub deployment: Vec<u8>,
}

impl Export {
    pub(super) async fn write(self, mut state: State) -> Result<Vec<u8>> {
        blocking(move || {
            let salt = self.encryption_salt.as_deref();
            let secrets = if self.show_secrets {
                Secrets::Plain { salt }
            } else {
                marks::mark_echoes(&mut state);
                Secrets::Encrypted { passphrase: &self.passphrase, salt }
            };
            resmon_pulumi_state::export(&state, &self.stack, secrets).map_err(Error::refused)
        })
        .await
    }
}

impl Import {
    /// The state that is to follow the one with this header.
    pub(super) async fn parse(
        self: Arc<Self>,
        Header { salt, version, .. }: Header,
        limits: Limits,
    ) -> Result<State> {
        blocking(move || {
            let Self { stack, passphrase, deployment, .. } = &*self;
            let (version, memory) = (version + 1, machine::spare_memory());
            let target =
                resmon_pulumi_state::Import { stack, passphrase, salt, version, limits, memory };
            resmon_pulumi_state::import(deployment, &target).map_err(|error| match error {
                ImportError::Secrets(_) => Error::refused(error),
                ImportError::TooLarge => machine::too_large("the deployment"),
                ImportError::TooManyResources(_) | ImportError::TooManyItems { .. } => {
                    Error::over_limit(error)
                }
                _ => Error::invalid(error),
            })
        })
        .await
    }

    /// Gives the number of entries.
    pub(super) async fn overwrite(
        self: Arc<Self>,
        lease: &dyn Lease,
        shared: &Shared,
        caller: &Caller,
    ) -> Result<usize> {
        let old = lease.load().await?;
        let mut new = self.clone().parse(old.header().clone(), shared.limits).await?;
        if !self.force {
            check_overwrite(&old, &new)?;
        }
        marks::mark_sensitive(&mut new, &shared.terraform, &shared.access(caller)).await;
        let entries = new.entries().len();
        lease.overwrite(new).await?;
        Ok(entries)
    }
}

/// Deriving a key takes about a second.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Error::call_panicked()))
}
