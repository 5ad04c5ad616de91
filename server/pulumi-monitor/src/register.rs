//! Registering and reading resources, and taking the outputs of components.

use std::collections::BTreeMap;
use std::sync::Arc;

use resmon_engine::{
    Answer, ProgramMessage, Registration, RegistrationKind, ResourceOptions, Source,
};
use resmon_model::{Object, Urn, Value};
use resmon_proto_pulumi as rpc;
use resmon_provider_pulumi::wire::{self, Accepts};

use crate::execution::{Execution, Refusal, Result};
use crate::options::{self, optional_urn, provider_urn, urns};
use crate::packages::Package;
use crate::values::{drop_resource_marks, id_value, literals};

/// A registration on its way through the program's transforms.
pub struct Declared {
    pub urn: Urn,
    pub parent: Option<Urn>,
    pub source: Option<Source>,
    pub options: rpc::ResourceOptions,
    /// What is left of the request without its options.
    pub request: rpc::RegisterResourceRequest,
}

impl Execution {
    pub async fn register(
        &self,
        mut request: rpc::RegisterResourceRequest,
    ) -> Result<rpc::RegisterResourceResponse> {
        self.state().traffic.open_registrations += 1;
        let (urn, parent) = self.name(&request.parent, &request.r#type, &request.name)?;
        let source = self.source(request.source_position.as_ref());
        let takes_failure = request.supports_result_reporting;
        let options = options::take_from(&mut request);
        let declared =
            Declared { urn: urn.clone(), parent, source: source.clone(), options, request };
        let reply = match self.dispatch(declared).await {
            Ok(reply) => reply,
            Err(Refusal::Unanswered) if takes_failure => rpc::RegisterResourceResponse {
                urn: urn.to_string(),
                result: rpc::Result::Fail.into(),
                object: Some(rpc::Struct::default()),
                ..Default::default()
            },
            Err(refusal) => return Err(refusal.about(&urn, source)),
        };
        self.state().traffic.open_registrations -= 1;
        Ok(reply)
    }

    /// A resource's URN, and its parent's.
    fn name(&self, parent: &str, type_token: &str, name: &str) -> Result<(Urn, Option<Urn>)> {
        let parent = (!parent.is_empty()).then(|| Urn::parse(parent));
        let parent = parent.transpose().map_err(Refusal::fatal)?;
        let urn = self.settings.stack.urn(parent.as_ref(), type_token, name);
        Ok((urn.map_err(Refusal::fatal)?, parent))
    }

    async fn dispatch(&self, mut declared: Declared) -> Result<rpc::RegisterResourceResponse> {
        self.transform(&mut declared).await?;
        let Declared { options, request, .. } = &declared;
        let described =
            Package::new(&options.version, &options.plugin_download_url, &options.plugin_checksums);
        let package = self.package(&request.package_ref, described)?;
        if request.remote {
            self.construct(declared, &package).await
        } else {
            self.register_local(declared, &package).await
        }
    }

    pub async fn register_local(
        &self,
        declared: Declared,
        package: &Package,
    ) -> Result<rpc::RegisterResourceResponse> {
        let request = &declared.request;
        let accepts =
            Accepts { secrets: request.accept_secrets, resources: request.accept_resources };
        let takes_unknowns = request.supports_partial_values;
        let registration = self.registration(declared, package).await?;
        let mut reply = rpc::RegisterResourceResponse {
            urn: registration.urn.to_string(),
            object: Some(rpc::Struct::default()),
            ..Default::default()
        };
        // A component gets no outputs: its stored ones may refer to what is not registered yet.
        if registration.kind == RegistrationKind::Component {
            self.register_component(registration).await?;
            return Ok(reply);
        }
        let urn = registration.urn.clone();
        let (object, partial) = self.submit(registration).await?;
        let outputs = self.outputs_for_program(&urn, &object.outputs);
        reply.id = object.id.clone().unwrap_or_default();
        reply.unknown = partial;
        reply.object = Some(if takes_unknowns {
            wire::encode(&outputs, accepts)
        } else {
            let known = outputs.into_iter().filter(|(_, it)| !it.has_unknown());
            wire::encode(&known.collect(), accepts)
        });
        Ok(reply)
    }

    async fn registration(&self, declared: Declared, package: &Package) -> Result<Registration> {
        let Declared { urn, parent, source, options: given, request } = declared;
        let kind = match request.custom {
            false => RegistrationKind::Component,
            true if urn.is_provider() => RegistrationKind::Provider,
            true => RegistrationKind::Managed,
        };
        let (inputs, in_values) =
            wire::decode_with_dependencies(request.object.as_ref(), &self.settings.limits)?;
        let mut inputs = self.admit(inputs).await?;
        if kind == RegistrationKind::Managed {
            check_provider(package.served_by(urn.package()), &given.provider)?;
        }
        let mut options = options::convert(given, &self.settings.limits)?;
        options.delete_before_create = self.deleted_first.matches(&urn);
        options.property_dependencies =
            property_dependencies(&request.property_dependencies, &in_values)?;
        if request.property_dependencies.is_empty() && !options.depends_on.is_empty() {
            // The SDK does not say which input uses what, so any may use all.
            let all = inputs.keys().map(|key| (key.clone(), options.depends_on.clone()));
            options.property_dependencies.extend(all);
        }
        match kind {
            RegistrationKind::Provider => package.choose_in(&mut inputs, &request.env_var_mappings),
            RegistrationKind::Managed => package.lead(&mut options),
            _ => {}
        }
        Ok(Registration {
            urn,
            kind,
            parent,
            inputs: literals(inputs),
            options: options.into(),
            source,
        })
    }

    async fn register_component(&self, component: Registration) -> Result<()> {
        let urn = component.urn.clone();
        if urn.is_root() {
            self.state().root.get_or_insert_with(|| urn.clone());
        }
        self.bind_component_hooks(&component);
        self.submit(component).await?;
        self.before_component(&urn).await
    }

    /// The resource's object, and whether outputs that it lacks are unknown.
    async fn submit(&self, registration: Registration) -> Result<(Arc<Object>, bool)> {
        let register = |request| ProgramMessage::Register(Arc::new(registration), Some(request));
        match self.ask(register).await? {
            Answer::Resource { object, partial, .. } => Ok((object, partial)),
            _ => Err(Refusal::fatal("the engine did not answer with a resource")),
        }
    }

    pub async fn register_outputs(
        &self,
        request: rpc::RegisterResourceOutputsRequest,
    ) -> Result<()> {
        let urn = Urn::parse(&request.urn).map_err(Refusal::fatal)?;
        let received = self.receive(request.outputs.as_ref()).await;
        let mut outputs = received.map_err(|refusal| refusal.about(&urn, None))?;
        if urn.is_root() {
            outputs.values_mut().for_each(drop_resource_marks);
            let mut state = self.state();
            state.traffic.exported = true;
            state.send(ProgramMessage::Export { outputs: literals(outputs), source: None });
            return Ok(());
        }
        let close =
            ProgramMessage::CloseComponent { urn: urn.clone(), outputs: literals(outputs.clone()) };
        self.state().component_outputs.entry(urn.clone()).or_insert_with(|| outputs.clone());
        self.state().send(close);
        self.after_component(&urn, &outputs).await.map_err(|refusal| refusal.about(&urn, None))
    }

    pub async fn read(
        &self,
        request: rpc::ReadResourceRequest,
        is_go: bool,
    ) -> Result<rpc::ReadResourceResponse> {
        self.state().traffic.open_registrations += 1;
        let (urn, parent) = self.name(&request.parent, &request.r#type, &request.name)?;
        let source = self.source(request.source_position.as_ref());
        let read = async {
            let kind = RegistrationKind::External(Box::new(id_value(&request.id).into()));
            let inputs = literals(self.receive(request.properties.as_ref()).await?);
            let options = self.read_options(&urn, &request)?;
            let (urn, source) = (urn.clone(), source.clone());
            self.submit(Registration { urn, kind, parent, inputs, options: options.into(), source })
                .await
        };
        let (object, partial) = read.await.map_err(|refusal| refusal.about(&urn, source))?;
        self.state().traffic.open_registrations -= 1;
        let accepts =
            Accepts { secrets: request.accept_secrets, resources: request.accept_resources };
        let mut outputs = self.outputs_for_program(&urn, &object.outputs);
        // Go's stack reference takes an unknown output for a known nil, and a missing one for unknown.
        if is_go
            && urn.package() == "pulumi"
            && let Some(Value::Map(of_stack)) = outputs.get_mut("outputs")
        {
            of_stack.retain(|_, value| !value.has_unknown());
        }
        Ok(rpc::ReadResourceResponse {
            urn: urn.to_string(),
            id: object.id.clone().unwrap_or_default(),
            properties: Some(wire::encode(&outputs, accepts)),
            result: rpc::Result::Success.into(),
            unknown: partial,
        })
    }

    fn read_options(
        &self,
        urn: &Urn,
        request: &rpc::ReadResourceRequest,
    ) -> Result<ResourceOptions> {
        let described =
            Package::new(&request.version, &request.plugin_download_url, &request.plugin_checksums);
        let package = self.package(&request.package_ref, described)?;
        check_provider(package.served_by(urn.package()), &request.provider)?;
        let mut options = ResourceOptions {
            depends_on: urns(&request.dependencies)?,
            providers: provider_urn(&request.provider)?.into_iter().collect(),
            secret_outputs: request.additional_secret_outputs.clone(),
            ..ResourceOptions::default()
        };
        package.lead(&mut options);
        Ok(options)
    }
}

/// The engine would pass over a provider of another package, and use the default one in silence.
fn check_provider(package: &str, reference: &str) -> Result<()> {
    match provider_urn(reference)? {
        Some(given) if given.package() != package && !matches!(package, "pulumi" | "resmon") => {
            Err(Refusal::fatal(format!(
                "its provider `{}` serves the package `{}`, not `{package}`",
                given.name(),
                given.package()
            )))
        }
        _ => Ok(()),
    }
}

/// What feeds each input, as listed beside the inputs and as marked inside them.
fn property_dependencies(
    listed: &BTreeMap<String, rpc::Urns>,
    in_values: &wire::Dependencies,
) -> Result<BTreeMap<String, Vec<Urn>>> {
    let listed = listed.iter().flat_map(|(key, list)| list.urns.iter().map(move |urn| (key, urn)));
    let marked = in_values.iter().flat_map(|(key, set)| set.iter().map(move |urn| (key, urn)));
    let mut merged = BTreeMap::<String, Vec<Urn>>::new();
    for (key, urn) in listed.chain(marked) {
        merged.entry(key.clone()).or_default().extend(optional_urn(urn)?);
    }
    for list in merged.values_mut() {
        list.sort_unstable();
        list.dedup();
    }
    Ok(merged)
}
