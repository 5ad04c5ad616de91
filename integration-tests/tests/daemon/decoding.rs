//! Requests that are small on the wire and huge in memory, and plans that are huge on both.

use prost::encoding::{WireType, encode_key, encode_varint};
use resmon_integration_tests::{Daemon, Home, RawRun};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, ImportStackRequest, Open};
use resmon_sdk::{Stack, inputs};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use crate::support::*;

fn capped(flags: &[&str]) -> Daemon {
    let home = Home::new();
    Daemon::start_in(&home, |command| {
        with_ulimit(&home, "-v 3145728", command.args(flags));
        // Each thread's stack counts against the cap.
        command.env("TOKIO_WORKER_THREADS", "2");
    })
}

/// `content` inside each of these fields, from the inside out.
fn inside(fields: &[u32], content: Vec<u8>) -> Vec<u8> {
    fields.iter().fold(content, |content, number| {
        let mut field = Vec::new();
        encode_key(*number, WireType::LengthDelimited, &mut field);
        encode_varint(content.len() as u64, &mut field);
        [field, content].concat()
    })
}

fn empty_fields(number: u32, count: usize) -> Vec<u8> {
    inside(&[number], Vec::new()).repeat(count)
}

/// Sends any bytes as a request's first field, which has the layout of a `BytesValue`.
async fn call(daemon: &Daemon, path: &'static str, first_field: Vec<u8>) -> Result<(), Status> {
    let mut client = tonic::client::Grpc::new(daemon.connect().await.channel());
    client.ready().await.unwrap();
    let (path, codec) = (PathAndQuery::from_static(path), ProstCodec::<_, ()>::new());
    client.unary(Request::new(first_field), path, codec).await.map(drop)
}

async fn import(daemon: &Daemon, resources: String) -> Result<(), Status> {
    let file = format!(r#"{{"version": 3, "deployment": {{"resources": [{resources}]}}}}"#);
    let stack = daemon.stack("imported").name();
    let request = ImportStackRequest { stack, chunk: file.into(), ..Default::default() };
    daemon.connect().await.stacks().import_stack(tokio_stream::once(request)).await.map(drop)
}

#[tokio::test]
async fn millions_of_tiny_items_are_refused_before_they_are_decoded() {
    const MANY: usize = 30_000_000;
    let daemon = capped(&[]);
    let bystander = daemon.stack("bystander");
    let stall = Stall::new(&bystander);
    let unharmed = stall.begin(&daemon, &bystander).await;

    let small_map = inside(&[1, 8, 1], Vec::new());
    for message in [
        // A registration with a list, with a list of maps, and with dependencies.
        inside(&[7, 2, 5, 4], empty_fields(1, MANY)),
        inside(&[7, 2, 5, 4], small_map.repeat(600_000)),
        inside(&[6, 4], empty_fields(1, MANY)),
        // An `open` with policies, and an `end` with callbacks.
        inside(&[11, 2], empty_fields(18, MANY / 2)),
        inside(&[11], empty_fields(3, MANY)),
    ] {
        let result = call(&daemon, "/resmon.v1.Monitor/Run", message).await;
        assert_refused(result, Code::ResourceExhausted, "--max-resource-bytes");
    }
    let result = call(&daemon, "/resmon.v1.Stacks/GetOutputs", empty_fields(1, MANY)).await;
    assert_refused(result, Code::ResourceExhausted, "more items than the limit");

    let result = import(&daemon, "{},".repeat(2_000_000) + "{}").await;
    assert_refused(result, Code::ResourceExhausted, "--max-resources");
    let result = import(&daemon, format!(r#"{{"dependencies": [{}]}}"#, "0,".repeat(MANY))).await;
    assert_refused(result, Code::ResourceExhausted, "memory limit of 3072 MiB");
    for (options, limit) in [
        (
            proto::RunOptions { plan: "0,".repeat(MANY).into(), ..Default::default() },
            "memory limit",
        ),
        (
            proto::RunOptions {
                conflict_patterns: vec![r"\w{99}".into(); 5000],
                ..Default::default()
            },
            "1000 patterns",
        ),
    ] {
        let open = Open { options: Some(options), ..daemon.stack("opened").open };
        let result = RawRun::open(&daemon.connect().await, open).await;
        assert_refused(result, Code::ResourceExhausted, limit);
    }

    stall.release();
    unharmed.finish().await.unwrap().changed(["create slow", "create next"]);
    assert!(memory(&daemon, "VmHWM") < 600);
}

#[tokio::test]
async fn a_request_of_too_many_messages_is_refused() {
    let daemon = Daemon::shared();
    let idle = (0..1_100_000).map(|_| Kind::Idle(proto::Idle::default()));
    let result = run(daemon, &daemon.stack("chatty"), idle.collect()).await;
    assert_refused(result, Code::ResourceExhausted, "send smaller batches");
}

#[tokio::test]
async fn large_messages_that_wait_for_something_count_against_the_stack() {
    let daemon = capped(&["--max-stack-bytes", "8000000"]);
    let run = open(&daemon, &daemon.stack("queued").open).await;
    for number in 0..10 {
        let mut waiting =
            registration(VALUE, &format!("r{number}"), "value", text("x".repeat(1 << 20)));
        waiting.options.get_or_insert_default().depends_on.push(format!("{VALUE}::later"));
        run.send([Kind::Register(waiting.into())]);
    }
    assert_refused(run.finish().await, Code::ResourceExhausted, "--max-stack-bytes");
}

#[tokio::test]
async fn a_saved_plan_may_be_larger_than_a_request() {
    let daemon = capped(&["--max-resource-bytes", "100000"]);
    let program = |stack: &Stack| {
        // A plan spells out the path of each item.
        let value = serde_json::json!({"k".repeat(1000): vec![1; 1000]});
        for number in 0..5 {
            stack.resource(VALUE, &format!("r{number}"), inputs! { value: value.clone() });
        }
        Ok(())
    };
    let stack = daemon.stack("planned");
    let plan = stack
        .with_options(|it| it.save_plan = true)
        .preview(program)
        .await
        .succeeded()
        .plan
        .clone();
    assert!(plan.len() > 5_000_000);
    let report = stack.with_options(|it| it.plan = plan).up(program).await;
    assert_eq!(report.succeeded().changes().len(), 5);
}
