//! A provider that finds none of its objects may be looking in the wrong place.

use std::fs;

use resmon_integration_tests::{Daemon, Postgres, TestStack, need, provider};
use resmon_sdk::{Program, Stack, inputs};

use crate::places::two_servers;
use crate::postgresql;

const GONE: &str = "finds none of its 3 objects";

fn roles(count: u32) -> impl Program + Clone {
    move |stack: &Stack| {
        for index in 0..count {
            let name = format!("{}{index}", stack.project());
            stack.resource("postgresql_role", &format!("r{index}"), inputs! { name });
        }
        Ok(())
    }
}

fn count(server: &Postgres, project: &str) -> String {
    server.query(&format!("select count(*) from pg_roles where rolname like '{project}_'"))
}

#[tokio::test]
async fn up_and_destroy_stop_until_a_refresh_accepts_the_loss() {
    let (server, stack) = need!(postgresql::set_up("wiped"));
    stack.up(roles(3)).await.succeeded();
    let ids = async || stack.entries().await.into_iter().map(|it| it.id).collect::<Vec<_>>();
    let recorded = ids().await;
    server.query("drop role wiped0, wiped1, wiped2");

    stack.up(roles(4)).await.failed_with(GONE).failed_with("resmon refresh");
    stack.destroy().await.failed_with(GONE);
    assert_eq!(count(server, "wiped"), "0");
    assert_eq!(ids().await, recorded);

    stack.refresh().await.changed(["refresh r0", "refresh r1", "refresh r2"]);
    stack.up(roles(4)).await.changed(["create r0", "create r1", "create r2", "create r3"]);
    assert_eq!(count(server, "wiped"), "4");
}

#[tokio::test]
async fn one_survivor_shows_that_the_place_is_right() {
    let (server, stack) = need!(postgresql::set_up("thinned"));
    stack.up(roles(4)).await.succeeded();
    server.query("drop role thinned0, thinned1, thinned3");
    stack.up(roles(4)).await.succeeded();
    assert_eq!(count(server, "thinned"), "4");
}

#[tokio::test]
async fn an_environment_that_leads_to_another_server_creates_nothing_there() {
    let (ours, theirs) = need!(two_servers());
    let through = |server: &Postgres| -> TestStack {
        Daemon::shared()
            .stack("strayed")
            .with_variable("PGHOST", "127.0.0.1")
            .with_variable("PGPORT", &server.port.to_string())
            .with_variable("PGUSER", "postgres")
            .with_variable("PGSSLMODE", "disable")
    };
    through(ours).up(roles(3)).await.succeeded();
    through(theirs).up(roles(4)).await.failed_with(GONE);
    let unread = through(theirs).with_options(|options| options.skip_refresh = true);
    unread.up(roles(4)).await.failed_with(GONE);
    through(theirs).destroy().await.failed_with(GONE);
    assert_eq!([count(ours, "strayed"), count(theirs, "strayed")], ["3", "0"]);
    through(ours).up(roles(3)).await.unchanged();
}

#[tokio::test]
async fn a_provider_with_no_settings_makes_everything_again() {
    need!(provider("local"));
    let stack = Daemon::shared().stack("fresh-checkout");
    let (folder, names) = (stack.folder(), ["a", "b", "c"]);
    let filenames = names.map(|name| folder.join(name).display().to_string());
    let program = move |stack: &Stack| {
        for (name, filename) in names.into_iter().zip(&filenames) {
            stack.resource("local_file", name, inputs! { filename, content: name });
        }
        Ok(())
    };
    stack.up(program.clone()).await.succeeded();
    fs::remove_dir_all(&folder).unwrap();
    stack.up(program).await.succeeded();
    assert_eq!(names.map(|name| fs::read_to_string(folder.join(name)).unwrap()), names);
}
