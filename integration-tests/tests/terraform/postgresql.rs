//! A provider on the older SDK, against a real PostgreSQL.

use resmon_integration_tests::{Missing, Postgres, need};
use resmon_model::Value;
use resmon_model::call::SideEffect;

use crate::props;
use crate::rig::{Rig, Site, at, fails_with, names, with_note};

pub async fn roles() -> Result<(Rig, &'static Postgres), Missing> {
    let server = Postgres::shared()?;
    let port = server.port.to_string();
    let settings =
        props! {"host": "127.0.0.1", "port": port, "username": "postgres", "sslmode": "disable"};
    Ok((Site::with("postgresql")?.rig("postgresql_role", settings).await, server))
}

fn column(server: &Postgres, role: &str, column: &str) -> String {
    server.query(&format!("select {column} from pg_authid where rolname = '{role}'"))
}

#[tokio::test]
async fn a_role_is_renamed_in_place_and_its_id_follows() {
    let (roles, server) = need!(roles().await);
    let role = roles.create(props! {"name": "before", "login": "true"}).await.unwrap();
    assert_eq!(column(server, "before", "rolcanlogin"), "t");
    roles.assert_settled(&role).await;

    let inputs = props! {"name": "after", "login": true};
    let diff = roles.diff(&role, inputs.clone()).await.unwrap();
    assert_eq!((names(&diff.changed), diff.replace), (vec!["name".into()], vec![]));
    let role = roles.update(&role, inputs).await.unwrap();
    assert_eq!(role.id.as_deref(), Some("after"));

    roles.delete(&role).await.unwrap();
    assert_eq!(column(server, "after", "1"), "");
}

#[tokio::test]
async fn drift_is_found_by_a_read_and_undone_by_an_update() {
    let (roles, server) = need!(roles().await);
    let inputs = props! {"name": "drifter", "connection_limit": 3};
    let role = roles.create(inputs.clone()).await.unwrap();
    server.query("alter role drifter connection limit 9");
    let role = roles.read(&role).await.unwrap().unwrap();
    let diff = roles.diff(&role, inputs.clone()).await.unwrap();
    assert_eq!(names(&diff.changed), ["connection_limit"]);
    roles.update(&role, inputs).await.unwrap();
    assert_eq!(column(server, "drifter", "rolconnlimit"), "3");
}

#[tokio::test]
async fn a_taken_name_leaves_nothing_and_an_id_cannot_be_chosen() {
    let (roles, _) = need!(roles().await);
    let error = roles.create(props! {"name": "postgres"}).await.unwrap_err();
    assert!(error.message.contains("already exists"), "{error}");
    assert!(matches!(error.side_effect, SideEffect::Nothing));
    fails_with(roles.check(props! {"name": "a", "id": "b"}).await, "`id`");
}

#[tokio::test]
async fn a_failed_update_reports_the_object_as_it_really_is() {
    let (roles, server) = need!(roles().await);
    let role = roles.create(props! {"name": "steady"}).await.unwrap();
    let inputs = props! {"name": "steady", "connection_limit": 5, "roles": ["no_such_role"]};
    let error = roles.update(&role, inputs).await.unwrap_err();
    let SideEffect::Observed(made) = error.side_effect else { panic!("{error:?}") };
    assert_eq!(column(server, "steady", "rolconnlimit"), "-1");
    assert_eq!(at(&made.outputs, "connection_limit"), (-1).into());
}

#[tokio::test]
async fn deleting_what_is_gone_succeeds_but_a_refusal_does_not() {
    let (roles, server) = need!(roles().await);
    let inputs = props! {"name": "owner", "skip_reassign_owned": true};
    let role = roles.create(inputs).await.unwrap();
    server.query("create schema held authorization owner");
    fails_with(roles.delete(&role).await, "cannot be dropped");
    server.query("drop schema held; drop role owner");
    roles.delete(&role).await.unwrap();
    assert!(roles.site.logged().iter().any(|line| line.text.contains("is gone")));
}

#[tokio::test]
async fn an_import_is_read_and_comes_with_inputs_that_change_nothing() {
    let (roles, server) = need!(roles().await);
    assert_eq!(roles.import("nobody").await.unwrap(), None);
    server.query("create role veteran login connection limit 7");
    let role = roles.import("veteran").await.unwrap().unwrap();
    assert_eq!(at(&role.inputs, "connection_limit"), 7.into());
    assert!(!role.inputs.contains_key("id") && !role.inputs.values().any(Value::is_null));
    roles.check(role.inputs.clone()).await.unwrap();
    roles.assert_settled(&role).await;
    // This provider would accept it.
    fails_with(roles.read(&with_note(&role, "schema_version", 9)).await, "newer tf-postgresql");
}

#[tokio::test]
async fn a_write_only_value_takes_effect_and_is_kept_nowhere() {
    let (roles, server) = need!(roles().await);
    let inputs = |password, version| {
        props! {"name": "quiet", "password_wo": password, "password_wo_version": version}
    };
    let checked = roles.check(inputs("swordfish", "1")).await.unwrap();
    assert_eq!(names(&checked.write_only), ["password_wo"]);
    assert!(checked.inputs["password_wo"].has_secret());

    let role = roles.create(inputs("swordfish", "1")).await.unwrap();
    let first = column(server, "quiet", "rolpassword");
    assert!(!first.is_empty());
    let stored = Value::Map(role.outputs.clone()).to_json().unwrap();
    assert!(!stored.contains("swordfish"), "{stored}");
    assert_eq!(roles.diff(&role, inputs("marlin", "1")).await.unwrap().differs, Some(false));

    roles.update(&role, inputs("marlin", "2")).await.unwrap();
    assert_ne!(column(server, "quiet", "rolpassword"), first);
}

#[tokio::test]
async fn a_set_has_no_order() {
    let (roles, server) = need!(roles().await);
    server.query("create role ant; create role bee");
    let role = roles.create(props! {"name": "member", "roles": ["bee", "ant"]}).await.unwrap();
    let diff = roles.diff(&role, props! {"name": "member", "roles": ["ant", "bee", "ant"]}).await;
    assert_eq!(diff.unwrap().differs, Some(false));
}
