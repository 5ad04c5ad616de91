//! A plugin's components and methods.

use async_trait::async_trait;
use resmon_model::call::ProviderError;
use resmon_proto_pulumi::{self as rpc, Struct};
use resmon_provider::{Components, Result};

use crate::provider::PulumiProvider;
use crate::wire;

#[async_trait]
impl Components for PulumiProvider {
    async fn construct(
        &self,
        mut request: rpc::ConstructRequest,
    ) -> Result<rpc::ConstructResponse> {
        request.inputs = Some(self.program_values(request.inputs)?);
        Ok(self.plugin.call(async |mut client| client.construct(request).await).await?)
    }

    async fn call(&self, mut request: rpc::CallRequest) -> Result<rpc::CallResponse> {
        request.args = Some(self.program_values(request.args)?);
        Ok(self.plugin.call(async |mut client| client.call(request).await).await?)
    }
}

impl PulumiProvider {
    fn program_values(&self, values: Option<Struct>) -> Result<Struct> {
        self.retire_after_run();
        let can = self.abilities()?;
        if can.output_values && can.accepts == wire::Accepts::ALL {
            return Ok(values.unwrap_or_default());
        }
        let values = wire::decode(values.as_ref(), &self.plugin.limits)
            .map_err(|it| ProviderError::new(it.to_string()))?;
        // It would pass them on to its children bare, and they would be stored so.
        if !can.accepts.secrets && values.values().any(resmon_model::Value::has_secret) {
            return Err(ProviderError::new(
                "this plugin does not accept secrets, so its components cannot be given one",
            ));
        }
        Ok(wire::encode(&values, can.accepts))
    }
}
