//! Runs from the wrong folder, or into the wrong store.

use std::fs;

use resmon_integration_tests::{Daemon, Exit, run};
use serde_json::{Value, json};

use crate::{PROGRAM, Shop, exits_with, hint};

const SECOND_COPY: &str = "would build a second copy";

/// Its one resource adds a line to `objects` each time that it is made.
fn counting() -> Shop {
    let shop = Shop::new();
    let config = format!("config: {}", json!({"commands": ["echo >> objects"]}));
    shop.0.write("resmon.dev.yaml", &config);
    shop.0.write("resmon.prod.yaml", &config);
    shop
}

fn copies(shop: &Shop) -> usize {
    shop.read("objects").len()
}

fn rename(shop: &Shop, name: &str) {
    shop.0.write("resmon.yaml", format!("name: {name}\ncommand: [{PROGRAM:?}]\n"));
}

#[track_caller]
fn quiet(exit: Exit) {
    assert_eq!(exit.succeeded().stderr, "");
}

#[test]
fn a_run_names_its_project_file_and_its_store() {
    let shop = Shop::new();
    let (file, store) = (shop.0.work().join("resmon.yaml"), shop.0.path().join("state"));
    shop.up(json!({"a": 1})).printed(file.to_str().unwrap()).printed(store.to_str().unwrap());
    let exit = shop.resmon("preview --json");
    let first: Value = serde_json::from_str(exit.stdout.lines().next().unwrap()).unwrap();
    assert_eq!([&first["project_file"], &first["store"]], [&json!(file), &json!(store)]);
    assert_eq!(fs::read_dir(shop.0.work()).unwrap().count(), 2, "the checkout is as it was");
}

#[test]
fn a_mistyped_store_or_home_builds_nothing() {
    let shop = counting();
    shop.resmon("up --yes").succeeded();
    for slip in ["resmon up -y --store shard", "RESMON_STORE=shard resmon up -y -f"] {
        let exit = shop.shell(slip).failed_with(SECOND_COPY).printed("/shard").printed("/state");
        shop.shell(&format!("resmon up -y {}", hint(&exit, "--store"))).succeeded();
    }
    let exit = shop.shell("RESMON_HOME=hmoe resmon up -y").failed_with(SECOND_COPY);
    shop.shell(&format!("{} resmon up -y", hint(&exit, "RESMON_HOME"))).succeeded();
    shop.resmon("preview --store shard").succeeded().printed("warning: this checkout deployed");
    assert_eq!(copies(&shop), 1);

    shop.shell(&hint(&shop.resmon("up -y --store shard"), "resmon stack init")).succeeded();
    shop.resmon("up -y --store shard").succeeded().printed("warning");
    assert_eq!(copies(&shop), 2);
    quiet(shop.resmon("up -y"));
    quiet(shop.resmon("up -y --store shard"));
    shop.resmon("up -y --store third --create").succeeded().printed("warning");
}

#[test]
fn a_daemon_with_its_own_store_may_neither_stop_nor_start_unnoticed() {
    let serve = |shop: &Shop| Daemon::start_in(&shop.0, |it| _ = it.args(["--store", "shared"]));
    let shop = counting();
    let mut daemon = serve(&shop);
    shop.resmon("up --yes").succeeded();
    daemon.stop();
    let exit = shop.resmon("up --yes").failed_with(SECOND_COPY);
    shop.shell(&format!("resmon up -y {}", hint(&exit, "--store"))).succeeded();
    assert_eq!(copies(&shop), 1);

    let shop = counting();
    shop.resmon("up --yes").succeeded();
    let _daemon = serve(&shop);
    shop.resmon("up --yes").failed_with(SECOND_COPY);
}

#[test]
fn a_renamed_project_builds_nothing() {
    let shop = counting();
    shop.resmon("stack init prod").succeeded();
    shop.resmon("up --yes").succeeded();
    rename(&shop, "mall");
    // The first has lost its selection, and would build `dev`.
    for line in ["up --yes", "up --yes -s prod"] {
        shop.resmon(line).failed_with(SECOND_COPY).printed("shop/prod").printed("name: shop");
    }
    rename(&shop, "shop");
    quiet(shop.resmon("up --yes --expect-no-changes"));
    assert_eq!(copies(&shop), 1);
}

#[test]
fn what_builds_no_second_copy_goes_ahead() {
    let shop = counting();
    shop.resmon("up -y").succeeded();
    quiet(shop.resmon("up -y -s prod --create --store a"));
    shop.resmon("destroy -y").succeeded();
    quiet(shop.resmon("up -y --store b"));
    shop.resmon("stack rm -y -f --store b").succeeded();
    quiet(shop.resmon("up -y --store c"));
    shop.shell("resmon stack export --show-secrets --store c | resmon stack import --store d")
        .succeeded();
    quiet(shop.resmon("destroy -y --store d"));
    quiet(shop.resmon("up -y --store d"));

    // Destroyed from another checkout.
    shop.0.write("clone/resmon.yaml", "name: shop\n");
    shop.resmon("-C clone destroy -y --store ../d").succeeded();
    quiet(shop.resmon("up -y --store e"));
    fs::remove_dir_all(shop.0.work().join("e")).unwrap();
    shop.resmon("up -y --store f").succeeded().printed("which is gone");

    let empty = Shop::new();
    empty.up(json!({}));
    rename(&empty, "mall");
    quiet(empty.resmon("up -y"));
}

#[test]
fn a_program_in_a_folder_below_removes_nothing_of_the_project_above() {
    let shop = Shop::new();
    shop.up(json!({"a": 1, "b": 2}));
    shop.0.write("below/file", "");
    let up = |flags: &str| shop.shell(&format!(r#"resmon -C below up -y {flags} -- "$PROGRAM""#));
    let fewer = r#"-c 'values={"a":1}'"#;
    exits_with(2, up(&format!("{fewer} --skip-preview"))).printed("may not remove 1 resource");
    for line in ["destroy -y", "stack rm -y -f"] {
        exits_with(2, shop.resmon(&format!("-C below {line}"))).printed("belongs to");
    }
    assert_eq!(shop.outputs(), json!({"a": 1, "b": 2}));
    up(&format!("{fewer} {}", hint(&up(fewer), "--stack"))).succeeded().printed("1 deleted");

    // The project's own program is known by its preview, wherever it is started.
    shop.0.write("other/file", "");
    quiet(shop.shell(r#"resmon -C other up -y -- "$PROGRAM""#));
    shop.resmon("-C other destroy -y").succeeded().printed("2 deleted");
}

#[test]
fn the_project_above_removes_nothing_that_a_folder_below_has_built() {
    let shop = Shop::new();
    shop.0.write("below/file", "");
    shop.shell(r#"resmon -C below up -y -c 'values={"a":1}' -- "$PROGRAM""#).succeeded();
    for line in ["destroy -y", "up -y"] {
        exits_with(2, shop.resmon(line)).printed("was made by a program in");
    }
    shop.resmon("-C below destroy -y").succeeded().printed("1 deleted");
}

#[test]
fn using_one_stack_is_no_claim_to_a_namesakes_others() {
    let shop = Shop::new();
    fs::remove_file(shop.0.work().join("resmon.yaml")).unwrap();
    shop.0.write("one/infra/resmon.dev.yaml", "config: {values: {a: 1}}");
    shop.0.write("two/infra/resmon.dev.yaml", "");
    let resmon = |folder, line| shop.shell(&format!("resmon -C {folder}/infra {line}"));
    let up = r#"up -y -- "$PROGRAM""#;
    for line in ["stack init dev", "stack init other --no-select", up] {
        resmon("two", line).succeeded();
    }
    resmon("two", "destroy -y").succeeded();
    resmon("one", up).succeeded();
    for line in [up, "destroy -y", "stack rm -y -f"] {
        resmon("two", line).failed_with("was not made from");
    }
    shop.shell(&hint(&resmon("two", up), "resmon stack select")).succeeded();
    resmon("two", "destroy -y").succeeded().printed("1 deleted");
}

#[test]
fn a_folder_that_is_renamed_is_the_same_checkout() {
    let shop = Shop::new();
    fs::remove_file(shop.0.work().join("resmon.yaml")).unwrap();
    shop.0.write("old/resmon.dev.yaml", "config: {values: {a: 1}}");
    let up = |folder| run(shop.command("up -y -C").args([folder, "--", PROGRAM]));
    up("old").succeeded();
    fs::rename(shop.0.work().join("old"), shop.0.work().join("new")).unwrap();
    up("new").failed_with(SECOND_COPY).printed("old/dev");
}

#[test]
fn a_preview_that_fails_leaves_no_stack_of_its_own_making() {
    let shop = Shop::running(json!("false"));
    shop.resmon("stack init kept --no-select").succeeded();
    for line in ["preview", "up --preview-only -s new --create", "preview -s kept"] {
        exits_with(1, shop.resmon(line));
    }
    let stacks = shop.resmon("stack ls --json").json();
    assert_eq!([&stacks[0]["name"], &stacks[1]], [&json!("kept"), &json!(null)]);
}
