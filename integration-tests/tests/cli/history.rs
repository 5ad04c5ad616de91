//! Who has changed what, and going back.

use resmon_integration_tests::run;
use serde_json::{Value, json};

use crate::Shop;

fn file(name: &str, content: &str) -> Value {
    json!(["resmon:local:File", name, {"path": name, "content": content}])
}

#[test]
fn runs_and_edits_say_who_where_at_which_commit_and_why() {
    let shop = Shop::new();
    shop.configure(json!({"values": {"a": 1, "b": 2}}));
    let git = "git -c user.name=t -c user.email=t@example.test -c commit.gpgsign=false";
    let commit = shop
        .shell(&format!("git init -q && git add . && {git} commit -qm x && git rev-parse HEAD"));
    let commit = commit.succeeded().stdout.trim().to_owned();
    let by = |user: &str, line: &str| {
        run(shop.command(line).env("RESMON_USER", user).args(["-m", "why\n\u{1b}[2Jnot"]))
            .succeeded()
    };
    by("first", "up --yes");
    shop.configure(json!({}));
    shop.resmon("stack export --file backup.json").succeeded();
    let edits = [
        "state protect a",
        "state unprotect a",
        "state taint a",
        "state untaint a",
        "state pend-delete a",
        "state unpend a",
        "state rename a c",
        "state delete b",
        "stack import --file backup.json --force",
        "stack retention 50",
    ];
    edits.iter().for_each(|line| drop(by("second", line)));

    let history = shop.resmon("stack history --json").json();
    let runs = Vec::from_iter(history.as_array().unwrap().iter().rev());
    assert_eq!(runs.len(), edits.len() + 1);
    for (index, run) in runs.iter().enumerate() {
        assert_eq!([&run["commit"], &run["outcome"]], [&commit, "succeeded"], "{run}");
        assert_eq!(
            (&run["user"], &run["dirty"]),
            (&json!(if index == 0 { "first" } else { "second" }), &json!(index > 0))
        );
        assert!(run["host"].is_string() && run["message"].as_str().unwrap().starts_with("why\n"));
        assert!(
            index == 0 || edits[index - 1].starts_with(run["operation"].as_str().unwrap()),
            "{run}"
        );
    }
    assert!(runs[8]["urns"][0].as_str().unwrap().ends_with("::b"));
    let table =
        shop.resmon("stack history").printed("second@").printed(&commit[..7]).printed("why");
    assert!(!table.stdout.contains('\u{1b}'));
    shop.resmon("stack report").succeeded().printed(runs[0]["id"].as_str().unwrap());
}

#[test]
fn a_restore_changes_no_object_and_can_itself_be_undone() {
    let shop = Shop::new();
    shop.configure(json!({"resources": [file("a", "one"), file("b", "")]}))
        .resmon("up --yes")
        .succeeded();
    let (monday, export) = (shop.last_run(), shop.resmon("stack export").json());
    shop.configure(json!({"resources": [file("a", "two"), file("c", "")]}))
        .resmon("up --yes")
        .succeeded();
    let tuesday = shop.last_run();
    let at_monday = shop.resmon(&format!("stack export --at {monday}")).json();
    assert_eq!(at_monday["deployment"]["resources"], export["deployment"]["resources"]);
    shop.resmon("preview --save-plan plan.json").succeeded();
    shop.resmon(&format!("stack restore {}", shop.last_run())).failed_with("it was a preview");
    shop.resmon("stack restore 0123").failed_with("has no run");

    let restored = shop.resmon(&format!("stack restore {monday}")).succeeded();
    restored.printed("No object was changed").printed("Forgotten, but not deleted");
    assert_eq!(shop.names(""), ["a", "b"]);
    assert_eq!((shop.read("a"), shop.has("b"), shop.has("c")), ("two".into(), false, true));
    shop.resmon(&format!("stack restore {tuesday}")).succeeded();
    shop.resmon("up --yes --expect-no-changes").succeeded();
    shop.resmon("up --yes --plan plan.json").failed_with("the state has moved");

    shop.resmon("state protect c").succeeded();
    shop.resmon(&format!("stack restore {monday}")).failed_with("would forget the protected");
    shop.resmon("destroy --yes").failed_with("protected");
    assert!(shop.has("c"));
}

#[test]
fn a_marker_that_has_fired_does_not_come_back() {
    let shop = Shop::new();
    shop.configure(json!({"commands": ["echo made >>log"]})).resmon("up --yes").succeeded();
    shop.resmon("state pend-delete c0").succeeded();
    let marked = shop.last_run();
    shop.resmon("up --yes").succeeded();
    shop.resmon(&format!("stack restore {marked}")).succeeded().printed("a marker fires once");
    shop.resmon("up --yes").succeeded();
    assert_eq!(shop.read("log"), "made\nmade\n");
}

#[test]
fn retention_is_the_stacks_own_and_bounds_its_history() {
    let shop = Shop::new();
    shop.up(json!({"a": 0}));
    let first = shop.last_run();
    assert_eq!(shop.resmon("stack retention").stdout, "1000\n");
    shop.resmon("stack retention 0").failed_with("from 1 to 10000");
    shop.resmon("stack retention 2").succeeded();
    shop.up(json!({"a": 1}));
    let kept = shop.last_run();
    shop.up(json!({"a": 2}));
    assert_eq!(shop.resmon("stack history --json").json().as_array().unwrap().len(), 2);
    shop.resmon(&format!("stack restore {first}")).failed_with("has no run");
    shop.resmon(&format!("stack restore {kept}")).succeeded();
    assert_eq!(shop.outputs(), json!({"a": 1}));
}
