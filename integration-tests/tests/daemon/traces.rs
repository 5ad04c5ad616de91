//! OpenTelemetry traces, as a collector sees them.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest as Export, ExportTraceServiceResponse as Exported,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;
use resmon_integration_tests::{Daemon, Home, free_port, wait_until};
use resmon_sdk::{Output, Stack, inputs};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::support::*;

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Export>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(&self, request: Request<Export>) -> Result<Response<Exported>, Status> {
        self.0.lock().unwrap().resource_spans.extend(request.into_inner().resource_spans);
        Ok(Response::new(Exported::default()))
    }
}

fn loopback() -> (TcpIncoming, String) {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    (incoming, url)
}

fn attribute<'a>(span: &'a Span, key: &str) -> Option<&'a str> {
    match span.attributes.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

fn status(span: &Span) -> StatusCode {
    span.status.as_ref().unwrap().code()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_one_trace_with_no_value_or_error_text() {
    let (collector, (incoming, url)) = (Collector::default(), loopback());
    let service = TraceServiceServer::new(collector.clone());
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    let mut daemon = Daemon::start_in(&Home::new(), |command| {
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("RESMON_LOG", "debug");
        // So that only the drain can have sent them.
        command.env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    });
    let stack = daemon.stack("traced");
    let report = stack.up(|stack: &Stack| {
        let secret = Output::from("hunter2-secret").secret();
        let kept = stack.resource(VALUE, "kept", inputs! { secret: secret, value: "hunter2-open" });
        let script = "echo hunter3-error >&2; exit 1";
        stack.resource(COMMAND, "loud", inputs! { create: script, stdin: kept.get("value") });
        Ok(())
    });
    report.await.failed_with("hunter3-error");
    let log = daemon.stop().succeeded().stderr;
    assert!(log.contains("run ended") && !log.contains("otel"), "{log}");

    let export = collector.0.lock().unwrap().clone();
    assert!(!String::from_utf8_lossy(&export.encode_to_vec()).contains("hunter"), "{export:?}");
    let scopes = export.resource_spans.iter().flat_map(|it| &it.scope_spans);
    let spans: Vec<_> = scopes.flat_map(|it| &it.spans).collect();
    assert!(spans.iter().all(|span| span.events.is_empty()));
    let (runs, children): (Vec<&Span>, Vec<_>) = spans.iter().partition(|it| it.name == "run");
    let [run] = runs[..] else { panic!("{runs:?}") };
    assert_eq!(attribute(run, "resmon.stack"), Some("traced/dev"));
    assert_eq!(
        (attribute(run, "resmon.outcome"), status(run)),
        (Some("failed"), StatusCode::Error)
    );
    for child in &children {
        assert_eq!((&child.trace_id, &child.parent_span_id), (&run.trace_id, &run.span_id));
    }
    assert!(children.iter().any(|it| it.name == "commit" && status(it) == StatusCode::Ok));
    let creates = children.iter().filter(|it| it.name == "create").map(|it| {
        let [kind, name] = ["resmon.resource_type", "resmon.resource_name"];
        (attribute(it, kind).unwrap(), attribute(it, name).unwrap(), status(it))
    });
    let expected = [(VALUE, "kept", StatusCode::Ok), (COMMAND, "loud", StatusCode::Error)];
    assert_eq!(creates.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_collector_that_is_gone_or_silent_holds_up_no_run_and_no_drain() {
    let (_never_accepted, silent) = loopback();
    for url in [format!("http://127.0.0.1:{}", free_port()), silent] {
        let mut daemon = Daemon::start_in(&Home::new(), |command| {
            // The run overflows this queue many times.
            command.args(["--otlp-endpoint", &url]).env("OTEL_BSP_MAX_QUEUE_SIZE", "2");
        });
        let program = (0..50).map(|index| value(&format!("v{index}"), text("x"))).collect();
        run(&daemon, &daemon.stack("unheard"), program).await.unwrap().succeeded();
        let log = daemon.stop().succeeded().stderr;
        assert!(log.lines().any(|it| it.contains("WARN") && it.contains("traces")), "{log}");
    }
}

#[test]
fn an_endpoint_that_is_no_url_is_refused() {
    Home::new()
        .resmon(&["serve", "--otlp-endpoint", "localhost:4317"])
        .failed_with("must be the URL");
}

#[tokio::test]
async fn no_variable_that_is_meant_for_other_programs_stops_the_daemon() {
    let url = format!("http://127.0.0.1:{}", free_port());
    let huge = "18446744073709551615";
    let cases: [(&str, &[_], bool); 5] = [
        ("127.0.0.1:1", &[], true),
        ("127.0.0.1:1", &[("OTEL_SDK_DISABLED", "TRUE")], false),
        (&url, &[("OTEL_EXPORTER_OTLP_COMPRESSION", "lz4")], false),
        (
            &url,
            &[("OTEL_BSP_MAX_QUEUE_SIZE", huge), ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", huge)],
            false,
        ),
        (&url, &[("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "0"), ("OTEL_TRACES_SAMPLER", "?")], false),
    ];
    for (endpoint, others, warns) in cases {
        let daemon = Daemon::start_in(&Home::new(), |command| {
            command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).envs(others.iter().copied());
        });
        run(&daemon, &daemon.stack("ambient"), vec![]).await.unwrap().succeeded();
        wait_until("the log is written", || daemon.service.stderr().contains("run ended"));
        assert_eq!(daemon.service.stderr().contains("no traces are sent"), warns, "{others:?}");
    }
}
