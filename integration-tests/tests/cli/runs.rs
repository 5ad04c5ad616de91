use std::io;

use resmon_integration_tests::{Daemon, Home, run};
use serde_json::{Value, json};

use crate::{PROGRAM, Shop, exits_with};

#[test]
fn a_stack_is_previewed_built_changed_and_destroyed() {
    let shop = Shop::new();
    shop.configure(json!({"values": {"a": 1}}))
        .resmon("preview")
        .succeeded()
        .printed("1 to create");
    shop.up(json!({"a": 1, "b": 2})).printed("2 created");
    shop.resmon("up --yes --expect-no-changes").succeeded().printed("no changes");
    shop.up(json!({"a": 3})).printed("value: 1 → 3").printed("This destroys 1 object:");
    assert_eq!(shop.outputs(), json!({"a": 3}));
    shop.resmon("refresh --yes").succeeded();
    shop.resmon("destroy -y -f").succeeded().printed("1 deleted");
    assert_eq!(shop.outputs(), json!({}));
}

#[test]
fn without_a_terminal_up_refuses_before_it_starts_anything() {
    let shop = Shop::running(json!("touch ran"));
    for line in ["up", "up --skip-preview", "destroy"] {
        exits_with(2, shop.resmon(line)).printed("--yes");
    }
    assert!(!shop.has("ran") && !shop.0.path().exists());
}

#[test]
fn a_program_that_fails_or_never_joins_deletes_nothing() {
    let shop = Shop::new();
    shop.up(json!({"a": 1}));
    let up = |words: &[&str]| exits_with(1, run(shop.command("up -y -f --").args(words)));
    up(&["sh", "-c", "echo the cause >&2; exit 3"]).printed("the cause").printed("exit code 3");
    up(&["no-such-program"]).printed("no-such-program");
    up(&["true"]);
    shop.resmon("preview --expect-no-changes").succeeded();
}

#[test]
fn a_failure_is_shown_once_with_its_resource_and_source() {
    let shop = Shop::new();
    shop.configure(json!({"commands": ["printf 'out of %s' seats >&2; exit 1", "true"]}));
    let exit = exits_with(1, shop.resmon("up --yes"))
        .printed("resource: urn:pulumi:dev::shop::resmon:local:Command::c0")
        .printed("program.rs:");
    assert_eq!((exit.stdout + &exit.stderr).matches("out of seats").count(), 1);
}

#[test]
fn with_json_all_output_is_json_lines_that_end_in_a_summary() {
    let shop = Shop::running(json!(format!("echo hello; exec '{PROGRAM}'")));
    let exit = shop.configure(json!({"values": {"a": 1}})).resmon("up --yes --json").succeeded();
    let lines: Vec<Value> =
        exit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["event"] == "output" && line["text"] == "hello"));
    let last = lines.last().unwrap();
    assert_eq!([&last["outcome"], &last["counts"]["create"]], [&json!("succeeded"), &json!(1)]);
}

#[test]
fn control_characters_reach_the_output_only_as_text() {
    let shop = Shop::running(json!(format!(r"printf '\033[2Jprinted\n'; exec '{PROGRAM}'")));
    let exit = shop.up(json!({"a\x1b[2J": "\x1b]0;title\x07"})).printed("printed");
    assert!(!(exit.stdout + &exit.stderr).contains(['\x1b', '\x07']));
    assert!(shop.resmon("preview --color always").stdout.contains("\x1b[1m"));
}

#[test]
fn a_closed_pipe_does_not_stop_a_run() {
    let shop = Shop::new();
    shop.configure(json!({"values": {"a": 1}}));
    for line in ["up --yes", "stack output", "completions bash"] {
        let (_, writer) = io::pipe().unwrap();
        let status = shop.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert!(status.unwrap().success(), "{line}");
    }
    assert_eq!(shop.outputs(), json!({"a": 1}));
}

#[test]
fn a_saved_plan_binds_the_run_and_an_empty_one_is_refused() {
    let shop = Shop::new();
    shop.configure(json!({"values": {"a": 1}})).resmon("preview --save-plan plan").succeeded();
    exits_with(1, shop.resmon(r#"up -y --plan plan --config values={"a":2}"#));
    shop.0.write("empty", "");
    exits_with(2, shop.resmon("up -y --plan empty")).printed("holds no plan");
    shop.resmon("preview --save-plan plan").succeeded();
    shop.resmon("up -y --plan plan").succeeded();
    assert_eq!(shop.outputs(), json!({"a": 1}));
}

#[test]
fn a_folder_cannot_take_over_the_stack_of_another_with_its_name() {
    let home = Home::new();
    home.write("one/infra/resmon.dev.yaml", "config: {values: {a: 1}}");
    home.write("two/infra/resmon.dev.yaml", "");
    let up = |folder| home.resmon(&["-C", folder, "up", "--yes", "--", PROGRAM]);
    up("one/infra").succeeded();
    up("two/infra").failed_with("was not made from");
    home.resmon(&["-C", "one/infra", "destroy", "--yes"]).succeeded().printed("1 deleted");
}

#[test]
fn commands_use_a_live_daemon_and_do_without_a_dead_one() {
    let shop = Shop::new();
    exits_with(1, shop.resmon("status")).printed("no daemon");
    let mut daemon = Daemon::start_in(&shop.0, |_| {});
    shop.resmon("status").succeeded().printed("is serving");
    shop.up(json!({"a": 1}));
    daemon.kill();
    assert_eq!(shop.outputs(), json!({"a": 1}));
    exits_with(4, run(shop.command("stack ls").env("RESMON_ADDR", &daemon.endpoint.address)));
}
