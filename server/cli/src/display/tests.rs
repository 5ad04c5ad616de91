use insta::assert_snapshot;
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{
    Action, Counts, Diagnostic, Event, Outcome, PassBegan, PassKind, PropertyChange, Severity,
    SourcePosition, Step, StepStatus, Summary, Unknown, Value, ValueList, ValueMap, value,
};
use serde_json::{Value as Json, json};

use super::markdown::Comment;
use super::narrator::Narrator;
use super::{Detail, diff};
use crate::text::{Line, is_active, render};

/// `"?"` stands for an unknown and `"*"` for a withheld secret.
fn value(json: Json) -> Value {
    let kind = match json {
        Json::Null => value::Kind::NullValue(Default::default()),
        Json::Bool(flag) => value::Kind::BoolValue(flag),
        Json::Number(number) => value::Kind::IntValue(number.as_i64().unwrap()),
        Json::String(text) if text == "?" => value::Kind::Unknown(Unknown {}),
        Json::String(text) if text == "*" => value::Kind::Secret(Box::default()),
        Json::String(text) => value::Kind::StringValue(text),
        Json::Array(items) => {
            value::Kind::List(ValueList { items: items.into_iter().map(value).collect() })
        }
        Json::Object(map) => value::Kind::Map(ValueMap {
            entries: map.into_iter().map(|(key, item)| (key, value(item))).collect(),
        }),
    };
    Value { kind: Some(kind) }
}

/// Null stands for absent.
fn change(path: &str, before: Json, after: Json) -> PropertyChange {
    let [before, after] = [before, after].map(|side| (!side.is_null()).then(|| value(side)));
    PropertyChange { path: path.into(), before, after, forces_replacement: false }
}

fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::shop::sim:index:Thing::{name}")
}

fn step(action: Action, name: &str, reason: &str, changes: &[PropertyChange]) -> Step {
    Step {
        id: name.bytes().fold(0, |id: u64, byte| id.wrapping_mul(31).wrapping_add(byte.into())),
        urn: urn(name),
        action: action.into(),
        status: StepStatus::Planned.into(),
        reason: reason.into(),
        changes: changes.into(),
        ..Step::default()
    }
}

fn at(status: StepStatus, step: &Step) -> Kind {
    Kind::Step(Step { status: status.into(), ..step.clone() })
}

fn began(kind: PassKind) -> Kind {
    Kind::PassBegan(PassBegan { kind: kind.into() })
}

fn summary(outcome: Outcome, counts: Counts) -> Kind {
    let outputs =
        [("url".into(), value(json!("https://shop.example"))), ("key".into(), value(json!("*")))];
    Kind::Summary(Summary {
        outcome: outcome.into(),
        counts: Some(counts),
        outputs: outputs.into(),
        ..Default::default()
    })
}

fn problem(severity: Severity, message: &str) -> Kind {
    Kind::Diagnostic(Diagnostic {
        severity: severity.into(),
        message: message.into(),
        urn: urn("db"),
        source: Some(SourcePosition { file: "main.py".into(), line: 2, column: 0 }),
        hints: vec!["resmon up --delete-before-create".into()],
        code: if severity == Severity::Error { "conflict".into() } else { String::new() },
    })
}

/// A second apart, each in the pass that began last.
fn events(kinds: impl IntoIterator<Item = Kind>) -> Vec<Event> {
    let mut pass = 0;
    let event = |(kind, second): (Kind, i64)| {
        pass += u32::from(matches!(kind, Kind::PassBegan(_)));
        Event { time_ms: second * 1000, pass, kind: Some(kind) }
    };
    kinds.into_iter().zip(1..).map(event).collect()
}

fn preview(steps: Vec<Step>, counts: Counts) -> Vec<Event> {
    let end = [Kind::Previewed(counts), summary(Outcome::Succeeded, counts)];
    events(
        [began(PassKind::Preview)].into_iter().chain(steps.into_iter().map(Kind::Step)).chain(end),
    )
}

fn narrator() -> Narrator {
    Narrator::new("shop/dev".into(), Detail::Brief)
}

fn tell(narrator: &mut Narrator, events: Vec<Event>) -> String {
    events.into_iter().for_each(|event| narrator.event(event));
    render(&narrator.lines.drain(..).map(|(_, line)| line).collect::<Vec<Line>>(), false)
}

fn markdown(events: &[Event]) -> String {
    let mut comment = Comment::default();
    events.iter().for_each(|event| comment.event(event, Detail::Brief));
    comment.render("shop/dev", Detail::Brief)
}

fn every_kind_of_step() -> Vec<Event> {
    let forcing = PropertyChange {
        forces_replacement: true,
        ..change("cidr", json!("10.0.0.0/16"), json!("10.1.0.0/16"))
    };
    let new = [change("name", json!(null), json!("web")), change("key", json!(null), json!("*"))];
    let site = "urn:pulumi:dev::shop::my:index:Site::site".to_owned();
    let steps = vec![
        Step { early: true, ..step(Action::Delete, "old-role", "no longer declared", &[]) },
        step(Action::Same, "quiet", "", &[]),
        Step { structural: true, urn: site.clone(), ..step(Action::Create, "site", "", &[]) },
        Step { parent: site, ..step(Action::Create, "web", "", &new) },
        step(Action::Replace, "net", "`cidr` cannot change in place", &[forcing]),
        step(Action::DeleteReplaced, "disk", "its replacement needs its name", &[]),
        step(Action::Replace, "disk", "net is replaced", &[]),
        step(Action::Update, "vm", "", &[change("net", json!("net-1"), json!("?"))]),
        step(Action::Link, "web", "sets a deferred link", &[change("peer", json!(""), json!("?"))]),
        step(Action::Move, "store", "was `bucket`", &[]),
        step(Action::DeleteReplaced, "net", "", &[]),
        step(Action::Forget, "logs", "retained on delete", &[]),
        Step {
            urn: "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev".into(),
            structural: true,
            ..step(Action::Update, "", "", &[change("url", json!("a"), json!("?"))])
        },
    ];
    let counts = Counts {
        same: 1,
        create: 1,
        update: 2,
        replace: 2,
        delete: 1,
        forget: 1,
        r#move: 1,
        ..Counts::default()
    };
    preview(steps, counts)
}

#[test]
fn a_preview_ends_with_what_it_destroys() {
    assert_snapshot!(tell(&mut narrator(), every_kind_of_step()));
}

#[test]
fn a_preview_suits_a_pull_request() {
    assert_snapshot!(markdown(&every_kind_of_step()));
}

#[test]
fn a_diff_shows_the_part_that_changes() {
    let policy = |action| {
        json!({"Statement": [{"Action": action, "Effect": "Allow", "Resource": "a"}], "Version": "1"}).to_string()
    };
    let script = |port| {
        (1..=9).map(|n| format!("line {}\n", if n == 5 { port } else { n })).collect::<String>()
    };
    let changes = [
        change(
            "tags",
            json!({"a": 1, "b": 2, "gone": true}),
            json!({"a": 1, "b": 3, "new key": [1]}),
        ),
        change(
            "rules",
            json!([{"port": 80}, {"port": 443}]),
            json!([{"port": 22}, {"port": 80}, {"port": 8443}]),
        ),
        change("policy", json!(policy("s3:Get")), json!(policy("s3:Put"))),
        change("script", json!(script(80)), json!(script(443))),
        change("spacing", json!("{\"a\":1}"), json!("{\"a\": 1}")),
        change("password", json!("*"), json!("*")),
        change("arn", json!("a".repeat(40)), json!("b".repeat(40))),
        change("added", json!(null), json!({"document": policy("s3:Get"), "owner": "?"})),
        change("removed", json!("line\n".repeat(40)), json!(null)),
    ];
    assert_snapshot!(render(&diff::changes(&changes, 0, Detail::Brief), false));
    assert!(!render(&diff::changes(&changes, 0, Detail::Full), false).contains("--diff"));
}

fn failing_apply() -> Vec<Event> {
    let update = step(Action::Update, "vm", "", &[change("size", json!(1), json!(2))]);
    let create = step(Action::Create, "db", "", &[]);
    let counts = Counts { update: 1, failed: 1, skipped: 1, ..Counts::default() };
    events([
        began(PassKind::Apply),
        at(StepStatus::Started, &update),
        at(StepStatus::Started, &create),
        problem(Severity::Info, "waiting for a seat"),
        at(StepStatus::Done, &Step { changes: Vec::new(), ..update }),
        at(StepStatus::Failed, &create),
        problem(Severity::Error, "cannot create db: \x1b[31malready exists\x1b[0m\n\tstatus 409"),
        at(StepStatus::Skipped, &step(Action::Create, "app", "", &[])),
        summary(Outcome::Failed, counts),
    ])
}

#[test]
fn an_error_gives_its_cause_resource_source_and_hints() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.py"), "import sim\n  Thing('db', key='hunter2')\n")
        .unwrap();
    let mut narrator = narrator();
    narrator.sources = folder.path().canonicalize().ok();

    assert_snapshot!(tell(&mut narrator, failing_apply()));
}

#[test]
fn json_lines_keep_their_shape() {
    assert_snapshot!(
        failing_apply().iter().map(|it| super::json::event(it, None, None)).collect::<String>()
    );
}

#[test]
fn what_the_next_pass_repeats_is_told_once() {
    let pass = |kind| [began(kind), problem(Severity::Warning, "deprecated")];
    let told = tell(
        &mut narrator(),
        events([PassKind::Survey, PassKind::Preview, PassKind::Apply].map(pass).concat()),
    );
    assert_eq!(told.matches("deprecated").count(), 1, "{told}");
}

#[test]
fn a_failed_preview_ends_with_its_error() {
    let failed = summary(Outcome::Failed, Counts { create: 1, ..Counts::default() });
    let create = Kind::Step(step(Action::Create, "web", "", &[]));
    let run =
        events([began(PassKind::Preview), problem(Severity::Error, "no such key"), create, failed]);
    assert_snapshot!(tell(&mut narrator(), run));
}

#[test]
fn no_name_value_or_message_can_act_on_a_terminal_or_a_page() {
    let evil = "\x1b]0;x\x07\x1b[2J\r\u{9b}\u{202e}\n```\n<img>";
    let changes =
        [change(evil, json!({evil: evil}), json!({evil: format!("{evil}!"), "k": [evil]}))];
    let mut run = preview(
        vec![step(Action::Delete, evil, evil, &[]), step(Action::Update, evil, evil, &changes)],
        Counts::default(),
    );
    run.splice(1..1, events([problem(Severity::Warning, evil), problem(Severity::Info, evil)]));
    let (json, page) =
        (run.iter().map(|it| super::json::event(it, None, None)).collect(), markdown(&run));
    for shown in [json, page.clone(), tell(&mut narrator(), run)] {
        assert!(!shown.chars().any(|c| is_active(c) && c != '\n'), "{shown:?}");
    }
    assert!(page.split("````").step_by(2).all(|outside| !outside.contains("<img>")), "{page}");
}

#[test]
fn a_huge_preview_folds_creates_but_never_a_delete() {
    let many = |action, count| (0..count).map(move |n| step(action, &format!("r{n}"), "", &[]));
    let counts = Counts { create: 10_000, delete: 300, ..Counts::default() };
    let run =
        preview(many(Action::Create, 10_000).chain(many(Action::Delete, 300)).collect(), counts);
    let told = tell(&mut narrator(), run);
    assert_eq!(told.matches("- delete ").count(), 300);
    assert!(told.contains("9,800 × sim:index:Thing") && told.lines().count() < 540, "{told}");
    assert!(markdown(&preview(many(Action::Delete, 10_000).collect(), counts)).len() < 65_536);
}

#[test]
fn the_panel_fits_the_terminal_and_shows_the_slowest_first() {
    let create = |n: usize| {
        step(Action::Create, &format!("a-rather-long-name-{n}").repeat(1 + n % 2 * 3), "", &[])
    };
    let mut narrator = narrator();
    let mut run = preview((0..10_000).map(create).collect(), Counts::default());
    run.pop();
    let done = (20..2500).map(|n| at(StepStatus::Done, &create(n)));
    let started = (0..20).map(|n| at(StepStatus::Started, &create(n)));
    run.extend(events([began(PassKind::Apply)].into_iter().chain(done).chain(started)));
    tell(&mut narrator, run);
    let mut lines = narrator.progress.panel(2_560_000, 80, 7);
    assert!(lines.iter().all(|line| line.width() < 80));
    lines.push(narrator.progress.heartbeat(2_560_000));
    assert_snapshot!(render(&lines, false));
}

#[test]
fn a_running_step_names_what_it_holds_up() {
    let needing = |action, name: &str, dependencies: &[&str]| Step {
        dependencies: dependencies.iter().copied().map(urn).collect(),
        ..step(action, name, "", &[])
    };
    let running = [
        needing(Action::Create, "db", &["net"]),
        needing(Action::Update, "cdn", &[]),
        needing(Action::Delete, "old-vm", &["old-disk", "net"]),
    ];
    let users = (1..6).map(|n| needing(Action::Create, &format!("user-{n}"), &["db"]));
    let steps =
        running.iter().cloned().chain(users).chain([needing(Action::Delete, "old-disk", &[])]);
    let mut run = preview(steps.collect(), Counts::default());
    run.pop();
    let started = running.iter().map(|step| at(StepStatus::Started, step));
    run.extend(events([began(PassKind::Apply)].into_iter().chain(started)));
    let mut narrator = narrator();
    narrator.will_apply = true;
    tell(&mut narrator, run);
    let mut lines = narrator.progress.panel(60_000, 80, 24);
    lines.push(narrator.progress.heartbeat(60_000));
    assert_snapshot!(render(&lines, false));
}

#[test]
fn a_comment_shows_only_the_last_attempt_of_a_preview() {
    let attempt = |name| preview(vec![step(Action::Create, name, "", &[])], Counts::default());
    let comment = markdown(&[&attempt("withdrawn")[..2], &attempt("final")].concat());
    assert!(comment.contains("final") && !comment.contains("withdrawn"), "{comment}");
}
