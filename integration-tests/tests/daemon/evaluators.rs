//! What a program that evaluates a language of its own, such as HCL, asks of the protocol.

use resmon_integration_tests::{Daemon, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::server_message::Kind as Heard;
use resmon_sdk::proto::{
    self, CallbackKind, ConfigValue, Expression, ResourceKind, ResourceOptions, RunOptions,
    Severity,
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
    let result = reference("resmon:index:StackOutputs::look", &["outputs"]);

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

async fn next_callback(run: &mut RawRun) -> proto::Callback {
    loop {
        if let Heard::Callback(callback) = run.next().await.unwrap().unwrap() {
            return callback;
        }
    }
}

fn result(id: u64, value: Option<Expression>) -> Kind {
    Kind::CallbackResult(proto::CallbackResult { id, value, error: String::new() })
}

fn staying_end() -> Kind {
    Kind::End(proto::End { succeeded: true, stays: true, ..Default::default() })
}

#[tokio::test]
async fn the_program_computes_a_value_and_is_called_after_the_create() {
    let (daemon, stack) = (Daemon::shared(), Daemon::shared().stack("computed"));
    let computed = proto::Computed { key: 7, arguments: vec![text("in")] };
    let computed = value("a", expression(proto::expression::Kind::Computed(computed)));
    let program = vec![with_options(computed, |it| it.after_create = true)];
    run(daemon, &stack, program.clone()).await.unwrap().failed_with("the program");

    let mut run = open(daemon, &stack.open).await;
    run.send(program);
    let asked = next_callback(&mut run).await;
    assert_eq!((asked.kind(), asked.key), (CallbackKind::Compute, 7));
    assert_eq!(resmon_sdk::decode::<String>(&asked.arguments[0]).unwrap(), "in");
    run.send([result(asked.id, Some(text("out")))]);
    let asked = next_callback(&mut run).await;
    assert!(asked.kind() == CallbackKind::AfterCreate && asked.urn.ends_with("::a"));
    assert!(format!("{:?}", asked.arguments).contains(r#""out""#), "{asked:?}");
    run.send([result(asked.id, None), end()]);
    run.finish().await.unwrap().changed(["create a"]);
}

#[tokio::test]
async fn a_launched_program_stays_for_a_destroy_and_its_death_stops_the_delete() {
    let (daemon, mut stack) = (Daemon::shared(), Daemon::shared().stack("before-delete"));
    run(daemon, &stack, vec![value("db", text("1"))]).await.unwrap().succeeded();
    stack.open.set_program(proto::ProgramKind::Launched);
    stack.open.operation = Some(proto::open::Operation::Destroy(Default::default()));
    options(&mut stack).before_delete.push("db".into());
    open(daemon, &stack.open).await.finish().await.unwrap().failed_with("it is not running");

    options(&mut stack).run_program = true;
    for dies in [true, false] {
        assert_eq!(names(&stack).await, ["db"]);
        let mut launcher = open(daemon, &stack.open).await;
        let join = Kind::Join(proto::Join { ticket: next_pass(&mut launcher).await.ticket });
        let mut program = RawRun::begin(&daemon.connect().await, join).await.unwrap();
        program.send([value("db", text("1")), staying_end()]);
        let asked = next_callback(&mut program).await;
        assert_eq!(asked.kind(), CallbackKind::BeforeDelete);
        if dies {
            drop(program);
            launcher.finish().await.unwrap().failed_with("before it had answered");
        } else {
            program.send_in(asked.pass, [result(asked.id, None)]);
            launcher.finish().await.unwrap().changed(["delete db"]);
        }
    }
}

#[tokio::test]
async fn the_lifecycle_options_reach_the_engine() {
    let (daemon, mut stack) = (Daemon::shared(), Daemon::shared().stack("lifecycle-options"));
    let program = |input: &str| {
        let trigger =
            proto::Reference { resource: format!("{VALUE}::source"), ..Default::default() };
        let user =
            with_options(value("user", text("1")), |it| it.replace_triggered_by = vec![trigger]);
        vec![value("source", text(input)), user]
    };
    run(daemon, &stack, program("1")).await.unwrap().succeeded();
    let report = run(daemon, &stack, program("2")).await.unwrap();
    assert!(report.succeeded().step("replace user").reason.contains("triggers"), "{report:?}");

    options(&mut stack).protects.push("user".into());
    run(daemon, &stack, vec![]).await.unwrap().failed_with("prevent_destroy");
    options(&mut stack).forgets = std::mem::take(&mut options(&mut stack).protects);
    run(daemon, &stack, vec![]).await.unwrap().changed(["forget user", "delete source"]);

    let misplaced =
        with_options(value("a", text("1")), |it| it.ephemeral_inputs = vec!["value".into()]);
    let refused = run(daemon, &stack, vec![misplaced]).await;
    assert_refused(refused, tonic::Code::InvalidArgument, "only a provider");
}
