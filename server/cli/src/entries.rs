//! Asking for a stack's entries.

use resmon_proto::v1::{EntryInfo, ListEntriesRequest};

use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::Result;

/// Of one resource or pattern, or with `""` all.
pub fn request(context: &Context, resource: &str) -> ListEntriesRequest {
    ListEntriesRequest {
        stack: context.wire_name(),
        resource: resource.into(),
        ..Default::default()
    }
}

/// The same, with their inputs and outputs.
pub fn request_values(context: &Context, resource: &str) -> ListEntriesRequest {
    let workspace = context.provider_places();
    ListEntriesRequest { with_values: true, workspace, ..request(context, resource) }
}

pub async fn fetch(daemon: &Daemon, request: ListEntriesRequest) -> Result<Vec<EntryInfo>> {
    let mut stream = daemon.connection.stacks().list_entries(request).await?.into_inner();
    let mut entries = Vec::new();
    while let Some(response) = stream.message().await? {
        entries.extend(response.entries);
    }
    Ok(entries)
}
