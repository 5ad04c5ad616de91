//! Runs that are stopped with a create under way.

use resmon_integration_tests::{Daemon, Report, TestStack, eventually, patiently};
use resmon_sdk::proto::{self, Outcome, PendingReason, Severity};
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::*;

async fn reasons(stack: &TestStack) -> Vec<PendingReason> {
    stack.pending().await.iter().map(proto::PendingEntry::reason).collect()
}

async fn watch(stack: &TestStack, run_id: &str) -> impl Future<Output = Report> + use<> {
    let request = proto::WatchRequest { stack: stack.name(), run_id: run_id.into() };
    let mut stream = stack.client().await.watch(request).await.unwrap().into_inner();
    async move {
        let mut report = Report::default();
        while let Some(response) = patiently("events", stream.message()).await.unwrap() {
            response.events.into_iter().for_each(|event| report.record(event));
        }
        report
    }
}

async fn cancel(stack: &TestStack, interrupt_providers: bool) -> Result<(), tonic::Status> {
    let request = proto::CancelRequest { stack: stack.name(), interrupt_providers };
    stack.client().await.cancel(request).await.map(drop)
}

#[tokio::test]
async fn a_client_that_dies_in_mid_create_leaves_nothing_in_doubt() {
    let daemon = Daemon::start();
    let stack = daemon.stack("orphan");
    let stall = Stall::new(&stack);
    drop(stall.begin(&daemon, &stack).await);
    eventually("the daemon notices", async || daemon.service.stderr().contains("went away")).await;
    stall.release();
    assert_eq!(last_outcome(&stack).await, Outcome::Cancelled);
    assert_eq!((names(&stack).await, reasons(&stack).await), (vec!["slow".into()], vec![]));
}

#[tokio::test]
async fn a_daemon_that_dies_in_mid_create_names_the_doubt_and_a_rerun_settles_it() {
    let mut daemon = Daemon::start();
    let stack = daemon.stack("crash");
    let stall = Stall::new(&stack);
    let _run = stall.begin(&daemon, &stack).await;
    daemon.restart();
    eventually("the command dies with its daemon", async || !stall.is_running()).await;
    assert_eq!(reasons(&stack).await, [PendingReason::CreateInDoubt]);
    assert_eq!(history(&stack).await[0].ended_ms, 0);

    stall.release();
    let rerun = run(&daemon, &stack, stall.program()).await.unwrap();
    rerun.changed(["create slow", "create next"]);
    assert!(!rerun.messages(Severity::Warning).is_empty(), "{rerun:?}");
    assert_eq!(reasons(&stack).await, []);
}

#[tokio::test]
async fn a_cancelled_run_records_what_is_in_flight_and_its_watchers_see_it() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("watched");
    let stall = Stall::new(&stack);
    let run = stall.begin(daemon, &stack).await;
    let id = history(&stack).await[0].id.clone();
    let listed = stack.client().await.list_runs(proto::ListRunsRequest {}).await.unwrap();
    assert!(listed.get_ref().runs.iter().any(|run| run.id == id && run.operation == "up"));
    let live = watch(&stack, "").await;
    cancel(&stack, false).await.unwrap();
    stall.release();

    let (own, live) = (run.finish().await.unwrap(), live.await);
    for report in [own, live, watch(&stack, &id).await.await] {
        assert_eq!(report.summary.outcome(), Outcome::Cancelled, "{report:?}");
        assert_eq!(report.changes(), ["create slow"]);
        assert_eq!(report.step("create slow").status(), proto::StepStatus::Started);
    }
    assert_refused(cancel(&stack, false).await, Code::NotFound, "no run in progress");
}

#[tokio::test]
async fn an_interrupt_ends_a_call_that_would_never_return() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("interrupted");
    let stall = Stall::new(&stack);
    let run = stall.begin(daemon, &stack).await;
    cancel(&stack, true).await.unwrap();
    assert_ne!(run.finish().await.unwrap().summary.outcome(), Outcome::Succeeded);
    eventually("the command ends", async || !stall.is_running()).await;
    assert_eq!(reasons(&stack).await, [PendingReason::CreateInDoubt]);
}

#[tokio::test]
async fn a_create_past_its_deadline_is_left_in_doubt() {
    let daemon = Daemon::shared();
    let policy = proto::ProviderPolicy {
        scope: COMMAND.into(),
        deadline_seconds: 2.0,
        ..Default::default()
    };
    let stack = daemon.stack("late").with_options(|options| options.policies.push(policy));
    let report = run(daemon, &stack, Stall::new(&stack).program()).await.unwrap();
    report.failed_with("deadline of 2s");
    assert_eq!(reasons(&stack).await, [PendingReason::CreateInDoubt]);
}

#[tokio::test]
async fn sigterm_turns_new_runs_away_and_waits_for_what_is_in_flight() {
    let mut daemon = Daemon::start();
    let stack = daemon.stack("drained");
    let stall = Stall::new(&stack);
    let draining = stall.begin(&daemon, &stack).await;
    daemon.service.terminate();
    let mut health = HealthClient::new(daemon.connect().await.channel());
    eventually("the daemon says that it is not serving", async || {
        let reply = health.check(HealthCheckRequest::default()).await.unwrap();
        reply.get_ref().status() == ServingStatus::NotServing
    })
    .await;
    let refused = run(&daemon, &daemon.stack("other"), vec![]).await;
    assert_refused(refused, Code::Unavailable, "shutting down");

    stall.release();
    assert_eq!(draining.finish().await.unwrap().changes(), ["create slow"]);
    daemon.service.wait().succeeded();
    assert!(!daemon.home.path().join("resmon.sock").exists());
}

#[tokio::test]
async fn a_second_signal_interrupts_providers() {
    let mut daemon = Daemon::start();
    let stack = daemon.stack("hurried");
    let stall = Stall::new(&stack);
    let run = stall.begin(&daemon, &stack).await;
    daemon.service.terminate();
    daemon.service.interrupt();
    assert_eq!(run.finish().await.unwrap().changes(), [""; 0]);
    daemon.service.wait().succeeded();
    eventually("the command ends", async || !stall.is_running()).await;
}
