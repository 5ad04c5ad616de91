//! Child processes that cannot outlive the daemon: plugins, and commands that run to completion.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use resmon_process_group::Group;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

/// A longer line is passed on in pieces, so that a process cannot fill our memory with one.
const LONGEST_LINE: u64 = 64 * 1024;
/// How much of a plugin's last stderr is kept for a crash report.
const TAIL_BYTES: usize = 8 * 1024;
/// How long output may trail an exit. Only a child that keeps the pipes open makes us wait it out.
const LINGER: Duration = Duration::from_secs(1);
/// How long a command that is told to stop may take to tidy up.
const GRACE: Duration = Duration::from_secs(5);

/// What to start, and how.
#[derive(Clone, Default)]
pub struct Launch {
    /// An absolute path, or a bare name to look up in the `PATH` of `environment`.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// The whole environment: nothing is inherited.
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("cannot run {} in {}: {source}", program.display(), directory.display())]
    Run { program: PathBuf, directory: PathBuf, source: io::Error },
    #[error("{} stopped before it was ready: {report}", program.display())]
    Died { program: PathBuf, report: String },
    #[error("{} was not ready after {waited:?}{stderr}", program.display())]
    Silent { program: PathBuf, waited: Duration, stderr: String },
}

impl Launch {
    /// Starts a plugin, and returns it with the first line of its stdout, which must come within
    /// `patience`. All other lines go to `on_line`, which must not block.
    pub async fn start(
        &self,
        patience: Duration,
        on_line: impl Fn(Stream, &str) + Send + Sync + 'static,
    ) -> Result<(Process, String), ProcessError> {
        let (group, child) = self.spawn(Stdio::null).await.map_err(|error| self.failed(error))?;
        let (process, first_line) = Process::supervise(group, child, on_line);
        let program = self.program.clone();
        match timeout(patience, first_line).await {
            Ok(Ok(line)) => Ok((process, line)),
            Ok(Err(_)) => Err(ProcessError::Died { program, report: process.report().await }),
            Err(_) => {
                let stderr = process.quoted_stderr();
                Err(ProcessError::Silent { program, waited: patience, stderr })
            }
        }
    }

    /// Runs a command to its end with `input` as its stdin, and captures its output.
    ///
    /// If `stop` finishes first, the command and its children get SIGTERM and then SIGKILL, and
    /// its status shows that. Dropping the future kills them at once. What a command that ends by
    /// itself leaves running in the background is its own business, and lives on.
    pub async fn run(
        &self,
        input: &[u8],
        stop: impl Future<Output = ()>,
    ) -> Result<Output, ProcessError> {
        let (group, mut child) =
            self.spawn(Stdio::piped).await.map_err(|error| self.failed(error))?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // A command need not read its input.
                stdin.write_all(input).await.ok();
            }
        };
        let pipes = async {
            tokio::join!(feed, capture(out, &mut stdout), capture(err, &mut stderr));
        };
        let status = while_draining(finish(group, child, stop), pipes).await;
        Ok(Output { status: status.map_err(|error| self.failed(error))?, stdout, stderr })
    }

    async fn spawn(&self, stdin: fn() -> Stdio) -> io::Result<(Group, Child)> {
        let group = Group::new().await?;
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env_clear().envs(&self.environment);
        command.current_dir(&self.directory).process_group(group.id());
        command.stdin(stdin()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A file that was just written stays busy until every fork made meanwhile has run `exec`.
        for _ in 0..20 {
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    sleep(Duration::from_millis(50)).await;
                }
                spawned => return Ok((group, spawned?)),
            }
        }
        Ok((group, command.spawn()?))
    }

    fn failed(&self, source: io::Error) -> ProcessError {
        ProcessError::Run {
            program: self.program.clone(),
            directory: self.directory.clone(),
            source,
        }
    }
}

/// A running plugin. Dropping it kills the plugin and its children.
pub struct Process {
    id: u32,
    group: Arc<Group>,
    phase: watch::Receiver<Phase>,
    tail: Arc<Mutex<Tail>>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// Its last output may still be in the pipes.
    Exiting,
    Ended(Option<ExitStatus>),
}

impl Process {
    fn supervise(
        group: Group,
        mut child: Child,
        on_line: impl Fn(Stream, &str) + Send + Sync + 'static,
    ) -> (Self, oneshot::Receiver<String>) {
        let (announce, phase) = watch::channel(Phase::Running);
        let (greet, first_line) = oneshot::channel();
        let id = child.id().unwrap_or_default();
        let process = Self { id, group: Arc::new(group), phase, tail: Arc::default() };
        let (group, tail) = (process.group.clone(), process.tail.clone());
        tokio::spawn(async move {
            let on_line = &on_line;
            let mut greet = Some(greet);
            let stdout = each_line(child.stdout.take(), move |line| match greet.take() {
                Some(greet) => drop(greet.send(line.to_owned())),
                None => on_line(Stream::Stdout, line),
            });
            let stderr = each_line(child.stderr.take(), |line| {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(line);
                on_line(Stream::Stderr, line);
            });
            let exit = async {
                let status = child.wait().await.ok();
                group.signal(Signal::KILL);
                announce.send_replace(Phase::Exiting);
                status
            };
            let status = while_draining(exit, futures::future::join(stdout, stderr)).await;
            announce.send_replace(Phase::Ended(status));
        });
        (process, first_line)
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn is_alive(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Running)
    }

    /// Waits until the process has ended and its output has been passed on.
    pub async fn ended(&self) {
        self.phase.clone().wait_for(|phase| matches!(phase, Phase::Ended(_))).await.ok();
    }

    /// Sends SIGTERM to the plugin and its children, and SIGKILL if it is there after `grace`.
    pub async fn terminate(&self, grace: Duration) {
        self.group.signal(Signal::TERM);
        if timeout(grace, self.ended()).await.is_err() {
            self.group.signal(Signal::KILL);
            self.ended().await;
        }
    }

    /// Says what became of a plugin that stopped answering, with the end of its stderr:
    /// "it ended with exit status: 2". A connection breaks before the exit shows, so this may wait.
    pub async fn report(&self) -> String {
        timeout(2 * LINGER, self.ended()).await.ok();
        let fate = match *self.phase.borrow() {
            Phase::Running => "it is still running".to_owned(),
            Phase::Ended(Some(status)) => format!("it ended with {status}"),
            Phase::Exiting | Phase::Ended(None) => "it ended".to_owned(),
        };
        fate + &self.quoted_stderr()
    }

    /// The last few kilobytes of its stderr.
    pub fn stderr_tail(&self) -> String {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).text()
    }

    fn quoted_stderr(&self) -> String {
        match self.stderr_tail().trim() {
            "" => String::new(),
            tail => format!(". Its last output was:\n{tail}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.signal(Signal::KILL);
    }
}

/// The last lines of a stream. They are kept whole: a secret that was cut would escape masking.
#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
}

impl Tail {
    fn push(&mut self, line: &str) {
        self.bytes += line.len() + 1;
        self.lines.push_back(line.to_owned());
        while self.bytes > TAIL_BYTES && self.lines.len() > 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |oldest| oldest.len() + 1);
        }
    }

    fn text(&mut self) -> String {
        self.lines.make_contiguous().join("\n")
    }
}

/// Waits for a command, or ends it if `stop` comes first.
async fn finish(
    group: Group,
    mut child: Child,
    stop: impl Future<Output = ()>,
) -> io::Result<ExitStatus> {
    tokio::select! {
        status = child.wait() => {
            group.release().await;
            return status;
        }
        () = stop => group.signal(Signal::TERM),
    }
    timeout(GRACE, child.wait()).await.ok();
    group.signal(Signal::KILL);
    child.wait().await
}

/// Drives `pipes` until `exit` has finished, and then for no longer than [`LINGER`].
async fn while_draining<T>(exit: impl Future<Output = T>, pipes: impl Future) -> T {
    tokio::pin!(exit, pipes);
    let outcome = tokio::select! {
        outcome = &mut exit => Some(outcome),
        _ = &mut pipes => None,
    };
    let Some(outcome) = outcome else { return exit.await };
    timeout(LINGER, pipes).await.ok();
    outcome
}

async fn each_line(pipe: Option<impl AsyncRead + Unpin>, mut handle: impl FnMut(&str)) {
    let Some(mut reader) = pipe.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while let Ok(1..) = (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
        handle(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']));
        line.clear();
    }
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    while let Ok(1..) = pipe.read_buf(into).await {}
}
