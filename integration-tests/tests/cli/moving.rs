//! `state move` and `stack rename`, also when they are killed.

use resmon_integration_tests::run;
use serde_json::{Value, json};

use crate::{Shop, hint};

fn logged(name: &str) -> Value {
    let script = |verb| format!("echo {verb} {name} >>log");
    json!(["resmon:local:Command", name, {"create": script("create"), "delete": script("delete")}])
}

fn declare(shop: &Shop, stack: &str, names: &[&str]) {
    let config = json!({"resources": Vec::from_iter(names.iter().map(|name| logged(name)))});
    shop.0.write(format!("resmon.{stack}.yaml"), format!("config: {config}\n"));
}

/// `dev` has `a` and `b`, and `data` has `z`.
fn two_stacks() -> Shop {
    let shop = Shop::new();
    declare(&shop, "dev", &["a", "b"]);
    declare(&shop, "data", &["z"]);
    shop.resmon("up --yes").succeeded();
    shop.resmon("up --yes --stack data --create").succeeded();
    shop.0.write("log", "");
    shop
}

#[test]
fn a_moved_resource_is_the_other_stacks_and_nothing_is_made_again() {
    let shop = two_stacks();
    let before = shop.last_run();
    shop.resmon("state move b --dest dta").failed_with("Did you mean data?");
    shop.resmon("state move b --dest dev").failed_with("this very stack");
    shop.resmon("state pend-delete a").succeeded();
    shop.resmon("state move a b --dest data").failed_with("unfinished work");
    shop.resmon("state unpend a").succeeded();
    shop.resmon("state move b --dest data").succeeded().printed("move the declarations too");
    shop.resmon("up --yes --stack data").failed_with("does not declare it yet");
    declare(&shop, "dev", &["a"]);
    declare(&shop, "data", &["b", "z"]);
    for stack in ["dev", "data"] {
        shop.resmon(&format!("up --yes --expect-no-changes --stack {stack}")).succeeded();
        shop.resmon(&format!("stack history --stack {stack}")).printed("state move");
    }
    shop.resmon(&format!("stack restore {before}")).failed_with("in both stacks or in neither");

    let blog = Shop::new();
    blog.0.write("resmon.yaml", shop.read("resmon.yaml").replace("shop", "blog"));
    declare(&blog, "dev", &["b"]);
    let in_blog =
        |line: &str| run(blog.command(line).env("RESMON_HOME", shop.0.path())).succeeded();
    in_blog("stack init dev");
    shop.resmon("state move b --stack data --dest blog/dev").succeeded();
    in_blog("up --yes --expect-no-changes");
    in_blog("destroy --yes");
    // A command is deleted in the folder where it was made.
    assert_eq!([shop.read("log"), blog.read("log")], ["delete b\n", ""]);
}

#[test]
fn a_name_that_is_taken_there_moves_nothing() {
    let shop = two_stacks();
    declare(&shop, "data", &["b", "z"]);
    shop.resmon("up --yes --stack data").succeeded();
    shop.resmon("state move a b --dest data").failed_with("would be there twice");
    assert_eq!([shop.names(""), shop.names("--stack data")], [["a", "b"], ["b", "z"]]);
    shop.resmon("up --yes --expect-no-changes").succeeded();
}

#[test]
fn a_move_that_is_killed_blocks_what_could_delete_and_says_how_to_finish() {
    for commits in 1..=4 {
        let shop = two_stacks();
        let crash = format!("transfer:{commits}");
        let killed = run(shop.command("state move b --dest data").env("RESMON_CRASH_AT", &crash));
        assert_eq!(killed.status.code(), None, "{crash}");
        declare(&shop, "dev", &["a"]);
        declare(&shop, "data", &["b", "z"]);
        let blocked: &[_] = match commits {
            1 => &["dev"],
            2 => &["dev", "data"],
            3 => &["data"],
            _ => &[],
        };
        let mut finish = None;
        for stack in blocked {
            for line in [
                "up --yes",
                "destroy --yes",
                "preview",
                "state delete b",
                "stack rm --yes",
                "stack check",
            ] {
                let refused =
                    shop.resmon(&format!("{line} --stack {stack}")).failed_with("is unfinished");
                finish = Some(hint(&refused, "resmon state move"));
            }
        }
        finish.inspect(|line| drop(shop.shell(line).succeeded()));
        for stack in ["dev", "data"] {
            shop.resmon(&format!("up --yes --expect-no-changes --stack {stack}")).succeeded();
        }
        assert_eq!(
            (shop.names("--stack data"), shop.read("log")),
            (vec!["b".into(), "z".into()], "".into())
        );
    }
}

#[test]
fn a_renamed_stack_keeps_its_objects_config_and_history() {
    let shop = two_stacks();
    let first = shop.last_run();
    shop.resmon("state delete a").succeeded();
    shop.resmon("stack rename data").failed_with("would take the place of the stack's config");
    shop.resmon("stack init taken").succeeded();
    shop.resmon("stack rename taken --stack dev").failed_with("already exists");
    assert!(!shop.has("resmon.taken.yaml"));
    shop.resmon("stack rm taken --yes").succeeded();
    shop.resmon("stack rename prod").succeeded();
    assert_eq!((shop.has("resmon.dev.yaml"), shop.has("resmon.prod.yaml")), (false, true));
    let stacks = shop.resmon("stack ls --json").json();
    assert_eq!(
        json!([stacks[0]["name"], stacks[1]["name"], stacks[1]["current"], stacks[2]]),
        json!(["data", "prod", true, null])
    );

    shop.resmon(&format!("stack restore {first}")).succeeded();
    shop.resmon("up --yes --stack dev").failed_with("has been renamed to shop/prod");
    assert!(
        !shop.resmon("stack export --show-secrets").succeeded().stdout.contains("pulumi:dev::")
    );
    shop.resmon("up --yes --expect-no-changes").succeeded();
    assert_eq!(shop.read("log"), "");
}

#[test]
fn a_rename_that_is_killed_blocks_the_old_stack_and_says_how_to_finish() {
    for step in 1..=3 {
        let shop = two_stacks();
        let (first, crash) = (shop.last_run(), format!("transfer:{step}"));
        let killed = run(shop.command("stack rename prod").env("RESMON_CRASH_AT", &crash));
        assert_eq!(killed.status.code(), None, "{crash}");
        let blocked = [&["dev"][..], &["dev", "prod"], &["prod"]][step - 1];
        let mut finish = String::new();
        for stack in blocked {
            for line in ["destroy --yes", "stack rename live"] {
                let refused =
                    shop.resmon(&format!("{line} --stack {stack}")).failed_with("is unfinished");
                finish = hint(&refused, "resmon stack rename");
            }
        }
        if step == 3 {
            shop.resmon("up --yes --stack dev").failed_with("has been renamed");
        }
        shop.shell(&finish).succeeded();
        shop.resmon("up --yes --expect-no-changes --stack prod").succeeded();
        shop.resmon(&format!("stack export --show-secrets --at {first} --stack prod")).succeeded();
        shop.resmon("state list --stack dev").failed_with("does not exist");
        assert_eq!(shop.read("log"), "");
    }
}

#[test]
fn a_moved_resource_is_kept_only_until_its_new_program_has_declared_it() {
    let shop = two_stacks();
    shop.resmon("state move a b --dest data").succeeded();
    declare(&shop, "data", &["a", "b", "z"]);
    shop.resmon("up --yes --stack data --replace b").failed_with("`state move` has protected it");
    declare(&shop, "data", &["z"]);
    shop.resmon("state unprotect b --stack data").succeeded();
    declare(&shop, "data", &["a", "z"]);
    shop.resmon("up --yes --stack data").succeeded();
    declare(&shop, "data", &["z"]);
    shop.resmon("up --yes --stack data").succeeded();
    assert_eq!(shop.read("log"), "delete b\ndelete a\n");
}

#[test]
fn a_restore_that_was_forced_past_a_move_counts_as_one() {
    let shop = two_stacks();
    let before = shop.last_run();
    shop.resmon("state move b --dest data").succeeded();
    let moved = shop.last_run();
    shop.resmon(&format!("stack restore {before} --force")).succeeded();
    shop.resmon(&format!("stack restore {moved}")).failed_with("past a move");
}

#[test]
fn protection_by_hand_outlasts_runs_and_restores() {
    let shop = two_stacks();
    let before = shop.last_run();
    shop.resmon("state protect b").succeeded();
    shop.resmon("up --yes --expect-no-changes").succeeded();
    shop.resmon(&format!("stack restore {before}")).succeeded();
    shop.resmon("up --yes --replace b").failed_with("protected");
    shop.resmon("destroy --yes").failed_with("protected");
    assert!(!shop.read("log").contains("b"));
    shop.resmon("state unprotect b").succeeded();
    shop.resmon("destroy --yes").succeeded();
}

#[test]
fn a_restore_keeps_the_protection_of_what_has_been_renamed_since() {
    let shop = Shop::new();
    shop.configure(
        json!({"resources": [["resmon:local:File", "db", {"path": "old", "content": ""}]]}),
    );
    shop.resmon("up --yes").succeeded();
    let before = shop.last_run();
    shop.resmon("state rename db kept").succeeded();
    shop.resmon("state protect kept").succeeded();
    shop.configure(
        json!({"resources": [["resmon:local:File", "db", {"path": "new", "content": ""}]]}),
    );
    shop.resmon("up --yes --target db").succeeded();
    shop.resmon(&format!("stack restore {before}")).succeeded();
    shop.resmon("destroy --yes").failed_with("protected");
    assert!(shop.has("old"));
}
