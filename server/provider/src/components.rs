//! The calls that only a Pulumi plugin has.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::Extension;
use resmon_proto_pulumi::{CallRequest, CallResponse, ConstructRequest, ConstructResponse};

use crate::Result;

/// These calls go from a Pulumi program to a plugin and never reach the engine, so they stay in
/// Pulumi's messages. Their values may be just as the program sent them.
#[async_trait]
pub trait Components: Send + Sync {
    /// Runs a remote component's constructor.
    async fn construct(&self, request: ConstructRequest) -> Result<ConstructResponse>;
    /// Runs a resource's method.
    async fn call(&self, request: CallRequest) -> Result<CallResponse>;

    /// Has it serve that package too, unless it does already.
    async fn extend(&self, extension: &Arc<Extension>) -> Result<()>;

    /// Its package's schema, as JSON. It need not be configured.
    async fn schema(&self) -> Result<Vec<u8>>;
}
