//! Secrets reach no event, history or log, and resmon's own reach no provider.

use resmon_integration_tests::{Daemon, Home};
use resmon_sdk::proto::{ConfigValue, WatchRequest};
use resmon_sdk::{Output, Stack, inputs};

use crate::support::*;

const FROM_CONFIG: &str = "hunter2-of-config";
const FROM_PROGRAM: &str = "hunter2's \"own\"";

#[tokio::test]
async fn a_secret_that_is_printed_logged_or_exported_is_masked_everywhere() {
    let daemon = Daemon::start_in(&Home::new(), |command| _ = command.env("RESMON_LOG", "trace"));
    let mut stack = daemon.stack("leaky");
    let setting = ConfigValue { text: FROM_CONFIG.into(), secret: true };
    stack.open.config.insert("leaky:password".into(), setting);
    let report = stack.up(|stack: &Stack| {
        stack.warn(format!("the password is {FROM_CONFIG}"));
        let secret = Output::from(FROM_PROGRAM).secret();
        let kept = stack.resource(VALUE, "kept", inputs! { secret: secret, copy: FROM_CONFIG });
        stack.export("secret", kept.get("secret"));
        // Not marked, so the provider sees no reason to hold its output back.
        let stdin = serde_json::Value::from(FROM_PROGRAM).to_string();
        stack.resource(COMMAND, "loud", inputs! { create: "cat >&2; exit 1", stdin: stdin });
        Ok(())
    });
    let report = report.await;
    report.failed_with("[secret]");

    let past = WatchRequest { stack: stack.name(), run_id: history(&stack).await[0].id.clone() };
    let recorded =
        stack.client().await.watch(past).await.unwrap().get_mut().message().await.unwrap();
    for text in [format!("{:?}", report.events), format!("{recorded:?}")] {
        assert!(text.contains("the password is [secret]") && !text.contains("hunter2"), "{text}");
    }
    assert!(!daemon.service.stderr().contains("hunter2"));
}

#[tokio::test]
async fn a_provider_gets_its_callers_environment_without_resmons_credentials() {
    let withheld = [
        "RESMON_TOKEN",
        "RESMON_TOKEN_FILE",
        "RESMON_PASSPHRASE",
        "RESMON_KEY_FILE",
        "RESMON_STORE",
        "RESMON_TICKET",
        "PULUMI_CONFIG_PASSPHRASE",
    ];
    let stack = Daemon::shared().stack("environment").with_variable("REGION", "east");
    let stack = withheld.iter().fold(stack, |stack, name| stack.with_variable(name, "private"));
    let report = stack.up(|stack: &Stack| {
        stack
            .export("env", stack.resource(COMMAND, "env", inputs! { create: "env" }).get("stdout"));
        Ok(())
    });
    let environment: String = report.await.succeeded().output("env");
    assert!(
        environment.contains("REGION=east") && !environment.contains("private"),
        "{environment}"
    );
}
