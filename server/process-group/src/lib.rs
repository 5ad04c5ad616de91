//! A process group that dies with this process, however this process dies.
//!
//! The group's leader is a shell that reads a pipe whose other end only we hold. When the
//! kernel closes that end, the shell kills its own group. `PR_SET_PDEATHSIG` would not do: it is
//! Linux's alone, fires when the spawning thread ends, and misses a wrapper script's children.
//!
//! Being apart from ours also keeps Ctrl-C from the group, and the group from the [`terminal`].

mod loan;
pub mod terminal;
mod watchdog;

use std::io;
use std::sync::{Arc, OnceLock};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;
use tokio::task::JoinHandle;

use self::terminal::Refusal;

/// Dropping it kills every member.
pub struct Group {
    id: Pid,
    /// Never waited for while we may signal the group, so that its id cannot be used again.
    /// `None` once the group has been released.
    watchdog: Option<Child>,
    /// Holds the watchdog's pipes.
    attendant: JoinHandle<()>,
    refusal: Arc<OnceLock<Refusal>>,
}

impl Group {
    pub async fn new() -> io::Result<Self> {
        let (watchdog, line) = watchdog::start().await.map_err(|error| {
            io::Error::new(error.kind(), format!("its watchdog, /bin/sh, did not start: {error}"))
        })?;
        let (id, refusal) = (line.group, Arc::<OnceLock<Refusal>>::default());
        let attendant = tokio::spawn(terminal::attend(line, refusal.clone()));
        Ok(Self { id, watchdog: Some(watchdog), attendant, refusal })
    }

    /// What to give `Command::process_group`.
    pub fn id(&self) -> i32 {
        self.id.as_raw_nonzero().get()
    }

    pub fn signal(&self, signal: Signal) {
        send(self.id, signal);
        // A member that waits for the terminal is stopped, and would not act on it.
        send(self.id, Signal::CONT);
    }

    /// Why the group was killed, if that was for wanting a terminal that it could not have.
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal.get().copied()
    }

    /// Lets the members that are left live on.
    pub async fn release(mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            watchdog.kill().await.ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.watchdog.is_some() {
            send(self.id, Signal::KILL);
        }
        self.attendant.abort();
    }
}

fn send(group: Pid, signal: Signal) {
    // This fails only if no member is left.
    kill_process_group(group, signal).ok();
}
