//! Child processes that cannot hang a test or outlive it.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::{PATIENCE, temp_dir};

/// Ends its process group once its input closes, which it does however the test binary ends.
const WATCHDOG: &str = "trap '' INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// A process in the background. It and its process group are killed on drop.
pub struct Service {
    name: String,
    child: Child,
    watchdog: Child,
    logs: TempDir,
}

/// How a process ended, and what it printed.
#[derive(Clone)]
pub struct Exit {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, with no input.
pub fn run(command: &mut Command) -> Exit {
    Service::spawn(command).wait()
}

pub fn run_with_input(command: &mut Command, input: &str) -> Exit {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    Service::with_input(command, file.reopen().unwrap().into()).wait()
}

/// A loopback port that nothing listens on just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Service {
    pub fn spawn(command: &mut Command) -> Self {
        Self::with_input(command, Stdio::null())
    }

    fn with_input(command: &mut Command, input: Stdio) -> Self {
        let (name, logs) = (command.get_program().display().to_string(), temp_dir());
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot start sh");
        let child = command
            .process_group(Pid::from_child(&watchdog).as_raw_pid())
            .stdin(input)
            .stdout(File::create(logs.path().join("stdout")).unwrap())
            .stderr(File::create(logs.path().join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, watchdog, logs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.log("stdout")
    }

    pub fn stderr(&self) -> String {
        self.log("stderr")
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// SIGINT, to the process alone.
    pub fn interrupt(&mut self) {
        self.signal(Signal::INT);
    }

    /// SIGTERM, to the process alone.
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    /// SIGSTOP, to the process alone.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    /// SIGKILL, to the process alone, as in a crash.
    pub fn kill(&mut self) -> Exit {
        self.signal(Signal::KILL);
        self.wait()
    }

    pub fn wait(&mut self) -> Exit {
        self.poll("exit", Duration::from_millis(10), |service| !service.is_running());
        Exit { status: self.child.wait().unwrap(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Waits for a condition that only the running process can bring about.
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        self.poll(what, Duration::from_millis(50), |service| {
            let (running, holds) = (service.is_running(), condition(service));
            assert!(
                running || holds,
                "{} did not {what}: {:?}",
                service.name.clone(),
                service.wait()
            );
            holds
        });
    }

    fn poll(&mut self, what: &str, pause: Duration, mut done: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            if Instant::now() > deadline {
                panic!("{} did not {what} in time: {:?}", self.name.clone(), self.kill());
            }
            thread::sleep(pause);
        }
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        // Once it has been waited for, its id may be someone else's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.watchdog.wait();
    }
}

impl Exit {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "expected success, but got {self:?}");
        self
    }

    /// Asserts a failure that printed this text.
    #[track_caller]
    pub fn failed_with(self, text: &str) -> Self {
        assert!(!self.status.success(), "expected a failure, but got {self:?}");
        self.printed(text)
    }

    /// Asserts that either stream holds this text.
    #[track_caller]
    pub fn printed(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "expected {text:?}, but got {self:?}");
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

impl fmt::Debug for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
