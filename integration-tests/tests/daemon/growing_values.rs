//! Small programs whose values grow as they are evaluated, or come back large.

use resmon_integration_tests::{Daemon, Home, need, provider};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Expression, ExpressionList, expression, path_segment};
use tonic::Code;

use crate::support::*;

fn read(name: &str) -> Expression {
    let path = vec![proto::PathSegment { kind: Some(path_segment::Kind::Key("value".into())) }];
    let resource = format!("{VALUE}::{name}");
    expression(expression::Kind::Reference(proto::Reference { resource, path, optional: false }))
}

fn list(items: Vec<Expression>) -> Expression {
    expression(expression::Kind::List(ExpressionList { items }))
}

fn json(inner: Expression) -> Expression {
    expression(expression::Kind::Json(inner.into()))
}

/// Each value is made from the one before.
fn chain(length: usize, next: impl Fn(Expression) -> Expression) -> Vec<Kind> {
    let rest = (1..length).map(|n| value(&format!("r{n}"), next(read(&format!("r{}", n - 1)))));
    [value("r0", text("\"x\""))].into_iter().chain(rest).collect()
}

fn small_daemon() -> Daemon {
    let limits = ["--max-resource-bytes", "1000000", "--max-stack-bytes", "10000000"];
    Daemon::start_in(&Home::new(), |command| _ = command.args(limits))
}

#[tokio::test]
async fn a_value_that_grows_without_end_fails_its_own_run_and_no_other() {
    let daemon = small_daemon();
    let bystander = daemon.stack("bystander");
    let stall = Stall::new(&bystander);
    let unharmed = stall.begin(&daemon, &bystander).await;

    let twice = |it: Expression| vec![it.clone(), it];
    let concat = |it| expression(expression::Kind::Concat(ExpressionList { items: twice(it) }));
    let large = || value("large", text("x".repeat(500_000)));
    let readers = (0..5_000).map(|n| value(&format!("r{n}"), read("large")));
    let copies = (0..40).map(|n| value(&format!("r{n}"), text("x".repeat(500_000))));
    let programs = [
        (chain(60, concat), "--max-resource-bytes"),
        (chain(60, |it| list(twice(it))), "--max-resource-bytes"),
        (vec![value("a", (0..60).fold(text("x"), |it, _| json(it)))], "--max-resource-bytes"),
        (vec![large(), value("a", list(vec![read("large"); 5_000]))], "--max-resource-bytes"),
        (chain(200, |it| list(vec![it])), "--max-depth"),
        ([large()].into_iter().chain(readers).collect(), "--max-stack-bytes"),
    ];
    for (number, (program, limit)) in programs.into_iter().enumerate() {
        let run = open(&daemon, &daemon.stack(&format!("grows{number}")).open).await;
        program.into_iter().for_each(|message| run.send([message]));
        run.end();
        run.finish().await.unwrap().failed_with(limit);
    }
    let sent = open(&daemon, &daemon.stack("copies").open).await;
    copies.for_each(|message| sent.send([message]));
    assert_refused(sent.finish().await, Code::ResourceExhausted, "--max-stack-bytes");

    stall.release();
    unharmed.finish().await.unwrap().changed(["create slow", "create next"]);
    assert!(memory(&daemon, "VmHWM") < 300);
}

#[tokio::test]
async fn commands_that_print_too_much_together_all_stay_on_record() {
    let daemon = small_daemon();
    let stack = daemon.stack("chorus");
    let script = "touch began.$$; until set -- began.*; [ $# -ge 14 ]; do sleep 0.1; done; \
                  head -c 900000 /dev/zero | tr '\\0' x";
    let loud = |n| registration(COMMAND, &format!("c{n}"), "create", text(script)).into();
    let report = run(&daemon, &stack, (0..14).map(loud).map(Kind::Register).collect()).await;
    report.unwrap().failed_with("the output of the run's commands is larger");
    assert_eq!(names(&stack).await.len(), 14);
}

#[tokio::test]
async fn an_object_whose_outputs_are_too_large_stays_on_record_and_can_be_dropped() {
    let daemon = small_daemon();
    let stack = daemon.stack("loud");
    let script = "head -c 600000 /dev/zero | tr '\\0' x | tee /dev/stderr";
    let loud = registration(COMMAND, "loud", "create", text(script));
    let report = run(&daemon, &stack, vec![Kind::Register(loud.into())]).await.unwrap();
    report.failed_with("--max-resource-bytes");
    assert_eq!(names(&stack).await, ["loud"]);
    run(&daemon, &stack, vec![]).await.unwrap().changed(["delete loud"]);
}

#[tokio::test]
async fn large_replies_are_taken_in_a_few_at_a_time() {
    need!(provider("local"));
    let home = Home::new();
    let daemon = Daemon::start_in(&home, |it| _ = it.args(["--max-stack-bytes", "1000000"]));
    // Each reply has the content twice, so together they come to 600 MB.
    let file = home.write("large", "x".repeat(4 << 20)).display().to_string();
    let read = |n| {
        let name = format!("f{n}");
        let mut data = registration("tf-local:index:local_file", &name, "filename", text(&file));
        data.set_kind(proto::ResourceKind::Function);
        Kind::Register(data.into())
    };
    let report = run(&daemon, &daemon.stack("replies"), (0..64).map(read).collect()).await;
    report.unwrap().failed_with("--max-stack-bytes");
    assert!(memory(&daemon, "VmHWM") < 400, "{} MiB", memory(&daemon, "VmHWM"));
}
