//! Getting on with a daemon of release 0.1, which takes and gives two things beside the protocol.

use resmon_daemon::{PLUGINS_VARIABLE, STORE_HEADER};
use resmon_proto::v1::{GetStoreRequest, GetStoreResponse, ListRunsRequest, Open, ProjectPlugin};
use resmon_sdk::Connection;
use serde_json::json;
use tonic::Code;

use crate::failure::{Failure, Result};

/// Empty if the daemon does not tell.
pub async fn store_identity(daemon: &Connection) -> Result<String> {
    if let Some(store) = get_store(daemon).await? {
        return Ok(store.identity);
    }
    let response = daemon.stacks().list_runs(ListRunsRequest {}).await?;
    let header = response.metadata().get_bin(STORE_HEADER).and_then(|it| it.to_bytes().ok());
    Ok(String::from_utf8_lossy(&header.unwrap_or_default()).into_owned())
}

/// What to call the daemon's store, with no password.
pub async fn store_name(daemon: &Connection) -> Result<String> {
    if let Some(store) = get_store(daemon).await?.filter(|store| !store.name.is_empty()) {
        return Ok(store.name);
    }
    Ok(match store_identity(daemon).await?.as_str() {
        "" => format!("the store of {}", daemon.address()),
        identity => resmon_daemon::store_name(identity),
    })
}

/// Such a daemon would ignore `Open.plugins`, and start other plugins of the same names.
pub async fn pass_plugins(daemon: &Connection, open: &mut Open) -> Result<()> {
    if let Some(workspace) = &mut open.workspace
        && !open.plugins.is_empty()
        && get_store(daemon).await?.is_none()
    {
        let record = |ProjectPlugin { name, path, version }: &ProjectPlugin| json!({"name": name, "path": path, "version": version});
        let plugins: serde_json::Value = open.plugins.iter().map(record).collect();
        workspace.environment.insert(PLUGINS_VARIABLE.into(), plugins.to_string());
    }
    Ok(())
}

/// Such a daemon would ignore a new field, and do something else than `what`.
pub async fn require_current(daemon: &Connection, what: &str) -> Result<()> {
    let too_old = || {
        Failure::failed(format!("the daemon at {} is too old for {what}", daemon.address()))
            .hint("restart it with this resmon")
    };
    get_store(daemon).await?.map(drop).ok_or_else(too_old)
}

/// `None` from a daemon of that release.
async fn get_store(daemon: &Connection) -> Result<Option<GetStoreResponse>> {
    match daemon.stacks().get_store(GetStoreRequest {}).await {
        Err(status) if status.code() == Code::Unimplemented => Ok(None),
        response => Ok(Some(response?.into_inner())),
    }
}
