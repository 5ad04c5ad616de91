//! `pulumirpc.ResourceMonitor`: hands each request to the part that deals with it.

use std::sync::Arc;

use resmon_proto_pulumi::{self as rpc, ResourceMonitorFeature as Feature};
use tonic::{Request, Response, Status};

use crate::execution::Execution;
use crate::hooks::Hook;
use crate::packages::Package;

/// Each under the name by which older SDKs ask for it.
const FEATURES: [(&str, Feature); 12] = [
    ("secrets", Feature::Secrets),
    ("resourceReferences", Feature::ResourceReferences),
    ("outputValues", Feature::OutputValues),
    ("aliasSpecs", Feature::AliasSpecs),
    ("replacementTrigger", Feature::ReplacementTrigger),
    ("deletedWith", Feature::DeletedWith),
    ("replaceWith", Feature::ReplaceWith),
    ("transforms", Feature::Transforms),
    ("invokeTransforms", Feature::InvokeTransforms),
    ("parameterization", Feature::Parameterization),
    ("resourceHooks", Feature::ResourceHooks),
    ("errorHooks", Feature::ErrorHooks),
];
const GO: &str = "grpc-go/";
const NODE: &str = "grpc-node-js/";
/// The SDKs that signal their end in every version that knows of hooks.
const SIGNALLING: [&str; 3] = [GO, "grpc-python/", NODE];

pub struct Monitor(pub Arc<Execution>);

type Reply<T> = Result<Response<T>, Status>;

/// Requests name no SDK, but they do name its gRPC library.
fn comes_from<T>(request: &Request<T>, library: &str) -> bool {
    let agent = request.metadata().get("user-agent").and_then(|agent| agent.to_str().ok());
    agent.is_some_and(|agent| agent.contains(library))
}

impl Monitor {
    fn note_recent_sdk<T>(&self, request: &Request<T>) {
        // YAML's host is built on Go's SDK and never signals. Its reply says that it has finished.
        let is_exempt = self.0.settings.is_hosted && comes_from(request, GO);
        let signals = !is_exempt && SIGNALLING.iter().any(|library| comes_from(request, library));
        let traffic = &mut self.0.state().traffic;
        traffic.owes_signal |= signals && !traffic.has_guests;
    }
}

#[tonic::async_trait]
impl rpc::resource_monitor_server::ResourceMonitor for Monitor {
    /// Leaves the config out: it holds secrets, any local user can ask, and no SDK reads it here.
    async fn get_deployment_info(&self, request: Request<()>) -> Reply<rpc::DeploymentInfo> {
        self.note_recent_sdk(&request);
        let stack = &self.0.settings.stack;
        Ok(Response::new(rpc::DeploymentInfo {
            project: stack.project().into(),
            stack: stack.stack().into(),
            organization: self.0.settings.organization.clone(),
            dry_run: self.0.is_dry(),
            parallel: self.0.parallel(),
            supported_features: FEATURES.iter().map(|&(_, feature)| feature.into()).collect(),
            ..Default::default()
        }))
    }

    async fn supports_feature(
        &self,
        request: Request<rpc::SupportsFeatureRequest>,
    ) -> Reply<rpc::SupportsFeatureResponse> {
        let feature = FEATURES.iter().find(|(name, _)| *name == request.get_ref().id);
        if let Some((_, Feature::ResourceHooks)) = feature {
            self.note_recent_sdk(&request);
        }
        Ok(Response::new(rpc::SupportsFeatureResponse { has_support: feature.is_some() }))
    }

    async fn register_resource(
        &self,
        request: Request<rpc::RegisterResourceRequest>,
    ) -> Reply<rpc::RegisterResourceResponse> {
        let from_node = comes_from(&request, NODE);
        let mut request = request.into_inner();
        if from_node && !request.alias_specs {
            request.aliases.iter_mut().for_each(crate::options::mend_node_alias);
        }
        self.0.serve(self.0.register(request)).await
    }

    async fn register_resource_outputs(
        &self,
        request: Request<rpc::RegisterResourceOutputsRequest>,
    ) -> Reply<()> {
        self.0.serve(self.0.register_outputs(request.into_inner())).await
    }

    async fn read_resource(
        &self,
        request: Request<rpc::ReadResourceRequest>,
    ) -> Reply<rpc::ReadResourceResponse> {
        let is_go = comes_from(&request, GO);
        self.0.serve(self.0.read(request.into_inner(), is_go)).await
    }

    async fn exists_resource(
        &self,
        request: Request<rpc::ExistsResourceRequest>,
    ) -> Reply<rpc::ExistsResourceResponse> {
        self.0.serve(self.0.exists(request.into_inner())).await
    }

    async fn invoke(
        &self,
        request: Request<rpc::ResourceInvokeRequest>,
    ) -> Reply<rpc::ResourceInvokeResponse> {
        self.0.serve(self.0.invoke(request.into_inner())).await
    }

    async fn call(&self, request: Request<rpc::ResourceCallRequest>) -> Reply<rpc::CallResponse> {
        self.0.serve(self.0.call(request.into_inner())).await
    }

    async fn register_package(
        &self,
        request: Request<rpc::RegisterPackageRequest>,
    ) -> Reply<rpc::RegisterPackageResponse> {
        let package = Package::registered(request.into_inner());
        self.0
            .serve(async {
                Ok(rpc::RegisterPackageResponse { r#ref: self.0.add_package(package) })
            })
            .await
    }

    async fn register_stack_transform(&self, request: Request<rpc::Callback>) -> Reply<()> {
        self.0.state().transforms.of_stack.push(request.into_inner());
        Ok(Response::new(()))
    }

    async fn register_stack_invoke_transform(&self, request: Request<rpc::Callback>) -> Reply<()> {
        self.0.state().transforms.of_invokes.push(request.into_inner());
        Ok(Response::new(()))
    }

    async fn register_resource_hook(
        &self,
        request: Request<rpc::RegisterResourceHookRequest>,
    ) -> Reply<()> {
        let rpc::RegisterResourceHookRequest { name, callback, on_dry_run, ignore_errors } =
            request.into_inner();
        let hook = Hook { name, callback: callback.unwrap_or_default(), on_dry_run, ignore_errors };
        self.0.serve(async { self.0.state().hooks.add(hook) }).await
    }

    async fn register_error_hook(
        &self,
        request: Request<rpc::RegisterErrorHookRequest>,
    ) -> Reply<()> {
        let rpc::RegisterErrorHookRequest { name, callback } = request.into_inner();
        let hook = Hook { name, callback: callback.unwrap_or_default(), ..Hook::default() };
        self.0.serve(async { self.0.state().hooks.add_for_errors(hook) }).await
    }

    async fn signal_and_wait_for_shutdown(&self, request: Request<()>) -> Reply<()> {
        if self.0.settings.is_hosted && comes_from(&request, NODE) {
            self.0.await_stragglers().await;
        }
        self.0.await_shutdown().await;
        Ok(Response::new(()))
    }
}
