//! `codegen.Loader`: the schemas by which a language host, such as YAML's, knows a package's types.

use std::sync::Arc;

use resmon_model::PROVIDER_TYPE_PREFIX;
use resmon_model::call::ProviderSpec;
use resmon_proto_pulumi as rpc;
use resmon_proto_pulumi::codegen::{self, GetSchemaRequest, GetSchemaResponse};
use serde_json::json;
use tonic::{Request, Response, Status};

use crate::execution::{Execution, Refusal, Result};
use crate::packages::Package;

pub struct Loader(pub Arc<Execution>);

#[tonic::async_trait]
impl codegen::loader_server::Loader for Loader {
    async fn get_schema(
        &self,
        request: Request<GetSchemaRequest>,
    ) -> std::result::Result<Response<GetSchemaResponse>, Status> {
        let load =
            async { Ok(GetSchemaResponse { schema: load(&self.0, request.into_inner()).await? }) };
        self.0.serve(load).await
    }
}

async fn load(execution: &Execution, request: GetSchemaRequest) -> Result<Vec<u8>> {
    let GetSchemaRequest { package: plugin, version, download_url, parameterization } = request;
    if plugin == "pulumi" {
        return Ok(built_in().to_string().into());
    }
    let parameterization = parameterization.map(|it| rpc::Parameterization {
        name: it.name,
        version: it.version,
        value: it.value,
    });
    let name = parameterization.as_ref().map_or(&plugin, |it| &it.name).clone();
    let described = rpc::RegisterPackageRequest {
        name: plugin,
        version,
        download_url,
        parameterization,
        ..Default::default()
    };
    let chosen = Package::registered(described).default_provider();
    let (provider, settings) =
        chosen.map_or(("default".into(), Default::default()), |it| (it.name, it.settings));
    let urn =
        execution.settings.stack.urn(None, &format!("{PROVIDER_TYPE_PREFIX}{name}"), &provider)?;
    if !urn.is_of_pulumi_plugin() {
        let cause =
            format!("`{name}` is no Pulumi plugin, so it has no schema for this language to go by");
        return Err(Refusal::Thrown(cause));
    }
    let (run, spec) = (execution.run()?, Arc::new(ProviderSpec { urn, id: None, settings }));
    Ok(execution.outside(run.schema(spec)).await?)
}

fn built_in() -> serde_json::Value {
    let (any, text) = (json!({"$ref": "pulumi.json#/Any"}), json!({"type": "string"}));
    json!({
        "name": "pulumi",
        "version": "3.0.0",
        "resources": {
            "pulumi:index:Stash": {
                "inputProperties": {"input": any},
                "requiredInputs": ["input"],
                "properties": {"input": any, "output": any},
                "required": ["input", "output"],
            },
            "pulumi:pulumi:StackReference": {
                "inputProperties": {"name": text},
                "properties": {
                    "name": text,
                    "outputs": {"type": "object", "additionalProperties": any},
                    "secretOutputNames": {"type": "array", "items": text},
                },
                "required": ["outputs"],
            },
        },
    })
}
