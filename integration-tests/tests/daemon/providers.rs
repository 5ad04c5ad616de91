//! The providers that a daemon keeps, and the one that it is itself.

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::{Output, Stack, inputs};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn random_providers(daemon: &Daemon) -> Vec<i32> {
    let mark = format!("RESMON_HOME={}\0", daemon.home.path().display());
    let ours: Vec<_> =
        processes("environ").filter(|it| it.1.contains(&mark)).map(|it| it.0).collect();
    let is_provider =
        |line: &str| line.split('\0').next().unwrap().contains("terraform-provider-random");
    let providers =
        processes("cmdline").filter(|(id, line)| ours.contains(id) && is_provider(line));
    providers.map(|(id, _)| id).collect()
}

#[tokio::test]
async fn a_warm_provider_serves_the_next_run_and_a_dead_one_is_replaced() {
    need!(provider("random"));
    let mut daemon = Daemon::start();
    let up = async |project: &str| {
        let pet = registration("random_pet", "pet", "prefix", text("a"));
        let program = vec![resmon_sdk::proto::client_message::Kind::Register(pet.into())];
        run(&daemon, &daemon.stack(project), program).await.unwrap().changed(["create pet"]);
        random_providers(&daemon)
    };
    let first = up("first").await;
    assert_eq!((first.len(), up("second").await), (1, first.clone()));

    kill_process(Pid::from_raw(first[0]).unwrap(), Signal::KILL).unwrap();
    let reaped = async || !std::path::Path::new(&format!("/proc/{}", first[0])).exists();
    resmon_integration_tests::eventually("the daemon has seen it die", reaped).await;
    assert_eq!(up("third").await.len(), 1);
    daemon.stop().succeeded();
    assert_eq!(random_providers(&daemon), [0; 0]);
}

#[tokio::test]
async fn a_stash_keeps_its_first_input() {
    let stack = Daemon::shared().stack("stash");
    for input in ["first", "second"] {
        let report = stack.up(move |stack: &Stack| {
            let stash = stack.resource("pulumi:index:Stash", "kept", inputs! { input });
            stack.export("input", stash.get("input"));
            stack.export("output", stash.get("output"));
            Ok(())
        });
        let report = report.await;
        let outputs = ["input", "output"].map(|name| report.succeeded().output::<String>(name));
        assert_eq!(outputs, [input, "first"]);
    }
}

#[tokio::test]
async fn a_stack_reference_gives_outputs_and_names_the_secret_ones() {
    let daemon = Daemon::shared();
    let exported = daemon
        .stack("referred")
        .up(|stack: &Stack| {
            stack.resource(VALUE, "a", inputs! { port: 80 });
            stack.export("url", "https://shop.test");
            stack.export("key", Output::from("sesame").secret());
            Ok(())
        })
        .await;
    exported.succeeded();
    let referring = |name: &'static str| {
        move |stack: &Stack| {
            let other = stack.external("pulumi:pulumi:StackReference", "other", name);
            stack.export("url", other.get("outputs.url"));
            stack.export("secrets", other.get("secretOutputNames"));
            let all = stack.data(
                "pulumi:pulumi:readStackResourceOutputs",
                "all",
                inputs! { stackName: name },
            );
            let entry = all.get("outputs").key("urn:pulumi:dev::referred::resmon:local:Value::a");
            stack.export("port", entry.get("outputs.port"));
            Ok(())
        }
    };
    let stack = daemon.stack("referring");
    let report = stack.up(referring("organization/referred/dev")).await;
    assert_eq!(report.succeeded().output::<String>("url"), "https://shop.test");
    assert_eq!(report.output::<Vec<String>>("secrets"), ["key"]);
    assert_eq!(report.output::<u32>("port"), 80);
    stack.up(referring("organization/referred/prod")).await.failed_with("does not exist");
}
