//! Importing or reading an object never deletes it.

use resmon_integration_tests::{Moto, need};
use resmon_sdk::proto::ProviderChange;
use resmon_sdk::{Options, Program, Stack, inputs};

use crate::{aws, postgresql};

/// Each create and each import gives one of these a new id.
const MEMBERSHIP: &str = "aws_iam_user_group_membership";

#[derive(Clone, Copy)]
enum Claim {
    Managed,
    Imported,
    Read,
}

/// A user in a group, both named after the project.
fn membership(claim: Claim) -> impl Program + Clone {
    move |stack: &Stack| {
        let name = stack.project();
        let user = stack.resource("aws_iam_user", "user", inputs! { name }).get("name");
        let group = stack.resource("aws_iam_group", "group", inputs! { name }).get("name");
        let (id, inputs) = (format!("{name}/{name}"), inputs! { user, groups: [group] });
        match claim {
            Claim::Managed => stack.resource(MEMBERSHIP, "member", inputs),
            Claim::Imported => {
                stack.with(Options::new().import(id)).resource(MEMBERSHIP, "member", inputs)
            }
            Claim::Read => stack.external(MEMBERSHIP, "member", id),
        };
        Ok(())
    }
}

fn is_member(moto: &Moto, name: &str) -> bool {
    let group = moto.get("iam", &format!("/?Action=GetGroup&Version=2010-05-08&GroupName={name}"));
    group.unwrap().contains("<UserName>")
}

#[tokio::test]
async fn a_managed_object_that_gains_an_import_is_not_deleted() {
    let (moto, stack) = need!(aws::set_up("gains-import"));
    stack.up(membership(Claim::Managed)).await.succeeded();
    for _ in 0..2 {
        let report = stack.up(membership(Claim::Imported)).await;
        assert!(is_member(moto, "gains-import"), "{report:?}");
        report.succeeded();
    }
}

#[tokio::test]
async fn a_managed_object_that_is_now_only_read_is_not_deleted() {
    let (moto, stack) = need!(aws::set_up("becomes-read"));
    stack.up(membership(Claim::Managed)).await.succeeded();
    for _ in 0..2 {
        let report = stack.up(membership(Claim::Read)).await;
        assert!(is_member(moto, "becomes-read"), "{report:?}");
        report.succeeded();
    }
}

#[tokio::test]
async fn an_import_that_would_need_replacing_is_refused_and_leaves_no_entry() {
    let (server, stack) = need!(postgresql::set_up("import-refused"));
    server.create_database("heirloom");
    let made = server.database_oid("heirloom");
    let program = |stack: &Stack| {
        let inputs = inputs! { name: "heirloom", encoding: "LATIN1" };
        stack.with(Options::new().import("heirloom")).resource("postgresql_database", "db", inputs);
        Ok(())
    };
    stack.preview(program).await.failed_with("encoding");
    stack.up(program).await.failed_with("encoding");
    let entries = stack.entries().await;
    assert!(!entries.iter().any(|entry| entry.urn.ends_with("::db")), "{entries:?}");
    stack.destroy().await.unchanged();
    assert_eq!(server.database_oid("heirloom"), made);
}

#[tokio::test]
async fn an_import_through_another_name_for_the_server_spares_the_dropped_entrys_object() {
    let (server, stack) = need!(postgresql::set_up("import-by-alias"));
    let inputs = || inputs! { name: "keepsake" };
    let made_here = move |stack: &Stack| {
        stack.resource("postgresql_database", "old", inputs());
        Ok(())
    };
    let imported = move |stack: &Stack| {
        let settings = inputs! { host: "localhost", port: server.port, username: "postgres", sslmode: "disable" };
        let options = Options::new().provider(stack.provider("tf-postgresql", "alias", settings));
        stack.with(options.import("keepsake")).resource("postgresql_database", "new", inputs());
        Ok(())
    };
    stack.up(made_here).await.succeeded();
    let made = server.database_oid("keepsake");
    stack.up(imported).await.failed_with("--provider-change=same-place");
    let vouched = stack.with_options(|it| it.set_provider_change(ProviderChange::SamePlace));
    vouched.up(imported).await.changed(["forget old"]);
    assert_eq!(server.database_oid("keepsake"), made);
}
