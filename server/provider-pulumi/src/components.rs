//! A plugin's components, methods, extensions and schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::Extension;
use resmon_model::call::ProviderError;
use resmon_proto_pulumi::{self as rpc, Struct};
use resmon_provider::{Components, Result};
use serde_json::value::{RawValue, to_raw_value};

use crate::host::parameterize;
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

    async fn extend(&self, extension: &Arc<Extension>) -> Result<()> {
        let mut served = self.extensions.lock().await;
        if !served.contains(extension) {
            self.retire_after_run();
            let Extension { name, version, value } = Extension::clone(extension);
            let package = rpc::Parameterization { name, version, value };
            parameterize(&self.plugin, &package).await.map_err(|why| {
                ProviderError::new(format!(
                    "the plugin does not serve the extension `{}`: {why}",
                    package.name
                ))
            })?;
            served.push(extension.clone());
        }
        Ok(())
    }

    async fn schema(&self) -> Result<Vec<u8>> {
        let package = self.parameterization.clone().unwrap_or_default();
        let request = rpc::GetSchemaRequest {
            subpackage_name: package.name,
            subpackage_version: package.version,
        };
        let schema = self.plugin.call(async |mut it| it.get_schema(request).await).await?.schema;
        let unusable = |error| {
            ProviderError::new(format!("the plugin's schema is not a JSON object: {error}"))
        };
        let mut fields: BTreeMap<&str, &RawValue> =
            serde_json::from_str(&schema).map_err(unusable)?;
        let has_version = fields.get("version").is_some_and(|it| it.get() != "\"\"");
        if has_version || self.parameterization.is_some() {
            return Ok(schema.into());
        }
        // A host asks for the schema's version, which is then in the default provider's name.
        let info =
            self.plugin.call(async |mut it| it.get_plugin_info(()).await).await.unwrap_or_default();
        let version = to_raw_value(info.version.trim_start_matches('v')).map_err(unusable)?;
        fields.insert("version", &version);
        serde_json::to_vec(&fields).map_err(unusable)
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
