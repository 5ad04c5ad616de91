//! Functions of the program that rewrite registrations and invokes before they take effect.

use std::collections::HashMap;
use std::mem::take;

use resmon_model::{Properties, Urn, Value};
use resmon_proto_pulumi as rpc;
use resmon_proto_pulumi::signatures::{OUTPUT, SIGNATURE};
use resmon_provider_pulumi::wire::{self, Accepts};

use crate::execution::{Execution, Refusal, Result};
use crate::register::Declared;

#[derive(Default)]
pub struct Transforms {
    pub of_stack: Vec<rpc::Callback>,
    pub of_invokes: Vec<rpc::Callback>,
    /// A resource's own transforms, then its ancestors'. Only those that have any are here.
    of_resources: HashMap<Urn, Vec<rpc::Callback>>,
}

impl Transforms {
    /// The transforms to run on a resource, in order. Its children will inherit them.
    fn enrol(&mut self, declared: &Declared) -> Vec<rpc::Callback> {
        // A remote component comes twice, and its plugin does not repeat the program's transforms.
        let inherited = (self.of_resources.get(&declared.urn))
            .or_else(|| self.of_resources.get(declared.parent.as_ref()?));
        let own = declared.request.transforms.iter();
        let mut chain: Vec<_> = own.chain(inherited.into_iter().flatten()).cloned().collect();
        if !chain.is_empty() {
            self.of_resources.insert(declared.urn.clone(), chain.clone());
        }
        chain.extend_from_slice(&self.of_stack);
        chain
    }
}

impl Execution {
    pub async fn transform(&self, declared: &mut Declared) -> Result<()> {
        let chain = self.state().transforms.enrol(declared);
        if chain.is_empty() {
            return Ok(());
        }
        let Declared { request, options, .. } = declared;
        let is_protect_unset = options.protect.is_none();
        let mut message = rpc::TransformRequest {
            r#type: request.r#type.clone(),
            name: request.name.clone(),
            custom: request.custom,
            parent: request.parent.clone(),
            properties: Some(self.shown_to_transforms(request)?),
            options: Some(take(options)),
        };
        for callback in &chain {
            let reply: rpc::TransformResponse = (self.callbacks.call(callback, &message).await)
                .map_err(|cause| Refusal::fatal(format!("a transform failed: {cause}")))?;
            message.properties = reply.properties.or(message.properties);
            message.options = reply.options.or(message.options);
        }
        request.object = message.properties;
        *options = message.options.unwrap_or_default();
        // Node's and Go's SDKs give an unset one back as false, which would lift `state protect`.
        options.protect = options.protect.filter(|protect| *protect || !is_protect_unset);
        Ok(())
    }

    /// The inputs as Pulumi shows them: secrets and unknowns are outputs, and for a resource with
    /// transforms of its own so is whatever has dependencies, which then follow a value that moves.
    fn shown_to_transforms(&self, request: &rpc::RegisterResourceRequest) -> Result<rpc::Struct> {
        let inputs = self.decode(request.object.as_ref())?;
        self.conceal(&inputs)?;
        if request.remote {
            return Ok(request.object.clone().unwrap_or_default());
        }
        let shown = inputs.into_iter().map(|(key, value)| {
            let listed = if request.transforms.is_empty() {
                None
            } else {
                request.property_dependencies.get(&key)
            };
            (key, with_outputs(value, listed.map_or(&[], |list| &list.urns)))
        });
        Ok(wire::encode(&shown.collect(), Accepts::ALL))
    }

    pub async fn transform_invoke(&self, request: &mut rpc::ResourceInvokeRequest) -> Result<()> {
        let chain = self.state().transforms.of_invokes.clone();
        let mut message = rpc::TransformInvokeRequest {
            token: request.tok.clone(),
            args: Some(request.args.take().unwrap_or_default()),
            options: Some(rpc::TransformInvokeOptions {
                provider: take(&mut request.provider),
                plugin_download_url: take(&mut request.plugin_download_url),
                version: take(&mut request.version),
                plugin_checksums: take(&mut request.plugin_checksums),
            }),
        };
        for callback in &chain {
            let reply: rpc::TransformInvokeResponse =
                (self.callbacks.call(callback, &message).await)
                    .map_err(|cause| Refusal::Thrown(format!("a transform failed: {cause}")))?;
            message.args = reply.args.or(message.args);
            message.options = reply.options.or(message.options);
        }
        let options = message.options.unwrap_or_default();
        request.args = message.args;
        request.provider = options.provider;
        request.plugin_download_url = options.plugin_download_url;
        request.version = options.version;
        request.plugin_checksums = options.plugin_checksums;
        Ok(())
    }
}

fn with_outputs(value: Value, dependencies: &[String]) -> Value {
    let nested = |value| with_outputs(value, &[]);
    let (known, secret) = match value {
        Value::Unknown => (None, false),
        Value::Secret(inner) => (Some(*inner).filter(|it| *it != Value::Unknown).map(nested), true),
        plain if !dependencies.is_empty() => (Some(nested(plain)), false),
        Value::List(items) => return Value::List(items.into_iter().map(nested).collect()),
        Value::Map(map) => {
            return Value::Map(map.into_iter().map(|(key, item)| (key, nested(item))).collect());
        }
        plain => return plain,
    };
    let dependencies = dependencies.iter().map(|urn| urn.as_str().into()).collect();
    let mut output = Properties::from([
        (SIGNATURE.into(), OUTPUT.into()),
        ("secret".into(), secret.into()),
        ("dependencies".into(), Value::List(dependencies)),
    ]);
    output.extend(known.map(|value| ("value".into(), value)));
    Value::Map(output)
}
