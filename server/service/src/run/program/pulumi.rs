//! A Pulumi program, which the opener launches and which speaks to an adapter in this process.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_engine::{Answer, Diagnostic, End, ProgramMessage, RequestId, Step, Unanswered};
use resmon_model::call::{Call, Invoke, ProviderError, ProviderSpec, Reply, Request};
use resmon_model::{Properties, Value};
use resmon_provider::Provider;
use resmon_pulumi_monitor::{Adapter, Settings};

use super::{Execution, Hooks, Link, Perform, ProgramSource, Role};
use crate::run::{Client, StartPass, ToClient};

pub struct Source {
    pub opener: Arc<dyn Client>,
    pub is_hosted: bool,
}

struct Pulumi(Adapter);

impl ProgramSource for Source {
    fn start(&mut self, link: Link) -> Result<Box<dyn Execution>, String> {
        let (start, setup) = (link.start_pass(), &link.setup);
        let settings = Settings {
            stack: setup.run.stack.clone(),
            organization: setup.organization.clone(),
            is_hosted: self.is_hosted,

            kind: link.kind,
            config: setup.config.clone(),
            parallel: setup.parallel,
            directory: setup.directory.clone(),
            limits: setup.gateway.shared.limits,
        };
        let adapter = Adapter::start(settings, Arc::new(link))
            .map_err(|why| format!("cannot listen for the Pulumi program: {why}"))?;
        let start = StartPass { pulumi_address: Some(adapter.address()), ..start };
        self.opener.tell(ToClient::StartPass(start));
        Ok(Box::new(Pulumi(adapter)))
    }

    fn opener_role(&self) -> Option<Role> {
        Some(Role::Launcher)
    }
}

impl Execution for Pulumi {
    fn answer(&self, request: RequestId, answer: Result<Answer, Unanswered>) {
        self.0.answer(request, answer);
    }

    /// The adapter judges the exit, and sends the `end` itself.
    fn exited(&mut self, exit: Result<(), String>) -> Option<End> {
        self.0.program_exited(exit);
        None
    }

    fn observe(&self, step: &Step) {
        self.0.observe(step);
    }

    fn hooks(&self) -> Option<Arc<dyn Hooks>> {
        Some(Arc::new(PulumiHooks(Some(self.0.clone()))))
    }
}

impl Drop for Pulumi {
    fn drop(&mut self) {
        self.0.stop();
    }
}

struct PulumiHooks(Option<Adapter>);

/// For a run with no program that has hooks. A state can name some all the same, and only a Pulumi
/// program puts them there.
pub fn missing_hooks() -> Arc<dyn Hooks> {
    Arc::new(PulumiHooks(None))
}

#[async_trait]
impl Hooks for PulumiHooks {
    async fn around(&self, call: &Call, perform: Perform<'_>) -> Result<Reply, ProviderError> {
        resmon_pulumi_monitor::with_hooks(self.0.as_ref(), call, perform).await
    }
}

#[async_trait]
impl resmon_pulumi_monitor::Run for Link {
    fn send(&self, message: ProgramMessage) {
        Link::send(self, message);
    }

    fn report(&self, diagnostic: Diagnostic) {
        Link::report(self, diagnostic);
    }

    fn conceal(&self, secret: &Value) {
        Link::conceal(self, secret);
    }

    async fn invoke(
        &self,
        provider: Arc<ProviderSpec>,
        request: Invoke,
    ) -> Result<Properties, ProviderError> {
        request.arguments.values().for_each(|value| self.conceal(value));
        let reply = self.setup.gateway.call(provider, Request::Invoke(request)).await?;
        let Reply::Returned(outputs) = reply else {
            return Err(ProviderError::new("the function returned no result"));
        };
        outputs.values().for_each(|value| self.conceal(value));
        match self.setup.withholds_secrets {
            true => Ok(outputs.withholding(&mut Value::is_secret)),
            false => Ok(outputs),
        }
    }

    async fn provider(&self, spec: Arc<ProviderSpec>) -> Result<Arc<dyn Provider>, ProviderError> {
        self.setup.gateway.provider(&spec).await
    }

    async fn schema(&self, spec: Arc<ProviderSpec>) -> Result<Vec<u8>, ProviderError> {
        self.setup.gateway.schema(&spec).await
    }
}
