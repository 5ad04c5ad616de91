//! A program that does not reach its end has not said that anything was dropped.

use resmon_integration_tests::{Daemon, RawRun, TestStack, eventually};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{DeleteBeforeCreate, ListHistoryRequest, Outcome, Registration};
use resmon_sdk::{Result, Run, Stack, inputs};

use crate::VALUE;
use crate::cloud::{Cloud, address, object};

fn both(stack: &Stack) -> Result {
    object(stack, "first", inputs! {});
    object(stack, "precious", inputs! {});
    Ok(())
}

async fn deployed(project: &str) -> (Cloud, TestStack) {
    let (cloud, stack) = Cloud::with_stack(project);
    stack.up(both).await.changed(["create first", "create precious"]);
    (cloud, stack)
}

async fn assert_nothing_was_deleted(cloud: &Cloud, stack: &TestStack) {
    assert_eq!(cloud.names(), ["first", "precious"]);
    assert_eq!(stack.pending().await, []);
}

/// Waits for the run after the first to be over, and returns how it ended.
async fn second_outcome(stack: &TestStack) -> Outcome {
    let mut summary = None;
    eventually("the run has ended", async || {
        let request = ListHistoryRequest { stack: stack.name(), limit: 0 };
        let runs = stack.client().await.list_history(request).await.unwrap().into_inner().runs;
        summary = runs.into_iter().rev().nth(1).and_then(|run| run.summary);
        summary.is_some()
    })
    .await;
    summary.unwrap().outcome()
}

#[tokio::test]
async fn a_dropped_stream_deletes_nothing() {
    let (cloud, stack) = deployed("dropped").await;
    let daemon = Daemon::shared().connect().await;
    let mut run = RawRun::open(&daemon, stack.open.clone()).await.unwrap();
    let new = Registration { r#type: VALUE.into(), name: "new".into(), ..Default::default() };
    run.send([Kind::Register(Box::new(new))]);
    run.read_until(|report| report.changes() == ["create new"]).await;
    drop(run);

    assert_ne!(second_outcome(&stack).await, Outcome::Succeeded);
    assert_nothing_was_deleted(&cloud, &stack).await;
    stack.up(both).await.changed(["delete new"]);
}

#[tokio::test]
async fn a_program_cannot_end_a_run_that_was_dropped() {
    let (cloud, stack) = deployed("abandoned").await;
    let (started, mut has_started) = tokio::sync::mpsc::unbounded_channel();
    let gate = std::sync::Arc::new(std::sync::Barrier::new(2));
    let programs_gate = gate.clone();
    let program = move |_: &Stack| {
        started.send(())?;
        programs_gate.wait();
        Ok(())
    };
    let daemon = Daemon::shared().connect().await;
    tokio::select! {
        ended = Run::from(stack.open.clone()).up(&daemon, program) => panic!("{ended:?}"),
        _ = has_started.recv() => {}
    }
    gate.wait();

    assert_ne!(second_outcome(&stack).await, Outcome::Succeeded);
    assert_nothing_was_deleted(&cloud, &stack).await;
}

#[tokio::test]
async fn a_program_that_fails_or_panics_deletes_nothing() {
    let failures: [fn(&Stack) -> Result; 6] = [
        |_| Err("planted".into()),
        |_| panic!("planted"),
        |stack| {
            stack
                .apply(address(stack, "first"), |_, _: String| Result::<()>::Err("planted".into()));
            Ok(())
        },
        |stack| {
            stack.apply(address(stack, "first"), |_, _: String| -> Result { panic!("planted") });
            Ok(())
        },
        |stack| {
            stack.component("test:index:Group", "group", |_| Err("planted".into()));
            Ok(())
        },
        |stack| {
            object(stack, "precious", inputs! { NEEDS: address(stack, "first").get("planted..") });
            Ok(())
        },
    ];
    let (cloud, stack) = deployed("crashed").await;
    for mode in [DeleteBeforeCreate::Unspecified, DeleteBeforeCreate::Always] {
        let stack = stack.with_options(|options| options.set_delete_before_create(mode));
        for fail in failures {
            let program = move |stack: &Stack| {
                object(stack, "first", inputs! {});
                fail(stack)
            };
            stack.up(program).await.failed_with("planted");
            assert_nothing_was_deleted(&cloud, &stack).await;
        }
    }
}

#[tokio::test]
async fn a_launched_program_that_exits_early_deletes_nothing() {
    let (cloud, stack) = deployed("exited").await;
    let home = &Daemon::shared().home;
    for script in ["exit 0", "exit 3", "kill -s KILL $$"] {
        home.write("manifests/resmon.yaml", "name: exited\n");
        let up = ["up", "-C", "manifests", "--yes", "--skip-preview", "--", "sh", "-c", script];
        home.resmon(&up).failed_with("program");
        assert_nothing_was_deleted(&cloud, &stack).await;
    }
}
