//! Calls on whole stacks.

use resmon_integration_tests::{Daemon, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, expression, value};
use tonic::{Code, Status};

use crate::support::*;

async fn export(stack: &TestStack) -> Vec<u8> {
    let request = proto::ExportStackRequest { stack: stack.name(), ..Default::default() };
    let mut chunks = stack.client().await.export_stack(request).await.unwrap().into_inner();
    let mut bytes = Vec::new();
    while let Some(response) = chunks.message().await.unwrap() {
        bytes.extend(response.chunk);
    }
    bytes
}

async fn import(stack: &TestStack, bytes: &[u8], force: bool) -> Result<(), Status> {
    let request = |chunk: &[u8]| proto::ImportStackRequest {
        stack: stack.name(),
        force,
        chunk: chunk.into(),
        ..Default::default()
    };
    let requests: Vec<_> = bytes.chunks(100).map(request).collect();
    stack.client().await.import_stack(tokio_stream::iter(requests)).await.map(drop)
}

async fn remove(stack: &TestStack, force: bool) -> Result<(), Status> {
    let request = proto::RemoveStackRequest { stack: stack.name(), force };
    stack.client().await.remove_stack(request).await.map(drop)
}

#[tokio::test]
async fn resources_are_forgotten_only_by_force() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("forgetful");
    let (a, b) = (value("a", text("1")), value("b", text("2")));
    run(daemon, &stack, vec![a.clone()]).await.unwrap().succeeded();
    let backup = export(&stack).await;
    run(daemon, &stack, vec![a.clone(), b]).await.unwrap().succeeded();

    assert_refused(import(&stack, &backup, false).await, Code::FailedPrecondition, "Value::b");
    assert_refused(remove(&stack, false).await, Code::FailedPrecondition, "Value::a");
    assert_eq!(names(&stack).await, ["a", "b"]);
    remove(&stack, true).await.unwrap();
    import(&stack, &backup, false).await.unwrap();
    run(daemon, &stack, vec![a]).await.unwrap().unchanged();
}

#[tokio::test]
async fn a_refused_import_makes_no_stack() {
    let stack = Daemon::shared().stack("junk");
    assert_refused(import(&stack, b"junk", false).await, Code::InvalidArgument, "stack export");
    assert_refused(remove(&stack, true).await, Code::NotFound, "does not exist");
}

#[tokio::test]
async fn a_stack_cannot_be_edited_during_a_run() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("held");
    let _run = open(daemon, &stack.open).await;
    assert_refused(remove(&stack, true).await, Code::Aborted, "in use");
}

#[tokio::test]
async fn a_secret_output_is_withheld_unless_it_is_asked_for() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("outputs");
    let outputs = [("key".into(), expression(expression::Kind::Secret(text("sesame").into())))];
    let export = Kind::Export(proto::Export { outputs: outputs.into(), source: None });
    let summary = run(daemon, &stack, vec![export]).await.unwrap().succeeded().summary.clone();
    let get = async |show_secrets| {
        let request = proto::GetOutputsRequest { stack: stack.name(), show_secrets };
        stack.client().await.get_outputs(request).await.unwrap().into_inner().outputs
    };
    let secret =
        |kind| proto::Value { kind: Some(value::Kind::Secret(proto::Value { kind }.into())) };
    assert_eq!([&summary.outputs["key"], &get(false).await["key"]], [&secret(None); 2]);
    assert_eq!(get(true).await["key"], secret(Some(value::Kind::StringValue("sesame".into()))));
}
