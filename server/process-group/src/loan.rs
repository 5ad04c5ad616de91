//! The time for which another group is the terminal's foreground.
//!
//! Ctrl-C goes to the foreground, where SIGINT would kill operations in flight. So for that time
//! the key sends SIGTSTP, which harms no one, and which the group's watchdog reports.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use rustix::process::{Pid, getpgrp};
use rustix::termios::{
    OptionalActions, SpecialCodeIndex as Key, Termios, tcgetattr, tcsetattr, tcsetpgrp,
};

const NO_KEY: u8 = nix::libc::_POSIX_VDISABLE;

/// The terminal and our own settings for it, while it is lent.
static LENT: Mutex<Option<(File, Termios)>> = Mutex::new(None);

/// Dropping it takes the terminal back.
pub(crate) struct Loan(());

impl Loan {
    pub fn to(group: Pid, terminal: &File) -> io::Result<Self> {
        let ours = tcgetattr(terminal)?;
        *lent() = Some((terminal.try_clone()?, ours.clone()));
        let loan = Self(());
        from_any_ground(|| {
            // In two steps, since a Ctrl-C in between must not stop this process either.
            let mut keyless = ours.clone();
            for key in [Key::VINTR, Key::VQUIT, Key::VSUSP] {
                keyless.special_codes[key] = NO_KEY;
            }
            tcsetattr(terminal, OptionalActions::Now, &keyless)?;
            tcsetpgrp(terminal, group)
        })?;
        loan.check()?;
        Ok(loan)
    }

    /// Whether the borrower has settings of its own in force, as for an answer that is not shown.
    /// Setting those may have undone our change to the keys, which this makes again.
    pub fn check(&self) -> io::Result<bool> {
        let Some((terminal, ours)) = &*lent() else { return Ok(false) };
        let (mut now, interrupt) = (tcgetattr(terminal)?, ours.special_codes[Key::VINTR]);
        if now.special_codes[Key::VSUSP] != interrupt {
            now.special_codes[Key::VSUSP] = interrupt;
            now.special_codes[Key::VINTR] = NO_KEY;
            now.special_codes[Key::VQUIT] = NO_KEY;
            from_any_ground(|| tcsetattr(terminal, OptionalActions::Now, &now))?;
        }
        Ok(now.local_modes != ours.local_modes)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        reclaim();
    }
}

/// Takes the terminal back now, with the settings that it had. Call it before reading or exiting.
pub fn reclaim() {
    let mut lent = lent();
    if let Some((terminal, ours)) = lent.take() {
        // Either fails only if the terminal has gone.
        from_any_ground(|| tcsetattr(&terminal, OptionalActions::Now, &ours)).ok();
        from_any_ground(|| tcsetpgrp(&terminal, getpgrp())).ok();
    }
}

fn lent() -> MutexGuard<'static, Option<(File, Termios)>> {
    LENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// In the background, a change to the terminal would stop us, unless that signal is blocked.
fn from_any_ground(change: impl FnOnce() -> rustix::io::Result<()>) -> io::Result<()> {
    let before = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let outcome = change();
    before.thread_set_mask()?;
    Ok(outcome?)
}
