//! One plugin, as a [`Provider`].

mod configuration;
#[cfg(test)]
mod fake;
mod resources;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError,
    ProviderSpec, Read, Update,
};
use resmon_model::{Extension, Object, Properties, StackName, Urn};
use resmon_proto_pulumi as rpc;
use resmon_provider::{Components, Context, Provider, Result};

use crate::autonaming::Autonaming;
use crate::discovery;
use crate::host::Origin;
use crate::plugin::Plugin;
use crate::wire::Accepts;

/// What [`PulumiHost`](crate::PulumiHost) starts. Downcast to it for remote components and methods.
pub struct PulumiProvider {
    pub(crate) plugin: Plugin,
    pub(crate) version: Option<String>,
    pub(crate) parameterization: Option<rpc::Parameterization>,
    pub(crate) extensions: tokio::sync::Mutex<Vec<Arc<Extension>>>,
    origin: Origin,
    urn: Urn,
    stack: StackName,
    config: Properties,
    autonaming: Autonaming,
    handshake: Option<rpc::ProviderHandshakeResponse>,
    /// Set by `configure`.
    abilities: OnceLock<Abilities>,
    warned_of_autonaming: AtomicBool,
    ran_as_program: AtomicBool,
}

#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub accepts: Accepts,
    pub output_values: bool,
    pub preview: bool,
    pub autonaming: bool,
}

impl PulumiProvider {
    pub(crate) fn new(
        plugin: Plugin,
        origin: Origin,
        handshake: Option<rpc::ProviderHandshakeResponse>,
        autonaming: Autonaming,
        spec: &ProviderSpec,
        context: &Context,
    ) -> Self {
        Self {
            plugin,
            version: None,
            origin,
            urn: spec.urn.clone(),
            parameterization: None,
            extensions: Default::default(),
            stack: context.stack.clone(),
            config: context.config.clone(),
            autonaming,
            handshake,
            abilities: OnceLock::new(),
            warned_of_autonaming: false.into(),
            ran_as_program: false.into(),
        }
    }

    pub(crate) fn abilities(&self) -> Result<Abilities> {
        self.abilities.get().copied().ok_or_else(|| {
            ProviderError::new(format!("the provider {} is not configured", self.urn.address()))
        })
    }

    /// An SDK that has acted as a program remembers that run's monitor, and a plugin its extensions.
    pub(crate) fn retire_after_run(&self) {
        self.ran_as_program.store(true, Ordering::Relaxed);
    }

    fn is_dynamic(&self) -> bool {
        matches!(self.origin, Origin::Dynamic)
    }
}

#[async_trait]
impl Provider for PulumiProvider {
    fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    async fn check_settings(&self, request: Check) -> Result<Checked> {
        self.check_config(request).await
    }

    async fn diff_settings(&self, request: Compare) -> Result<Diff> {
        self.diff_config(request).await
    }

    async fn configure(&self, settings: &Properties) -> Result<()> {
        self.configure_as(&ProviderSpec {
            urn: self.urn.clone(),
            id: None,
            settings: settings.clone(),
        })
        .await
    }

    async fn configure_as(&self, spec: &ProviderSpec) -> Result<()> {
        let abilities = self.send_config(spec).await?;
        self.abilities.get_or_init(|| abilities);
        Ok(())
    }

    async fn check(&self, request: Check) -> Result<Checked> {
        self.resources()?.check(request).await
    }

    async fn diff(&self, request: Compare) -> Result<Diff> {
        self.resources()?.diff(request).await
    }

    async fn create(&self, request: Create) -> Result<Made> {
        self.resources()?.create(request).await
    }

    async fn update(&self, request: Update) -> Result<Made> {
        self.resources()?.update(request).await
    }

    async fn delete(&self, request: Delete) -> Result<()> {
        self.resources()?.delete(request).await
    }

    async fn read(&self, request: Read) -> Result<Option<Object>> {
        self.resources()?.read(request).await
    }

    async fn import(&self, request: Import) -> Result<Option<Object>> {
        self.resources()?.import(request).await
    }

    async fn invoke(&self, request: Invoke) -> Result<Properties> {
        self.resources()?.invoke(request).await
    }

    fn components(self: Arc<Self>) -> Option<Arc<dyn Components>> {
        Some(self)
    }

    async fn cancel(&self) {
        self.plugin.cancel().await;
    }

    async fn shut_down(&self) {
        self.plugin.shut_down().await;
    }

    fn is_alive(&self) -> bool {
        self.plugin.is_alive()
    }

    async fn is_current(&self, context: &Context) -> bool {
        let Origin::Compiled(wanted, build) = &self.origin else { return false };
        discovery::search(wanted, context).await.is_ok_and(|it| it.build().as_ref() == Some(build))
    }

    fn reassign(&self, context: &Context) -> bool {
        let fit = matches!(self.origin, Origin::Compiled(..))
            && self.is_alive()
            && !self.plugin.was_cancelled()
            && !self.ran_as_program.load(Ordering::Relaxed)
            && (&self.stack, &self.config) == (&context.stack, &context.config);
        if fit {
            self.plugin.log.redirect(context.log.clone());
        }
        fit
    }
}
