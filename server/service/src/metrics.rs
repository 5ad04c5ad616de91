//! Prometheus metrics. No label holds a value or a resource's name, so none can hold a secret.

use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use resmon_engine::Outcome;
use resmon_model::StackName;
use resmon_model::call::Request;
use resmon_proto::v1::DriftReport;

type Labels<const N: usize> = [(&'static str, &'static str); N];
type ByStack = Family<[(&'static str, String); 2], Gauge>;

pub struct Metrics {
    registry: Registry,
    pub(crate) active_runs: Gauge,
    pub unauthenticated: Counter,
    pub access_file_invalid: Gauge,
    runs: Family<Labels<2>, Counter>,
    calls: Family<Labels<2>, Histogram>,
    commits: Histogram,
    /// In the order of [`DRIFT`].
    drift: [ByStack; 3],
}

const DRIFT: [(&str, &str); 3] = [
    ("drifted_resources", "Objects that the last check found gone or changed"),
    ("drift_check_failed", "Whether the last check could not read every object"),
    ("drift_checked_timestamp_seconds", "When the last check ended"),
];

fn labels(stack: &StackName) -> [(&'static str, String); 2] {
    [("project", stack.project().into()), ("stack", stack.stack().into())]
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
        let access_file_invalid = Gauge::default();
        let help = "Whether the rules that hold are not those in the access file";
        registry.register("access_file_invalid", help, access_file_invalid.clone());
        let drift = DRIFT.map(|(name, help)| {
            let family = ByStack::default();
            registry.register(name, help, family.clone());
            family
        });
        Self {
            registry,
            active_runs,
            unauthenticated,
            access_file_invalid,
            runs,
            calls,
            commits,
            drift,
        }
    }

    pub(crate) fn drift_checked(&self, stack: &StackName, report: &DriftReport) {
        let has_failed = !report.error.is_empty();
        let values = [report.drifted as i64, has_failed.into(), report.checked_ms / 1000];
        for (family, value) in self.drift.iter().zip(values) {
            family.get_or_create(&labels(stack)).set(value);
        }
    }

    pub(crate) fn forget_drift(&self, stack: &StackName) {
        self.drift.iter().for_each(|family| _ = family.remove(&labels(stack)));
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
