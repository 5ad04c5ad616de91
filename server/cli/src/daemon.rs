//! Finding a daemon, or being one.

use std::fs;
use std::path::PathBuf;

use resmon_daemon::{Embedded, Storage};
use resmon_model::StackName;
use resmon_sdk::{ConnectError, Connection, Endpoint};

use crate::args::Globals;
use crate::compat;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, Readers};

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        let exit = match error {
            ConnectError::NotListening(_) | ConnectError::Unreachable { .. } => Exit::Unreachable,
            _ => Exit::Invalid,
        };
        Self::new(exit, error)
    }
}

pub struct Daemon {
    pub connection: Connection,
    embedded: Option<Embedded>,
}

impl Daemon {
    /// Does `work` with the daemon at `RESMON_ADDR`, or the one on the usual socket, or else with
    /// a server in this process, which is shut down afterwards.
    pub async fn with<T>(
        globals: &Globals,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        resmon_process_group::terminal::share();
        let daemon = Self::reach(globals).await?;
        let result = work(&daemon).await;
        drop(daemon.connection);
        if let Some(embedded) = daemon.embedded {
            embedded.shut_down().await;
        }
        result
    }

    async fn reach(globals: &Globals) -> Result<Self> {
        let named = crate::variable("RESMON_ADDR").is_some();
        if named && globals.names_store {
            return Err(Failure::invalid("--store cannot apply to the daemon at RESMON_ADDR")
                .hint("leave out --store to use that daemon's, or unset RESMON_ADDR"));
        }
        if !globals.names_store
            && let Some(connection) = find().await?
            && (named || has_our_store(&connection, &globals.storage).await?)
        {
            return Ok(Self { connection, embedded: None });
        }
        let embedded = Embedded::start(globals.storage.clone()).await.map_err(Failure::failed)?;
        let connection = Endpoint::new(embedded.address()).connect().await?;
        Ok(Self { connection, embedded: Some(embedded) })
    }

    /// Whether it is on this machine, and so starts providers in the caller's environment.
    pub fn is_local(&self) -> bool {
        self.connection.address().starts_with("unix:")
    }

    /// Lets `watch` and `cancel` find a run that this process hosts. Call it with the stack locked.
    pub fn advertise(&self, stack: &StackName) -> Option<Signpost> {
        let (address, path) = (self.embedded.as_ref()?.address(), Signpost::path(stack));
        files::private_folder(path.parent()?).ok()?;
        files::write(&path, address.as_bytes(), Readers::Owner).ok()?;
        Some(Signpost { path, address: address.into() })
    }
}

/// The daemon at `RESMON_ADDR`, or else the one on the usual socket if there is one.
async fn find() -> Result<Option<Connection>> {
    let error = match Endpoint::from_env()?.connect().await {
        Ok(connection) => return Ok(Some(connection)),
        Err(error) => error,
    };
    // A socket that is missing, or stale, has no daemon. Other trouble may hide one.
    let absent =
        matches!(error, ConnectError::NotListening(_)) || !resmon_daemon::default_socket().exists();
    if absent && crate::variable("RESMON_ADDR").is_none() { Ok(None) } else { Err(error.into()) }
}

/// A daemon that was merely found must not stand in for the store that `RESMON_STORE` names.
async fn has_our_store(daemon: &Connection, storage: &Storage) -> Result<bool> {
    if storage.store.is_none() {
        return Ok(true);
    }
    Ok(compat::store_identity(daemon).await? == storage.identity())
}

/// A file that names the address of the command that hosts a stack's run.
pub struct Signpost {
    path: PathBuf,
    address: String,
}

impl Signpost {
    fn path(stack: &StackName) -> PathBuf {
        resmon_daemon::home().join("runs").join(format!("{}+{}", stack.project(), stack.stack()))
    }

    /// Connects to the command that hosts the stack's run, if one does.
    pub async fn follow(stack: &StackName) -> Option<Connection> {
        if crate::variable("RESMON_ADDR").is_some() {
            return None;
        }
        let endpoint = Endpoint::new(fs::read_to_string(Self::path(stack)).ok()?);
        Some(endpoint).filter(Endpoint::is_unix)?.connect().await.ok()
    }
}

impl Drop for Signpost {
    fn drop(&mut self) {
        // The lock has been released by now, so the file may be the next run's.
        if fs::read_to_string(&self.path).is_ok_and(|address| address == self.address) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
