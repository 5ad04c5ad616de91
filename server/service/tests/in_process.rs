//! The service as a library: runs that have no client, and callers that differ.

use std::sync::Arc;

use futures::TryStreamExt;
use resmon_engine::{
    Answer, End, Expr, Inputs, Mode, Outcome, ProgramMessage, Registration, RegistrationKind,
    RequestId, RunOptions, Unanswered,
};
use resmon_model::{StackName, Value};
use resmon_proto::v1::{self, event::Kind};
use resmon_service::queue::Batches;
use resmon_service::run::program::{Execution, Link, ProgramSource};
use resmon_service::run::{RunHandle, RunRequest};
use resmon_service::{Caller, ErrorKind, Release, Service, Settings};
use resmon_store::KeySource;
use tempfile::TempDir;

const OWNER: &Caller = &Caller::Owner;
const REMOTE: &Caller = &Caller::TokenHolder;

async fn service() -> (Service, TempDir) {
    let home = tempfile::tempdir().unwrap();
    let location = home.path().join("state").display().to_string();
    let key = KeySource::DefaultFile(home.path().join("key"));
    let store = resmon_store::open(&location, key, resmon_engine::late::merge);
    let store = store.await.unwrap();
    let settings = Settings::new(home.path().into(), location);
    (Service::new(store, settings), home)
}

fn stack() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

/// Declares one value, and then ends or hangs.
#[derive(Clone, Copy, PartialEq)]
enum Program {
    Ends,
    Hangs,
}

impl ProgramSource for Program {
    fn start(&mut self, link: Link) -> Result<Box<dyn Execution>, String> {
        let registration = Registration {
            urn: stack().address("resmon:local:Value::a").unwrap(),
            kind: RegistrationKind::Managed,
            parent: None,
            inputs: Inputs::from_iter([("value".into(), Expr::Literal(Value::from("text")))]),
            options: Default::default(),
            source: None,
        };
        link.send(ProgramMessage::Register(Arc::new(registration), None));
        if *self == Self::Ends {
            let end = End::Succeeded {
                skipped_callbacks: Vec::new(),
                depends_on_pass: false,
                undecided: Vec::new(),
                stays: false,
            };
            link.send(ProgramMessage::End(end));
        }
        Ok(Box::new(*self))
    }
}

impl Execution for Program {
    fn answer(&self, _: RequestId, _: Result<Answer, Unanswered>) {}
}

/// The tests have one thread, so the run does nothing before it is watched.
fn start(
    service: &Service,
    caller: &Caller,
    mode: Mode,
    program: Program,
) -> (Arc<RunHandle>, Batches<v1::Event>) {
    let request = RunRequest::new(stack(), RunOptions { mode, ..RunOptions::default() });
    let run = service.runs.start(caller, request, Box::new(program));
    let events = run.watch().unwrap();
    (run, events)
}

fn is_creation(event: &v1::Event) -> bool {
    matches!(&event.kind, Some(Kind::Step(step))
        if step.urn.ends_with("::a") && step.status() == v1::StepStatus::Done)
}

async fn until_created(events: &mut Batches<v1::Event>) {
    while !events.try_next().await.unwrap().expect("the run ended").iter().any(is_creation) {}
}

async fn assert_reports(events: Batches<v1::Event>, text: &str) {
    let all = format!("{:?}", events.try_concat().await.unwrap());
    assert!(all.contains(text), "{all}");
}

#[tokio::test]
async fn a_run_is_started_watched_and_awaited_with_no_client() {
    let (service, _home) = service().await;
    let (run, events) = start(&service, OWNER, Mode::PreviewThenApply, Program::Ends);
    let summary = run.finished().await.unwrap();
    assert_eq!((summary.outcome, summary.counts.create), (Outcome::Succeeded, 1));

    let events = events.try_concat().await.unwrap();
    assert!(events.iter().any(is_creation));
    assert!(matches!(events.last().unwrap().kind, Some(Kind::Summary(_))));
    assert!(run.watch().is_none() && service.runs.list(OWNER).unwrap().is_empty());
    let past = service.runs.watch(OWNER, &stack(), Some(&run.id)).await.unwrap();
    assert!(past.try_concat().await.unwrap().iter().any(is_creation));
}

#[tokio::test]
async fn it_outlives_its_handle_and_watchers_until_it_is_cancelled() {
    let (service, _home) = service().await;
    let (run, mut events) = start(&service, OWNER, Mode::Apply, Program::Hangs);
    until_created(&mut events).await;
    drop((run, events));

    let (rival, _) = start(&service, OWNER, Mode::Apply, Program::Ends);
    assert_eq!(rival.finished().await.unwrap_err().kind, ErrorKind::Busy);
    let events = service.runs.watch(REMOTE, &stack(), None).await.unwrap();
    service.runs.cancel(REMOTE, &stack(), false).await.unwrap();
    assert_reports(events, "because it was cancelled").await;
    let history = service.runs.history(OWNER, &stack(), None).await.unwrap();
    assert_eq!(history[0].summary.as_ref().unwrap().outcome(), v1::Outcome::Cancelled);
}

#[tokio::test]
async fn its_handle_or_a_drain_cancels_it() {
    for drain in [false, true] {
        let (service, _home) = service().await;
        let (run, mut events) = start(&service, OWNER, Mode::Apply, Program::Hangs);
        until_created(&mut events).await;
        if drain {
            service.drain().await;
        } else {
            run.cancel(OWNER, false);
        }
        assert_eq!(run.finished().await.unwrap().outcome, Outcome::Cancelled);
    }
}

#[tokio::test]
async fn with_no_one_to_ask_it_applies_nothing() {
    let (service, _home) = service().await;
    let (run, events) = start(&service, OWNER, Mode::PreviewThenAsk, Program::Ends);
    assert_ne!(run.finished().await.unwrap().outcome, Outcome::Succeeded);
    assert_reports(events, "no client that could confirm").await;
    assert_eq!(
        service.stacks.pending(OWNER, &stack()).await.err().unwrap().kind,
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn what_is_allowed_follows_the_caller() {
    let (service, _home) = service().await;
    let (run, events) = start(&service, REMOTE, Mode::Apply, Program::Ends);
    assert_eq!(run.finished().await.unwrap().outcome, Outcome::Failed);
    assert_reports(events, "not on this daemon's allow-list").await;
    let (run, _) = start(&service, OWNER, Mode::Apply, Program::Ends);
    assert_eq!(run.finished().await.unwrap().outcome, Outcome::Succeeded);

    assert!(service.stacks.store(OWNER).unwrap().1.is_some());
    assert!(service.stacks.store(REMOTE).unwrap().1.is_none());
    let release = Release { version: None, source: None, workspace: None };
    let refusal = service.schemas.describe(REMOTE, "local_file", release).await.unwrap_err();
    assert!(refusal.message.contains("allow-list"), "{refusal}");
}
