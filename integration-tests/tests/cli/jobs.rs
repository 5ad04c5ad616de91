//! What a job lends to a daemon on TCP: its variables and its files.

use std::process::Command;

use resmon_integration_tests::{Daemon, Exit, Home, free_port, need, provider, run};
use resmon_sdk::Endpoint;
use serde_json::json;

use crate::Shop;

const TOKEN: &str = "a-token-for-this-test-alone";

fn sidecar(adjust: impl FnOnce(&mut Command)) -> Daemon {
    let (home, listen) = (Home::new(), format!("127.0.0.1:{}", free_port()));
    let key = home.write("key", "k".repeat(32));
    Daemon::start_at(&home, Endpoint::new(format!("http://{listen}")), |command| {
        command.args([
            "--listen",
            &listen,
            "--store",
            "state",
            "--allow-provider",
            "resmon,tf-local",
        ]);
        adjust(command.arg("--key-file").arg(key).env("RESMON_TOKEN", TOKEN));
    })
}

fn in_job(shop: &Shop, daemon: &Daemon, line: &str, variables: &[(&str, &str)]) -> Exit {
    let mut command = shop.command(line);
    command.env("RESMON_ADDR", &daemon.endpoint.address).env("RESMON_TOKEN", TOKEN);
    run(command.envs(variables.iter().copied()))
}

#[test]
fn providers_get_the_variables_that_both_sides_name_in_place_of_the_daemons_own() {
    let daemon = sidecar(|command| {
        _ = command.args(["--job-env", "CLOUD_*"]).env("CLOUD_SESSION", "daemon's")
    });
    let shop = Shop::new();
    let said = |name: &str, passed: &str| {
        shop.configure(
            json!({"commands": [format!("echo \"$CLOUD_KEY/$CLOUD_SESSION/$PRIVATE\" > {name}")]}),
        );
        let variables = [("CLOUD_KEY", "job's"), ("PRIVATE", "job's"), ("RESMON_JOB_ENV", passed)];
        let exit = in_job(&shop, &daemon, "up --yes", &variables);
        (exit, std::fs::read_to_string(daemon.home.work().join(name)).unwrap_or_default())
    };
    assert_eq!(said("none", "").1, "/daemon's/\n");
    assert_eq!(said("some", "CLOUD_*").1, "job's//\n");
    said("more", "CLOUD_*,PRIVATE").0.failed_with("does not take the variable \"PRIVATE\"");
    said("all", "*").0.failed_with("write a prefix");
}

#[test]
fn a_file_that_the_daemon_cannot_see_fails_in_the_preview_and_is_read_under_a_job_root() {
    need!(provider("local"));
    let shop = Shop::new();
    shop.0.write("page.html", "the job's");
    shop.configure(json!({"resources": [["local_file", "copy", {"source": "page.html", "filename": "copy.html"}]]}));
    in_job(&shop, &sidecar(|_| {}), "preview", &[])
        .failed_with("`source` names \"page.html\", which the job has");

    let daemon = sidecar(|command| _ = command.arg("--job-root").arg(shop.0.work()));
    in_job(&shop, &daemon, "up --yes", &[]).succeeded();
    assert_eq!(shop.read("copy.html"), "the job's");
}
