//! What is kept of a run that is too large to keep whole.

use resmon_integration_tests::{Daemon, Report};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{Mode, StepStatus, WatchRequest};

use crate::support::*;

#[tokio::test]
async fn a_large_preview_crowds_out_neither_the_apply_nor_its_error() {
    let daemon = Daemon::shared();
    let mut stack = daemon.stack("large");
    stack.open.set_mode(Mode::PreviewThenApply);
    let name = |number: usize| format!("{number}{}", "n".repeat(1000));
    let mut program = Vec::from_iter((0..1500).map(|number| value(&name(number), text("1"))));
    let mut last = registration(COMMAND, "last", "create", text("echo out of seats; exit 1"));
    let others = (0..1500).map(|number| format!("{VALUE}::{}", name(number)));
    last.options.get_or_insert_default().depends_on.extend(others);
    program.push(Kind::Register(last.into()));
    run(daemon, &stack, program).await.unwrap().failed_with("out of seats");

    let request = WatchRequest { stack: stack.name(), run_id: history(&stack).await[0].id.clone() };
    let mut events = stack.client().await.watch(request).await.unwrap().into_inner();
    let mut replay = Report::default();
    while let Some(response) = events.message().await.unwrap() {
        response.events.into_iter().for_each(|event| replay.record(event));
    }
    let count = |status| replay.steps.iter().filter(|step| step.status() == status).count();
    assert!(count(StepStatus::Done) > 500 && count(StepStatus::Failed) == 1);
    let note = replay.diagnostics.iter().find(|it| it.code == "history-abridged").unwrap();
    assert!(note.message.contains("of the steps of the preview"), "{note:?}");
    replay.failed_with("out of seats");
}
