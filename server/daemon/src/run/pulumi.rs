//! What the Pulumi adapter sees of a run.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_engine::{Diagnostic, End, Expr, Input, PassId, ProgramMessage, Registration};
use resmon_model::call::{Invoke, ProviderError, ProviderSpec, Reply, Request};
use resmon_model::{Properties, Value};
use resmon_provider::{Provider, Result};

use super::gateway::Gateway;
use super::{RunHandle, Signal};
use crate::settings::Limits;

pub struct Bridge {
    pub pass: PassId,
    pub run: Arc<RunHandle>,
    pub gateway: Arc<Gateway>,
}

#[async_trait]
impl resmon_pulumi_monitor::Run for Bridge {
    fn send(&self, message: ProgramMessage) {
        let refusal = match &message {
            ProgramMessage::Register(it, _) => check_limits(it, &self.gateway.daemon.limits).err(),
            _ => None,
        };
        let message = refusal.map_or(message, |why| ProgramMessage::End(End::Failed(why)));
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

/// A Pulumi program's inputs are all literals, and their size is that of the text in them.
fn check_limits(registration: &Registration, limits: &Limits) -> std::result::Result<(), String> {
    let literals = registration.inputs.values().filter_map(|input| match input {
        Expr::Literal(value) => Some((value, 0)),
        _ => None,
    });
    let (mut unseen, mut bytes, mut deepest) = (literals.collect::<Vec<_>>(), 0, 0);
    while let Some((value, depth)) = unseen.pop() {
        deepest = deepest.max(depth);
        match value {
            Value::String(text) => bytes += text.len(),
            Value::Secret(inner) => unseen.push((inner, depth + 1)),
            Value::List(items) => unseen.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Map(map) => unseen.extend(map.values().map(|item| (item, depth + 1))),
            _ => {}
        }
    }
    let (flag, limit) = match limits {
        it if deepest > it.max_depth => ("--max-depth", it.max_depth.into()),
        it if bytes > it.max_resource_bytes => ("--max-resource-bytes", it.max_resource_bytes),
        _ => return Ok(()),
    };
    Err(format!("`{}` is beyond the daemon's {flag} of {limit}", registration.urn.address()))
}
