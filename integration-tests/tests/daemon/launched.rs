//! A program in a process of its own, with the test as both its launcher and the program.

use resmon_integration_tests::{Daemon, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{Join, Open, ProgramExit, ProgramKind};
use tonic::Code;

use crate::support::*;

/// A run on a stack that holds `old`, which only a pass that ends well may delete.
struct Launch {
    stack: TestStack,
    launcher: RawRun,
    ticket: String,
}

impl Launch {
    async fn new(project: &str) -> Self {
        let daemon = Daemon::shared();
        let stack = daemon.stack(project);
        run(daemon, &stack, vec![value("old", text("1"))]).await.unwrap().succeeded();
        let launched = Open { program: ProgramKind::Launched.into(), ..stack.open.clone() };
        let mut launcher = open(daemon, &launched).await;
        let ticket = next_pass(&mut launcher).await.ticket;
        Self { stack, launcher, ticket }
    }

    async fn join(&self) -> RawRun {
        let mut program = present(&self.ticket).await;
        assert_eq!(next_pass(&mut program).await.stack, self.stack.name());
        program
    }

    async fn join_and_end(&self) {
        let program = self.join().await;
        program.end();
        assert!(program.finish().await.unwrap().events.is_empty());
    }

    fn exit(&self, error: &str) {
        let exit = ProgramExit { succeeded: error.is_empty(), error: error.into() };
        self.launcher.send([Kind::ProgramExit(exit)]);
    }

    async fn fails_with(self, text: &str) {
        self.launcher.finish().await.unwrap().failed_with(text);
        assert_eq!(names(&self.stack).await, ["old"]);
    }
}

async fn present(ticket: &str) -> RawRun {
    let join = Kind::Join(Join { ticket: ticket.into() });
    RawRun::begin(&Daemon::shared().connect().await, join).await.unwrap()
}

#[tokio::test]
async fn a_good_end_and_a_good_exit_end_the_pass() {
    let launch = Launch::new("launch-good").await;
    launch.join_and_end().await;
    launch.exit("");
    launch.launcher.finish().await.unwrap().changed(["delete old"]);
}

#[tokio::test]
async fn a_bad_exit_after_a_good_end_deletes_nothing() {
    let launch = Launch::new("launch-bad-exit").await;
    launch.join_and_end().await;
    launch.exit("exit code 3");
    launch.fails_with("exit code 3").await;
}

#[tokio::test]
async fn exit_code_0_without_an_end_deletes_nothing() {
    let launch = Launch::new("launch-no-end").await;
    let _program = launch.join().await;
    launch.exit("");
    launch.fails_with("never sent `end`").await;
}

#[tokio::test]
async fn a_program_that_never_joins_deletes_nothing_and_its_ticket_lapses() {
    let launch = Launch::new("launch-no-join").await;
    let ticket = launch.ticket.clone();
    launch.exit("");
    launch.fails_with("never joined").await;
    assert_refused(present(&ticket).await.finish().await, Code::PermissionDenied, "ticket");
}

#[tokio::test]
async fn a_joined_stream_that_drops_deletes_nothing() {
    let launch = Launch::new("launch-dropped").await;
    drop(launch.join().await);
    launch.fails_with("dropped its stream").await;
}

#[tokio::test]
async fn a_ticket_works_once() {
    let launch = Launch::new("launch-twice").await;
    let _program = launch.join().await;
    assert_refused(present(&launch.ticket).await.finish().await, Code::PermissionDenied, "ticket");
}

#[tokio::test]
async fn a_program_cannot_report_its_own_exit() {
    let launch = Launch::new("launch-forged").await;
    let program = launch.join().await;
    program.send([Kind::ProgramExit(ProgramExit { succeeded: true, error: String::new() }), end()]);
    assert_refused(program.finish().await, Code::InvalidArgument, "only a launcher");
    launch.fails_with("only a launcher").await;
}
