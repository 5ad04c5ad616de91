//! The one way from a run to its providers.

use std::sync::Arc;
use std::time::Instant;

use resmon_model::StackName;
use resmon_model::call::{ProviderSpec, Reply, Request};
use resmon_provider::{Provider, Result, Session};

use super::versions::ProviderVersions;
use crate::access::Access;
use crate::providers::pulumi_package::{PulumiPackage, STACK_OUTPUTS};
use crate::shared::Shared;
use crate::trace::Trace;
use crate::{crash, metrics};

pub struct Gateway {
    pub shared: Arc<Shared>,
    pub access: Access,
    pub stack: StackName,
    pub session: Session,
    pub versions: Arc<ProviderVersions>,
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
        self.access.check_provider(spec)?;
        self.session.provider(spec).await
    }

    async fn route(&self, spec: Arc<ProviderSpec>, request: Request) -> Result<Reply> {
        match request {
            Request::Invoke(invoke) if invoke.token == STACK_OUTPUTS => {
                let (store, stack) = (self.shared.store.clone(), self.stack.clone());
                return PulumiPackage { store, stack }.invoke(invoke).await.map(Reply::Returned);
            }
            // That function's provider is `resmon`, whose settings touch nothing.
            Request::CheckSettings(_) | Request::DiffSettings(_)
                if spec.urn.package() == "resmon" => {}
            _ => self.access.check_provider(&spec)?,
        }
        self.access.check_request(&request)?;
        self.session.call(spec, request).await
    }
}
