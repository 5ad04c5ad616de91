//! The rules of the stream.

use resmon_integration_tests::{Daemon, RawRun};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Mode, Open, expression, server_message};
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn closing_the_sending_half_after_end_is_fine() {
    let daemon = Daemon::shared();
    let program = vec![value("a", text("1")), end()];
    send_and_close(daemon, daemon.stack("half-after").open, program).await.changed(["create a"]);
}

#[tokio::test]
async fn closing_the_sending_half_without_end_deletes_nothing() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("half-before");
    run(daemon, &stack, vec![value("a", text("1"))]).await.unwrap().succeeded();
    send_and_close(daemon, stack.open.clone(), vec![]).await.failed_with("without `end`");
    assert_eq!(names(&stack).await, ["a"]);
}

#[tokio::test]
async fn a_client_that_cannot_confirm_changes_nothing() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("half-confirm");
    run(daemon, &stack, vec![value("old", text("1"))]).await.unwrap().succeeded();
    let open = Open { mode: Mode::PreviewThenAsk.into(), ..stack.open.clone() };
    let report = send_and_close(daemon, open, vec![value("a", text("1")), end()]).await;
    report.failed_with("cannot confirm");
    assert_eq!(names(&stack).await, ["old"]);
}

#[tokio::test]
async fn a_client_that_cannot_execute_its_program_again_changes_nothing() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("half-again");
    let open = Open { mode: Mode::PreviewThenApply.into(), ..stack.open.clone() };
    let end = proto::End { succeeded: true, depends_on_pass: true, ..Default::default() };
    let report = send_and_close(daemon, open, vec![value("a", text("1")), Kind::End(end)]).await;
    report.failed_with("must be executed again");
    assert!(names(&stack).await.is_empty());
}

#[tokio::test]
async fn only_dev_is_made_unasked_and_the_refusal_lists_the_stacks() {
    let daemon = Daemon::shared();
    let mut stack = daemon.stack("typos");
    stack.open.stack.as_mut().unwrap().stack = "production".into();
    assert_refused(run(daemon, &stack, vec![]).await, Code::NotFound, "has no stacks");
    stack.open.create = true;
    run(daemon, &stack, vec![]).await.unwrap().succeeded();
    stack.open.create = false;
    stack.open.stack.as_mut().unwrap().stack = "prodution".into();
    assert_refused(run(daemon, &stack, vec![]).await, Code::NotFound, "has: production");
}

#[tokio::test]
async fn a_busy_stack_turns_a_run_away_unless_it_will_wait() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("busy");
    let first = open(daemon, &stack.open).await;
    assert_refused(run(daemon, &stack, vec![]).await, Code::Aborted, "in use by `up`");
    let patient = Open { lock_timeout_seconds: 200.0, ..stack.open.clone() };
    let second = RawRun::begin(&daemon.connect().await, Kind::Open(patient.into())).await.unwrap();
    second.end();
    first.send([value("a", text("1")), end()]);
    first.finish().await.unwrap().changed(["create a"]);
    second.finish().await.unwrap().changed(["delete a"]);
}

#[tokio::test]
async fn a_wait_for_the_lock_can_be_cancelled() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("impatient");
    let _first = open(daemon, &stack.open).await;
    let patient = Open { lock_timeout_seconds: f64::INFINITY, ..stack.open.clone() };
    let second = RawRun::begin(&daemon.connect().await, Kind::Open(patient.into())).await.unwrap();
    second.send([Kind::Cancellation(Default::default())]);
    assert_refused(second.finish().await, Code::Cancelled, "before it began");
}

#[tokio::test]
async fn whoever_has_seen_the_summary_can_start_the_next_run() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("back-to-back");
    for _ in 0..10 {
        let mut run = open(daemon, &stack.open).await;
        run.end();
        run.read_until(|report| report.summary.counts.is_some()).await;
    }
    assert_eq!(history(&stack).await.len(), 10);
}

#[tokio::test]
async fn a_bad_registration_is_located_and_its_end_deletes_nothing() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("located");
    run(daemon, &stack, vec![value("kept", text("1"))]).await.unwrap().succeeded();
    let items = vec![text("fine"), expression(expression::Kind::FloatValue(f64::NAN))];
    let list = expression(expression::Kind::List(proto::ExpressionList { items }));
    let mut bad = registration(VALUE, "bad", "ports", list);
    bad.source = Some(proto::SourcePosition { file: "main.py".into(), line: 7, column: 1 });
    let result = run(daemon, &stack, vec![Kind::Register(bad.into())]).await;
    let expected = "`resmon:local:Value::bad` (main.py:7): `ports[1]`: a number must be finite";
    assert_refused(result, Code::InvalidArgument, expected);
    assert_eq!(names(&stack).await, ["kept"]);
}

#[tokio::test]
async fn messages_out_of_order_are_refused_while_another_run_goes_on() {
    let daemon = Daemon::shared();
    let (stack, bystander) = (daemon.stack("disorder"), daemon.stack("disorder-bystander"));
    let stall = Stall::new(&bystander);
    let unharmed = stall.begin(daemon, &bystander).await;

    let early = RawRun::begin(&daemon.connect().await, value("a", text("1"))).await.unwrap();
    assert_refused(early.finish().await, Code::InvalidArgument, "must begin with `open`");
    for (pass, messages, saying) in [
        (0, vec![Kind::Open(stack.open.clone().into())], "first message"),
        (0, vec![end(), value("a", text("1"))], "after its `end`"),
        (7, vec![end()], "pass 7 has not been started"),
        (0, vec![Kind::Confirmation(Default::default())], "was asked for"),
        (0, vec![Kind::ProgramExit(Default::default())], "only a launcher"),
    ] {
        let run = open(daemon, &stack.open).await;
        run.send_in(pass, messages);
        assert_refused(run.finish().await, Code::InvalidArgument, saying);
    }

    stall.release();
    unharmed.finish().await.unwrap().changed(["create slow", "create next"]);
}

#[tokio::test]
async fn a_bad_open_is_refused_before_a_stack_is_made() {
    let daemon = Daemon::shared();
    let stack = daemon.stack("bad-open");
    type Spoil = fn(&mut Open);
    let cases: [(Spoil, &str); 5] = [
        (|open| open.mode = 99, "`mode` is 99"),
        (|open| open.lock_timeout_seconds = -1.0, "lock_timeout_seconds"),
        (|open| open.config = [("key".into(), Default::default())].into(), "no namespace"),
        (|open| open.workspace.as_mut().unwrap().directory = "here".into(), "absolute path"),
        (
            |open| open.options.get_or_insert_default().conflict_patterns = vec!["(".into()],
            "conflict_patterns",
        ),
    ];
    for (spoil, saying) in cases {
        let mut spoilt = stack.clone();
        spoil(&mut spoilt.open);
        assert_refused(run(daemon, &spoilt, vec![]).await, Code::InvalidArgument, saying);
    }
    let request = proto::ListStacksRequest { project: "bad-open".into(), ..Default::default() };
    assert_eq!(stack.client().await.list_stacks(request).await.unwrap().into_inner().stacks, []);
}

#[tokio::test]
async fn a_program_can_await_another_stacks_outputs() {
    let daemon = Daemon::shared();
    let outputs = [("url".into(), text("https://shop.test"))].into();
    let export = Kind::Export(proto::Export { outputs, source: None });
    run(daemon, &daemon.stack("exporter"), vec![export]).await.unwrap().succeeded();

    let name = text("organization/exporter/dev");
    let mut function = registration("resmon:index:StackOutputs", "other", "name", name);
    function.set_kind(proto::ResourceKind::Function);
    let key =
        |key: &str| proto::PathSegment { kind: Some(proto::path_segment::Kind::Key(key.into())) };
    let reference = proto::Reference {
        resource: "resmon:index:StackOutputs::other".into(),
        path: vec![key("outputs"), key("url")],
        optional: false,
    };
    let value = Some(expression(expression::Kind::Reference(reference)));
    let mut run = open(daemon, &daemon.stack("importer").open).await;
    run.send([
        Kind::Register(function.into()),
        Kind::AwaitValue(proto::Await { id: 5, value, source: None }),
    ]);
    let answer = loop {
        let message = run.next().await.unwrap().unwrap_or_else(|| panic!("{:?}", run.report));
        if let server_message::Kind::Answer(answer) = message {
            break answer;
        }
    };
    assert_eq!((answer.pass, answer.id), (1, 5));
    assert_eq!(resmon_sdk::decode::<String>(&answer.value.unwrap()).unwrap(), "https://shop.test");
}
