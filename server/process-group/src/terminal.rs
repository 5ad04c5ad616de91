//! Letting a group ask the user something on `/dev/tty`, as a helper for one-time codes does.
//!
//! The kernel stops a group that reads the terminal or changes its settings from the background.
//! We then lend it the terminal, one group at a time, for as long as its question needs.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpgrp, kill_current_process_group};
use rustix::termios::tcgetpgrp;
use tokio::sync::Mutex;

use crate::loan::Loan;
use crate::send;
use crate::watchdog::{Call, Line};

pub use crate::loan::reclaim;

/// A terminal tells no one when it is read or its settings change, so we look this often.
const GLANCE: Duration = Duration::from_millis(5);
/// How long a group that was stopped gets to do what it was stopped for.
const MOMENT: Duration = Duration::from_millis(250);
/// What programs print when they find no terminal.
const COMPLAINTS: [&str; 3] = ["/dev/tty", "GetPassWarning", "a terminal is required"];

/// Whether questions are welcome. A daemon never sets it.
static INTERACTIVE: OnceLock<bool> = OnceLock::new();
static TURN: Mutex<()> = Mutex::const_new(());

/// Why a child cannot have the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Daemon,
    NonInteractive,
    NoTerminal,
    Background,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, way_out) = match self {
            Self::Daemon => {
                ("a daemon runs it, away from your terminal", "run the command without a daemon")
            }
            Self::NonInteractive => ("--non-interactive was given", "leave that flag out"),
            Self::NoTerminal => ("resmon has none", "run the command in a terminal"),
            Self::Background => {
                ("resmon is running in the background", "run the command in the foreground")
            }
        };
        write!(
            f,
            "it cannot prompt on the terminal, since {cause}. Give it credentials that need no \
             prompt, or {way_out}"
        )
    }
}

/// Lets the groups of this process borrow its terminal, if the user is there to answer. A
/// daemon does not call it, since its terminal is not its users'.
pub fn share(interactive: bool) {
    INTERACTIVE.get_or_init(|| interactive);
}

/// Whether a group is asking the user something, so that nothing may be drawn over its question.
pub fn is_in_use() -> bool {
    TURN.try_lock().is_err()
}

/// The cause, if a child's `output` complains of a terminal that it could not have had.
pub fn explain(output: &str) -> Option<Refusal> {
    if COMPLAINTS.iter().any(|complaint| output.contains(complaint)) { open().err() } else { None }
}

fn open() -> Result<File, Refusal> {
    if !*INTERACTIVE.get().ok_or(Refusal::Daemon)? {
        return Err(Refusal::NonInteractive);
    }
    File::options().read(true).write(true).open("/dev/tty").map_err(|_| Refusal::NoTerminal)
}

fn open_in_foreground() -> Result<File, Refusal> {
    let terminal = open()?;
    match tcgetpgrp(&terminal) {
        Ok(foreground) if foreground == getpgrp() => Ok(terminal),
        Ok(_) => Err(Refusal::Background),
        Err(_) => Err(Refusal::NoTerminal),
    }
}

/// Serves a group until it ends. One that is refused would stay stopped for ever, so it is killed.
pub(crate) async fn attend(mut line: Line, refused: Arc<OnceLock<Refusal>>) {
    while let Ok(call) = line.next().await {
        // The terminal is ours, so a member sent this itself.
        if call == Call::Interrupt {
            continue;
        }
        let _turn = TURN.lock().await;
        let refusal = match open_in_foreground() {
            Err(refusal) => refusal,
            Ok(terminal) => match converse(&mut line, &terminal, call).await {
                Ok(()) => continue,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return,
                Err(_) => Refusal::NoTerminal,
            },
        };
        refused.get_or_init(|| refusal);
        return;
    }
}

/// Keeps the turn while one question follows another.
async fn converse(line: &mut Line, terminal: &File, first: Call) -> io::Result<()> {
    let mut next = Some(first);
    while let Some(call) = next {
        match call {
            Call::Interrupt => pass_on_interrupt(line),
            Call::Settings | Call::Read => {
                while !can_lend(terminal, call) {
                    line.next_within(GLANCE).await?;
                }
                lend(line, terminal, call).await?;
            }
        }
        next = line.next_within(MOMENT).await?;
    }
    Ok(())
}

fn can_lend(terminal: &File, call: Call) -> bool {
    // After Ctrl-Z and `bg`, what is typed is the shell's.
    let is_anothers = tcgetpgrp(terminal).is_ok_and(|foreground| foreground != getpgrp());
    // Once the group was reading, we could not tell when it had got its answer.
    !is_anothers && (call != Call::Read || has_input(terminal))
}

/// Lends the terminal until the group has done what it was stopped for, and put the settings back.
async fn lend(line: &mut Line, terminal: &File, call: Call) -> io::Result<()> {
    let (loan, began) = (Loan::to(line.group, terminal)?, Instant::now());
    send(line.group, Signal::CONT);
    let mut was_altered = false;
    loop {
        if line.next_within(GLANCE).await? == Some(Call::Interrupt) {
            pass_on_interrupt(line);
        }
        let is_altered = loan.check()?;
        was_altered |= is_altered;
        let is_served = if call == Call::Read { !has_input(terminal) } else { was_altered };
        if !is_altered && (is_served || began.elapsed() > MOMENT) {
            break;
        }
    }
    drop(loan);
    // A read that began during the loan would wait unseen. This makes it begin again.
    send(line.group, Signal::STOP);
    send(line.group, Signal::CONT);
    Ok(())
}

/// Does what Ctrl-C would have done, had the terminal been ours.
fn pass_on_interrupt(line: &Line) {
    kill_current_process_group(Signal::INT).ok();
    send(line.group, Signal::CONT);
}

/// True also at a hang-up, so that no one waits for a terminal that has gone.
fn has_input(terminal: &File) -> bool {
    let mut watched = [PollFd::new(terminal, PollFlags::IN)];
    poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}
