//! The shell that leads a group, and what it tells us.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// A terminal signals a whole group, so the leader hears what any member does with it. A trap
/// cuts `read` short, which must not be taken for the end of the pipe.
const SCRIPT: &str = r#"
trap '' HUP PIPE QUIT TERM
trap 'heard=1; echo r' TTIN
trap 'heard=1; echo s' TTOU
trap 'heard=1; echo i' INT TSTP
echo
while read -r _ || [ "$heard" ]; do heard=; done
kill -s KILL 0
"#;
/// A shell sits on a signal that comes just before it reads, until it has read something.
const NUDGE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Call {
    /// The group is stopped, because a member tried to read the terminal.
    Read,
    /// The group is stopped, because a member tried to change the terminal's settings.
    Settings,
    /// The group got what Ctrl-C sends.
    Interrupt,
}

/// Dropping it closes the pipe, which kills the group.
pub(crate) struct Line {
    pub group: Pid,
    lifeline: ChildStdin,
    calls: ChildStdout,
}

pub(crate) async fn start() -> io::Result<(Child, Line)> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "resmon-watchdog"]).env_clear().current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut watchdog = shell.process_group(0).spawn()?;
    let id = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (Some(group), Some(lifeline), Some(mut calls)) =
        (id, watchdog.stdin.take(), watchdog.stdout.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    // Until its traps are set, a signal meant for the others would end it too.
    calls.read_u8().await?;
    Ok((watchdog, Line { group, lifeline, calls }))
}

impl Line {
    /// An error means that the watchdog has ended.
    pub async fn next(&mut self) -> io::Result<Call> {
        loop {
            match self.next_within(NUDGE).await? {
                Some(call) => return Ok(call),
                None => self.lifeline.write_all(b"\n").await?,
            }
        }
    }

    pub async fn next_within(&mut self, patience: Duration) -> io::Result<Option<Call>> {
        while let Ok(letter) = timeout(patience, self.calls.read_u8()).await {
            match letter? {
                b'r' => return Ok(Some(Call::Read)),
                b's' => return Ok(Some(Call::Settings)),
                b'i' => return Ok(Some(Call::Interrupt)),
                _ => {}
            }
        }
        Ok(None)
    }
}
