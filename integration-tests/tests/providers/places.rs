//! New provider settings are stored only once they are known to reach the same objects.

use resmon_integration_tests::{Daemon, Missing, Postgres, need, provider};
use resmon_sdk::proto::ProviderChange;
use resmon_sdk::{Options, Output, Program, Stack, inputs};

use crate::project::{Project, database, settings};
use crate::{aws, kubernetes};

pub fn two_servers() -> Result<(&'static Postgres, &'static Postgres), Missing> {
    provider("postgresql")?;
    Ok((Postgres::shared()?, Postgres::second()?))
}

#[test]
fn another_port_stops_the_run_and_touches_no_namesake() {
    let (ours, theirs) = need!(two_servers());
    let project = Project::on(ours);
    project.declare(&[database("payroll")]);
    project.resmon("up --yes").succeeded();
    theirs.create_database("payroll");
    let both = || [ours, theirs].map(|server| server.database_oid("payroll"));
    let before = both();

    let once = format!("up --yes -c tf-postgresql:port={}", theirs.port);
    project.resmon(&once).failed_with("`port`").printed("payroll").printed("--provider-change");
    project.set("tf-postgresql:port", theirs.port);
    project.resmon("preview").failed_with("`port`");
    project.declare(&[database("wages")]);
    project.resmon("up --yes --skip-preview").failed_with("`port`").printed("payroll");
    assert_eq!(both(), before);
    assert_eq!(ours.database_oid("wages") + &theirs.database_oid("wages"), "");

    // Whatever the config says now, the object is where it was made.
    project.resmon("destroy --yes").succeeded();
    assert_eq!(both(), ["", &before[1]]);
}

#[test]
fn the_last_resource_is_dropped_where_it_was_made() {
    let (ours, theirs) = need!(two_servers());
    let project = Project::on(ours);
    project.declare(&[database("last")]);
    project.resmon("up --yes").succeeded();
    theirs.create_database("last");
    project.set("tf-postgresql:port", theirs.port);
    project.declare(&[]);
    project.resmon("up --yes").succeeded();
    assert_eq!(ours.database_oid("last"), "");
    assert_ne!(theirs.database_oid("last"), "");
}

fn database_at(stack: &Stack, provider: &str, port: Output, name: &str) {
    let settings = inputs! { host: "127.0.0.1", port, username: "postgres", sslmode: "disable" };
    let options = Options::new().provider(stack.provider("tf-postgresql", provider, settings));
    stack.with(options).resource("postgresql_database", "db", inputs! { name });
}

#[tokio::test]
async fn a_provider_for_another_server_stops_the_run_unless_it_is_a_move() {
    let (here, there) = need!(two_servers());
    let program = |provider: &'static str, port: u16| {
        move |stack: &Stack| {
            database_at(stack, provider, port.into(), "emigrant");
            Ok(())
        }
    };
    let found = || [here, there].map(|server| !server.database_oid("emigrant").is_empty());
    let stack = Daemon::shared().stack("place-second");
    stack.up(program("here", here.port)).await.changed(["create db"]);
    stack.up(program("there", there.port)).await.failed_with("`port`").failed_with("db");
    assert_eq!(found(), [true, false]);

    let moving = stack.with_options(|options| options.set_provider_change(ProviderChange::Move));
    let moved = moving.up(program("there", there.port)).await;
    moved.changed_in_order(["replace db", "delete_replaced db"]);
    assert_eq!(found(), [false, true]);
    stack.assert_settled(program("there", there.port)).await;
}

#[tokio::test]
async fn a_port_from_a_replaced_resource_is_a_move_unasked() {
    need!(provider("random"));
    let (here, there) = need!(two_servers());
    fn program(port: u16) -> impl Program + Clone {
        move |stack: &Stack| {
            let server = stack.resource("random_integer", "port", inputs! { min: port, max: port });
            database_at(stack, "server", server.get("result"), "follower");
            Ok(())
        }
    }
    let stack = Daemon::shared().stack("place-replaced");
    stack.up(program(here.port)).await.changed(["create port", "create db"]);
    let steps = ["replace port", "delete_replaced port", "replace db", "delete_replaced db"];
    stack.preview(program(there.port)).await.changed(steps);
    stack.up(program(there.port)).await.changed(steps);
    assert_eq!(here.database_oid("follower"), "");
    assert_ne!(there.database_oid("follower"), "");
}

#[test]
fn a_new_name_for_the_server_takes_the_users_word_and_counts_as_a_change() {
    let server = need!(provider("postgresql").and(Postgres::shared()));
    let project = Project::on(server);
    project.declare(&[database("resident")]);
    project.resmon("up --yes").succeeded();
    let made = server.database_oid("resident");

    project.set("tf-postgresql:host", "localhost");
    project
        .resmon("up --yes --provider-change=same-place --expect-no-changes")
        .failed_with("change");
    project.resmon("up --yes").failed_with("`host`");
    project.resmon("up --yes --provider-change=same-place").succeeded().printed("host");
    project.resmon("up --yes --expect-no-changes").succeeded();
    assert_eq!(server.database_oid("resident"), made);
}

#[test]
fn the_project_file_can_call_a_setting_harmless() {
    let server = need!(provider("postgresql").and(Postgres::shared()));
    let project = Project::on(server);
    project.declare(&[database("indifferent")]);
    project.resmon("up --yes").succeeded();
    let made = server.database_oid("indifferent");

    project.set("tf-postgresql:database", "template1");
    project.resmon("preview").failed_with("`database`").printed("harmless_settings");
    project.add_to_manifest("providers: {tf-postgresql: {harmless_settings: [database]}}");
    project.resmon("up --yes --expect-no-changes").succeeded();
    assert_eq!(server.database_oid("indifferent"), made);
}

#[tokio::test]
async fn ids_that_the_server_made_show_a_new_name_to_be_the_same_place() {
    let (cluster, stack) = need!(kubernetes::set_up("place-uid"));
    // Two, since one id in thousands does not look random.
    let program = |value: &'static str| {
        move |stack: &Stack| {
            kubernetes::config_map(stack, "first", "witness", value);
            kubernetes::config_map(stack, "second", "second-witness", "same");
            Ok(())
        }
    };
    stack.up(program("1")).await.succeeded();
    let before = kubernetes::stored(cluster, "witness").unwrap();
    let renamed = stack
        .with_config("tf-kubernetes:host", cluster.url.replace("127.0.0.1", "localhost"))
        .with_config("tf-kubernetes:tls_server_name", "kubernetes");
    renamed.up(program("2")).await.succeeded();
    let after = kubernetes::stored(cluster, "witness").unwrap();
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["data"]["value"], "2");
}

#[tokio::test]
async fn another_region_stops_the_run_though_a_global_object_is_found_there() {
    let (moto, stack) = need!(aws::set_up("place-region"));
    let program = |stack: &Stack| {
        aws::role(stack, "seen from everywhere");
        stack.export("vpc", aws::vpc(stack));
        Ok(())
    };
    let vpc: String = stack.up(program).await.succeeded().output("vpc");
    let elsewhere = stack.clone().with_config("tf-aws:region", "eu-west-1");
    assert_eq!(elsewhere.up(program).await.failed_with("`region`").changes(), [""; 0]);
    assert!(aws::describe(moto, "Vpc", &vpc).is_some());
    stack.up(program).await.unchanged();
}

/// `up` fails to clear the old server, and its hint must then work.
fn assert_a_dead_server_can_be_left(name: &str, up: &str) {
    let new = need!(provider("postgresql").and(Postgres::shared()));
    let (project, old) = (Project::new(), need!(Postgres::start()));
    project.use_provider(settings(&old));
    project.declare(&[database(name)]);
    project.resmon("up --yes").succeeded();
    drop(old);

    project.use_provider(settings(new));
    project.resmon(up).failed_with("--replaced");
    project.resmon("state delete server --replaced --yes").succeeded().printed(name);
    let made = new.database_oid(name);
    assert_ne!(made, "");
    project.resmon("up --yes --expect-no-changes").succeeded();
    assert_eq!(new.database_oid(name), made);
    project.resmon("destroy --yes").succeeded();
    assert_eq!(new.database_oid(name), "");
}

#[test]
fn what_a_move_left_on_a_dead_server_can_be_forgotten() {
    assert_a_dead_server_can_be_left("refugee", "up --yes --provider-change=move --skip-preview");
}

#[test]
fn a_move_from_a_dead_server_gets_past_its_preview() {
    assert_a_dead_server_can_be_left("castaway", "up --yes --provider-change=move");
}

#[test]
fn an_import_refuses_a_config_that_names_another_server() {
    let (ours, theirs) = need!(two_servers());
    let project = Project::on(ours);
    project.declare(&[database("anchor")]);
    project.resmon("up --yes").succeeded();
    ours.create_database("stray");
    let import = "import tf-postgresql:index:postgresql_database stray stray --yes";
    let elsewhere = format!("{import} -c tf-postgresql:port={}", theirs.port);
    project.resmon(&elsewhere).failed_with("`port`");
    project.resmon(import).succeeded();
}

#[tokio::test]
async fn a_namesake_with_another_uid_is_not_deleted_until_a_refresh_takes_it() {
    let (cluster, ours) = need!(kubernetes::set_up("uid-ours"));
    let (_, theirs) = need!(kubernetes::set_up("uid-theirs"));
    let program = |options: Options| {
        move |stack: &Stack| {
            let inputs = inputs! { metadata: [{ name: "usurped" }] };
            stack.with(options.clone()).resource("kubernetes_config_map_v1", "map", inputs);
            Ok(())
        }
    };
    ours.up(program(Options::new())).await.succeeded();
    theirs.up(program(Options::new().import("default/usurped"))).await.succeeded();
    theirs.destroy().await.succeeded();
    theirs.up(program(Options::new())).await.succeeded();

    ours.destroy().await.failed_with("another ARN or uid");
    assert!(kubernetes::stored(cluster, "usurped").is_some());
    ours.refresh().await.succeeded();
    ours.destroy().await.changed(["delete map"]);
}
