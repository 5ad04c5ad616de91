//! Child processes that cannot outlive the daemon: plugins, and commands that run to completion.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use resmon_model::Excess;
use resmon_process_group::Group;
use resmon_process_group::terminal::Refusal;
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::printed::{Capture, Tail, each_line};

/// How long output may trail an exit. Only a child that keeps the pipes open makes us wait it out.
const LINGER: Duration = Duration::from_secs(1);
/// How long a command that is told to stop may take to tidy up.
const GRACE: Duration = Duration::from_secs(5);

/// What to start, and how.
#[derive(Clone)]
pub struct Launch {
    /// An absolute path, or a bare name to look up in the `PATH` of `environment`.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// The whole environment: nothing is inherited.
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// It is killed if it prints more: a command in all, and a plugin in one line.
    pub max_resource_bytes: usize,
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
    #[error("was ended: its output was {0}")]
    Overflowed(Excess),
    #[error("ran, but the output of the run's commands is {0}")]
    NoRoom(Excess),
    #[error("was ended: its output could not be kept: {0}")]
    OutputLost(io::Error),
    #[error("was ended: {0}")]
    Prompted(Refusal),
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
        let (process, first_line) =
            Process::supervise(group, child, self.max_resource_bytes, on_line);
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
    ///
    /// `has_room` is told the size of the output before that is read into memory.
    pub async fn run(
        &self,
        input: &[u8],
        stop: impl Future<Output = ()>,
        has_room: impl FnOnce(usize) -> Result<(), Excess>,
    ) -> Result<Output, ProcessError> {
        let (group, mut child) =
            self.spawn(Stdio::piped).await.map_err(|error| self.failed(error))?;
        let (mut stdout, mut stderr, printed) =
            (Capture::new(), Capture::new(), AtomicUsize::new(0));
        let (stdin, mut out, mut err) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // A command need not read its input.
                stdin.write_all(input).await.ok();
            }
            Ok(())
        };
        let admit = |size| {
            let fits = printed.fetch_add(size, Ordering::Relaxed) + size <= self.max_resource_bytes;
            if fits { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
        };
        let mut lost = None;
        let pipes = async {
            let (out, err) = (stdout.fill(out.as_mut(), admit), stderr.fill(err.as_mut(), admit));
            if let Err(error) = tokio::try_join!(feed, out, err) {
                lost = Some(error);
                group.signal(Signal::KILL);
            }
        };
        let ending = while_draining(finish(&group, child, stop), pipes).await;
        let (status, by_itself) = ending.map_err(|error| self.failed(error))?;
        if let Some(why) = group.refusal() {
            return Err(ProcessError::Prompted(why));
        }
        let printed = printed.into_inner();
        if printed > self.max_resource_bytes {
            return Err(ProcessError::Overflowed(Excess::Bytes(self.max_resource_bytes)));
        }
        if by_itself {
            group.release().await;
        }
        has_room(printed).map_err(ProcessError::NoRoom)?;
        let collect = || {
            lost.map_or(Ok(()), Err)?;
            Ok(Output { status, stdout: stdout.into_bytes()?, stderr: stderr.into_bytes()? })
        };
        collect().map_err(ProcessError::OutputLost)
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
    /// Set if it was killed for a line that would not end.
    overflow: Arc<OnceLock<Excess>>,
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
        longest_line: usize,
        on_line: impl Fn(Stream, &str) + Send + Sync + 'static,
    ) -> (Self, oneshot::Receiver<String>) {
        let (announce, phase) = watch::channel(Phase::Running);
        let (greet, first_line) = oneshot::channel();
        let id = child.id().unwrap_or_default();
        let (group, tail, overflow) = (Arc::new(group), Arc::default(), Arc::default());
        let process = Self { id, group, phase, tail, overflow };
        let (group, tail) = (process.group.clone(), process.tail.clone());
        let overflow = process.overflow.clone();
        tokio::spawn(async move {
            let on_line = &on_line;
            let mut greet = Some(greet);
            // Kept open, or a plugin that is about to be killed could answer with a broken pipe.
            let (mut out, mut err) = (child.stdout.take(), child.stderr.take());
            let stdout = each_line(out.as_mut(), longest_line, move |line| match greet.take() {
                Some(greet) => drop(greet.send(line.to_owned())),
                None => on_line(Stream::Stdout, line),
            });
            let stderr = each_line(err.as_mut(), longest_line, |line| {
                tail.lock().unwrap_or_else(PoisonError::into_inner).push(line);
                on_line(Stream::Stderr, line);
            });
            let end_if = |overflowed: bool| {
                if overflowed {
                    overflow.get_or_init(|| Excess::Bytes(longest_line));
                    group.signal(Signal::KILL);
                }
            };
            let pipes = futures::future::join(stdout.map(end_if), stderr.map(end_if));
            let exit = async {
                let status = child.wait().await.ok();
                group.signal(Signal::KILL);
                announce.send_replace(Phase::Exiting);
                status
            };
            let status = while_draining(exit, pipes).await;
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
        if let Some(excess) = self.overflow.get() {
            return format!("it was ended, since it printed a line {excess}");
        }
        if let Some(why) = self.group.refusal() {
            return format!("it was ended: {why}");
        }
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

/// Waits for a command, or ends it if `stop` comes first. True if it ended by itself.
async fn finish(
    group: &Group,
    mut child: Child,
    stop: impl Future<Output = ()>,
) -> io::Result<(ExitStatus, bool)> {
    tokio::select! {
        status = child.wait() => return Ok((status?, true)),
        () = stop => group.signal(Signal::TERM),
    }
    timeout(GRACE, child.wait()).await.ok();
    group.signal(Signal::KILL);
    Ok((child.wait().await?, false))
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
