//! Provider functions. They change nothing, so they bypass the engine and are not recorded.

use resmon_engine::{Answer, PassKind, ProgramMessage, Source};
use resmon_model::call::{Import, Invoke};
use resmon_model::{Properties, Urn, Value, package_of};
use resmon_proto_pulumi as rpc;
use resmon_provider_pulumi::wire::{self, Accepts};

use crate::execution::{Execution, Refusal, Result};
use crate::options::optional_urn;
use crate::packages::Package;
use crate::values::has_unknown;

/// How SDKs turn a resource reference back into a resource.
const GET_RESOURCE: &str = "pulumi:pulumi:getResource";

impl Execution {
    pub async fn invoke(
        &self,
        mut request: rpc::ResourceInvokeRequest,
    ) -> Result<rpc::ResourceInvokeResponse> {
        let returned = if request.tok == GET_RESOURCE {
            request.accept_resources = true;
            Some(self.get_resource(&self.decode(request.args.as_ref())?).await?)
        } else {
            self.transform_invoke(&mut request).await?;
            self.invoke_provider(&request).await?
        };
        let accepts = Accepts { secrets: true, resources: request.accept_resources };
        Ok(rpc::ResourceInvokeResponse {
            unknown: returned.is_none(),
            r#return: Some(wire::encode(&returned.unwrap_or_default(), accepts)),
            failures: Vec::new(),
        })
    }

    /// `None` if the function cannot be called yet.
    async fn invoke_provider(
        &self,
        request: &rpc::ResourceInvokeRequest,
    ) -> Result<Option<Properties>> {
        let token = &request.tok;
        let arguments = self.receive(request.args.as_ref()).await?;
        let described =
            Package::new(&request.version, &request.plugin_download_url, &request.plugin_checksums);
        let package = self.package(&request.package_ref, described)?;
        let parent = optional_urn(&request.parent)?;
        let spec =
            self.find_provider(package_of(token), &package, &request.provider, parent).await?;
        if has_unknown(&spec.settings) || has_unknown(&arguments) {
            self.note_blind_spot(token, self.source(request.source_position.as_ref()));
            return Ok(None);
        }
        let (run, invoke) = (self.run()?, Invoke { urn: None, token: token.clone(), arguments });
        let returned = self.outside(run.invoke(spec, invoke)).await?;
        self.conceal(&returned)?;
        Ok(Some(self.result_for_program(token, &returned)))
    }

    async fn get_resource(&self, arguments: &Properties) -> Result<Properties> {
        let urn = Urn::parse(arguments.get("urn").and_then(Value::as_str).unwrap_or_default())?;
        let look_up = |request| ProgramMessage::LookUp { request, urn: urn.clone() };
        let (object, provider) = match self.ask(look_up).await {
            Ok(Answer::Resource { object, provider, .. }) => (object, provider),
            Ok(_) | Err(Refusal::Unanswered) => {
                return Err(Refusal::Thrown(format!("this stack has no resource {urn}")));
            }
            Err(refusal) => return Err(refusal),
        };
        let given = self.state().component_outputs.get(&urn).cloned();
        let stored = || self.outputs_for_program(&urn, &object.outputs);
        let provider = provider
            .map(|spec| format!("{}::{}", spec.urn, spec.id.as_deref().unwrap_or(wire::UNKNOWN)));
        Ok(Properties::from([
            ("urn".into(), urn.as_str().into()),
            ("id".into(), object.id.clone().unwrap_or_default().into()),
            ("provider".into(), provider.unwrap_or_default().into()),
            ("state".into(), Value::Map(given.unwrap_or_else(stored))),
        ]))
    }

    pub async fn exists(
        &self,
        request: rpc::ExistsResourceRequest,
    ) -> Result<rpc::ExistsResourceResponse> {
        let parent = optional_urn(&request.parent)?;
        let urn = self.settings.stack.urn(parent.as_ref(), &request.r#type, "exists")?;
        let hints = self.receive(request.properties.as_ref()).await?;
        let described =
            Package::new(&request.version, &request.plugin_download_url, &request.plugin_checksums);
        let package = self.package(&request.package_ref, described)?;
        let spec = self.find_provider(urn.package(), &package, &request.provider, parent).await?;
        if request.id == wire::UNKNOWN || has_unknown(&spec.settings) {
            self.note_blind_spot(&request.r#type, None);
            return Ok(rpc::ExistsResourceResponse { exists: false, unknown: true });
        }
        let run = self.run()?;
        let import = Import { urn, id: request.id, hints, takeover: false, timeout: None };
        let found = self.outside(async { run.provider(spec).await?.import(import).await }).await?;
        Ok(rpc::ExistsResourceResponse { exists: found.is_some(), unknown: false })
    }

    /// The program did not get what `token` would give it, so it may declare less than it will.
    pub fn note_blind_spot(&self, token: &str, source: Option<Source>) {
        if self.settings.kind == PassKind::Survey {
            let source = source
                .unwrap_or_else(|| Source { file: token.to_owned().into(), ..Source::default() });
            self.state().traffic.blind_spots.push(source);
        }
    }
}
