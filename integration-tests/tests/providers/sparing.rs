//! A replacement, a clash or a repair takes down no more than it must.

use std::fs;

use resmon_integration_tests::{Daemon, Home, Missing, Postgres, need, provider, tools_dir};
use resmon_sdk::proto::open::Operation;
use resmon_sdk::proto::{Mode, Up};
use resmon_sdk::{Options, Stack, inputs};
use serde_json::json;

use crate::deleting_on_conflict;
use crate::postgresql::set_up;
use crate::project::Project;

#[tokio::test]
async fn a_database_that_must_not_be_deleted_first_survives_a_clash_with_itself() {
    let (server, stack) = need!(set_up("spare-veto"));
    let program = |encoding: &'static str| {
        move |stack: &Stack| {
            let careful = stack.with(Options::new().delete_before_replace(false));
            careful.resource("postgresql_database", "db", inputs! { name: "precious", encoding });
            Ok(())
        }
    };
    stack.up(program("UTF8")).await.changed(["create db"]);
    let made = server.database_oid("precious");
    deleting_on_conflict(&stack).up(program("LATIN1")).await.failed_with("already exists");
    assert_eq!(server.database_oid("precious"), made);
}

#[tokio::test]
async fn a_longer_password_leaves_a_schema_that_reads_its_unchanged_input() {
    need!(provider("random"));
    let (server, stack) = need!(set_up("spare-schema"));
    server.create_database("diary");
    let program = |length: u32| {
        move |stack: &Stack| {
            let inputs = inputs! { length, keepers: { home: "diary" } };
            let database = stack.resource("random_password", "key", inputs).get("keepers.home");
            let inputs = inputs! { name: "days", database, drop_cascade: true };
            stack.resource("postgresql_schema", "schema", inputs);
            Ok(())
        }
    };
    stack.up(program(12)).await.succeeded();
    server.query_in("diary", "create table days.notes as select 'kept'");
    stack.up(program(30)).await.changed(["delete_replaced key", "replace key"]);
    assert_eq!(server.query_in("diary", "table days.notes"), "kept");
}

/// It declares the schema only once it has the new password's outputs.
const PULUMI_PROGRAM: &str = r#"
import pulumi

inputs = {"length": pulumi.Config().require_int("length"), "keepers": {"home": "journal"}}
key = pulumi.CustomResource("tf-random:index:random_password", "key", inputs)
inputs = {"name": "days", "database": key.keepers["home"], "drop_cascade": True}
pulumi.CustomResource("tf-postgresql:index:postgresql_schema", "schema", inputs)
"#;

fn pulumi_project(program: &str) -> Result<Project, Missing> {
    let virtualenv = tools_dir().join("python");
    if !virtualenv.join("bin/python").exists() {
        return Err(Missing("Pulumi's Python SDK".into()));
    }
    let (home, options) = (Home::new(), json!({"virtualenv": virtualenv}));
    let manifest = json!({"name": "shop", "runtime": {"name": "python", "options": options}});
    home.write("Pulumi.yaml", manifest.to_string());
    home.write("__main__.py", program);
    Ok(Project(home))
}

#[test]
fn a_longer_password_leaves_the_schema_of_a_pulumi_program() {
    let server = need!(provider("random").and(provider("postgresql")).and(Postgres::shared()));
    let project = need!(pulumi_project(PULUMI_PROGRAM));
    for (name, value) in crate::project::settings(server).as_object().unwrap() {
        project.set(&format!("tf-postgresql:{name}"), value.to_string().trim_matches('"'));
    }
    server.create_database("journal");
    project.resmon("up --yes --skip-preview -c length=12").succeeded();
    server.query_in("journal", "create table days.notes as select 'kept'");
    project.resmon("up --yes -c length=30").succeeded().printed("1 replaced");
    assert_eq!(server.query_in("journal", "table days.notes"), "kept");
}

#[tokio::test]
async fn a_collation_that_reads_back_respelled_is_not_repaired_by_replacement() {
    let (server, stack) = need!(set_up("spare-collation"));
    let program = |name: &'static str, lc_collate: &'static str| {
        move |stack: &Stack| {
            stack.resource("postgresql_database", name, inputs! { name, lc_collate });
            Ok(())
        }
    };
    stack.up(program("plain", "C")).await.changed(["create plain"]);
    let up = Operation::Up(Up {});
    let swapped = stack.execute(up, Mode::PreviewThenApply, program("respelled", "POSIX")).await;
    swapped.changed_in_order(["create respelled", "delete plain"]);
    assert_eq!(server.query("select datcollate from pg_database where datname = 'respelled'"), "C");
}

/// A newer file with this content takes an older one's path, and is then dropped.
async fn assert_the_older_file_is_left(newer: &'static str, skip_refresh: bool) {
    let stack = Daemon::shared().stack(&format!("spare-file-{newer}-{skip_refresh}"));
    let stack = stack.with_options(|options| options.skip_refresh = skip_refresh);
    let path = stack.folder().join("shared");
    let files = |count: usize| {
        let filename = path.display().to_string();
        move |stack: &Stack| {
            for (name, content) in [("older", "old"), ("newer", newer)].into_iter().take(count) {
                stack.resource("local_file", name, inputs! { filename: &filename, content });
            }
            Ok(())
        }
    };
    stack.up(files(1)).await.succeeded();
    stack.up(files(2)).await.succeeded();
    assert_eq!(fs::read_to_string(&path).unwrap(), newer);
    let dropped = stack.up(files(1)).await;
    dropped.succeeded();
    assert_eq!(fs::read_to_string(&path).ok().as_deref(), Some("old"), "{dropped:?}");
}

#[tokio::test]
async fn a_file_outlives_a_newer_copy_at_its_path() {
    need!(provider("local"));
    assert_the_older_file_is_left("old", false).await;
    assert_the_older_file_is_left("old", true).await;
}

#[tokio::test]
async fn a_file_outlives_a_newer_one_that_overwrote_it() {
    need!(provider("local"));
    assert_the_older_file_is_left("new", false).await;
}

#[tokio::test]
async fn a_file_outlives_a_newer_one_that_overwrote_it_with_no_refresh() {
    need!(provider("local"));
    assert_the_older_file_is_left("new", true).await;
}
