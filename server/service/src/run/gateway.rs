//! The one way from a run to its providers.

use std::sync::Arc;
use std::time::Instant;

use resmon_model::Object;
use resmon_model::call::{ProviderError, ProviderSpec, Reply, Request};
use resmon_provider::{Provider, Result, Session, perform};

use super::RunHandle;
use super::extensions::Extensions;
use super::paths::PathCheck;
use super::versions::ProviderVersions;
use crate::access::Access;
use crate::allow_list::{Extent, touches_host};
use crate::providers::pulumi_package::{PulumiPackage, STACK_OUTPUTS};
use crate::shared::Shared;
use crate::trace::Trace;
use crate::{crash, metrics};

pub struct Gateway {
    pub shared: Arc<Shared>,
    pub run: Arc<RunHandle>,
    pub access: Access,
    pub session: Session,
    pub built_in: Arc<PulumiPackage>,
    /// `None` unless the client has files of its own, and answers questions about them.
    pub paths: Option<PathCheck>,
    /// A scheduled check is not where the stack was deployed, and would miss every file.
    pub is_elsewhere: bool,
    pub versions: Arc<ProviderVersions>,
    pub extensions: Extensions,
    pub trace: Trace,
}

impl Gateway {
    pub async fn call(&self, spec: Arc<ProviderSpec>, request: Request) -> Result<Reply> {
        let (label, mutates) = (metrics::call_label(&request), request.operation().is_some());
        if mutates {
            crash::point("before-call");
        }
        let (began, trace) = (Instant::now(), self.trace.call(&request));
        let reply = self.route(spec, request).await;
        if mutates {
            crash::point("after-call");
        }
        self.shared.metrics.call_ended(label, reply.is_ok(), began.elapsed());
        trace.end(reply.is_ok());
        reply
    }

    pub async fn provider(&self, spec: &Arc<ProviderSpec>) -> Result<Arc<dyn Provider>> {
        if spec.urn.package() == "pulumi" {
            return Ok(self.built_in.clone());
        }
        // Whoever has it can name any of its types.
        self.access.check_provider(spec, Extent::Whole)?;
        self.session.provider(spec).await
    }

    pub async fn schema(&self, spec: &Arc<ProviderSpec>) -> Result<Vec<u8>> {
        self.access.check_provider(spec, Extent::Process)?;
        let plugin = self.session.started(spec).await?.components();
        plugin.ok_or_else(|| ProviderError::new("it is no Pulumi plugin"))?.schema().await
    }

    async fn route(&self, spec: Arc<ProviderSpec>, request: Request) -> Result<Reply> {
        if let Some(fakes) = &self.shared.fakes {
            return fakes.answer(&spec.urn, request);
        }
        let package = spec.urn.package();
        if package == "pulumi"
            || matches!(&request, Request::Invoke(it) if it.token == STACK_OUTPUTS)
        {
            return Box::pin(perform(&*self.built_in, request)).await;
        }
        if let Request::Read(read) = &request
            && self.is_elsewhere
            && touches_host(package)
        {
            return Ok(Reply::Found(Some(Object::clone(&read.prior))));
        }
        self.access.check_request(&spec, &request)?;
        // The local provider reads no file that an input names.
        if let Some(paths) = self.paths.as_ref().filter(|_| package != "resmon") {
            Box::pin(paths.check(&self.run, &request)).await?;
        }
        if let Some(extension) = self.extensions.needed_for(&request, package)
            && let Some(plugin) = Box::pin(self.provider(&spec)).await?.components()
        {
            plugin.extend(&extension).await?;
        }
        self.session.call(spec, request).await
    }
}
