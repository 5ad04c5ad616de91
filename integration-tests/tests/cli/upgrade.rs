//! A home and a saved plan that a resmon of store format 1 left behind.
//!
//! The stack has the values `kept`, `changed` and `dropped`. The plan is for the config beside it,
//! and so is the one of plan format 2.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use resmon_integration_tests::{repository, run};
use serde_json::{Value, json};

use crate::Shop;

fn shop_of_format_1() -> Shop {
    let (shop, fixture) = (Shop::new(), "integration-tests/tests/cli/fixtures/format-1");
    for (name, target) in
        [("home", shop.0.path()), ("plan.json", shop.0.work()), ("resmon.dev.yaml", shop.0.work())]
    {
        let source = repository().join(fixture).join(name);
        run(Command::new("cp").arg("-R").arg(source).arg(target)).succeeded();
    }
    shop
}

fn planned_outputs() -> Value {
    json!({"kept": 1, "changed": "after", "added": [2]})
}

#[test]
fn a_plan_from_before_the_upgrade_applies_after_it() {
    let shop = shop_of_format_1();
    assert_eq!(shop.outputs(), json!({"kept": 1, "changed": "before", "dropped": true}));
    // Its line of history is the write that upgrades the stack.
    shop.resmon("preview").succeeded();
    let applied = shop.resmon("up --yes --plan plan.json").succeeded();
    applied.printed("1 created, 1 updated, 1 deleted, 1 unchanged");
    assert_eq!(shop.outputs(), planned_outputs());

    let history = shop.resmon("stack history --json").succeeded().json();
    let oldest = history.as_array().unwrap().last().unwrap();
    assert_eq!(oldest["counts"]["create"], 3);
    shop.resmon(&format!("watch {}", oldest["id"].as_str().unwrap())).printed("dropped");
}

#[test]
fn a_plan_of_format_2_applies() {
    let shop = shop_of_format_1();
    shop.0.write("plan.json", include_str!("fixtures/format-2/plan.json"));
    shop.resmon("up --yes --plan plan.json").succeeded();
    assert_eq!(shop.outputs(), planned_outputs());
}

#[test]
fn a_kill_around_any_commit_of_the_first_run_loses_nothing() {
    for point in ["before-commit", "after-commit", "before-history"] {
        for count in 1.. {
            let (shop, crash_at) = (shop_of_format_1(), format!("{point}:{count}"));
            let exit = run(shop.command("up --yes").env("RESMON_CRASH_AT", &crash_at));
            if exit.status.signal().is_none() {
                assert!(count > 1, "it never passed {point}");
                exit.succeeded();
                break;
            }
            shop.resmon("stack check").succeeded();
            shop.resmon("stack history").succeeded().printed("3 created");
            shop.resmon("up --yes").succeeded();
            assert_eq!(shop.outputs(), planned_outputs(), "{crash_at}");
        }
    }
}
