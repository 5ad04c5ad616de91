//! The two calls in which a provider acts as a program, and registers resources of its own.

use async_trait::async_trait;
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
}
