//! The built-in `local` provider: files, directories, commands, random strings and plain values.

mod command;
mod directory;
mod file;
mod paths;
mod random;
mod resource;
mod schema;
mod turns;
mod value;

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError,
    ProviderSpec, Read, Update,
};
use resmon_model::{Object, Properties, Urn};
use resmon_provider::{Context, Host, Provider, Result};
use tokio_util::sync::CancellationToken;

use resource::{Resource, Scope};

const TYPES: &[(&str, &dyn Resource)] = &[
    ("resmon:local:Value", &value::Value),
    ("resmon:local:File", &file::File),
    ("resmon:local:Directory", &directory::Directory),
    ("resmon:local:Command", &command::Command),
    ("resmon:local:Random", &random::Random),
];

/// Serves the package `resmon`, inside the daemon's own process.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalHost;

#[async_trait]
impl Host for LocalHost {
    async fn start(&self, _spec: &ProviderSpec, context: &Context) -> Result<Arc<dyn Provider>> {
        let (context, cancelled) = (context.clone(), CancellationToken::new());
        Ok(Arc::new(Local(Scope {
            context,
            cancelled,
            has_queued: false.into(),
            printed: 0.into(),
        })))
    }
}

struct Local(Scope);

fn resource(urn: &Urn) -> Result<&'static dyn Resource> {
    let token = urn.type_token();
    let found = TYPES.iter().find(|(name, _)| *name == token).map(|(_, resource)| *resource);
    let names = TYPES.iter().map(|(name, _)| *name);
    found.ok_or_else(|| ProviderError::new(schema::no_such("type", token, names)))
}

#[async_trait]
impl Provider for Local {
    async fn check_settings(&self, request: Check) -> Result<Checked> {
        Ok(Checked { inputs: request.inputs, ..Checked::default() })
    }

    /// No setting has any bearing on a resource.
    async fn diff_settings(&self, request: Compare) -> Result<Diff> {
        Ok(resource::compare(&request.prior.inputs, &request.inputs, &[]))
    }

    async fn configure(&self, _settings: &Properties) -> Result<()> {
        Ok(())
    }

    async fn check(&self, request: Check) -> Result<Checked> {
        Ok(Checked { inputs: resource(&request.urn)?.check(request.inputs)?, ..Checked::default() })
    }

    async fn diff(&self, request: Compare) -> Result<Diff> {
        resource(&request.urn)?.diff(&self.0, &request.prior, &request.inputs).await
    }

    async fn create(&self, request: Create) -> Result<Made> {
        resource(&request.urn)?.create(&self.0, request).await
    }

    async fn update(&self, request: Update) -> Result<Made> {
        resource(&request.urn)?.update(&self.0, request).await
    }

    async fn delete(&self, request: Delete) -> Result<()> {
        resource(&request.urn)?.delete(&self.0, request).await
    }

    async fn read(&self, request: Read) -> Result<Option<Object>> {
        resource(&request.urn)?.read(&self.0, request.prior).await
    }

    async fn import(&self, request: Import) -> Result<Option<Object>> {
        resource(&request.urn)?.import(&self.0, request).await
    }

    async fn invoke(&self, request: Invoke) -> Result<Properties> {
        Err(ProviderError::new(format!("there is no function `{}`", request.token)))
    }

    async fn cancel(&self) {
        self.0.cancelled.cancel();
    }

    async fn shut_down(&self) {
        self.0.cancelled.cancel();
    }

    fn is_alive(&self) -> bool {
        true
    }
}
