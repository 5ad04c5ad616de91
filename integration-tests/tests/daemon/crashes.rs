//! The daemon is killed at each of its named crash points, each time that a run passes it.

use std::fs;
use std::sync::Arc;

use resmon_integration_tests::{Daemon, Home, Postgres, RawRun, Report, Seaweed, TestStack, need};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{CheckStackRequest, Severity};
use tokio::task::JoinSet;

use crate::support::*;

const POINTS: [&str; 5] =
    ["before-commit", "after-commit", "before-call", "after-call", "before-history"];

fn before(stack: &TestStack) -> Vec<Kind> {
    vec![thing(stack, "changed", "old"), thing(stack, "dropped", "old")]
}

fn after(stack: &TestStack) -> Vec<Kind> {
    vec![thing(stack, "changed", "new"), thing(stack, "added", "new")]
}

/// What the client was told, and whether the daemon lived to the end.
async fn doomed_run(daemon: &Daemon, stack: &TestStack) -> (Report, bool) {
    let mut run: RawRun = open(daemon, &stack.open).await;
    run.send(after(stack));
    run.end();
    while let Ok(Some(_)) = run.next().await {}
    let survived = run.report.summary.counts.is_some();
    (run.report, survived)
}

/// `survivor` is a second daemon on the same store.
async fn recover(survivor: &Daemon, stack: &TestStack, acknowledged: &[String], case: &str) {
    let mut client = stack.client().await;
    let checked = client.check_stack(CheckStackRequest { stack: stack.name() }).await.unwrap();
    assert_eq!(checked.get_ref().problems, [""; 0], "{case}");
    let log = || fs::read_to_string(stack.folder().join("log")).unwrap();
    let was_unrecorded =
        log().contains("create added") && !names(stack).await.contains(&"added".into());
    let doubts = stack.pending().await;
    assert!(!was_unrecorded || doubts.iter().any(|it| it.urn.ends_with("::added")), "{case}");

    let rerun = run(survivor, stack, after(stack)).await.unwrap();
    rerun.succeeded();
    assert!(!was_unrecorded || !rerun.messages(Severity::Warning).is_empty(), "{case}: {rerun:?}");
    for change in acknowledged {
        assert_eq!(log().lines().filter(|line| line == change).count(), 1, "{case}: {change}");
    }
    let content = |name| fs::read_to_string(stack.folder().join(name)).ok();
    let new = || Some("new\n".to_owned());
    assert_eq!(["added", "changed", "dropped"].map(content), [new(), new(), None], "{case}");
    assert_eq!(names(stack).await, ["added", "changed"], "{case}");
    assert_eq!(stack.pending().await, [], "{case}");
}

async fn kill_at_each_pass_of(point: &str, store: String, survivor: Arc<Daemon>) {
    for count in 1.. {
        let case = format!("{point}:{count}");
        let mut stack = survivor.stack(&case.replace(':', "-"));
        stack.open.lock_timeout_seconds = 200.0;
        run(&survivor, &stack, before(&stack)).await.unwrap().succeeded();
        let doomed = on_store(&store, |command| _ = command.env("RESMON_CRASH_AT", &case));
        let (told, survived) = doomed_run(&doomed, &stack).await;
        if survived {
            assert!(count > 1, "{point} was never passed. Crash points need a debug build");
            break;
        }
        recover(&survivor, &stack, &told.changes(), &case).await;
    }
}

/// `doomed` and `lasting` are the same store.
async fn kill_at_every_point(doomed: &str, lasting: &str) {
    let survivor = Arc::new(on_store(lasting, |_| {}));
    let sweeps = POINTS.map(|point| kill_at_each_pass_of(point, doomed.into(), survivor.clone()));
    JoinSet::from_iter(sweeps).join_all().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_result_is_lost_on_sqlite() {
    let home = Home::new();
    let store = home.work().join("state").display().to_string();
    kill_at_every_point(&store, &store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_result_is_lost_on_postgresql() {
    let store = need!(Postgres::shared()).create_database("crashes");
    kill_at_every_point(&with_lease(&store, 3), &store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_acknowledged_result_is_lost_in_a_bucket() {
    let server = need!(Seaweed::shared());
    let store = server.new_prefix().url_at(server.port);
    kill_at_every_point(&with_lease(&store, 1), &store).await;
}
