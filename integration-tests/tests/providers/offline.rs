//! The providers that need no server: random, tls and local.

use std::fs;
use std::path::Path;

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::{Options, Program, Stack, inputs, text};

fn pet(length: u32) -> impl Program + Clone {
    move |stack: &Stack| {
        stack.export("name", stack.resource("random_pet", "pet", inputs! { length }).id());
        Ok(())
    }
}

#[tokio::test]
async fn a_random_value_is_kept_until_its_inputs_change() {
    need!(provider("random"));
    let stack = Daemon::shared().stack("random");
    stack.preview(pet(2)).await.changed(["create pet"]);
    let first: String = stack.up(pet(2)).await.changed(["create pet"]).output("name");
    assert_eq!(first.split('-').count(), 2);

    stack.assert_settled(pet(2)).await;
    assert_eq!(stack.up(pet(2)).await.output::<String>("name"), first);

    let replaced = stack.up(pet(3)).await;
    replaced.changed_in_order(["delete_replaced pet", "replace pet"]);
    assert_eq!(replaced.output::<String>("name").split('-').count(), 3);
    stack.destroy().await.changed(["delete pet"]);
    assert_eq!(stack.entries().await, []);
}

fn certificate(
    folder: &Path,
    curve: &'static str,
    renewal_hours: u32,
) -> impl Program + Clone + use<> {
    let filename = folder.join("cert.pem").display().to_string();
    move |stack: &Stack| {
        let inputs = inputs! { algorithm: "ECDSA", ecdsa_curve: curve };
        let key = stack.resource("tls_private_key", "key", inputs);
        let inputs = inputs! {
            private_key_pem: key.get("private_key_pem"),
            subject: [{ common_name: "shop.test" }],
            validity_period_hours: 24,
            early_renewal_hours: renewal_hours,
            allowed_uses: ["server_auth"],
        };
        let cert = stack.resource("tls_self_signed_cert", "cert", inputs);
        let content = cert.get("cert_pem");
        stack.resource("local_file", "file", inputs! { filename: &filename, content: &content });
        let parsed = stack.data("tls_certificate", "parsed", inputs! { content });
        stack.export("subject", parsed.get("certificates[0].subject"));
        stack.export("key", key.get("private_key_pem"));
        Ok(())
    }
}

#[tokio::test]
async fn a_new_key_replaces_its_certificate_and_the_file_that_holds_it() {
    need!(provider("tls").and(provider("local")));
    let stack = Daemon::shared().stack("tls");
    let program = |curve, renewal_hours| certificate(&stack.folder(), curve, renewal_hours);
    let on_disk = || fs::read_to_string(stack.folder().join("cert.pem")).ok();

    let created = stack.up(program("P256", 1)).await;
    created.changed_in_order(["create key", "create cert", "create file"]);
    assert_eq!(created.output::<String>("subject"), "CN=shop.test");
    assert!(!format!("{:?}", created.events).contains("PRIVATE KEY"));
    let first = on_disk().unwrap();
    assert!(first.starts_with("-----BEGIN CERTIFICATE-----"));
    stack.assert_settled(program("P256", 1)).await;

    stack.up(program("P256", 2)).await.changed(["update cert"]);
    assert_eq!(on_disk().unwrap(), first);

    let replaced = stack.up(program("P384", 2)).await;
    replaced.succeeded().ordered("replace key", "replace cert");
    replaced.ordered("replace cert", "replace file");
    assert_ne!(on_disk().unwrap(), first);
    stack.assert_settled(program("P384", 2)).await;

    stack.destroy().await.changed_in_order(["delete file", "delete cert", "delete key"]);
    assert_eq!(on_disk(), None);
}

fn file(path: &Path, name: &'static str, content: &'static str) -> impl Program + Clone + use<> {
    let filename = path.display().to_string();
    move |stack: &Stack| {
        stack.resource("local_file", name, inputs! { filename: &filename, content });
        Ok(())
    }
}

#[tokio::test]
async fn a_refresh_finds_that_a_file_has_gone() {
    need!(provider("local"));
    let stack = Daemon::shared().stack("file-drift");
    let path = stack.folder().join("motd");
    stack.up(file(&path, "motd", "hello")).await.changed(["create motd"]);
    fs::remove_file(&path).unwrap();
    let unread = stack.with_options(|options| options.skip_refresh = true);
    unread.up(file(&path, "motd", "hello")).await.unchanged();
    stack.refresh().await.changed(["refresh motd"]);
    stack.up(file(&path, "motd", "hello")).await.changed(["create motd"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "hello");
}

#[tokio::test]
async fn a_file_with_a_new_logical_name_still_exists() {
    need!(provider("local"));
    let stack = Daemon::shared().stack("file-rename");
    let path = stack.folder().join("motd");
    stack.up(file(&path, "first", "hello")).await.changed(["create first"]);
    // With the same content the two share an id. With new content they share only the path.
    for (name, content) in [("second", "hello"), ("third", "goodbye")] {
        stack.up(file(&path, name, content)).await.succeeded();
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
        stack.assert_settled(file(&path, name, content)).await;
    }
    stack.destroy().await.changed(["delete third"]);
    assert!(!path.exists());
}

#[tokio::test]
async fn an_existing_object_is_imported_or_only_read() {
    need!(provider("random"));
    let program = |stack: &Stack| {
        let importing = stack.with(Options::new().import("7,1,9"));
        let ours = importing.resource("random_integer", "ours", inputs! { min: 1, max: 9 });
        let theirs = stack.external("random_integer", "theirs", "3,1,9");
        stack.export("both", text!(ours.get("result"), "+", theirs.get("result")));
        Ok(())
    };
    let stack = Daemon::shared().stack("import");
    assert_eq!(stack.up(program).await.changed(["import ours"]).output::<String>("both"), "7+3");
    stack.up(program).await.unchanged();
    assert!(!stack.destroy().await.succeeded().changes().contains(&"delete theirs".into()));
}

#[tokio::test]
async fn passwords_are_not_taken_for_one_object_though_they_share_an_id() {
    need!(provider("random"));
    let stack = Daemon::shared().stack("passwords");
    let passwords = |names: &'static [&str]| {
        move |stack: &Stack| {
            names
                .iter()
                .for_each(|it| _ = stack.resource("random_password", it, inputs! { length: 9 }));
            Ok(())
        }
    };
    stack.up(passwords(&["kept", "dropped"])).await.succeeded();
    stack.up(passwords(&["kept"])).await.changed(["delete dropped"]);
}
