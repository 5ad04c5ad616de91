//! A process group that dies with this process, however this process dies.
//!
//! The group's leader is a shell that reads a pipe whose other end only we hold. When the
//! kernel closes that end, the shell kills its own group. `PR_SET_PDEATHSIG` would not do: it is
//! Linux's alone, fires when the spawning thread ends, and misses a wrapper script's children.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdin, Command};

const WATCHDOG: &str = "trap '' HUP INT QUIT TERM; echo; read -r _; kill -s KILL 0";

/// Dropping it closes the pipe, which kills every member.
pub struct Group {
    id: Pid,
    /// Never waited for while we may signal the group, so that its id cannot be used again.
    watchdog: Child,
    lifeline: ChildStdin,
}

impl Group {
    pub async fn new() -> io::Result<Self> {
        Self::start_watchdog().await.map_err(|error| {
            io::Error::new(error.kind(), format!("its watchdog, /bin/sh, did not start: {error}"))
        })
    }

    async fn start_watchdog() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG, "resmon-watchdog"]).env_clear().current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut watchdog = shell.process_group(0).spawn()?;
        let id = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(id), Some(lifeline), Some(mut ready)) =
            (id, watchdog.stdin.take(), watchdog.stdout.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // Until its trap is set, a signal meant for the others would end it too.
        ready.read_u8().await?;
        Ok(Self { id, watchdog, lifeline })
    }

    /// What to give `Command::process_group`.
    pub fn id(&self) -> i32 {
        self.id.as_raw_nonzero().get()
    }

    pub fn signal(&self, signal: Signal) {
        // This fails only if no member is left.
        kill_process_group(self.id, signal).ok();
    }

    /// Lets the members that are left live on.
    pub async fn release(mut self) {
        self.watchdog.kill().await.ok();
        drop(self.lifeline);
    }
}
