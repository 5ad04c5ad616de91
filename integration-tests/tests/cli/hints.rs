//! Each hint is provoked far from the defaults, and then run as it was printed.

use std::fs;

use resmon_integration_tests::{Daemon, Exit, Service, run};
use serde_json::{Value, json};

use crate::{Shop, exits_with, hint};

const FOLDER: &str = "it's a $HOME";
const FLAGS: &str = r#"-C "it's a \$HOME" --store 'my "store"' --key-file '$key' --stack prod"#;
const NAME: &str = "it's \"$(touch hacked)\"\t*";

/// A project with no `command`, whose selected stack is not the one that is used.
fn far_from_defaults() -> Shop {
    let shop = Shop::running(json!("false"));
    shop.0.write(format!("{FOLDER}/resmon.yaml"), "name: far\n");
    shop.0.write(format!("{FOLDER}/$key"), "k".repeat(32));
    shop.shell(&format!("resmon stack init other {FLAGS}")).succeeded();
    let missing = up(&shop, json!({}));
    shop.shell(&(hint(&missing, "resmon stack init") + " --no-select")).succeeded();
    shop
}

fn up(shop: &Shop, config: Value) -> Exit {
    shop.0.write(format!("{FOLDER}/resmon.prod.yaml"), format!("config: {config}\n"));
    shop.shell(&format!(r#"resmon up --yes {FLAGS} -- "$PROGRAM""#))
}

#[test]
fn hints_about_a_resource_reach_it() {
    let shop = far_from_defaults();
    let file = shop.0.write("notes.txt", "mine");
    let mut import = shop.0.command_for("sh");
    import.args(["-c", &format!(r#""$0" import -y resmon:local:File "$1" "$2" {FLAGS}"#)]);
    run(import.arg(resmon_integration_tests::resmon_bin()).arg(NAME).arg(file)).succeeded();
    let protected = up(&shop, json!({})).failed_with("to keep it, declare it");
    shop.shell(&hint(&protected, "resmon state unprotect")).succeeded();

    let folder = json!({"resources": [["resmon:local:Directory", "*.a", {"path": "full"}]],
                        "values": {"www.a": 1}});
    up(&shop, folder).succeeded();
    shop.0.write(format!("{FOLDER}/full/file"), "");
    let kept = up(&shop, json!({"values": {"www.a": 1}})).failed_with("not empty");
    shop.shell(&hint(&kept, "resmon state delete")).succeeded();
    up(&shop, json!({"values": {"www.a": 1}})).succeeded().printed("no changes");
    assert!(!shop.has("notes.txt") && !shop.has("hacked"));
}

#[test]
fn a_name_with_a_star_can_be_told_from_those_that_it_matches() {
    let shop = Shop::new();
    shop.up(json!({"*.a": 1, "www.a": 2}));
    shop.resmon("state delete urn:pulumi:dev::shop::resmon:local:Value::*.a").succeeded();
    shop.resmon("preview").printed("1 to create, 1 unchanged");
}

#[test]
fn hints_about_a_stack_reach_it() {
    let shop = far_from_defaults();
    up(&shop, json!({"values": {"a": 1}})).succeeded();
    for (line, start, prints) in [
        ("stack output b", "resmon stack output", "a "),
        ("stack report none", "resmon stack history", "1 created"),
        ("watch none", "resmon stack history", "1 created"),
        ("state unpend a", "resmon state pending", "Nothing is pending"),
        ("state adopt a id", "resmon state pending", "Nothing is pending"),
    ] {
        let exit = shop.shell(&format!("resmon {line} {FLAGS}"));
        shop.shell(&hint(&exit, start)).succeeded().printed(prints);
    }
    let flags = FLAGS.replace("--stack ", "");
    let full = shop.shell(&format!("resmon stack rm --yes {flags}"));
    shop.shell(&(hint(&full, "resmon destroy") + " --yes")).succeeded().printed("1 deleted");
}

#[test]
fn hints_about_a_run_keep_its_program_and_its_config_file() {
    let shop = far_from_defaults();
    shop.0.write(format!("{FOLDER}/resmon.yaml"), "name: far\nconfig: {my size: {type: string}}");
    shop.0.write(format!("{FOLDER}/my config"), "config: {values: {a: 1}}");
    let preview = format!(
        r#"resmon preview --save-plan='-a plan' --config-file 'my config' {FLAGS} -- "$PROGRAM""#
    );
    shop.shell(&hint(&shop.shell(&preview), "resmon config set")).succeeded();
    let apply = hint(&shop.shell(&preview).succeeded(), "resmon up");
    shop.shell(&apply.replace("resmon up", "resmon up --yes")).succeeded().printed("1 created");
}

#[test]
fn cancel_is_advised_only_where_it_reaches_the_run() {
    let shop = Shop::new();
    shop.resmon("stack init prod --no-select").succeeded();
    let script = "touch started; until [ -e go ]; do sleep 0.05; done";
    shop.0.write("resmon.prod.yaml", format!("config: {}", json!({"commands": [script, "true"]})));
    let mut up = Service::spawn(&mut shop.command("up --yes -s prod"));
    up.wait_until("the command has started", |_| shop.has("started"));

    let other_home = shop.0.work().join("other");
    let elsewhere = |command: &mut std::process::Command| {
        command.env("RESMON_HOME", &other_home).env("RESMON_KEY_FILE", shop.0.path().join("key"));
        run(command.env("RESMON_STORE", shop.0.path().join("state")))
    };
    let busy = exits_with(3, elsewhere(&mut shop.command("up --yes -s prod")));
    assert!(!busy.stderr.contains("cancel") && !busy.stderr.contains("watch"), "{busy:?}");
    shop.resmon("cancel prod --store another").failed_with("does not exist");

    let busy = exits_with(3, shop.resmon("up --yes -s prod"));
    shop.shell(&hint(&busy, "resmon cancel")).succeeded();
    shop.0.write("go", "");
    exits_with(130, up.wait());
}

#[test]
fn a_key_file_beside_a_daemon_has_to_be_its_key() {
    let shop = Shop::new();
    let _daemon = Daemon::start_in(&shop.0, |_| {});
    shop.0.write("wrong", "k".repeat(32));
    shop.resmon("up --yes --key-file wrong").failed_with("--key-file does not open the store");
    run(shop.command("preview").env("RESMON_KEY_FILE", "wrong")).succeeded().printed("warning");
    fs::copy(shop.0.path().join("key"), shop.0.work().join("right")).unwrap();
    shop.resmon("up --yes --key-file right").succeeded();
}

#[test]
fn an_error_names_no_resource_that_the_user_never_wrote() {
    let shop = Shop::new();
    shop.configure(json!({"resources": [["tf-absent:index:absent_thing", "a", {}]]}));
    let exit = shop.resmon("preview").failed_with("the default tf-absent provider");
    assert!(!exit.stderr.contains("::default"), "{exit:?}");
}
