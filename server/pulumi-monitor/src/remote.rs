//! Components that a plugin builds, and their methods.
//!
//! The plugin is a guest in the pass: it connects to this monitor and registers the component and
//! its children itself. So these calls claim no URN, and waiting for them counts as being idle.

use std::collections::BTreeMap;
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{PROVIDER_TYPE_PREFIX, Properties, Value, package_of};
use resmon_proto_pulumi as rpc;
use resmon_provider::Components;
use resmon_provider_pulumi::wire::{self, Accepts};

use crate::execution::{Execution, Refusal, Result};
use crate::packages::Package;
use crate::register::Declared;
use crate::values::has_unknown;

impl Execution {
    pub async fn construct(
        &self,
        declared: Declared,
        package: &Package,
    ) -> Result<rpc::RegisterResourceResponse> {
        let Declared { urn, parent, options, request, .. } = &declared;
        self.receive(request.object.as_ref()).await?;
        let explicit = match options.providers.get(package.served_by(urn.package())) {
            Some(listed) if options.provider.is_empty() => listed,
            _ => &options.provider,
        };
        let spec = self.find_provider(urn.package(), package, explicit, parent.clone()).await?;
        let accepts =
            Accepts { secrets: request.accept_secrets, resources: request.accept_resources };
        if has_unknown(&spec.settings) {
            self.note_blind_spot(urn.type_token(), declared.source.clone());
            // Its plugin cannot be configured yet, so an empty component stands in for it.
            return self.register_local(declared, package).await;
        }
        let built = self.guest(spec).await?.construct(self.construct_request(declared)).await?;
        let state = self.decode(built.state.as_ref())?;
        self.conceal(&state)?;
        Ok(rpc::RegisterResourceResponse {
            urn: built.urn,
            object: Some(wire::encode(&state, accepts)),
            property_dependencies: built.state_dependencies,
            ..Default::default()
        })
    }

    fn construct_request(&self, declared: Declared) -> rpc::ConstructRequest {
        let Declared { options, request, .. } = declared;
        let (config, config_secret_keys) = self.config();
        rpc::ConstructRequest {
            project: self.settings.stack.project().into(),
            stack: self.settings.stack.stack().into(),
            organization: self.settings.organization.clone(),
            config,
            config_secret_keys,
            dry_run: self.is_dry(),
            parallel: self.parallel(),
            monitor_endpoint: self.address.clone(),
            accepts_output_values: false,
            r#type: request.r#type,
            name: request.name,
            parent: request.parent,
            inputs: Some(request.object.unwrap_or_default()),
            input_dependencies: request.property_dependencies,
            protect: options.protect,
            providers: options.providers,
            dependencies: options.depends_on,
            additional_secret_outputs: options.additional_secret_outputs,
            custom_timeouts: options.custom_timeouts,
            deleted_with: options.deleted_with,
            delete_before_replace: options.delete_before_replace,
            ignore_changes: options.ignore_changes,
            replace_on_changes: options.replace_on_changes,
            retain_on_delete: options.retain_on_delete,
            resource_hooks: options.hooks,
            replace_with: options.replace_with,
            aliases: options.aliases,
            replacement_trigger: options.replacement_trigger,
        }
    }

    pub async fn call(&self, request: rpc::ResourceCallRequest) -> Result<rpc::CallResponse> {
        let arguments = self.receive(request.args.as_ref()).await?;
        let spec = self.provider_of_method(&request, &arguments).await?;
        if has_unknown(&spec.settings) {
            self.note_blind_spot(&request.tok, self.source(request.source_position.as_ref()));
            return Ok(rpc::CallResponse {
                r#return: Some(Default::default()),
                ..Default::default()
            });
        }
        let (config, config_secret_keys) = self.config();
        let call = rpc::CallRequest {
            tok: request.tok,
            args: Some(request.args.unwrap_or_default()),
            arg_dependencies: request.arg_dependencies,
            project: self.settings.stack.project().into(),
            stack: self.settings.stack.stack().into(),
            organization: self.settings.organization.clone(),
            config,
            config_secret_keys,
            dry_run: self.is_dry(),
            parallel: self.parallel(),
            monitor_endpoint: self.address.clone(),
            accepts_output_values: false,
        };
        let reply = self.guest(spec).await?.call(call).await.inspect_err(|_| {
            // The method may have registered only some of its resources.
            self.state().traffic.method_failed = true;
        })?;
        self.conceal(&self.decode(reply.r#return.as_ref())?)?;
        Ok(reply)
    }

    async fn provider_of_method(
        &self,
        request: &rpc::ResourceCallRequest,
        arguments: &Properties,
    ) -> Result<Arc<ProviderSpec>> {
        let receiver = match arguments.get("__self__").map(Value::revealed) {
            Some(Value::Resource(reference)) => Some(reference.urn.clone()),
            _ => None,
        };
        let described =
            Package::new(&request.version, &request.plugin_download_url, &request.plugin_checksums);
        let package = self.package(&request.package_ref, described)?;
        match receiver {
            // A provider serves its own methods.
            Some(provider) if request.tok.starts_with(PROVIDER_TYPE_PREFIX) => {
                let reference = format!("{provider}::{}", wire::UNKNOWN);
                self.find_provider(provider.package(), &package, &reference, None).await
            }
            _ => {
                let name = package_of(&request.tok);
                self.find_provider(name, &package, &request.provider, receiver).await
            }
        }
    }

    async fn guest(&self, spec: Arc<ProviderSpec>) -> Result<Arc<dyn Components>> {
        let package = spec.urn.package().to_owned();
        let run = self.run()?;
        let provider = self.outside(run.provider(spec)).await?;
        self.state().traffic.has_guests = true;
        provider.components().ok_or_else(|| {
            Refusal::Thrown(format!("the provider of `{package}` has no components or methods"))
        })
    }

    /// The stack's config, and which of its keys are secret.
    fn config(&self) -> (BTreeMap<String, String>, Vec<String>) {
        let config = self.settings.config.iter();
        let texts = config.clone().filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into())));
        let secret = config.filter(|(_, value)| value.has_secret()).map(|(key, _)| key.clone());
        (texts.collect(), secret.collect())
    }

    pub fn parallel(&self) -> i32 {
        i32::try_from(self.settings.parallel).ok().filter(|&limit| limit > 0).unwrap_or(i32::MAX)
    }
}
