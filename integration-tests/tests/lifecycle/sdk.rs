//! What the Rust SDK promises, against a real daemon.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use resmon_integration_tests::{Daemon, TestStack};
use resmon_sdk::proto::{Outcome, PassKind, Severity};
use resmon_sdk::{Options, Output, Result, Run, RunError, Stack, inputs, text};

use crate::cloud::{Cloud, address, object};
use crate::{RANDOM, VALUE};

fn stack(project: &str) -> TestStack {
    Daemon::shared().stack(project)
}

fn random(stack: &Stack, secret: bool) -> Output {
    stack.resource(RANDOM, "random", inputs! { alphabet: "ab", secret }).get("result")
}

#[tokio::test]
async fn paths_text_and_json_need_no_callback_and_no_order() {
    let program = |stack: &Stack| {
        let later = stack.reference(VALUE, "later");
        stack.export("url", text!("http://", later.get("hosts[1]"), ":", later.get("port")));
        stack.export("json", later.get(r#"tags["a.b"]"#).to_json());
        stack.export("absent", later.get("nothing").optional());
        let inputs = inputs! { hosts: ["x", "y"], port: 80, tags: { "a.b": { z: null, a: 1.5 } } };
        stack.resource(VALUE, "later", inputs);
        Ok(())
    };
    let report = stack("symbolic").up(program).await;
    assert_eq!(report.succeeded().output::<String>("url"), "http://y:80");
    assert_eq!(report.output::<String>("json"), r#"{"a":1.5,"z":null}"#);
    assert_eq!(report.output::<Option<String>>("absent"), None);
}

#[tokio::test]
async fn a_missing_output_names_the_line_and_the_keys_that_exist() {
    let line = line!();
    let program = |stack: &Stack| {
        let source = stack.resource(VALUE, "source", inputs! { colour: "red" });
        stack.resource(VALUE, "reader", inputs! { copy: source.get("color") });
        Ok(())
    };
    let report = stack("missing").up(program).await;
    report.failed_with(&format!("{}:{}", file!(), line + 3)).failed_with("colour");
}

#[tokio::test]
async fn a_callbacks_result_can_be_read_before_it_is_known_and_orders_its_readers() {
    let program = |stack: &Stack| {
        let source = random(stack, false);
        let loud = stack.apply(&source, |_, text: String| Ok(text.to_uppercase()));
        let length = stack.apply(&loud, |stack, text: String| {
            Ok(stack.apply(text.len(), |_, length: u32| Ok(length * 2)))
        });
        let reader = stack.resource(VALUE, "reader", inputs! { source: "", loud, length });
        stack.export("drawn", source);
        stack.export("loud", reader.get("loud"));
        stack.export("length", reader.get("length"));
        Ok(())
    };
    let stack = stack("callback");
    stack.preview(program).await.changed_in_order(["create random", "create reader"]);
    let report = stack.up(program).await;
    assert_eq!(report.succeeded().output::<u32>("length"), 32);
    assert_eq!(report.output::<String>("loud"), report.output::<String>("drawn").to_uppercase());
    stack.up(program).await.unchanged();
    stack.destroy().await.changed_in_order(["delete reader", "delete random"]);
}

#[tokio::test]
async fn what_a_callback_makes_of_a_secret_is_secret() {
    let program = |stack: &Stack| {
        let derived = stack.apply(random(stack, true), |_, _: String| Ok("derived-text"));
        stack.export("derived", stack.resource(VALUE, "v", inputs! { derived }).get("derived"));
        Ok(())
    };
    let report = stack("secret-callback").up(program).await;
    assert!(!format!("{:?}", report.succeeded().events).contains("derived-text"));
}

#[tokio::test]
async fn a_secret_of_the_wrong_type_is_not_quoted() {
    let program = |stack: &Stack| {
        stack.export("n", stack.apply(Output::from("hunter2").secret(), |_, n: u32| Ok(n)));
        Ok(())
    };
    let report = stack("secret-mismatch").up(program).await;
    assert!(!format!("{:?}", report.failed_with("not a `u32`").events).contains("hunter2"));
}

#[tokio::test]
async fn a_callback_that_waits_for_what_it_would_declare_is_an_error_not_a_hang() {
    let program = |stack: &Stack| {
        let unborn = stack.reference(VALUE, "unborn").get("n");
        let declare =
            |stack: &Stack, n: u32| Ok(stack.resource(VALUE, "unborn", inputs! { n }).id());
        stack.export("id", stack.apply(unborn, declare));
        Ok(())
    };
    stack("deadlock").up(program).await.failed_with("unborn");
}

#[tokio::test]
async fn a_failure_is_reported_once_and_skips_the_readers_of_callbacks() {
    let program = |stack: &Stack| {
        object(stack, "source", inputs! {});
        let copy = stack.apply(address(stack, "source"), |_, address: String| Ok(address));
        stack.resource(VALUE, "reader", inputs! { copy });
        stack.resource(VALUE, "bystander", inputs! {});
        Ok(())
    };
    let (cloud, stack) = Cloud::with_stack("skipped");
    cloud.fail_next("create");
    let report = stack.with_options(|options| options.continue_on_error = true).up(program).await;
    assert_eq!(report.failed_with("bad day").messages(Severity::Error).len(), 1, "{report:?}");
    assert_eq!(report.changes(), ["create bystander"]);
}

#[tokio::test]
async fn a_component_stays_open_for_the_children_that_its_callbacks_declare() {
    let program = |stack: &Stack| {
        let group = stack.component("test:index:Group", "group", |group| {
            let declare =
                |group: &Stack, _: String| Ok(group.resource(VALUE, "late", inputs! {}).id());
            group.apply(random(group, false), declare);
            Ok(inputs! { nested: { port: 80 } })
        });
        let after = stack.with(Options::new().depends_on(&group));
        after.resource(VALUE, "after", inputs! { port: group.get("nested.port") });
        Ok(())
    };
    let report = stack("component").up(program).await;
    report.changed_in_order(["create random", "create late", "create after"]);
    assert!(report.step("create late").urn.ends_with("test:index:Group$resmon:local:Value::late"));
}

#[tokio::test]
async fn options_reach_the_daemon() {
    let stack = stack("options");
    let value = |name: &'static str, n: u32, options: Options| {
        move |stack: &Stack| {
            stack.with(options.clone()).resource(VALUE, name, inputs! { n });
            Ok(())
        }
    };
    stack.up(value("a", 1, Options::new().protect(true))).await.changed(["create a"]);
    stack.destroy().await.failed_with("protect");
    stack.up(value("a", 2, Options::new().ignore_changes("n"))).await.unchanged();
    let replacing = Options::new().replace_on_changes("n").delete_before_replace(true);
    stack.up(value("a", 2, replacing)).await.changed_in_order(["delete_replaced a", "replace a"]);
    let renamed = Options::new().alias(format!("{VALUE}::a")).retain_on_delete(true);
    stack.up(value("b", 2, renamed)).await.changed(["move b"]);
    stack.destroy().await.changed(["forget b"]);
}

#[tokio::test]
async fn config_is_typed_and_a_secret_stays_one() {
    let program = |stack: &Stack| {
        let (name, ports): (String, Vec<u16>) = (stack.config("name")?, stack.config("ports")?);
        let zone = stack.optional_config::<String>("other:zone")?;
        stack.export("all", format!("{name} {ports:?} {zone:?}"));
        stack.export("token", stack.secret_config("token")?);
        assert!(stack.config::<String>("token").is_err());
        Ok(())
    };
    let daemon = Daemon::shared().connect().await;
    let run = || Run::new("config", "dev").config("name", "007").secret_config("token", "hunter2");
    let unset = run().up(&daemon, program).await.unwrap_err().to_string();
    assert!(unset.contains("resmon config set ports"), "{unset}");

    let outputs = run().config("ports", "[80]").up(&daemon, program).await.unwrap().summary.outputs;
    assert_eq!(resmon_sdk::decode::<String>(&outputs["all"]).unwrap(), "007 [80] None");
    assert!(!format!("{outputs:?}").contains("hunter2"));
}

#[tokio::test]
async fn one_stack_reads_anothers_outputs() {
    let exporter = |stack: &Stack| {
        stack.export("port", 5432);
        Ok(())
    };
    let importer = |stack: &Stack| {
        stack.export("copy", stack.outputs_of("exporter/dev").get("port"));
        Ok(())
    };
    stack("exporter").up(exporter).await.succeeded();
    assert_eq!(stack("importer").up(importer).await.succeeded().output::<u32>("copy"), 5432);
}

#[tokio::test]
async fn a_program_is_executed_again_only_if_it_looked_at_its_pass() {
    let daemon = Daemon::shared().connect().await;
    for (looks, expected) in [(false, 1), (true, 2)] {
        let executions = Arc::new(AtomicUsize::new(0));
        let counter = executions.clone();
        let program = move |stack: &Stack| {
            counter.fetch_add(1, Ordering::SeqCst);
            stack.resource(VALUE, "a", inputs! {});
            stack.export("dry", looks && stack.is_dry_run());
            Ok(())
        };
        let run = Run::new(&format!("executions-{looks}"), "dev").confirm(|_| true);
        let outputs = run.up(&daemon, program).await.unwrap().summary.outputs;
        assert!(!resmon_sdk::decode::<bool>(&outputs["dry"]).unwrap());
        assert_eq!(executions.load(Ordering::SeqCst), expected);
    }
}

fn one_value(stack: &Stack) -> Result {
    stack.resource(VALUE, "a", inputs! {});
    Ok(())
}

#[tokio::test]
async fn a_declined_preview_is_an_error_and_changes_nothing() {
    let (daemon, mut report) =
        (Daemon::shared().connect().await, resmon_integration_tests::Report::default());
    let run = Run::new("declined", "dev").on_event(|event| report.record(event.clone()));
    let ended = run.confirm(|counts| counts.create != 1).up(&daemon, one_value).await;
    assert!(matches!(ended, Err(RunError::Unsuccessful(_))), "{ended:?}");
    assert_eq!(
        (report.summary.outcome(), report.passes),
        (Outcome::Declined, vec![PassKind::Preview])
    );
    assert_eq!(stack("declined").entries().await, []);
}

#[tokio::test]
async fn a_stack_other_than_dev_is_made_only_on_request() {
    let daemon = Daemon::shared().connect().await;
    let refusal = Run::new("typo", "prod").up(&daemon, one_value).await;
    assert!(matches!(refusal, Err(RunError::Call { code: tonic::Code::NotFound, .. })));
    Run::new("typo", "prod").create().up(&daemon, one_value).await.unwrap();
}

#[tokio::test]
async fn values_beyond_grpcs_usual_limit_go_both_ways() {
    let program = |stack: &Stack| {
        let big = stack.resource(VALUE, "big", inputs! { text: "x".repeat(5 << 20) });
        stack.export("length", stack.apply(big.get("text"), |_, text: String| Ok(text.len())));
        Ok(())
    };
    assert_eq!(stack("big").up(program).await.succeeded().output::<usize>("length"), 5 << 20);
}
