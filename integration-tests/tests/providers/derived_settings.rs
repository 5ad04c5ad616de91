//! Providers whose settings come from the stack's own resources.

use resmon_integration_tests::{Postgres, need, provider};
use resmon_sdk::proto::ProviderChange;
use resmon_sdk::{Options, Output, Program, Stack, inputs};

use crate::postgresql;

fn through(stack: &Stack, host: Output, port: u16, username: Output, database: Output) -> Options {
    let settings = inputs! { host, port, username, database, sslmode: "disable" };
    Options::new().provider(stack.provider("tf-postgresql", "derived", settings))
}

/// The host is computed along with the password, as when both are in one connection object.
fn behind_a_password(server: &Postgres, kind: &'static str, length: u8) -> impl Program + Clone {
    let port = server.port;
    move |stack: &Stack| {
        let result = stack.resource(kind, "password", inputs! { length }).get("result");
        let host = stack.apply(result, |_, _: String| Ok("127.0.0.1"));
        let options = through(stack, host, port, "postgres".into(), "postgres".into());
        stack.with(options).resource("postgresql_database", "db", inputs! { name: kind });
        Ok(())
    }
}

#[tokio::test]
async fn a_new_password_beside_the_address_drops_no_database() {
    need!(provider("random"));
    for kind in ["random_password", "random_string"] {
        let (server, stack) = need!(postgresql::set_up(&kind.replace('_', "-")));
        stack.up(behind_a_password(server, kind, 16)).await.succeeded();
        let made = server.database_oid(kind);
        let rotated = stack.up(behind_a_password(server, kind, 20)).await;
        rotated.changed(["replace password", "delete_replaced password"]);
        assert_eq!(server.database_oid(kind), made);
    }
}

#[tokio::test]
async fn a_preview_gets_past_a_login_that_the_apply_has_yet_to_make() {
    let (server, stack) = need!(postgresql::set_up("derived-login"));
    let program = |name: &'static str| {
        move |stack: &Stack| {
            let role = inputs! { name, login: true, superuser: true };
            let login = stack.resource("postgresql_role", "login", role).get("name");
            let options = through(stack, "127.0.0.1".into(), server.port, login, "postgres".into());
            let schema = inputs! { name: "shifts", owner: "postgres" };
            stack.with(options).resource("postgresql_schema", "schema", schema);
            Ok(())
        }
    };
    stack.up(program("day_shift")).await.succeeded();
    stack.preview(program("night_shift")).await.changed(["update login"]);
    stack.up(program("night_shift")).await.changed(["update login"]);
}

#[tokio::test]
async fn a_renamed_database_is_not_taken_for_the_wrong_account() {
    let (server, stack) = need!(postgresql::set_up("derived-database"));
    let program = |name: &'static str| {
        move |stack: &Stack| {
            let database = stack.resource("postgresql_database", "db", inputs! { name });
            let host = "127.0.0.1".into();
            let options =
                through(stack, host, server.port, "postgres".into(), database.get("name"));
            for name in ["a", "b", "c"] {
                stack.with(options.clone()).resource("postgresql_schema", name, inputs! { name });
            }
            Ok(())
        }
    };
    stack.up(program("maiden")).await.succeeded();
    // The provider keeps connections open, and those would block the rename.
    server.query("select pg_terminate_backend(pid) from pg_stat_activity where datname = 'maiden'");
    let made = server.database_oid("maiden");
    let vouched = stack.with_options(|it| it.set_provider_change(ProviderChange::SamePlace));
    vouched.up(program("married")).await.succeeded();
    assert_eq!(server.database_oid("married"), made);
    stack.up(program("married")).await.unchanged();
}
