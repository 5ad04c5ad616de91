//! Hosts Terraform providers, on plugin protocols 5 and 6.
//!
//! Terraform leaves much to the host. A call goes through these steps: `convert` gives a program's
//! inputs the exact shape of the `schema`, `ignore` and `propose` merge them with the stored
//! `record`, `codec` and `plugin` carry them to the provider, `compare` reads its plan, and
//! `secrets` marks what comes back. `resource` puts the steps in order.

mod built_in;
mod cache;
mod catalog;
mod codec;
mod compare;
mod convert;
mod data;
mod diagnostics;
mod dynamic;
mod ephemeral;
mod function;
mod host;
mod ignore;
mod json;
mod measure;
mod notation;
mod plugin;
mod propose;
mod provider;
mod record;
mod refit;
mod resource;
mod schema;
mod search;
mod secrets;
mod sensitive_paths;
mod sensitivity;
mod stored;
#[cfg(test)]
mod tests;
mod timeouts;

pub use built_in::uuid;
pub use catalog::{Catalog, Function, Kind, Parameter};
pub use host::TerraformHost;
pub use resmon_install::terraform::Source;
pub use schema::{Attribute, Form, Schema, Type};
pub use search::{Choice, SearchPath};
pub use sensitive_paths::{PathStep, SensitivePaths};
pub use sensitivity::Sensitivity;
pub use stored::{StoredAttributes, StoredObject, read_output, write_output};

/// Runs file work off the async threads.
async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task as well.
        Err(_) => std::future::pending().await,
    }
}
