//! Sends OpenTelemetry traces. Only the service's spans for that are exported: they hold no secret.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfig, BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter,
    SpanLimits,
};
use resmon_service::TRACE_TARGET;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;

use super::settings::variable;
use crate::Error;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stopping daemon waits for its collector.
const LAST_EXPORT: Duration = Duration::from_secs(5);

const ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// The exporter, if one was asked for, or else why the environment's wish for one is ignored.
///
/// `OTEL_*` variables are often meant for other programs, so only a bad flag is an error.
pub fn choose(flag: Option<&str>) -> Result<(Option<Exporter>, Option<Error>), Error> {
    let is = |name, value| variable(name).is_some_and(|it| it.trim().eq_ignore_ascii_case(value));
    let channel = match (flag, variable(ENDPOINT_VARIABLE)) {
        (Some(""), _) | (None, None) => return Ok((None, None)),
        (Some(url), _) => Ok(channel(url, "--otlp-endpoint")?),
        _ if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") => {
            return Ok((None, None));
        }
        (None, Some(url)) => channel(url.trim(), ENDPOINT_VARIABLE),
    };
    Ok(match channel.and_then(Exporter::new) {
        Ok(exporter) => (Some(exporter), None),
        Err(why) => (None, Some(why)),
    })
}

/// Sends spans from a thread of its own, and drops those that its bounded queue cannot hold.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    fn new(channel: Channel) -> Result<Self, Error> {
        let otlp = opentelemetry_otlp::SpanExporter::builder().with_tonic().with_channel(channel);
        let otlp = otlp.build().map_err(|why| Error(why.to_string()))?;
        let service = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "resmon".into());
        let collector = Collector { otlp, failing: AtomicBool::new(false) };
        let batches = BatchSpanProcessor::builder(collector).with_batch_config(batching());
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(service).build())
            .with_span_limits(SpanLimits::default())
            .with_span_processor(batches.build());
        Ok(Self(provider.build()))
    }

    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("resmon"))
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false)
            .with_filter(filter_fn(|it| it.is_span() && it.target() == TRACE_TARGET))
    }

    pub async fn flush(self) {
        let flushed =
            tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(LAST_EXPORT));
        if !matches!(flushed.await, Ok(Ok(()))) {
            tracing::warn!("the last traces did not reach the collector");
        }
    }
}

/// The library takes these figures on trust: it would allocate any queue, and spin on a zero.
fn batching() -> BatchConfig {
    let figure = |name, usual: u32, most| {
        variable(name).and_then(|text| text.parse().ok()).unwrap_or(usual).clamp(1, most)
    };
    let queue = figure("OTEL_BSP_MAX_QUEUE_SIZE", 2048, 1 << 20);
    let batch = figure("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512, queue);
    let delay = figure("OTEL_BSP_SCHEDULE_DELAY", 5000, u32::MAX);
    BatchConfigBuilder::default()
        .with_max_queue_size(queue as usize)
        .with_max_export_batch_size(batch as usize)
        .with_scheduled_delay(Duration::from_millis(delay.into()))
        .build()
}

/// The error leaves out the URL, which may hold a password.
fn channel(url: &str, source: &str) -> Result<Channel, Error> {
    let malformed = || {
        let example = "an OTLP/gRPC collector, such as http://localhost:4317";
        Error(format!("{source} must be the URL of {example}"))
    };
    let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| malformed())?;
    let endpoint = match endpoint.uri().scheme_str() {
        Some("http") => endpoint,
        Some("https") => endpoint
            .tls_config(ClientTlsConfig::new().with_native_roots())
            .map_err(|why| Error(format!("cannot set up TLS for {source}: {why}")))?,
        _ => return Err(malformed()),
    };
    Ok(endpoint.connect_timeout(EXPORT_TIMEOUT).timeout(EXPORT_TIMEOUT).connect_lazy())
}

/// Logs one warning for each outage, of which the library says nothing.
#[derive(Debug)]
struct Collector {
    otlp: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Collector {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.otlp.export(batch).await;
        let was_failing = self.failing.swap(result.is_err(), Ordering::Relaxed);
        if let (Err(error), false) = (&result, was_failing) {
            tracing::warn!(%error, "traces are being dropped: check --otlp-endpoint");
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
