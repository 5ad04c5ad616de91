//! What the Pulumi adapter sees of a run.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_engine::{Diagnostic, Input, PassId, ProgramMessage};
use resmon_model::call::{Invoke, ProviderError, ProviderSpec, Reply, Request};
use resmon_model::{Properties, Value};
use resmon_providers::{Provider, Result};

use super::gateway::Gateway;
use super::{RunHandle, Signal};

pub struct Bridge {
    pub pass: PassId,
    pub run: Arc<RunHandle>,
    pub gateway: Arc<Gateway>,
}

#[async_trait]
impl resmon_pulumi_adapter::Run for Bridge {
    fn send(&self, message: ProgramMessage) {
        self.run.send(Signal::Input(Input::Program(self.pass, message)));
    }

    fn report(&self, diagnostic: Diagnostic) {
        self.run.send(Signal::Input(Input::Report(diagnostic)));
    }

    fn conceal(&self, secret: &Value) {
        if secret.has_secret() {
            self.run.send(Signal::Conceal(secret.clone()));
        }
    }

    async fn invoke(&self, provider: Arc<ProviderSpec>, request: Invoke) -> Result<Properties> {
        request.arguments.values().for_each(|value| self.conceal(value));
        let Reply::Returned(outputs) =
            self.gateway.call(provider, Request::Invoke(request)).await?
        else {
            return Err(ProviderError::new("the function returned no result"));
        };
        outputs.values().for_each(|value| self.conceal(value));
        Ok(outputs)
    }

    async fn provider(&self, spec: Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        self.gateway.provider(&spec).await
    }
}
