//! What one client can cost the daemon.

use std::fs;

use prost::encoding::{WireType, encode_key, encode_varint};
use resmon_integration_tests::{Daemon, Home, RawRun, eventually, need, provider};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Expression, ExpressionMap, StepStatus, expression};
use resmon_sdk::{Stack, inputs};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::support::*;

fn limited(flag: &str, limit: &str) -> Daemon {
    Daemon::start_in(&Home::new(), |command| _ = command.args([flag, limit]))
}

fn nested(depth: usize) -> Expression {
    let wrap = |inner| ExpressionMap { entries: [("k".into(), inner)].into() };
    (0..depth).fold(text("core"), |inner, _| expression(expression::Kind::Map(wrap(inner))))
}

/// Sends any bytes as a `ClientMessage`: a request's first field has the layout of a `BytesValue`.
async fn send_bytes(daemon: &Daemon, message: Vec<u8>) -> Result<(), Status> {
    let mut client = tonic::client::Grpc::new(daemon.connect().await.channel());
    client.ready().await.unwrap();
    let path = PathAndQuery::from_static("/resmon.v1.Monitor/Run");
    let response = client.unary(Request::new(message), path, ProstCodec::<_, ()>::new()).await;
    response.map(drop)
}

/// Wraps nothing in each of these fields, from the inside out.
fn wrapped(fields: impl Iterator<Item = u32>) -> Vec<u8> {
    let mut backwards = Vec::new();
    for field in fields {
        let mut header = Vec::new();
        encode_key(field, WireType::LengthDelimited, &mut header);
        encode_varint(backwards.len() as u64, &mut header);
        backwards.extend(header.into_iter().rev());
    }
    backwards.into_iter().rev().collect()
}

#[test]
fn nesting_works_to_128_and_is_refused_beyond() {
    let test = async {
        let daemon = Daemon::shared();
        let stack = daemon.stack("deep");
        let up = |depth| run(daemon, &stack, vec![value("a", nested(depth))]);
        up(128).await.unwrap().changed(["create a"]);
        up(128).await.unwrap().unchanged();
        assert_refused(up(129).await, Code::ResourceExhausted, "--max-depth");
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    thread.spawn(move || runtime.block_on(test)).unwrap().join().unwrap();
}

#[tokio::test]
async fn oversized_bottomless_and_malformed_messages_leave_another_run_unharmed() {
    let daemon = limited("--max-resource-bytes", "50000");
    let (stack, bystander) = (daemon.stack("abuse"), daemon.stack("bystander"));
    let stall = Stall::new(&bystander);
    let unharmed = stall.begin(&daemon, &bystander).await;

    for size in [60_000, 20 << 20] {
        let result = run(&daemon, &stack, vec![value("big", text("x".repeat(size)))]).await;
        assert_refused(result, Code::ResourceExhausted, "--max-resource-bytes");
    }
    // A registration whose `id` is a secret of a secret of...
    let bottomless = wrapped(std::iter::repeat_n(9, 200_000).chain([8, 4]));
    assert_refused(send_bytes(&daemon, bottomless).await, Code::ResourceExhausted, "--max-depth");
    let groups = [0xa3, 0x06].repeat(200_000);
    for malformed in [vec![0xff; 20], vec![0x22, 0x7f], groups] {
        assert_refused(send_bytes(&daemon, malformed).await, Code::InvalidArgument, "malformed");
    }

    stall.release();
    unharmed.finish().await.unwrap().changed(["create slow", "create next"]);
    assert!(memory(&daemon, "VmHWM") < 150);
}

#[tokio::test]
async fn too_many_resources_are_refused() {
    let daemon = limited("--max-resources", "2");
    let stack = daemon.stack("many");
    let up = |count| {
        run(&daemon, &stack, (0..count).map(|n| value(&format!("r{n}"), text("1"))).collect())
    };
    up(2).await.unwrap().succeeded();
    assert_refused(up(3).await, Code::ResourceExhausted, "--max-resources of 2");
}

#[tokio::test]
async fn too_many_runs_are_refused_until_one_ends() {
    let daemon = limited("--max-runs", "1");
    let (first, second) =
        (open(&daemon, &daemon.stack("first").open).await, daemon.stack("second"));
    assert_refused(run(&daemon, &second, vec![]).await, Code::ResourceExhausted, "--max-runs of 1");
    first.end();
    first.finish().await.unwrap().succeeded();
    run(&daemon, &second, vec![]).await.unwrap().succeeded();
}

#[tokio::test]
async fn a_small_run_overtakes_a_huge_one_even_on_a_single_thread() {
    let daemon = Daemon::start_in(&Home::new(), |it| _ = it.env("TOKIO_WORKER_THREADS", "1"));
    let (small, mut huge) = (daemon.stack("small"), daemon.stack("huge").open);
    // A preview of these waits for no disk and no provider, so it never has to make way.
    huge.set_mode(proto::Mode::Preview);
    let mut huge = open(&daemon, &huge).await;
    huge.send((0..30_000).map(|n| value(&format!("r{n}"), text("1"))));
    huge.end();
    huge.read_until(|report| !report.steps.is_empty()).await;
    tokio::select! {
        _ = huge.finish() => panic!("the huge run ended first"),
        ended = run(&daemon, &small, vec![value("a", text("1"))]) => {
            ended.unwrap().changed(["create a"]);
        }
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_costs_bounded_memory_and_blocks_no_recording() {
    const LOGS: usize = 300;
    let daemon = Daemon::start();
    let stack = daemon.stack("deaf");
    let stall = Stall::new(&stack);
    let mut deaf: RawRun = open(&daemon, &stack.open).await;
    deaf.send(stall.program().into_iter().take(1));
    deaf.read_until(|report| report.steps.iter().any(|it| it.status() == StepStatus::Started))
        .await;
    let before = memory(&daemon, "VmRSS");
    for _ in 0..LOGS {
        deaf.send([Kind::Log(proto::Diagnostic {
            message: "x".repeat(1 << 19),
            ..Default::default()
        })]);
    }
    deaf.end();
    eventually("the events pile up", async || memory(&daemon, "VmRSS") >= before + 8).await;
    stall.release();
    eventually("the create is recorded", async || names(&stack).await == ["slow"]).await;

    let report = deaf.finish().await.unwrap();
    assert_eq!((report.diagnostics.len(), report.changes()), (LOGS, vec!["create slow".into()]));
    assert!(memory(&daemon, "VmHWM") < before + 100, "the logs alone are 150 MiB");
}

#[tokio::test]
async fn memory_open_files_and_children_stay_flat_over_many_runs() {
    need!(provider("random"));
    let runs = size("RESMON_TEST_RUNS", 60);
    let daemon = Daemon::start();
    let churn = async |rounds: std::ops::Range<usize>| {
        for round in rounds {
            let program = move |stack: &Stack| {
                stack.resource("random_id", "id", inputs! { byte_length: 1 + round });
                stack.resource(COMMAND, &format!("c{round}"), inputs! { create: "true" });
                Ok(())
            };
            daemon.stack(&format!("flat{}", round % 3)).up(program).await.succeeded();
        }
    };
    churn(0..20).await;
    let (before, (files, children)) = (memory(&daemon, "VmRSS"), holdings(&daemon));
    churn(20..runs).await;
    eventually("the daemon holds no more than it did", async || {
        let now = holdings(&daemon);
        now.0 <= files + 2 && now.1 <= children
    })
    .await;
    let after = memory(&daemon, "VmRSS");
    assert!(after <= before + 6, "from {before} MiB to {after} MiB");
}

/// Its open files and its children.
fn holdings(daemon: &Daemon) -> (usize, usize) {
    let id = daemon.service.id();
    let children =
        processes("status").filter(|it| it.1.contains(&format!("\nPPid:\t{id}\n"))).count();
    (fs::read_dir(format!("/proc/{id}/fd")).unwrap().count(), children)
}
