//! A difference that `up` would not act on is no change.

use resmon_integration_tests::{Daemon, TestStack, need};
use resmon_sdk::proto::{Mode, Open};
use resmon_sdk::{Program, Run, Stack, inputs};

use crate::aws::{describe, set_up, vpc};
use crate::postgresql;

/// The rule shows in the group's `ingress` only when the group is next read.
fn group_with_rule(port: u16) -> impl Program + Clone {
    move |stack: &Stack| {
        let group = stack.resource("aws_security_group", "group", inputs! { vpc_id: vpc(stack) });
        let inputs = inputs! {
            security_group_id: group.id(),
            "type": "ingress",
            protocol: "tcp",
            from_port: port,
            to_port: port,
            cidr_blocks: ["10.77.0.0/16"],
        };
        stack.resource("aws_security_group_rule", "rule", inputs);
        stack.export("group", group.id());
        Ok(())
    }
}

#[tokio::test]
async fn a_refresh_shows_nothing_that_a_sibling_set() {
    let (moto, stack) = need!(set_up("drift-refresh"));
    let group: String = stack.up(group_with_rule(22)).await.succeeded().output("group");
    assert!(describe(moto, "SecurityGroup", &group).unwrap().contains("10.77.0.0/16"));
    stack.refresh().await.unchanged();
    stack.up(group_with_rule(22)).await.unchanged();
}

/// Whether `up` asks for consent, which it is then refused.
async fn asks(stack: &TestStack, program: impl Program) -> bool {
    let open = Open { mode: Mode::PreviewThenAsk.into(), ..stack.open.clone() };
    let mut asked = false;
    let run = Run::from(open).confirm(|_| {
        asked = true;
        false
    });
    let ended = run.execute(&Daemon::shared().connect().await, program).await;
    assert!(asked || ended.is_ok(), "{:?}", ended.err());
    asked
}

#[tokio::test]
async fn an_up_does_not_ask_about_what_a_sibling_set() {
    let (_, stack) = need!(set_up("drift-ask"));
    stack.up(group_with_rule(22)).await.succeeded();
    assert!(!asks(&stack, group_with_rule(22)).await);
    assert!(asks(&stack, group_with_rule(23)).await);
}

#[tokio::test]
async fn an_up_does_not_ask_about_a_new_time_out_or_password() {
    let (_, stack) = need!(postgresql::set_up("drift-settings"));
    let program = |stack: &Stack| {
        stack.resource("postgresql_role", "role", inputs! { name: "patient" });
        Ok(())
    };
    stack.up(program).await.succeeded();
    for key in ["tf-postgresql:connect_timeout", "tf-postgresql:password"] {
        assert!(!asks(&stack.clone().with_config(key, 77), program).await, "{key}");
    }
}
