//! One provider process: started once and configured once, however many calls wait for it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use resmon_model::Properties;
use resmon_model::call::{ProviderError, ProviderSpec};
use resmon_model::conventions::BINARY_SETTINGS;
use tokio::time::Instant;

use crate::{Context, Host, Provider, Result};

/// How long a failure to start or configure answers for later calls, so that a thousand resources
/// do not start a thousand processes, and a retry still gets a fresh one.
const FAILURE_STANDS: Duration = Duration::from_millis(900);

#[derive(Clone)]
struct Failure {
    message: String,
    at: Instant,
}

/// A caller that gives up leaves the work for the next one to carry on.
type Startup = Shared<BoxFuture<'static, std::result::Result<Arc<dyn Provider>, Failure>>>;

pub(crate) struct Instance {
    started_for: Arc<ProviderSpec>,
    started: Startup,
    configured: OnceLock<(Arc<ProviderSpec>, Startup)>,
}

impl Instance {
    pub fn new(host: Arc<dyn Host>, spec: Arc<ProviderSpec>, context: Arc<Context>) -> Self {
        let started_for = spec.clone();
        let start = async move { host.start(&spec, &context).await.map_err(failure) };
        Self { started_for, started: start.boxed().shared(), configured: OnceLock::new() }
    }

    /// Whether this is the binary that `spec` asks for, given that it is of the same package.
    pub fn runs_binary_of(&self, spec: &ProviderSpec) -> bool {
        let ours = &self.started_for.settings;
        BINARY_SETTINGS.iter().all(|key| ours.get(key) == spec.settings.get(key))
    }

    /// Settings are checked before they are used, and checking may fill in defaults.
    pub fn was_started_for(&self, settings: &Properties) -> bool {
        self.started_for.settings == *settings
    }

    /// Whether it has no settings yet, and may take those of `spec`. A Pulumi plugin may remember
    /// what it has checked, so it only takes those of the provider that it was started for.
    pub fn is_free_for(&self, spec: &ProviderSpec) -> bool {
        let is_its_own = self.started_for.urn == spec.urn || self.was_started_for(&spec.settings);
        self.configured.get().is_none()
            && self.runs_binary_of(spec)
            && (is_its_own || !spec.urn.is_of_pulumi_plugin())
    }

    pub fn is_configured_with(&self, settings: &Properties) -> bool {
        self.configured.get().is_some_and(|(spec, _)| spec.settings == *settings)
    }

    /// Binds it to these settings, unless it has some already.
    pub fn claim(&self, spec: &Arc<ProviderSpec>) -> bool {
        if !self.is_free_for(spec) {
            return false;
        }
        let (started, chosen) = (self.started.clone(), spec.clone());
        let configure = async move {
            let provider = started.await?;
            provider.configure_as(&chosen).await.map_err(failure)?;
            Ok(provider)
        };
        self.configured.set((spec.clone(), configure.boxed().shared())).is_ok()
    }

    pub async fn started(&self) -> Result<Arc<dyn Provider>> {
        self.started.clone().await.map_err(|failure| ProviderError::new(failure.message))
    }

    /// Configured too, if it has been claimed.
    pub async fn ready(&self) -> Result<Arc<dyn Provider>> {
        self.latest().clone().await.map_err(|failure| ProviderError::new(failure.message))
    }

    pub fn provider(&self) -> Option<&Arc<dyn Provider>> {
        self.started.peek()?.as_ref().ok()
    }

    /// Whether later calls need a new process.
    pub fn is_spent(&self) -> bool {
        match self.latest().peek().or(self.started.peek()) {
            Some(Ok(provider)) => !provider.is_alive(),
            Some(Err(failure)) => failure.at.elapsed() > FAILURE_STANDS,
            None => false,
        }
    }

    pub async fn is_current(&self, context: &Context) -> bool {
        let Some(provider) = self.provider() else { return false };
        provider.is_current(context).await
    }

    /// Gives a sound, idle process to another run, if its provider agrees.
    pub fn reassign(&self, context: &Context) -> bool {
        matches!(self.latest().peek(), Some(Ok(it)) if it.is_alive() && it.reassign(context))
    }

    pub async fn shut_down(&self) {
        if let Some(provider) = self.provider() {
            provider.shut_down().await;
        }
    }

    fn latest(&self) -> &Startup {
        self.configured.get().map_or(&self.started, |(_, startup)| startup)
    }
}

fn failure(error: ProviderError) -> Failure {
    Failure { message: error.message, at: Instant::now() }
}
