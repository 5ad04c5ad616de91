//! One execution of the program, in a process group that cannot outlive this process.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use resmon_process_group::Group;
use resmon_pulumi_launch::Execution;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use crate::terminal::Stream;

/// A longer line is passed on in pieces, so that a program cannot fill our memory with one.
const LONGEST_LINE: u64 = 1 << 20;
/// How long output may trail an exit. Only a process that left the group makes us wait it out.
const LINGER: Duration = Duration::from_secs(2);
/// How much output may trail an exit, which is more than a pipe holds.
const TRAILING_BYTES: u64 = 2 << 20;

pub enum Report {
    Line(Stream, String),
    /// The last report of a pass.
    Exit(Result<(), String>),
}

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
    launch: Result<(Command, Option<Execution>), String>,
    reports: mpsc::Sender<(u32, Report)>,
) -> Running {
    let (stop, stopped) = watch::channel(());
    let reporter = Reporter { pass, reports, stop: stopped };
    tokio::spawn(async move {
        let verdict = async {
            let (command, execution) = launch?;
            let status = supervise(command, &reporter).await?;
            execution.map_or_else(|| verdict(status), |execution| execution.verdict(status))
        };
        reporter.send(Report::Exit(verdict.await)).await;
    });
    Running { _stop: stop }
}

async fn supervise(command: Command, reporter: &Reporter) -> Result<ExitStatus, String> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let failed = |error| format!("cannot run `{name}`: {error}");
    let (group, mut child) = spawn(command).await.map_err(failed)?;
    let (alive, exited) = watch::channel(());
    let stdout = reporter.clone().relay(Stream::Out, child.stdout.take(), exited.clone());
    let stderr = reporter.clone().relay(Stream::Err, child.stderr.take(), exited);
    let relay = tokio::spawn(futures::future::join(stdout, stderr));
    let mut stop = reporter.stop.clone();
    tokio::select! {
        _ = child.wait() => {}
        _ = stop.changed() => {}
    }
    group.signal(Signal::KILL);
    // A program may have left its group.
    let _ = child.start_kill();
    let status = child.wait().await.map_err(failed);
    drop(alive);
    let _ = relay.await;
    group.refusal().map_or(status, |why| Err(format!("the program was ended: {why}")))
}

async fn spawn(mut command: Command) -> std::io::Result<(Group, Child)> {
    let group = Group::new().await?;
    command.process_group(group.id()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok((group, command.spawn()?))
}

fn verdict(status: ExitStatus) -> Result<(), String> {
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
            self.send_line(stream, &unsent).await;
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
