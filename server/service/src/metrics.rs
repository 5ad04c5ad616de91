//! Prometheus metrics. No label holds text from a program, so none can hold a secret.

use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use resmon_engine::Outcome;
use resmon_model::call::Request;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    pub(crate) active_runs: Gauge,
    pub unauthenticated: Counter,
    runs: Family<Labels<2>, Counter>,
    calls: Family<Labels<2>, Histogram>,
    commits: Histogram,
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 11))
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let (active_runs, unauthenticated) = (Gauge::default(), Counter::default());
        let runs = Family::default();
        let calls: Family<_, _> = Family::new_with_constructor(seconds as fn() -> Histogram);
        let commits = seconds();
        let mut registry = Registry::with_prefix("resmon");
        registry.register("active_runs", "Runs in progress", active_runs.clone());
        registry.register("runs", "Runs that have ended", runs.clone());
        registry.register("provider_call_seconds", "Time taken by provider calls", calls.clone());
        registry.register("commit_seconds", "Time taken by commits", commits.clone());
        registry.register(
            "unauthenticated",
            "Calls refused for their token",
            unauthenticated.clone(),
        );
        Self { registry, active_runs, unauthenticated, runs, calls, commits }
    }

    pub(crate) fn run_ended(&self, operation: &'static str, outcome: Outcome) {
        let outcome = outcome_label(outcome);
        self.runs.get_or_create(&[("operation", operation), ("outcome", outcome)]).inc();
    }

    pub(crate) fn call_ended(&self, call: &'static str, succeeded: bool, took: Duration) {
        let result = if succeeded { "ok" } else { "error" };
        self.calls.get_or_create(&[("call", call), ("result", result)]).observe(took.as_secs_f64());
    }

    pub(crate) fn commit_ended(&self, took: Duration) {
        self.commits.observe(took.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, page: &mut String) -> std::fmt::Result {
        text::encode(page, &self.registry)
    }
}

pub fn outcome_label(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded => "succeeded",
        Outcome::Failed => "failed",
        Outcome::Cancelled => "cancelled",
        Outcome::Declined => "declined",
    }
}

pub fn call_label(request: &Request) -> &'static str {
    match request {
        Request::CheckSettings(_) | Request::DiffSettings(_) | Request::TakesSettings => "settings",
        Request::Check(_) => "check",
        Request::Diff(_) => "diff",
        Request::Create(_) | Request::Update(_) if request.operation().is_none() => "preview",
        Request::Create(_) => "create",
        Request::Update(_) => "update",
        Request::Delete(_) => "delete",
        Request::Read(_) | Request::Retype(_) => "read",
        Request::Import(_) => "import",
        Request::Invoke(_) => "invoke",
    }
}
