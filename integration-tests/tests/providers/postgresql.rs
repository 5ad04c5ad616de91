use resmon_integration_tests::{Daemon, Missing, Postgres, TestStack, need, provider};
use resmon_sdk::proto::{ConfigValue, PendDeleteRequest};
use resmon_sdk::{Inputs, Options, Output, Program, Stack, inputs};
use serde_json::json;

use crate::{deleting_first, deleting_on_conflict};

pub fn set_up(project: &str) -> Result<(&'static Postgres, TestStack), Missing> {
    provider("postgresql")?;
    let server = Postgres::shared()?;
    Ok((server, server.configure(Daemon::shared().stack(project))))
}

fn role_column(server: &Postgres, role: &str, column: &str) -> String {
    server.query(&format!("select {column} from pg_roles where rolname = '{role}'"))
}

fn shop(connection_limit: i32, encoding: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let inputs = inputs! { name: "shopkeeper", login: true, connection_limit };
        let owner = stack.resource("postgresql_role", "role", inputs).get("name");
        stack.resource("postgresql_database", "db", inputs! { name: "shop", owner, encoding });
        Ok(())
    }
}

#[tokio::test]
async fn a_role_and_a_database_go_through_their_whole_life() {
    let (server, stack) = need!(set_up("pg-life"));
    let database = || {
        server.query(
            "select datdba::regrole, pg_encoding_to_char(encoding) from pg_database where datname = 'shop'",
        )
    };
    stack.preview(shop(5, "UTF8")).await.changed(["create role", "create db"]);
    assert_eq!(role_column(server, "shopkeeper", "oid"), "");

    stack.up(shop(5, "UTF8")).await.changed_in_order(["create role", "create db"]);
    assert_eq!(database(), "shopkeeper|UTF8");
    stack.assert_settled(shop(5, "UTF8")).await;

    stack.up(shop(7, "UTF8")).await.changed(["update role"]);
    assert_eq!(role_column(server, "shopkeeper", "rolconnlimit"), "7");

    server.query("alter role shopkeeper connection limit 99");
    stack.refresh().await.changed(["refresh role"]);
    stack.up(shop(7, "UTF8")).await.changed(["update role"]);
    assert_eq!(role_column(server, "shopkeeper", "rolconnlimit"), "7");

    stack.up(shop(7, "LATIN1")).await.changed_in_order(["delete_replaced db", "replace db"]);
    assert_eq!(database(), "shopkeeper|LATIN1");

    stack.destroy().await.changed_in_order(["delete db", "delete role"]);
    assert_eq!(database() + &role_column(server, "shopkeeper", "oid"), "");
}

#[tokio::test]
async fn a_provider_takes_its_settings_from_other_resources() {
    need!(provider("random"));
    let (server, stack) = need!(set_up("pg-settings"));
    let port = server.port;
    let program = move |stack: &Stack| {
        let name = stack.resource("random_pet", "name", inputs! { separator: "_" }).id();
        let password = stack.resource("random_password", "password", inputs! { length: 20 });
        let password = password.get("result");
        let inputs = inputs! { name, password: &password, login: true, superuser: true };
        let username = stack.resource("postgresql_role", "admin", inputs).get("name");
        stack.export("admin", &username);
        let settings = inputs! { host: "127.0.0.1", port, username, password, sslmode: "disable" };
        let as_admin = Options::new().provider(stack.provider("tf-postgresql", "admin", settings));
        stack.with(as_admin).resource("postgresql_database", "db", inputs! { name: "tenant" });
        Ok(())
    };
    let everything = ["create name", "create password", "create admin", "create db"];
    stack.preview(program).await.changed(everything);
    let admin: String = stack.up(program).await.changed(everything).output("admin");
    // A database belongs to whoever was connected when it was made.
    let owner = "select datdba::regrole from pg_database where datname = 'tenant'";
    assert_eq!(server.query(owner), admin);
    stack.assert_settled(program).await;

    stack.destroy().await.succeeded().ordered("delete db", "delete admin");
    assert_eq!(server.query(owner) + &role_column(server, &admin, "oid"), "");
}

/// A role that has its project's name in PostgreSQL, whatever its logical name.
fn role(logical_name: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        stack.resource("postgresql_role", logical_name, inputs! { name: stack.project() });
        Ok(())
    }
}

/// Creates the role as `old`, shows that a plain run cannot make it `new` and harms nothing, and
/// returns a function that says whether it has been made anew since.
async fn collide(server: &'static Postgres, stack: &TestStack) -> impl Fn() -> bool + use<> {
    let name = stack.name().unwrap().project;
    stack.up(role("old")).await.changed(["create old"]);
    let first = role_column(server, &name, "oid");
    stack.up(role("new")).await.failed_with("already exists").failed_with("--delete-before-create");
    assert_eq!(role_column(server, &name, "oid"), first);
    move || {
        let now = role_column(server, &name, "oid");
        assert_ne!(now, "", "the role is gone");
        now != first
    }
}

const SWAP: [&str; 2] = ["delete old", "create new"];

#[tokio::test]
async fn a_renamed_role_needs_one_run_with_delete_before_create() {
    let (server, stack) = need!(set_up("role-flag"));
    let is_new = collide(server, &stack).await;
    let preview = deleting_first(&stack).preview(role("new")).await;
    assert!(preview.changed_in_order(SWAP).step("delete old").early && !is_new());
    deleting_first(&stack).up(role("new")).await.changed_in_order(SWAP);
    assert!(is_new());
    stack.assert_settled(role("new")).await;
}

#[tokio::test]
async fn a_renamed_role_needs_one_run_when_deleting_on_conflict() {
    let (server, stack) = need!(set_up("role-conflict"));
    let is_new = collide(server, &stack).await;
    deleting_on_conflict(&stack).up(role("new")).await.changed_in_order(SWAP);
    assert!(is_new());
}

#[tokio::test]
async fn a_renamed_role_needs_one_run_after_a_durable_marker() {
    let (server, stack) = need!(set_up("role-marker"));
    let is_new = collide(server, &stack).await;
    let marker =
        PendDeleteRequest { stack: stack.name(), resource: "old".into(), ..Default::default() };
    stack.client().await.pend_delete(marker).await.unwrap();
    assert!(!is_new());
    stack.up(role("new")).await.changed_in_order(SWAP);
    assert!(is_new());
    assert_eq!(stack.pending().await, []);
}

#[tokio::test]
async fn a_renamed_role_needs_one_run_with_a_marker_in_the_stream() {
    let (server, stack) = need!(set_up("role-stream"));
    let is_new = collide(server, &stack).await;
    let program = |stack: &Stack| {
        stack.delete_first("old");
        role("new")(stack)
    };
    stack.up(program).await.changed_in_order(SWAP);
    assert!(is_new());
    stack.up(program).await.unchanged();
}

#[tokio::test]
async fn a_detected_rename_leaves_the_role_alone() {
    let (server, stack) = need!(set_up("role-move"));
    let is_new = collide(server, &stack).await;
    let detecting = stack.with_options(|options| options.detect_renames = true);
    detecting.up(role("new")).await.changed(["move new"]);
    assert!(!is_new());
    stack.assert_settled(role("new")).await;
}

fn grant(logical_name: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let role = stack.resource("postgresql_role", "role", inputs! { name: "analyst" });
        let inputs = inputs! {
            role: role.get("name"),
            database: "sales",
            schema: "public",
            object_type: "table",
            privileges: ["SELECT"],
        };
        stack.resource("postgresql_grant", logical_name, inputs);
        Ok(())
    }
}

#[tokio::test]
async fn a_renamed_grant_keeps_its_privilege_with_no_flag() {
    let (server, stack) = need!(set_up("grant"));
    server.create_database("sales");
    server.query_in("sales", "create table orders (id int)");
    let may_read =
        || server.query_in("sales", "select has_table_privilege('analyst', 'orders', 'select')");
    stack.up(grant("old")).await.changed(["create role", "create old"]);
    assert_eq!(may_read(), "t");

    stack.up(grant("new")).await.changed_in_order(["create new", "forget old"]);
    assert_eq!(may_read(), "t");
    stack.assert_settled(grant("new")).await;

    // A delete does revoke it, which is what the rename was spared.
    let no_grant = |stack: &Stack| {
        stack.resource("postgresql_role", "role", inputs! { name: "analyst" });
        Ok(())
    };
    stack.up(no_grant).await.changed(["delete new"]);
    assert_eq!(may_read(), "f");
}

#[tokio::test]
async fn a_grant_and_a_schema_that_an_early_delete_took_along_are_put_back() {
    let (server, stack) = need!(set_up("survivors"));
    let program = |version: u8| {
        move |stack: &Stack| {
            let named = |kind: &str, name: &str| {
                let (kind, logical) = (format!("postgresql_{kind}"), format!("{kind}{version}"));
                stack.resource(&kind, &logical, inputs! { name }).get("name")
            };
            let (role, database) = (named("role", "clerk"), named("database", "ledger"));
            let on_postgres = inputs! {
                role, database: "postgres", object_type: "database", privileges: ["CREATE"],
            };
            stack.resource("postgresql_grant", "grant", on_postgres);
            stack.resource("postgresql_schema", "schema", inputs! { name: "books", database });
            Ok(())
        }
    };
    stack.up(program(1)).await.succeeded();
    deleting_first(&stack).up(program(2)).await.succeeded().ordered("delete role1", "update grant");
    assert_eq!(server.query("select has_database_privilege('clerk', 'postgres', 'CREATE')"), "t");
    let schemas = "select count(*) from pg_namespace where nspname = 'books'";
    assert_eq!(server.query_in("ledger", schemas), "1");
    stack.assert_settled(program(2)).await;
}

#[tokio::test]
async fn a_schema_keeps_its_tables_when_it_moves_to_a_provider_with_the_same_settings() {
    let (server, stack) = need!(set_up("spelling"));
    server.create_database("archive");
    let schema = || inputs! { name: "letters", database: "archive", drop_cascade: true };
    let by_default = move |stack: &Stack| {
        stack.resource("postgresql_schema", "old", schema());
        Ok(())
    };
    stack.up(by_default).await.succeeded();
    server.query_in("archive", "create table letters.sent (id int)");

    let setting = |(key, value): (&String, &ConfigValue)| {
        let key = key.strip_prefix("tf-postgresql:")?.to_owned();
        let typed = serde_json::from_str(&value.text).unwrap_or_else(|_| json!(value.text));
        Some((key, Output::from(typed)))
    };
    let settings: Inputs = stack.open.config.iter().filter_map(setting).collect();
    let explicit = move |stack: &Stack| {
        let provider = stack.provider("tf-postgresql", "explicit", settings.clone());
        stack.with(Options::new().provider(provider)).resource(
            "postgresql_schema",
            "new",
            schema(),
        );
        Ok(())
    };
    stack.up(explicit).await.changed_in_order(["create new", "forget old"]);
    assert_eq!(server.query_in("archive", "select count(*) from letters.sent"), "0");
}
