//! Objects are read before they are planned.

use resmon_integration_tests::{Daemon, Postgres, Report, need, provider};
use resmon_sdk::{Options, Program, Stack, inputs};

use crate::postgresql;
use crate::project::{Project, role};

#[tokio::test]
async fn a_database_that_was_dropped_by_hand_is_made_again() {
    let (server, stack) = need!(postgresql::set_up("read-dropped"));
    let program = |stack: &Stack| {
        stack.resource("postgresql_database", "db", inputs! { name: "mislaid" });
        Ok(())
    };
    stack.up(program).await.changed(["create db"]);
    server.query("drop database mislaid");
    stack.preview(program).await.succeeded().step("create db");
    assert_eq!(server.database_oid("mislaid"), "");
    stack.up(program).await.changed_in_order(["refresh db", "create db"]);
    assert_ne!(server.database_oid("mislaid"), "");
}

/// Both roles are dropped by hand, and `up` must notice only the one that it was going to update.
fn assert_reads_only_what_changes(server: &Postgres, project: &Project, name: &str, up: &str) {
    let [idle, busy] = ["idle", "busy"].map(|kind| format!("{name}_{kind}"));
    project.declare(&[role(&idle, 1), role(&busy, 1)]);
    project.resmon(up).succeeded();
    server.query(&format!("drop role {idle}, {busy}"));

    project.declare(&[role(&idle, 1), role(&busy, 2)]);
    project.resmon(up).succeeded();
    assert!(server.has_role(&busy) && !server.has_role(&idle));
    project.resmon("up --yes --refresh").succeeded();
    assert!(server.has_role(&idle));
}

#[test]
fn the_flag_skips_only_objects_with_no_change() {
    let server = need!(provider("postgresql").and(Postgres::shared()));
    assert_reads_only_what_changes(
        server,
        &Project::on(server),
        "flag",
        "up --yes --refresh=false",
    );
}

#[test]
fn the_project_file_skips_only_objects_with_no_change() {
    let server = need!(provider("postgresql").and(Postgres::shared()));
    let project = Project::on(server);
    project.add_to_manifest("refresh: false");
    assert_reads_only_what_changes(server, &project, "file", "up --yes");
}

fn rotation(rotation_years: u32) -> impl Program + Clone {
    move |stack: &Stack| {
        let inputs = inputs! { rfc3339: "2001-01-01T00:00:00Z", rotation_years };
        let timer = stack.resource("time_rotating", "timer", inputs);
        let following = stack.with(Options::new().replace_with(timer));
        stack.export("key", following.resource("random_uuid", "key", inputs! {}).id());
        Ok(())
    }
}

fn key(report: Report) -> String {
    report.succeeded().output("key")
}

#[tokio::test]
async fn a_timer_renews_its_follower_only_once_it_has_run_out() {
    need!(provider("time").and(provider("random")));
    let running = Daemon::shared().stack("timer-running");
    assert_eq!(key(running.up(rotation(200)).await), key(running.up(rotation(200)).await));

    let expired = Daemon::shared().stack("timer-expired");
    assert_ne!(key(expired.up(rotation(1)).await), key(expired.up(rotation(1)).await));
}

#[tokio::test]
async fn a_timer_that_a_refresh_found_run_out_still_renews_its_follower() {
    need!(provider("time").and(provider("random")));
    let stack = Daemon::shared().stack("timer-refreshed");
    let first = key(stack.up(rotation(1)).await);
    stack.refresh().await.changed(["refresh timer"]);
    assert_ne!(key(stack.up(rotation(1)).await), first);
}
