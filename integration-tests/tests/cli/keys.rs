//! Several keys for one store, and secure config under them.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};

use resmon_integration_tests::{
    Exit, Fate, Moto, Seaweed, Service, Vault, http_proxy, need, run, wait_until,
};
use serde_json::json;

use crate::Shop;

fn with(shop: &Shop, variables: &[(&str, &str)], line: &str) -> Exit {
    run(shop.command(line).envs(variables.iter().copied()))
}

/// With a machine that has the same project and store, and no key.
fn deployed() -> (Shop, Shop) {
    let shop = Shop::new();
    let store = shop.0.work().join("state").display().to_string();
    let shop = shop.keeping_state_in(&store);
    shop.up(json!({"a": 1}));
    let other = shop.clone_elsewhere();
    (shop, other)
}

#[test]
fn any_key_opens_the_store_and_the_last_cannot_be_removed() {
    let (shop, other) = deployed();
    shop.resmon("key rm file --force").failed_with("last key");
    shop.resmon("key add passphrase").failed_with("RESMON_NEW_PASSPHRASE");
    shop.resmon("key add command:false").failed_with("the key command failed");
    with(&shop, &[("RESMON_NEW_PASSPHRASE", "one")], "key add passphrase --name ci").succeeded();
    shop.resmon("key add file:spare.key").succeeded().printed("Back it up");
    shop.resmon("key add file:spare.key").failed_with("already, as `file-2`");
    let command = format!("command:printf {}", "c".repeat(32));
    run(shop.command("key add").arg(&command)).succeeded();
    shop.resmon("key rm file").failed_with("has opened the store now");

    other.resmon("stack output").failed_with("ci (passphrase), file-2 (file), command (command)");
    let spare = shop.0.work().join("spare.key").display().to_string();
    for key in [("RESMON_PASSPHRASE", "one"), ("RESMON_KEY_FILE", &spare), ("RESMON_KEY", &command)]
    {
        assert_eq!(with(&other, &[key], "stack output a").succeeded().stdout, "1\n");
    }
    let old = ("RESMON_PASSPHRASE", "one");
    with(&other, &[old], "key rm file").succeeded();
    shop.resmon("stack output").failed_with("wrong key");
    with(&other, &[old], "key rotate").failed_with("name the key");
    with(&other, &[old, ("RESMON_NEW_PASSPHRASE", "two")], "key rotate passphrase").succeeded();
    with(&other, &[old], "stack output").failed_with("wrong passphrase");
    let keys = with(&other, &[("RESMON_PASSPHRASE", "two")], "key ls --json").json();
    let rows = keys.as_array().unwrap().iter().map(|key| json!([key["name"], key["in_use"]]));
    assert_eq!(
        json!(Vec::from_iter(rows)),
        json!([["ci", true], ["file-2", false], ["command", false]])
    );
}

#[test]
fn a_kms_key_is_found_unasked_and_can_make_a_store() {
    let (moto, (shop, other)) = (need!(Moto::shared()), deployed());
    let key = moto.kms("CreateKey", json!({}))["KeyMetadata"]["KeyId"].take();
    moto.kms("CreateAlias", json!({"AliasName": "alias/team", "TargetKeyId": key}));
    let aws = [("AWS_ENDPOINT_URL", moto.url.as_str())];
    with(&shop, &aws, "key add awskms://alias/taem").failed_with("NotFoundException");
    with(&shop, &aws, "key add awskms://alias/team").succeeded();
    with(&other, &aws, "key rm file").succeeded();
    with(&other, &aws, "key rotate").succeeded();
    with(&other, &aws, "key ls").printed(key.as_str().unwrap());
    assert_eq!(with(&shop, &aws, "stack output a").succeeded().stdout, "1\n");

    with(&other, &[aws[0], ("RESMON_KEY", "awskms://alias/team")], "stack init a --store ./new")
        .succeeded();
    with(&other, &aws, "stack ls --store ./new").succeeded().printed("shop");
    assert!(!other.0.path().join("key").exists());
}

#[test]
fn a_vault_key_is_found_unasked_and_follows_its_rotation() {
    let (vault, (shop, other)) = (need!(Vault::start()), deployed());
    vault.post("transit/keys/team", "{}");
    let login = [("VAULT_ADDR", vault.url.as_str()), ("VAULT_TOKEN", Vault::TOKEN)];
    with(&shop, &login, "key add hashivault://team").succeeded();
    other.resmon("stack output").failed_with("set VAULT_ADDR");
    with(&other, &[login[0], ("VAULT_TOKEN", "wrong")], "stack output")
        .failed_with("permission denied");

    vault.post("transit/keys/team/rotate", "{}");
    with(&other, &login, "key rotate").succeeded();
    vault.post("transit/keys/team/config", r#"{"min_decryption_version": 2}"#);
    assert_eq!(with(&other, &login, "stack output a").succeeded().stdout, "1\n");
}

#[test]
fn after_a_kill_at_any_request_of_a_rotation_one_of_the_two_keys_works() {
    let server = need!(Seaweed::shared());
    let (prefix, shop) = (server.new_prefix(), Shop::new());
    let store = |port| format!("--store {}", prefix.url_at(port));
    let direct = store(server.port);
    shop.0.write("0.key", "k".repeat(32));
    shop.configure(json!({"values": {"a": 1}}))
        .resmon(&format!("up --yes {direct} --key-file 0.key"))
        .succeeded();
    for fatal in 1.. {
        let ((arrived, arrival), (release, gate)) = (mpsc::channel(), mpsc::channel());
        let (count, gate) = (AtomicU32::new(0), Mutex::new(gate));
        let port = http_proxy(server.port, move |_| {
            if count.fetch_add(1, SeqCst) == fatal {
                _ = arrived.send(());
                return gate.lock().unwrap().recv().unwrap_or(Fate::Drop);
            }
            Fate::Pass
        });
        let line = format!("key rotate file:{fatal}.key {} --key-file 0.key", store(port));
        let mut rotation = Service::spawn(&mut shop.command(&line));
        wait_until("the fatal request", || arrival.try_recv().is_ok() || !rotation.is_running());
        let has_ended = rotation.kill().status.success();
        _ = release.send(Fate::Drop);
        let opens = |key| {
            shop.resmon(&format!("stack output a {direct} --key-file {key}.key")).stdout == "1\n"
        };
        assert_eq!([opens(0), opens(fatal)], [!has_ended, has_ended], "request {fatal}");
        if has_ended {
            break;
        }
    }
}

#[test]
fn secure_config_under_the_stores_keys_needs_no_passphrase() {
    let (shop, _) = deployed();
    shop.resmon("config set --secret token hunter2").succeeded();
    assert!(shop.read("resmon.dev.yaml").contains("secretsprovider: store"));
    with(&shop, &[("RESMON_NEW_PASSPHRASE", "mine")], "key add passphrase").succeeded();
    let (other, own) = (shop.clone_elsewhere(), [("RESMON_PASSPHRASE", "mine")]);
    other.resmon("config").succeeded();
    other.resmon("config set plain x").succeeded();
    with(&other, &own, "key rm file").succeeded();
    with(&other, &own, "up --yes").succeeded();
    with(&other, &own, "stack rename prod").succeeded();
    assert_eq!(with(&other, &own, "config get token").succeeded().stdout, "hunter2\n");
    other.resmon("config set --secret more x --store ./another").failed_with("another store than");

    let shared = ("RESMON_CONFIG_PASSPHRASE", "shared");
    with(&other, &[own[0], shared], "stack change-secrets-provider passphrase").succeeded();
    assert_eq!(with(&other, &[shared], "config get token").succeeded().stdout, "hunter2\n");
    with(&other, &[own[0], shared], "stack change-secrets-provider store").succeeded();
    assert_eq!(with(&other, &own, "config get token").succeeded().stdout, "hunter2\n");
    assert!(!other.read("resmon.prod.yaml").contains("encryptionsalt"));
}
