//! Raw messages, and a create that a test can hold up.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use resmon_integration_tests::{Daemon, Home, RawRun, Report, TestStack, eventually, patiently};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Expression, Open, Registration, expression, server_message};
use tonic::{Code, Status};

pub const VALUE: &str = "resmon:local:Value";
pub const RANDOM: &str = "resmon:local:Random";
const STACK_OUTPUTS: &str = "resmon:index:StackOutputs";
pub const COMMAND: &str = "resmon:local:Command";

pub fn expression(kind: expression::Kind) -> Expression {
    Expression { kind: Some(kind) }
}

pub fn text(text: impl Into<String>) -> Expression {
    expression(expression::Kind::StringValue(text.into()))
}

pub fn registration(type_token: &str, name: &str, key: &str, input: Expression) -> Registration {
    let inputs = [(key.into(), input)].into();
    Registration { r#type: type_token.into(), name: name.into(), inputs, ..Default::default() }
}

pub fn value(name: &str, input: Expression) -> Kind {
    Kind::Register(registration(VALUE, name, "value", input).into())
}

pub fn reference(address: &str, keys: &[&str]) -> Expression {
    let key = |key: &&str| proto::PathSegment {
        kind: Some(proto::path_segment::Kind::Key((*key).into())),
    };
    let reference = proto::Reference {
        resource: address.into(),
        path: keys.iter().map(key).collect(),
        optional: false,
    };
    expression(expression::Kind::Reference(reference))
}

/// Declares the function `other`, which reads a stack.
pub fn reading(stack: &str) -> Kind {
    let mut function = registration(STACK_OUTPUTS, "other", "name", text(stack));
    function.set_kind(proto::ResourceKind::Function);
    Kind::Register(function.into())
}

/// One of the outputs that [`reading`] gives.
pub fn read_output(name: &str) -> Expression {
    reference(&format!("{STACK_OUTPUTS}::other"), &["outputs", name])
}

pub fn export(name: &str, value: Expression) -> Kind {
    Kind::Export(proto::Export { outputs: [(name.into(), value)].into(), source: None })
}

pub fn end() -> Kind {
    Kind::End(proto::End { succeeded: true, ..Default::default() })
}

pub async fn open(daemon: &Daemon, open: &Open) -> RawRun {
    RawRun::open(&daemon.connect().await, open.clone()).await.unwrap()
}

/// Runs a program that is given whole.
pub async fn run(daemon: &Daemon, stack: &TestStack, program: Vec<Kind>) -> Result<Report, Status> {
    let run = RawRun::open(&daemon.connect().await, stack.open.clone()).await?;
    run.send(program);
    run.end();
    run.finish().await
}

/// Sends one request, closes the sending half, and reads to the end.
pub async fn send_and_close(daemon: &Daemon, open: Open, rest: Vec<Kind>) -> Report {
    let kinds = [Kind::Open(open.into())].into_iter().chain(rest);
    let messages = kinds.map(|kind| proto::ClientMessage { pass: 0, kind: Some(kind) }).collect();
    let request = tokio_stream::once(proto::RunRequest { messages });
    let mut stream = daemon.connect().await.monitor().run(request).await.unwrap().into_inner();
    let mut report = Report::default();
    while let Some(response) = patiently("the run", stream.message()).await.unwrap() {
        for message in response.messages {
            if let Some(server_message::Kind::Event(event)) = message.kind {
                report.record(event);
            }
        }
    }
    report
}

pub async fn next_pass(run: &mut RawRun) -> proto::StartPass {
    loop {
        if let server_message::Kind::StartPass(start) = run.next().await.unwrap().unwrap() {
            return start;
        }
    }
}

/// The names of a stack's managed resources, sorted.
pub async fn names(stack: &TestStack) -> Vec<String> {
    let entries = stack.entries().await.into_iter();
    let managed = entries.filter(|entry| entry.kind() == proto::ResourceKind::Managed);
    let mut names: Vec<_> = managed.map(|it| it.urn.rsplit("::").next().unwrap().into()).collect();
    names.sort();
    names
}

pub async fn history(stack: &TestStack) -> Vec<proto::RunInfo> {
    let request = proto::ListHistoryRequest { stack: stack.name(), limit: 0 };
    stack.client().await.list_history(request).await.unwrap().into_inner().runs
}

/// Waits for the stack's latest run to end.
pub async fn last_outcome(stack: &TestStack) -> proto::Outcome {
    eventually("the run ends", async || history(stack).await[0].summary.is_some()).await;
    history(stack).await[0].summary.as_ref().unwrap().outcome()
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, Status>, code: Code, saying: &str) {
    let Err(status) = result else { panic!("it was not refused with {saying:?}") };
    assert!(status.code() == code && status.message().contains(saying), "{status:?}");
}

/// A figure from `/proc/PID/status`, in MiB.
pub fn memory(daemon: &Daemon, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.service.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

/// A resource whose object is a file, and which keeps a list of what was done to it.
pub fn thing(stack: &TestStack, name: &str, content: &str) -> Kind {
    let script =
        |verb: &str, action: &str| text(format!("echo {verb} {name} >> log; {action} {name}"));
    let mut thing = registration(COMMAND, name, "create", script("create", "echo $CONTENT >"));
    let entries = [("CONTENT".into(), text(content))].into();
    let environment = expression::Kind::Map(proto::ExpressionMap { entries });
    thing.inputs.extend([
        ("update".into(), script("update", "echo $CONTENT >")),
        ("delete".into(), script("delete", "rm -f")),
        ("environment".into(), expression(environment)),
        ("dir".into(), text(stack.folder().to_str().unwrap())),
    ]);
    Kind::Register(thing.into())
}

/// A daemon with a home of its own, on a store that it may share.
pub fn on_store(store: &str, adjust: impl FnOnce(&mut Command)) -> Daemon {
    let home = Home::new();
    let key = home.write("key", "a key for this test, and for nothing else");
    Daemon::start_in(&home, |command| {
        command.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
        adjust(command.args(["--store", store, "--key-file"]).arg(key))
    })
}

pub fn with_lease(url: &str, seconds: u32) -> String {
    format!("{url}{}lease_seconds={seconds}", if url.contains('?') { '&' } else { '?' })
}

/// A test's size, which a variable can raise for a longer trial.
pub fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |text| text.parse().unwrap())
}

/// The text of one file under `/proc` for each process, with its id.
pub fn processes(file: &str) -> impl Iterator<Item = (i32, String)> {
    fs::read_dir("/proc").unwrap().flatten().filter_map(move |entry| {
        let text = String::from_utf8_lossy(&fs::read(entry.path().join(file)).ok()?).into_owned();
        Some((entry.file_name().to_str()?.parse().ok()?, text))
    })
}

/// The resource `slow`, whose create waits until it is released.
pub struct Stall(PathBuf);

impl Stall {
    pub fn new(stack: &TestStack) -> Self {
        Self(stack.folder())
    }

    /// `slow`, and `next`, which depends on it.
    pub fn program(&self) -> Vec<Kind> {
        let script = "echo $$ > pid.new; mv pid.new pid; until [ -e go ]; do sleep 0.1; done";
        let mut slow = registration(COMMAND, "slow", "create", text(script));
        slow.inputs.insert("dir".into(), text(self.0.to_str().unwrap()));
        let mut next = registration(VALUE, "next", "value", text("x"));
        next.options.get_or_insert_default().depends_on.push(format!("{COMMAND}::slow"));
        vec![Kind::Register(slow.into()), Kind::Register(next.into())]
    }

    /// Opens a run of that program, and waits until the create is under way.
    pub async fn begin(&self, daemon: &Daemon, stack: &TestStack) -> RawRun {
        let run = open(daemon, &stack.open).await;
        run.send(self.program());
        run.end();
        eventually("the create begins", async || self.0.join("pid").exists()).await;
        run
    }

    pub fn release(&self) {
        fs::write(self.0.join("go"), "").unwrap();
    }

    pub fn is_running(&self) -> bool {
        let pid = fs::read_to_string(self.0.join("pid")).unwrap();
        fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| !line.is_empty())
    }
}

/// Makes `command` run under a shell's `ulimit` with these flags.
pub fn with_ulimit(home: &Home, flags: &str, command: &mut Command) {
    let mut limited = home.command_for("sh");
    limited.args(["-c", &format!(r#"trap "" XFSZ; ulimit {flags} && exec "$0" "$@""#)]);
    limited.arg(command.get_program()).args(command.get_args());
    *command = limited;
}
