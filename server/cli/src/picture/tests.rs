use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, EntryInfo, Event, PendingReason, RunInfo, Step, StepStatus};

use super::graph::{Language, draw};
use super::{report, timeline};

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::shop::sim:index:Thing::{name}")
}

fn entry(id: u64, name: &str, dependencies: &[u64]) -> EntryInfo {
    EntryInfo { entry: id, urn: urn(name), dependencies: dependencies.into(), ..Default::default() }
}

/// The events of operations given as (action, name, start, end, dependencies).
fn run(operations: &[(Action, &str, i64, i64, &[&str])]) -> Vec<Event> {
    let mut events = Vec::new();
    for (&(action, name, start, end, dependencies), id) in operations.iter().zip(1..) {
        for (status, time_ms) in [(StepStatus::Started, start), (StepStatus::Done, end)] {
            let (action, status) = (action.into(), status.into());
            let dependencies = dependencies.iter().copied().map(urn).collect();
            let step = Step { id, urn: urn(name), action, status, dependencies, ..Step::default() };
            events.push(Event { time_ms, pass: 1, kind: Some(Kind::Step(step)) });
        }
    }
    events.sort_by_key(|event| event.time_ms);
    events
}

#[test]
fn a_graph_marks_deferred_links_and_pending_deletes() {
    let entries = [
        EntryInfo {
            urn: "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev".into(),
            ..entry(1, "", &[])
        },
        EntryInfo { parent: Some(1), links: vec![3], protected: true, ..entry(2, "ping", &[]) },
        entry(3, "pong", &[2]),
        EntryInfo {
            parent: Some(3),
            pending: PendingReason::Marked.into(),
            ..entry(4, "\"]<b>\\\n", &[])
        },
    ];
    insta::assert_snapshot!(draw(&entries, Language::Dot) + &draw(&entries, Language::Mermaid));
}

#[test]
fn the_critical_path_follows_dependencies_and_not_coincidence() {
    let create = Action::Create;
    let events = run(&[
        (create, "net", 0, 10, &[]),
        (create, "bystander", 0, 11, &[]),
        (create, "quick", 0, 2, &[]),
        (create, "vm", 12, 30, &["net", "quick"]),
        (Action::Delete, "old-vm", 30, 35, &["old-net"]),
        (Action::Delete, "old-bystander", 30, 36, &[]),
        (Action::Delete, "old-net", 37, 40, &[]),
    ]);
    let operations = timeline::operations(&events);
    let path = timeline::critical_path(&operations);
    let urns: Vec<_> = path.into_iter().map(|index| operations[index].step.urn.clone()).collect();
    assert_eq!(urns, ["net", "vm", "old-vm", "old-net"].map(urn));
}

#[test]
fn a_name_stays_text_in_a_report() {
    let events = run(&[(Action::Create, "\"><script>x</script>", 0, 10, &[])]);
    let page = report::page(&RunInfo::default(), &events);
    assert!(page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script"), "{page}");
}

#[test]
fn a_report_with_no_steps_claims_no_more_than_it_knows() {
    use resmon_proto::v1::{Counts, Summary};

    let says_idle = |create: Option<u64>| {
        let counts = create.map(|create| Counts { create, ..Counts::default() });
        let summary = counts.map(|_| Summary { counts, ..Summary::default() });
        let run = RunInfo { operation: "up".into(), summary, ..RunInfo::default() };
        report::page(&run, &[]).contains("no provider operation")
    };
    assert_eq!([None, Some(13_000), Some(0)].map(says_idle), [false, false, true]);
}
