//! The standard streams. Nothing here panics when one of them is closed.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios;
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::text::{self, BOLD, Line};

pub fn choose_color(flag: clap::ColorChoice) {
    let choice = match flag {
        clap::ColorChoice::Auto => ColorChoice::Auto,
        clap::ColorChoice::Always => ColorChoice::Always,
        clap::ColorChoice::Never => ColorChoice::Never,
    };
    choice.write_global();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        }
    }

    /// Whether it is a terminal whose cursor can be moved.
    pub fn is_capable(self) -> bool {
        self.is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb")
    }

    pub fn has_color(self) -> bool {
        let choice = match self {
            Self::Out => AutoStream::choice(&io::stdout()),
            Self::Err => AutoStream::choice(&io::stderr()),
        };
        choice != ColorChoice::Never
    }

    pub fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Err => io::stderr().write_all(bytes),
        }
    }

    /// For commentary, which is not worth failing for.
    pub fn say(self, lines: &[Line]) {
        let _ = self.write(text::render(lines, self.has_color()).as_bytes());
    }
}

/// Reports what a command has done.
pub fn note(message: impl AsRef<str>) {
    Stream::Err.say(&[Line::plain(message)]);
}

/// Writes a command's result. A reader that has seen enough is no error; a full disk is.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    match Stream::Out.write(bytes) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print(lines: &[Line]) -> Result<()> {
    print_bytes(text::render(lines, Stream::Out.has_color()).as_bytes())
}

/// Writes one value: exactly for a script, escaped for a terminal.
pub fn print_value(value: &str) -> Result<()> {
    if Stream::Out.is_terminal() {
        return print(&value.lines().map(Line::plain).collect::<Vec<_>>());
    }
    print_bytes(format!("{value}\n").as_bytes())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(Failure::failed)?;
    print_bytes((text::inert_json(&json) + "\n").as_bytes())
}

/// The columns and rows of the terminal.
pub fn size() -> (usize, usize) {
    match termios::tcgetwinsize(io::stdout()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => (size.ws_col.into(), size.ws_row.into()),
        _ => (80, 24),
    }
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && Stream::Err.is_terminal()
}

fn prompt(question: &str) -> io::Result<()> {
    let mut text = String::new();
    Line::new(BOLD, question).then(" ").render(Stream::Err.has_color(), &mut text);
    resmon_process_group::terminal::reclaim();
    // What was typed before the question was asked is no answer to it.
    let _ = termios::tcflush(io::stdin(), termios::QueueSelector::IFlush);
    Stream::Err.write(text.as_bytes())
}

/// Blocks until the user has answered. Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    prompt(&format!("{question} [y/N]")).is_ok() && read_yes()
}

/// The same, but it reads nothing until a line has been typed, and so can be given up.
pub async fn confirm_patiently(question: &str) -> bool {
    if prompt(&format!("{question} [y/N]")).is_err() {
        return false;
    }
    let (stdin, at_once) = (io::stdin(), Timespec::default());
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&at_once)) == Ok(0) {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    read_yes()
}

fn read_yes() -> bool {
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Asks without showing what is typed.
pub fn ask_secretly(question: &str) -> Option<String> {
    prompt(question).ok()?;
    rpassword::read_password().ok()
}
