//! Groups of runs, on the wire.

use resmon_integration_tests::{Daemon, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Group, Mode, Open, Outcome, server_message};
use tonic::Code;

use crate::support::*;

async fn begin(daemon: &Daemon, stack: &TestStack, group: &Group, mode: Mode) -> RawRun {
    let open = Open { group: Some(group.clone()), mode: mode.into(), ..stack.open.clone() };
    RawRun::begin(&daemon.connect().await, Kind::Open(open.into())).await.unwrap()
}

fn group(id: &str, stacks: &[&TestStack]) -> Group {
    Group {
        id: id.into(),
        stacks: stacks.iter().flat_map(|it| it.name()).collect(),
        failed: Vec::new(),
    }
}

async fn until_asked(run: &mut RawRun) {
    while !matches!(
        run.next().await.unwrap().unwrap(),
        server_message::Kind::ConfirmationRequest(_)
    ) {}
}

#[tokio::test]
async fn an_output_that_is_only_passed_on_is_unknown_and_a_no_skips_its_reader() {
    let daemon = Daemon::shared();
    let (source, reader) = (daemon.stack("group-source"), daemon.stack("group-reader"));
    let group = group("passed-on", &[&source, &reader]);
    for (length, proceed) in [(8, true), (9, false)] {
        let mut first = begin(daemon, &source, &group, Mode::PreviewThenAsk).await;
        let mut second = begin(daemon, &reader, &group, Mode::PreviewThenAsk).await;
        let length = expression(proto::expression::Kind::IntValue(length));
        let random = Kind::Register(registration(RANDOM, "r", "length", length).into());
        first.send([random, export("out", reference(&format!("{RANDOM}::r"), &["result"])), end()]);
        second.send([reading("group-source/dev"), export("copy", read_output("out")), end()]);
        until_asked(&mut first).await;
        until_asked(&mut second).await;
        let change = &second.report.steps.last().unwrap().changes[0];
        assert!(format!("{:?}", change.after).contains("Unknown"), "{change:?}");

        first.send([Kind::Confirmation(proto::Confirmation { proceed })]);
        second.send([Kind::Confirmation(proto::Confirmation { proceed: true })]);
        let (first, second) = (first.finish().await.unwrap(), second.finish().await.unwrap());
        if proceed {
            assert_eq!(second.succeeded().output::<String>("copy"), first.output::<String>("out"));
        } else {
            assert_eq!(first.summary.outcome(), Outcome::Declined);
            assert_eq!(second.diagnostics.last().unwrap().code, "stack-skipped");
        }
    }
}

#[tokio::test]
async fn a_group_whose_runs_disagree_is_refused() {
    let daemon = Daemon::shared();
    let (one, other) = (daemon.stack("group-one"), daemon.stack("group-other"));
    let both = group("disagree", &[&one, &other]);
    let runs = [
        begin(daemon, &one, &both, Mode::Apply).await,
        begin(daemon, &other, &both, Mode::Preview).await,
    ];
    let mut codes = Vec::new();
    for run in runs {
        codes.push(run.finish().await.unwrap_err().code());
    }
    assert!(
        codes.contains(&Code::InvalidArgument) && codes.contains(&Code::Cancelled),
        "{codes:?}"
    );

    let stranger = begin(daemon, &one, &group("stranger", &[&other]), Mode::Apply).await;
    assert_refused(stranger.finish().await, Code::InvalidArgument, "this run's stack in `stacks`");
}
