//! Previews and other commands that only look: beside a run, and with leave only to read.

use resmon_integration_tests::{Postgres, Seaweed, Service, need, run};
use serde_json::json;

use crate::{Shop, exits_with};

const WAIT: &str = "touch started; until [ -e go ]; do sleep 0.1; done";

#[test]
fn a_preview_works_beside_a_deploy_and_its_plan_is_then_refused() {
    let shop = Shop::new();
    shop.configure(json!({"commands": [WAIT]}));
    let mut deploy = Service::spawn(&mut shop.command("up --yes"));
    deploy.wait_until("start its command", |_| shop.has("started"));
    shop.resmon("preview --save-plan plan.json")
        .succeeded()
        .printed("may be half-way through a change");
    shop.0.write("go", "");
    deploy.wait().succeeded();
    shop.resmon("up --plan plan.json --yes").failed_with("the state has moved");
}

#[test]
fn a_deploy_works_beside_a_preview_and_cancel_finds_either() {
    let slow = format!("[ -z $SLOW ] || {{ {WAIT}; }}; exec {}", crate::PROGRAM);
    let shop = Shop::running(json!(slow));
    shop.up(json!({"a": 1}));
    let mut preview = Service::spawn(shop.command("preview").env("SLOW", "1"));
    preview.wait_until("start its program", |_| shop.has("started"));
    shop.up(json!({"a": 2}));

    shop.configure(
        json!({"commands": ["touch deploying; until [ -e go ]; do sleep 0.1; done", "touch b"]}),
    );
    let mut deploy = Service::spawn(&mut shop.command("up --yes"));
    deploy.wait_until("start its command", |_| shop.has("deploying"));
    shop.resmon("cancel --interrupt").succeeded();
    exits_with(130, deploy.wait());
    assert!(preview.is_running());
    shop.resmon("cancel").succeeded();
    exits_with(130, preview.wait());
}

/// `reader` turns a command into one by a user who may only read.
fn check_read_only(shop: &Shop, reader: impl Fn(&mut std::process::Command)) {
    shop.up(json!({"a": 1}));
    let (first, history) = (shop.last_run(), shop.resmon("stack history --json").json());
    shop.configure(json!({"values": {"a": 2}}));
    let as_reader = |line: &str| {
        let mut command = shop.command(line);
        reader(&mut command);
        run(&mut command)
    };
    let preview = as_reader("preview --save-plan plan.json").succeeded().printed("1 to update");
    assert!(!(preview.stdout + &preview.stderr).contains("history"));
    shop.0.write("resmon.new.yaml", shop.read("resmon.dev.yaml"));
    as_reader("preview --stack new --create").succeeded().printed("1 to create");
    as_reader("preview --stack new --create --save-plan new.json").failed_with("no plan was saved");
    for line in ["state list", "state show a", "key ls", "refresh --preview-only"] {
        as_reader(line).succeeded();
    }
    as_reader(&format!("watch {first}")).succeeded();
    as_reader(&format!("stack export --at {first}")).succeeded();
    as_reader("up --yes").failed_with("denies this access");
    assert_eq!(shop.resmon("stack history --json").json(), history);
    shop.resmon("up --plan plan.json --yes").succeeded();
    assert_eq!((shop.outputs(), shop.has("new.json")), (json!({"a": 2}), false));
}

#[test]
fn a_database_user_who_may_only_select_can_preview() {
    let server = need!(Postgres::shared());
    let url = server.create_database("looking");
    server.create_guarded_user("deployer");
    server.query(
        "ALTER ROLE deployer PASSWORD 'secret'; CREATE ROLE looker LOGIN IN ROLE pg_read_all_data",
    );
    let shop = Shop::new().keeping_state_in(&url.replace("postgres@", "deployer@")).with_team_key();
    shop.resmon("stack ls").failed_with("PGPASSWORD or ~/.pgpass");
    shop.0.write(".pgpass", "*:*:*:deployer:secret\n");
    check_read_only(&shop, |command| {
        _ = command.env("RESMON_STORE", url.replace("postgres@", "looker@"))
    });
}

#[test]
fn a_bucket_that_may_only_be_read_is_enough_to_preview() {
    let server = need!(Seaweed::shared());
    let shop =
        Shop::new().keeping_state_in(&server.new_prefix().url_at(server.port)).with_team_key();
    check_read_only(&shop, |command| {
        command.env("AWS_ACCESS_KEY_ID", "reader").env("AWS_SECRET_ACCESS_KEY", "reader");
    });
}

#[test]
fn state_show_masks_a_secret_and_its_copies() {
    let shop = Shop::new();
    let secure = |line: &str| run(shop.command(line).env("RESMON_CONFIG_PASSPHRASE", "p"));
    let copy = json!(["resmon:local:Value", "copy", {"value": "url?token=hunter2hunter2"}]);
    shop.configure(json!({"values": {"a": {"port": 443}}, "resources": [copy]}));
    secure("config set --secret token hunter2hunter2").succeeded();
    secure("up --yes").succeeded();
    shop.resmon("state show a").succeeded().printed("port: 443");
    assert_eq!(
        shop.resmon("state show a --json").json()[0]["outputs"]["value"],
        json!({"port": 443})
    );
    for line in ["state show copy", "state show * --json", "state list"] {
        assert!(!shop.resmon(line).succeeded().stdout.contains("hunter2"), "{line}");
    }
    shop.resmon("state show copy --show-secrets").printed("hunter2hunter2");
    shop.resmon("state show cpy").failed_with("did you mean");
    assert_eq!(shop.names("c*"), ["copy"]);
}
