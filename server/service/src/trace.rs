//! The spans of a run. None takes a value or an error's text, so none can hold a secret.

use resmon_engine::Outcome;
use resmon_model::call::Request;
use resmon_model::{StackName, Urn};
use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::metrics;

/// Outside `resmon`, so that the log leaves these spans out.
pub const TRACE_TARGET: &str = "otlp";

/// A span that ends when its last clone is dropped. It does nothing while traces are off.
#[derive(Clone)]
pub struct Trace(Span);

impl Trace {
    pub fn of_run(id: &str, stack: &StackName, operation: &str) -> Self {
        Self(info_span!(
            target: TRACE_TARGET,
            parent: None,
            "run",
            resmon.run = %id,
            resmon.stack = %stack,
            resmon.operation = operation,
            resmon.outcome = Empty,
            otel.status_code = Empty,
        ))
    }

    pub fn call(&self, request: &Request) -> Self {
        Self(info_span!(
            target: TRACE_TARGET,
            parent: &self.0,
            "call",
            otel.name = metrics::call_label(request),
            otel.kind = "client",
            resmon.resource_type = request.urn().map(Urn::type_token),
            resmon.resource_name = request.urn().map(Urn::name),
            otel.status_code = Empty,
        ))
    }

    pub fn commit(&self) -> Self {
        Self(info_span!(target: TRACE_TARGET, parent: &self.0, "commit", otel.status_code = Empty))
    }

    pub fn end(self, succeeded: bool) {
        self.0.record("otel.status_code", if succeeded { "ok" } else { "error" });
    }

    pub fn end_run(self, outcome: Outcome) {
        self.0.record("resmon.outcome", metrics::outcome_label(outcome));
        self.end(outcome != Outcome::Failed);
    }
}
