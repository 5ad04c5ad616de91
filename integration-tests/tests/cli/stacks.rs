use std::fs;
use std::os::unix::fs::PermissionsExt;

use resmon_integration_tests::{Daemon, need, provider, resmon_bin, run, run_with_input};
use serde_json::json;

use crate::{Shop, exits_with};

#[test]
fn only_dev_is_made_unasked_and_a_selection_lasts() {
    let shop = Shop::new();
    shop.resmon("stack init prod").succeeded();
    shop.resmon("up --yes --stack prdo").failed_with("did you mean `prod`?");
    shop.resmon("config set --path values.a 1").succeeded();
    shop.resmon("up --yes").succeeded().printed("shop/prod");
    assert!(shop.has("resmon.prod.yaml"));
    run(shop.command("up --yes").env("RESMON_STACK", "dev")).succeeded().printed("shop/dev");
    assert_eq!(shop.resmon("stack output a -s organization/shop/prod").stdout, "1\n");
    shop.resmon("destroy --yes -s organization/blog/prod").failed_with("not a stack of `shop`");

    exits_with(2, shop.resmon("stack rm"));
    exits_with(1, shop.resmon("stack rm --yes"));
    shop.resmon("stack rm --yes --force").succeeded();
    let stacks = shop.resmon("stack ls --json").json();
    assert_eq!(
        [&stacks[0]["name"], &stacks[0]["current"], &stacks[1]],
        [&json!("dev"), &json!(true), &json!(null)]
    );
}

#[test]
fn a_name_of_two_parts_begins_with_a_project() {
    let shop = Shop::new();
    shop.up(json!({"a": 1}));
    for line in ["destroy --yes -s blog/dev", "stack select blog/dev", "config set a 1 -s blog/dev"]
    {
        shop.resmon(line).failed_with("blog/dev is not a stack of `shop`");
    }
    run(shop.command("destroy --yes").env("RESMON_STACK", "blog/dev")).failed_with("blog/dev");
    shop.resmon("stack init blog/dev").succeeded().printed("blog/dev");
    shop.resmon("stack output a -s blog/dev").failed_with("blog/dev has no output");
    shop.resmon("stack rm blog/dev --yes --force").succeeded();
    for name in ["shop/dev", "organization/dev"] {
        assert_eq!(shop.resmon(&format!("stack output a -s {name}")).stdout, "1\n");
    }
}

#[test]
fn a_stack_that_pulumi_manages_is_imported_and_not_started_empty() {
    let original = Shop::new();
    original.up(json!({"a": 1}));
    let deployment = original.resmon("stack export").succeeded().stdout;
    let beside_pulumi = || {
        let shop = Shop::new();
        shop.configure(json!({"values": {"a": 1}}));
        shop.0.write(".pulumi/stacks/shop/dev.json", &deployment);
        shop
    };

    let shop = beside_pulumi();
    for line in ["up --yes", "preview", "destroy --yes"] {
        shop.resmon(line).failed_with("Pulumi already manages shop/dev").printed("stack import");
    }
    shop.0.write("half.json", &deployment[..deployment.len() / 2]);
    shop.resmon("stack import --file half.json").failed_with("half.json");
    run_with_input(&mut shop.command("stack import"), &deployment).succeeded();
    shop.resmon("up --yes --expect-no-changes").succeeded();

    let afresh = beside_pulumi();
    afresh.resmon("stack init dev").succeeded().printed("warning: Pulumi already manages");
    afresh.resmon("up --yes").succeeded().printed("1 created");
    beside_pulumi().resmon("up --yes --create").succeeded();
}

#[test]
fn state_commands_mark_rename_and_forget() {
    let shop = Shop::new();
    shop.up(json!({"a": 1, "b": 2}));
    shop.resmon("state pend-delete a").succeeded().printed("resmon:local:Value::a");
    assert_eq!(shop.resmon("state pending --json").json()[0]["reason"], "marked");
    shop.resmon("stack graph --format mermaid").succeeded().printed("marked for deletion");
    shop.resmon("state unpend a --yes").succeeded();
    assert_eq!(shop.resmon("state pending --json").json(), json!([]));

    shop.resmon("state taint a").succeeded();
    shop.resmon("preview").succeeded().printed("1 to replace");
    shop.resmon("state untaint a").succeeded();
    shop.resmon("state rename a c --yes").succeeded();
    shop.resmon("state delete b --yes").succeeded();
    shop.resmon("state delete b --yes").failed_with("b");
    shop.up(json!({"c": 1})).printed("no changes");
    shop.resmon("stack check").succeeded();
}

#[test]
fn an_imported_object_is_protected_until_it_is_let_go() {
    let shop = Shop::new();
    let file = shop.0.write("notes.txt", "mine");
    run(shop.command("import --yes resmon:local:File notes").arg(file)).succeeded();
    shop.resmon("up --yes").failed_with("protected");
    assert!(shop.has("notes.txt"));
    shop.resmon("state unprotect --all --yes").succeeded();
    shop.resmon("up --yes").succeeded();
    assert!(!shop.has("notes.txt"));
}

#[test]
fn a_past_run_can_be_listed_replayed_and_reported() {
    let shop = Shop::new();
    shop.up(json!({"a": 1}));
    let history = shop.resmon("stack history --json").json();
    assert_eq!([&history[0]["operation"], &history[0]["outcome"]], ["up", "succeeded"]);
    shop.resmon(&format!("watch {}", history[0]["id"].as_str().unwrap()))
        .succeeded()
        .printed("1 created");
    shop.resmon("stack report").succeeded().printed("Critical path");
}

#[test]
fn a_damaged_stack_never_looks_empty() {
    let shop = Shop::new();
    shop.up(json!({"a": 1}));
    std::fs::write(shop.0.path().join("state/stacks/shop/dev/state.db"), "junk").unwrap();
    shop.resmon("stack ls").succeeded().printed("unreadable").printed("warning:");
    assert_eq!(shop.resmon("stack ls --json").json()[0]["resources"], json!(null));
    exits_with(1, shop.resmon("up --yes"));
}

#[test]
fn a_daemon_that_is_merely_found_serves_only_its_own_store() {
    let shop = Shop::new();
    let daemon = Daemon::start_in(&shop.0, |_| {});
    shop.up(json!({"a": 1}));
    let preview = |store| run(shop.command("preview").env("RESMON_STORE", store)).succeeded();
    preview(shop.0.work().join("elsewhere")).printed("1 to create");
    preview(shop.0.path().join("state/")).printed("1 unchanged");
    assert_eq!(daemon.service.stderr().matches("run began").count(), 2);
    run(shop.command("preview").env("RESMON_STORE", "~/state"))
        .failed_with("no shell has expanded");
}

#[test]
fn an_export_gives_away_no_imported_password() {
    need!(provider("random"));
    let shop = Shop::new();
    let resmon = |line| run(shop.command(line).env("RESMON_CONFIG_PASSPHRASE", "p")).succeeded();
    resmon("import random_password pw hunter2-or-so --yes");
    let file = shop.0.write("export.json", "");
    resmon("stack export --file export.json");
    assert!(!shop.read("export.json").contains("hunter2"));
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    resmon("stack import --file export.json");
    resmon("stack export --show-secrets").printed("importId");
}

#[test]
fn an_import_marks_what_the_schema_calls_sensitive_and_its_copies() {
    need!(provider("random"));
    let shop = Shop::new();
    let resmon = |line| run(shop.command(line).env("RESMON_CONFIG_PASSPHRASE", "p")).succeeded();
    let urn = |address| format!("urn:pulumi:dev::shop::{address}");
    let resource = |address: &'static str, id, values: serde_json::Value| {
        let kind = address.split("::").next();
        json!({"urn": urn(address), "type": kind, "custom": true, "id": id, "outputs": values})
    };
    let mut root = resource("pulumi:pulumi:Stack::shop-dev", "", json!({"pw": "fig-90210"}));
    root["custom"] = false.into();
    let (provider, password) =
        ("pulumi:providers:tf-random::default", "tf-random:index:random_password::pw");
    let mut source = resource(password, "none", json!({"result": "fig-90210", "length": 9}));
    let keepers = json!({"keepers": {"url": "db://app:fig-90210@db"}, "separator": "-"});
    let mut user = resource("tf-random:index:random_pet::pet", "fit-newt", keepers);
    user["dependencies"] = json!([urn(password)]);
    for entry in [&mut source, &mut user] {
        entry["provider"] = format!("{}::p", urn(provider)).into();
    }
    let resources = [root, resource(provider, "p", json!({})), source, user];
    let deployment = json!({"version": 3, "deployment": {"resources": resources}});
    shop.0.write("state.json", deployment.to_string());

    resmon("stack import --file state.json");
    let export = resmon("stack export").printed(r#""length": 9"#).printed(r#""separator": "-""#);
    assert!(!export.stdout.contains("fig-90210"), "{}", export.stdout);
    assert_eq!(shop.outputs(), json!({"pw": "[secret]"}));
}

#[test]
fn output_for_a_script_that_cannot_be_written_is_a_failure() {
    let shop = Shop::new();
    for format in ["--json", "--format markdown"] {
        let mut command = shop.0.command_for("sh");
        command.args(["-c", &format!(r#""$0" preview {format} >/dev/full"#)]).arg(resmon_bin());
        run(&mut command).failed_with("cannot write the output");
    }
}
