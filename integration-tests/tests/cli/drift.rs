//! `resmon drift`, and the daemon's scheduled checks.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use resmon_integration_tests::{Daemon, Service, free_port, wait_until};
use serde_json::{Value, json};

use crate::{Shop, exits_with};

fn files(first: &str) -> Value {
    let file = |name: &str, content: &str| json!(["resmon:local:File", name, {"path": name, "content": content}]);
    json!([file("a.txt", first), file("b.txt", "b"), file("c.txt", "c")])
}

fn deployed() -> Shop {
    let shop = Shop::new();
    shop.configure(json!({"resources": files("a")})).resmon("up --yes").succeeded();
    shop
}

#[test]
fn it_says_what_has_changed_with_no_program_and_writes_nothing() {
    let shop = deployed();
    shop.0.write("resmon.yaml", "name: shop\ncommand: 'false'\n");
    shop.resmon("drift").succeeded().printed("no drift, 3 unchanged");
    shop.0.write("a.txt", "by hand");
    fs::remove_file(shop.0.work().join("b.txt")).unwrap();
    let stored = || {
        ["stack export --show-secrets", "stack history --json"].map(|it| {
            let json = shop.resmon(it).succeeded().json();
            json.pointer("/deployment/resources").unwrap_or(&json).clone()
        })
    };
    let before = stored();

    exits_with(6, shop.resmon("drift")).printed("changed     a.txt").printed("gone        b.txt");
    exits_with(6, shop.resmon("drift --format markdown")).printed("### Drift check of `shop/dev`");
    let lines = exits_with(6, shop.resmon("drift --json")).stdout;
    let summary: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!([&summary["counts"]["refresh"], &summary["counts"]["same"]], [2, 1]);
    exits_with(6, shop.resmon("drift --all"));
    shop.resmon("drift --target c.txt").succeeded();
    assert_eq!(stored(), before);
    assert_eq!(shop.read("a.txt"), "by hand");
}

#[test]
fn a_stack_that_does_not_exist_is_an_error_and_is_not_made() {
    let shop = Shop::new();
    exits_with(1, shop.resmon("drift")).printed("does not exist");
    assert_eq!(shop.resmon("stack ls --json").json(), json!([]));
}

#[test]
fn what_a_deploy_changes_during_a_check_is_no_drift_and_the_deploy_does_not_wait() {
    let shop = deployed();
    // The check has its state by the time that it starts the program, and reads only after that.
    let slow = "[ -z $SLOW ] || { touch started; until [ -e go ]; do sleep 0.05; done; }";
    shop.0
        .write("resmon.yaml", format!("name: shop\ncommand: '{slow}; exec {}'\n", crate::PROGRAM));
    let mut check = Service::spawn(shop.command("drift --run-program").env("SLOW", "1"));
    check.wait_until("begin", |_| shop.has("started"));
    shop.configure(json!({"resources": files("new")})).resmon("up --yes").succeeded();
    shop.0.write("c.txt", "by hand");
    shop.0.write("go", "");
    let found = exits_with(6, check.wait()).printed("c.txt");
    assert!(!found.stdout.contains("a.txt"), "{found:?}");
}

fn metrics(address: &str) -> String {
    let (mut scrape, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    scrape.write_all(b"GET /metrics HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").unwrap();
    scrape.read_to_string(&mut page).unwrap();
    page
}

#[test]
fn a_daemon_checks_on_a_schedule_and_tells_status_and_the_metrics() {
    let (shop, address) = (deployed(), format!("127.0.0.1:{}", free_port()));
    let _daemon = Daemon::start_in(&shop.0, |command| {
        command.args(["--drift-every", "100ms", "--metrics-listen", &address]);
    });
    let report = || shop.resmon("status --json").succeeded().json()["drift"][0].clone();
    wait_until("the first check", || report()["drifted"] == 0);
    shop.0.write("a.txt", "by hand");
    wait_until("it is noticed", || report()["drifted"] == 1);
    shop.resmon("status").printed("1 object: a.txt");
    assert!(
        metrics(&address).contains(r#"resmon_drifted_resources{project="shop",stack="dev"} 1"#)
    );
    assert_eq!(shop.read("a.txt"), "by hand");

    shop.resmon("destroy --yes").succeeded();
    wait_until("the stack is forgotten", || report().is_null());
    assert!(!metrics(&address).contains("project=\"shop\""));
}

#[test]
fn a_scheduled_check_keeps_to_the_projects_rate_and_takes_no_deploys_place() {
    let (shop, address) = (deployed(), format!("127.0.0.1:{}", free_port()));
    let unlimited = shop.read("resmon.yaml");
    // One call an hour: the run needs none, and the check gets no further than its first read.
    shop.0.write(
        "resmon.yaml",
        format!("{unlimited}providers:\n  resmon:local:File: {{rate: 0.0003}}\n"),
    );
    shop.resmon("refresh --yes --skip-preview --target c.txt").succeeded();
    let _daemon = Daemon::start_in(&shop.0, |command| {
        command.args(["--drift-every", "100ms", "--max-runs", "1", "--metrics-listen", &address]);
    });
    let reads = || {
        metrics(&address)
            .lines()
            .find(|it| it.contains(r#"_count{call="read",result="ok"}"#))
            .map(String::from)
    };
    wait_until("the first read", || reads().is_some());
    shop.resmon("stack init spare").succeeded();
    shop.resmon("up --yes --stack spare").succeeded();
    assert!(reads().unwrap().ends_with(" 1"));

    // A run on its own stack ends that check, and the next has the new policy.
    shop.0.write("resmon.yaml", unlimited);
    shop.configure(
        json!({"resources": files("a"), "commands": ["until [ -e go ]; do sleep 0.05; done"]}),
    );
    let mut deploy = Service::spawn(&mut shop.command("up --yes --stack dev"));
    deploy.wait_until("end the check", |_| {
        metrics(&address).contains(r#"operation="drift",outcome="cancelled""#)
    });
    shop.0.write("go", "");
    deploy.wait().succeeded();
    wait_until("a whole check", || shop.resmon("status --json").json()["drift"][0]["drifted"] == 0);
}

#[test]
fn an_object_that_a_run_is_changing_is_named_as_not_checked() {
    let shop = Shop::new();
    shop.configure(json!({"things": {"it": "1"}})).resmon("up --yes").succeeded();
    shop.0.write("../hold-shop", "");
    let mut deploy =
        Service::spawn(&mut shop.configure(json!({"things": {"it": "2"}})).command("up --yes"));
    deploy.wait_until("begin the update", |_| shop.has("../held-shop"));
    shop.resmon("drift").succeeded().printed("it is not checked");
    fs::remove_file(shop.0.work().join("../hold-shop")).unwrap();
    deploy.wait().succeeded();
}
