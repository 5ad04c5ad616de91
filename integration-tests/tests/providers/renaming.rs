//! An object outlives a new name, parent or type in the program.

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::{Options, Stack, inputs};

use crate::{kubernetes, postgresql};

#[tokio::test]
async fn a_renamed_grant_is_previewed_as_a_forget() {
    let (server, stack) = need!(postgresql::set_up("rename-grant"));
    server.query("create role visitor");
    server.create_database("museum");
    let grant = |name: &'static str| {
        move |stack: &Stack| {
            let inputs = inputs! {
                role: "visitor", database: "museum", object_type: "database", privileges: ["CREATE"],
            };
            stack.resource("postgresql_grant", name, inputs);
            Ok(())
        }
    };
    stack.up(grant("old")).await.changed(["create old"]);
    let saving = stack.with_options(|options| options.save_plan = true);
    let preview = saving.preview(grant("new")).await;
    preview.changed(["create new", "forget old"]);
    let bound = stack.with_options(|options| options.plan = preview.plan);
    bound.up(grant("new")).await.changed(["create new", "forget old"]);
    assert_eq!(server.query("select has_database_privilege('visitor', 'museum', 'CREATE')"), "t");
}

#[tokio::test]
async fn two_like_passwords_that_gain_a_parent_each_keep_their_value() {
    need!(provider("random").and(provider("local")));
    let stack = Daemon::shared().stack("rename-passwords");
    let (folder, names) = (stack.folder(), ["reader", "writer"]);
    let program = |grouped: bool| {
        let folder = folder.clone();
        move |stack: &Stack| {
            let declare = |under: &Stack| {
                for name in names {
                    let password = under.resource("random_password", name, inputs! { length: 20 });
                    let filename = folder.join(name).display().to_string();
                    let inputs = inputs! { filename, content: password.get("result") };
                    stack.resource("local_file", &format!("{name}-file"), inputs);
                }
                Ok(inputs! {})
            };
            if grouped {
                stack.component("test:index:Vault", "vault", declare);
            } else {
                declare(stack)?;
            }
            Ok(())
        }
    };
    let values = || names.map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
    stack.up(program(false)).await.succeeded();
    let before = values();
    let detecting = stack.with_options(|options| options.detect_renames = true);
    detecting.up(program(true)).await.changed(["move reader", "move writer"]);
    assert_eq!(values(), before);
}

#[tokio::test]
async fn an_alias_carries_a_config_map_over_to_another_type() {
    const OLD_TYPE: &str = "kubernetes_config_map";
    let (cluster, stack) = need!(kubernetes::set_up("rename-type"));
    let old = |stack: &Stack| {
        let inputs = inputs! { metadata: [{ name: "retyped" }], data: { value: "1" } };
        stack.resource(OLD_TYPE, "map", inputs);
        Ok(())
    };
    let new = |stack: &Stack| {
        let aliased = stack.with(Options::new().alias(stack.reference(OLD_TYPE, "map")));
        kubernetes::config_map(&aliased, "map", "retyped", "2");
        Ok(())
    };
    stack.up(old).await.changed(["create map"]);
    let before = kubernetes::stored(cluster, "retyped").unwrap();
    stack.up(new).await.succeeded();
    let after = kubernetes::stored(cluster, "retyped").unwrap();
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["data"]["value"], "2");
    stack.assert_settled(new).await;
    stack.destroy().await.changed(["delete map"]);
    assert_eq!(kubernetes::stored(cluster, "retyped"), None);
}
