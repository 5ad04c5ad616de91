//! What release 0.1's command sends and expects beside the protocol, which now has a place for both.

use resmon_proto::v1;
use resmon_service::{Error, Result};
use serde::Deserialize;
use tonic::Response;
use tonic::metadata::MetadataValue;

/// `Open.plugins`, as JSON in the workspace's environment.
pub const PLUGINS_VARIABLE: &str = "RESMON_PULUMI_PLUGINS";
/// `GetStoreResponse.identity`, in a header of the response to `ListRuns`.
pub const STORE_HEADER: &str = "resmon-store-bin";

#[derive(Deserialize)]
struct Plugin {
    name: String,
    path: String,
    #[serde(default)]
    version: String,
}

pub fn read_plugins(open: &mut v1::Open) -> Result<()> {
    let json = open.workspace.as_mut().and_then(|it| it.environment.remove(PLUGINS_VARIABLE));
    let Some(json) = json else { return Ok(()) };
    let plugins: Vec<Plugin> = serde_json::from_str(&json)
        .map_err(|error| Error::invalid(format!("cannot read {PLUGINS_VARIABLE}: {error}")))?;
    for Plugin { name, path, version } in plugins {
        open.plugins.push(v1::ProjectPlugin { name, path, version });
    }
    Ok(())
}

pub fn add_store_header<T>(response: &mut Response<T>, identity: &str) {
    response
        .metadata_mut()
        .insert_bin(STORE_HEADER, MetadataValue::from_bytes(identity.as_bytes()));
}
