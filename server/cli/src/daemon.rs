//! Finding a daemon, or being one.

use std::fs;
use std::path::PathBuf;

use resmon_daemon::{Embedded, Storage};
use resmon_model::StackName;
use resmon_proto::v1::{ListRunsRequest, ListStacksRequest, Severity, StackInfo};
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
        Self::reach(globals, false).await?.during(work).await
    }

    /// The same, for work with many runs.
    pub async fn with_warm_providers<T>(
        globals: &Globals,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        Self::reach(globals, true).await?.during(work).await
    }

    /// Does `work` with a server in this process, whatever daemon there is.
    pub async fn hosting<T>(
        storage: Storage,
        work: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        Self::host(storage, false).await?.during(work).await
    }

    async fn during<T>(self, work: impl AsyncFnOnce(&Self) -> Result<T>) -> Result<T> {
        let result = work(&self).await;
        drop(self.connection);
        if let Some(embedded) = self.embedded {
            embedded.shut_down().await;
        }
        result
    }

    async fn reach(globals: &Globals, keeps_warm: bool) -> Result<Self> {
        let named = crate::variable("RESMON_ADDR").is_some();
        if named && globals.names_store {
            return Err(Failure::invalid("--store cannot apply to the daemon at RESMON_ADDR")
                .hint("leave out --store to use that daemon's, or unset RESMON_ADDR"));
        }
        if !globals.names_store
            && let Some(connection) = find().await?
            && (named || has_our_store(&connection, &globals.storage).await?)
        {
            check_key(&connection, globals).await?;
            return Ok(Self { connection, embedded: None });
        }
        Self::host(globals.storage.clone(), keeps_warm).await
    }

    async fn host(storage: Storage, keeps_warm: bool) -> Result<Self> {
        let embedded = Embedded::start(storage, keeps_warm).await.map_err(Failure::failed)?;
        let connection = Endpoint::new(embedded.address()).connect().await?;
        Ok(Self { connection, embedded: Some(embedded) })
    }

    /// Of one project, or with `""` of all. If `only` names one, the others may be left out.
    pub async fn stacks(&self, project: &str, only: &str) -> Result<Vec<StackInfo>> {
        let request = ListStacksRequest { project: project.into(), stack: only.into() };
        Ok(self.connection.stacks().list_stacks(request).await?.into_inner().stacks)
    }

    /// Whether it is on this machine, and so starts providers in the caller's environment.
    pub fn is_local(&self) -> bool {
        self.connection.address().starts_with("unix:")
    }

    /// Whether `watch` and `cancel` would find a run on the stack.
    pub async fn can_reach_run(&self, globals: &Globals, stack: &StackName) -> bool {
        let signposted = Signpost::follow(globals, stack).await;
        has_run(signposted.as_ref().unwrap_or(&self.connection), stack).await
    }

    /// Lets `watch` and `cancel` find a run that this process hosts. Call it once that has begun.
    pub fn advertise(&self, stack: &StackName, is_preview: bool) -> Option<Signpost> {
        let (address, path) =
            (self.embedded.as_ref()?.address(), Signpost::path(stack, is_preview));
        files::private_folder(path.parent()?).ok()?;
        files::write(&path, address.as_bytes(), Readers::Owner).ok()?;
        Some(Signpost { path, address: address.into() })
    }
}

/// The store that other commands would use, for one that has to open it itself.
pub async fn storage_in_use(globals: &Globals) -> Result<Storage> {
    let mut storage = globals.storage.clone();
    let is_named = crate::variable("RESMON_ADDR").is_some();
    if (storage.store.is_none() || is_named && !globals.names_store)
        && let Some(daemon) = find().await?
    {
        let store = Some(compat::store_identity(&daemon).await?).filter(|it| !it.is_empty());
        storage.store = Some(store.ok_or_else(|| {
            Failure::invalid(format!("the daemon at {} does not tell its store", daemon.address()))
                .hint("run this where the store can be reached, with --store")
        })?);
    }
    Ok(storage)
}

/// Previews do not count.
async fn has_run(host: &Connection, stack: &StackName) -> bool {
    let Ok(response) = host.stacks().list_runs(ListRunsRequest {}).await else { return false };
    let runs = response.into_inner().runs.into_iter().filter(|run| run.operation != "preview");
    let mut stacks = runs.filter_map(|run| run.stack);
    stacks.any(|it| it.project == stack.project() && it.stack == stack.stack())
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

/// A daemon has its own key, so one that the user names can only be held against its store.
async fn check_key(daemon: &Connection, globals: &Globals) -> Result<()> {
    if globals.storage.key_file.is_none() {
        return Ok(());
    }
    let (store, address) = (compat::store_identity(daemon).await?, daemon.address());
    if store.is_empty() {
        if globals.names_key {
            let message =
                format!("--key-file is not used: the daemon at {address} has its own key");
            Failure::failed(message).show(Severity::Warning);
        }
        return Ok(());
    }
    let mut storage = globals.storage.clone();
    storage.store = Some(store);
    let Err(Failure { message, .. }) = Daemon::hosting(storage, async |_| Ok(())).await else {
        return Ok(());
    };
    let source = if globals.names_key { "--key-file" } else { "RESMON_KEY_FILE" };
    let failure = Failure::failed(format!(
        "{source} does not open the store of the daemon at {address}: {message}"
    ))
    .hint("that daemon has its own key, so none has to be given");
    if globals.names_key {
        return Err(failure);
    }
    failure.show(Severity::Warning);
    Ok(())
}

/// A file that names the address of the command that hosts a stack's run.
pub struct Signpost {
    path: PathBuf,
    address: String,
}

impl Signpost {
    fn path(stack: &StackName, of_preview: bool) -> PathBuf {
        let ending = if of_preview { "+preview" } else { "" };
        let name = format!("{}+{}{ending}", stack.project(), stack.stack());
        resmon_daemon::home().join("runs").join(name)
    }

    /// Connects to the command that hosts the stack's run, or else its latest preview.
    pub async fn follow(globals: &Globals, stack: &StackName) -> Option<Connection> {
        if crate::variable("RESMON_ADDR").is_some() {
            return None;
        }
        if let Some(host) = Self::connect(globals, Self::path(stack, false)).await {
            return Some(host);
        }
        let host = Self::connect(globals, Self::path(stack, true)).await?;
        // A daemon may have the run that holds the stack.
        let daemon_has_run = match find().await {
            Ok(Some(daemon)) => has_run(&daemon, stack).await,
            _ => false,
        };
        (!daemon_has_run).then_some(host)
    }

    async fn connect(globals: &Globals, path: PathBuf) -> Option<Connection> {
        let endpoint = Endpoint::new(fs::read_to_string(path).ok()?);
        let host = Some(endpoint).filter(Endpoint::is_unix)?.connect().await.ok()?;
        // A stack of this name in another store is another stack.
        has_our_store(&host, &globals.storage).await.ok()?.then_some(host)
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
