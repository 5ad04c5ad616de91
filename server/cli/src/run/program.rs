//! One execution of the program. What this starts is in a process group that cannot outlive it.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures::future::OptionFuture;
use resmon_process_group::Group;
use resmon_pulumi_language::Run;
use resmon_pulumi_launch::Execution;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::terminal::Stream;

/// A longer line is passed on in pieces, so that a program cannot fill our memory with one.
const LONGEST_LINE: u64 = 1 << 20;
/// How long output may trail an exit. Only a process that left the group makes us wait it out.
const LINGER: Duration = Duration::from_secs(2);
/// How much output may trail an exit, which is more than a pipe holds.
const TRAILING_BYTES: u64 = 2 << 20;

/// How long an inline program has to return once its pass is stopped. It cannot be killed.
const LETTING_GO: Duration = Duration::from_secs(5);
/// How long a language host may take to print its port.
const HOST_PATIENCE: Duration = Duration::from_secs(180);

/// How one execution comes about.
pub enum Start {
    /// With what judges its exit, if it is a Pulumi program.
    Process(Command, Option<Execution>),
    /// A language host is started, and asked to run the program.
    Host(Command, Run),
    /// The script that has started this command is asked.
    Inline(SocketAddr, Run),
}

pub enum Report {
    Line(Stream, String),
    /// The last report of a pass.
    Exit(Verdict),
}

/// Whether the program ran to its end and, if not, why.
type Verdict = Result<(), String>;

/// Dropping it kills the program and its children, which leaves them no time to complain.
pub struct Running {
    _stop: watch::Sender<()>,
}

#[derive(Clone)]
struct Reporter {
    pass: u32,
    reports: mpsc::Sender<(u32, Report)>,
    /// Closed once the pass has been stopped.
    stop: watch::Receiver<()>,
}

pub fn start(
    pass: u32,
    start: Result<Start, String>,
    reports: mpsc::Sender<(u32, Report)>,
) -> Running {
    let (stop, stopped) = watch::channel(());
    let reporter = Reporter { pass, reports, stop: stopped };
    tokio::spawn(async move {
        let verdict = async {
            match start? {
                Start::Process(command, execution) => {
                    let (status, _) = supervise(command, None, &reporter).await?;
                    execution.map_or_else(|| verdict(status), |execution| execution.verdict(status))
                }
                Start::Host(command, run) => {
                    let (status, reply) = supervise(command, Some(run), &reporter).await?;
                    reply.unwrap_or_else(|| {
                        Err(format!("the program's host went away before its end ({status})"))
                    })
                }
                Start::Inline(client, run) => ask_script(client, run, reporter.stop.clone()).await,
            }
        };
        reporter.send(Report::Exit(verdict.await)).await;
    });
    Running { _stop: stop }
}

async fn ask_script(client: SocketAddr, run: Run, mut stop: watch::Receiver<()>) -> Verdict {
    let given_up = async {
        _ = stop.changed().await;
        sleep(LETTING_GO).await;
    };
    tokio::select! {
        verdict = run.ask(client) => verdict,
        () = given_up => Err("the program was stopped".into()),
    }
}

/// Waits for the host's port, which may follow other lines.
async fn ask_host(run: Run, port: oneshot::Receiver<u16>) -> Verdict {
    match timeout(HOST_PATIENCE, port).await {
        Ok(Ok(port)) => return run.ask((Ipv4Addr::LOCALHOST, port).into()).await,
        // Its output has ended, and its exit will say why.
        Ok(Err(_)) => sleep(LINGER).await,
        Err(_) => {}
    }
    Err("the language host has printed no port".into())
}

/// With a `run`, the process is a language host, and this also gives its reply.
async fn supervise(
    command: Command,
    run: Option<Run>,
    reporter: &Reporter,
) -> Result<(ExitStatus, Option<Verdict>), String> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let failed = |error| format!("cannot run `{name}`: {error}");
    let (group, mut child) = spawn(command).await.map_err(failed)?;
    let (alive, exited) = watch::channel(());
    let (tell_port, port) = oneshot::channel();
    let tell_port = run.is_some().then_some(tell_port);
    let stdout =
        reporter.clone().relay(Stream::Out, child.stdout.take(), tell_port, exited.clone());
    let stderr = reporter.clone().relay(Stream::Err, child.stderr.take(), None, exited);
    let relay = tokio::spawn(futures::future::join(stdout, stderr));
    let mut stop = reporter.stop.clone();
    let reply = tokio::select! {
        _ = child.wait() => None,
        _ = stop.changed() => None,
        Some(reply) = OptionFuture::from(run.map(|run| ask_host(run, port))) => Some(reply),
    };
    group.signal(Signal::KILL);
    // A program may have left its group.
    let _ = child.start_kill();
    let status = child.wait().await.map_err(failed);
    drop(alive);
    let _ = relay.await;
    group.refusal().map_or(status.map(|status| (status, reply)), |why| {
        Err(format!("the program was ended: {why}"))
    })
}

async fn spawn(mut command: Command) -> std::io::Result<(Group, Child)> {
    let group = Group::new().await?;
    command.process_group(group.id()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok((group, command.spawn()?))
}

fn verdict(status: ExitStatus) -> Verdict {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => Err(format!("exit code {code}")),
        (None, signal) => Err(format!("signal {}", signal.unwrap_or_default())),
    }
}

impl Reporter {
    async fn send(&self, report: Report) {
        // No one listens once the run is over.
        let _ = self.reports.send((self.pass, report)).await;
    }

    async fn relay(
        self,
        stream: Stream,
        pipe: Option<impl AsyncRead + Unpin>,
        mut tell_port: Option<oneshot::Sender<u16>>,
        mut exited: watch::Receiver<()>,
    ) {
        let Some(mut reader) = pipe.map(BufReader::new) else { return };
        let mut unsent = Vec::new();
        loop {
            let mut piece = (&mut reader).take(LONGEST_LINE);
            tokio::select! {
                biased;
                _ = exited.changed() => break,
                read = piece.read_until(b'\n', &mut unsent) => {
                    let Ok(1..) = read else { break };
                }
            }
            let port =
                tell_port.as_ref().and_then(|_| str::from_utf8(&unsent).ok()?.trim().parse().ok());
            match port.zip(tell_port.take_if(|_| port.is_some())) {
                Some((port, listener)) => _ = listener.send(port),
                None => self.send_line(stream, &unsent).await,
            }
            unsent.clear();
        }
        // Only the reading is timed, so that whoever reads our output slowly loses none of it.
        let _ = timeout(LINGER, reader.take(TRAILING_BYTES).read_to_end(&mut unsent)).await;
        for line in unsent.split_inclusive(|byte| *byte == b'\n') {
            self.send_line(stream, line).await;
        }
    }

    async fn send_line(&self, stream: Stream, line: &[u8]) {
        // A program that has lost its daemon complains about that, which hides the real cause.
        if stream == Stream::Err && self.stop.has_changed().is_err() {
            return;
        }
        let text = String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']).to_owned();
        self.send(Report::Line(stream, text)).await;
    }
}
