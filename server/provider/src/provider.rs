use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError,
    ProviderSpec, Read, Retype, Update,
};
use resmon_model::{Limits, Object, Properties, ProviderLock, StackName, Urn};
use tokio::sync::mpsc;

use crate::Components;

pub type Result<T> = std::result::Result<T, ProviderError>;

/// Starts the providers of one family: Terraform's, Pulumi's or the built-in one.
#[async_trait]
pub trait Host: Send + Sync {
    /// Finds and starts the provider that `spec` names, without configuring it.
    async fn start(&self, spec: &ProviderSpec, context: &Context) -> Result<Arc<dyn Provider>>;
}

/// The run that a provider is started for.
#[derive(Clone, Debug)]
pub struct Context {
    pub stack: StackName,
    /// The provider's whole environment. resmon's token, key and store address are not in it.
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// Looked for before any that are installed.
    pub plugins: Vec<ProjectPlugin>,
    /// The project's, if it has one.
    pub lock: Option<Arc<ProviderLock>>,
    /// The stack's config by `namespace:key`, as strings, for providers that load user code.
    pub config: Properties,
    /// What a provider returns is held to these before it is decoded.
    pub limits: Limits,
    /// Where warnings and printed output go.
    pub log: mpsc::Sender<LogLine>,
}

/// A provider that the project brings along.
#[derive(Clone, Debug)]
pub struct ProjectPlugin {
    pub name: String,
    /// Its folder, from the context's directory.
    pub path: PathBuf,
    /// `None` if it stands for any version.
    pub version: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LogLine {
    pub level: LogLevel,
    pub urn: Option<Urn>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Info,
    Warning,
}

/// One running provider. The requests are described in [`resmon_model::call`].
///
/// The two settings calls may come at any time. All others come after `configure`, which is called
/// once, with no unknowns. Calls overlap, and none is ever retried below the engine.
#[async_trait]
pub trait Provider: Send + Sync {
    /// That of its binary, where the place that it was found in tells.
    fn version(&self) -> Option<&str> {
        None
    }

    /// Its source, where packages of one name have several publishers and its files say which.
    fn publisher(&self) -> Option<&str> {
        None
    }

    async fn check_settings(&self, request: Check) -> Result<Checked>;
    async fn diff_settings(&self, request: Compare) -> Result<Diff>;
    async fn configure(&self, settings: &Properties) -> Result<()>;

    /// What a session calls, for the sake of a provider that is also told its name and id.
    async fn configure_as(&self, spec: &ProviderSpec) -> Result<()> {
        self.configure(&spec.settings).await
    }

    async fn check(&self, request: Check) -> Result<Checked>;
    async fn diff(&self, request: Compare) -> Result<Diff>;
    async fn create(&self, request: Create) -> Result<Made>;
    async fn update(&self, request: Update) -> Result<Made>;
    async fn delete(&self, request: Delete) -> Result<()>;
    async fn read(&self, request: Read) -> Result<Option<Object>>;
    async fn import(&self, request: Import) -> Result<Option<Object>>;
    async fn invoke(&self, request: Invoke) -> Result<Properties>;

    /// The default suits a provider that takes an old type's record as it is.
    async fn retype(&self, request: Retype) -> Result<Object> {
        Ok(Arc::unwrap_or_clone(request.prior))
    }

    /// Whether it has settings that it may take from its environment. False if that is not known.
    fn takes_settings(&self) -> bool {
        false
    }

    /// `None` unless it is a Pulumi plugin.
    fn components(self: Arc<Self>) -> Option<Arc<dyn Components>> {
        None
    }

    /// Lets go of what it has kept open for the run that is ending.
    async fn end_run(&self) {}

    /// Asks the calls in flight to give up. The provider is not used again.
    async fn cancel(&self);
    /// Ends the provider's process, if it has one.
    async fn shut_down(&self);
    /// False once its process has died.
    fn is_alive(&self) -> bool;

    /// False if a new start would find another binary. It may search folders.
    async fn is_current(&self, _context: &Context) -> bool {
        true
    }

    /// Hands an idle provider to a later run with the same settings, environment and directory.
    /// False if it must not be kept warm, as when it loads user code. Called under locks, so it
    /// must not block.
    fn reassign(&self, _context: &Context) -> bool {
        false
    }
}
