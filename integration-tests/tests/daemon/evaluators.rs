//! What a program that evaluates a language of its own, such as HCL, asks of the protocol.

use resmon_integration_tests::{Daemon, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::server_message::Kind as Heard;
use resmon_sdk::proto::{
    self, ConfigValue, Expression, ResourceKind, ResourceOptions, RunOptions, Severity,
};

use crate::support::*;

fn options(stack: &mut TestStack) -> &mut RunOptions {
    stack.open.options.get_or_insert_default()
}

fn with_options(mut message: Kind, set: impl FnOnce(&mut ResourceOptions)) -> Kind {
    if let Kind::Register(registration) = &mut message {
        set(registration.options.get_or_insert_default());
    }
    message
}

fn reference(resource: &str, output: &str) -> Expression {
    let path =
        vec![proto::PathSegment { kind: Some(proto::path_segment::Kind::Key(output.into())) }];
    let reference = proto::Reference { resource: resource.into(), path, optional: false };
    expression(proto::expression::Kind::Reference(reference))
}

fn await_value(value: Expression) -> Kind {
    Kind::AwaitValue(proto::Await { id: 1, value: Some(value), source: None })
}

fn log_error(run: &RawRun, message: &str) {
    let (severity, message) = (Severity::Error.into(), message.into());
    run.send([Kind::Log(proto::Diagnostic { severity, message, ..Default::default() })]);
}

#[tokio::test]
async fn an_input_depends_on_what_a_local_stands_for() {
    let (daemon, stack) = (Daemon::shared(), Daemon::shared().stack("input-dependencies"));
    let fed_by = |source: &str, message| {
        let addresses = proto::Addresses { addresses: vec![source.into()] };
        with_options(message, |it| it.input_dependencies = [("value".into(), addresses)].into())
    };
    let mut local = registration("hcl:index:Set", "all", "value", text(""));
    local.set_kind(ResourceKind::Local);
    let program = vec![
        fed_by("hcl:index:Set::all", value("user", text("1"))),
        fed_by("resmon:local:Value::used", Kind::Register(local.into())),
        value("used", text("1")),
    ];
    run(daemon, &stack, program).await.unwrap().succeeded();
    let entries = stack.entries().await;
    let entry = |name| entries.iter().find(|it| it.urn.ends_with(name)).unwrap();
    assert_eq!(entry("::user").dependencies, [entry("::used").entry]);
}

#[tokio::test]
async fn with_exact_secrets_a_plain_value_stays_plain_and_is_masked_in_events() {
    let (daemon, mut stack) = (Daemon::shared(), Daemon::shared().stack("exact-secrets"));
    let setting = ConfigValue { text: "fig-90210".into(), secret: true };
    stack.open.config.insert("exact-secrets:password".into(), setting);
    options(&mut stack).exact_secrets = true;
    let mut run = open(daemon, &stack.open).await;
    assert_eq!(next_pass(&mut run).await.limits.unwrap().max_depth, 128);
    run.send([value("copy", text("in fig-90210")), end()]);
    let events = format!("{:?}", run.finish().await.unwrap().succeeded().events);
    assert!(events.contains("in [secret]") && !events.contains("90210"), "{events}");
}

#[tokio::test]
async fn each_error_before_a_failed_end_is_reported_and_no_other() {
    for surveys in [false, true] {
        let mut stack = Daemon::shared().stack(&format!("several-errors-{surveys}"));
        options(&mut stack).detect_renames = surveys;
        let run = open(Daemon::shared(), &stack.open).await;
        let logged = Vec::from_iter((0..200).map(|number| format!("mistake {number}")));
        for error in &logged {
            log_error(&run, error);
            tokio::task::yield_now().await;
        }
        run.send([Kind::End(proto::End::default())]);
        assert_eq!(run.finish().await.unwrap().messages(Severity::Error), logged);
    }
}

#[tokio::test]
async fn a_function_that_may_fail_fails_only_what_needs_it() {
    let (daemon, stack) = (Daemon::shared(), Daemon::shared().stack("may-fail"));
    run(daemon, &stack, vec![value("dropped", text("1"))]).await.unwrap().succeeded();
    let mut function = registration("resmon:index:StackOutputs", "look", "name", text("absent"));
    function.set_kind(ResourceKind::Function);
    let function = with_options(Kind::Register(function.into()), |it| it.may_fail = true);
    let result = reference("resmon:index:StackOutputs::look", "outputs");

    let reader = vec![function.clone(), value("reader", result.clone())];
    let report = run(daemon, &stack, reader).await.unwrap();
    assert_eq!(report.failed_with("absent").messages(Severity::Error).len(), 1);
    assert_eq!(names(&stack).await, ["dropped"]);

    let mut run = open(daemon, &stack.open).await;
    run.send([function, await_value(result)]);
    let answer = loop {
        if let Heard::Answer(answer) = run.next().await.unwrap().unwrap() {
            break answer;
        }
    };
    assert!(answer.value.is_none() && answer.error.contains("absent"), "{answer:?}");
    run.end();
    assert!(run.finish().await.unwrap().succeeded().messages(Severity::Error).is_empty());
    assert!(names(&stack).await.is_empty());
}
