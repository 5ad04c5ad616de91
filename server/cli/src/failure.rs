//! How a command ends when it does not succeed.

use std::error::Error;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use resmon_proto::v1::{Diagnostic, Severity};
use tonic::{Code, Status};

use crate::display::words;
use crate::terminal::Stream;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The exit codes, which scripts rely on. docs/projects.md lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    /// The command line, a project file or a config file is wrong. Nothing was tried.
    Invalid = 2,
    Busy = 3,
    Unreachable = 4,
    Declined = 5,
    Drifted = 6,
    Cancelled = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An error for the user: what happened, and the ways out.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    pub hints: Vec<String>,
    pub cause: Cause,
}

/// The causes that some caller tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Other,
    /// The daemon has said that the caller's role is not enough.
    Denial,
    /// The program does not compile.
    Build,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: message.to_string(), hints: Vec::new(), cause: Cause::Other }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Exit::Invalid, message)
    }

    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::invalid(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn cannot_ask() -> Self {
        Self::invalid("this needs confirmation, and there is no terminal to ask on")
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::failed(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Adds a hint if `wrong` looks like a misspelling of one of `known`.
    pub fn suggest<'a>(self, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match resmon_model::nearest(wrong, known) {
            Some(name) => self.hint(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn into_diagnostic(self, severity: Severity) -> Diagnostic {
        let Self { message, hints, .. } = self;
        Diagnostic { severity: severity.into(), message, hints, ..Diagnostic::default() }
    }

    pub fn show(self, severity: Severity) {
        Stream::Err.say(&words::diagnostic(&self.into_diagnostic(severity), None));
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // Only a status that the transport made up has a source. The daemon's own have none.
        if let Some(cause) = std::iter::successors(status.source(), |&cause| cause.source()).last()
        {
            return Self::new(
                Exit::Unreachable,
                format!("lost the connection to the daemon: {cause}"),
            )
            .hint("`resmon status` tests the connection");
        }
        let message = match status.message() {
            "" => status.code().description(),
            message => message,
        };
        let exit = match status.code() {
            Code::Aborted => Exit::Busy,
            Code::Unavailable => Exit::Unreachable,
            Code::Unauthenticated => {
                return Self::new(Exit::Unreachable, message)
                    .hint("set RESMON_TOKEN or RESMON_TOKEN_FILE to the daemon's token");
            }
            Code::DataLoss => {
                return Self::failed(message).hint("restore a backup: see docs/state.md");
            }
            Code::InvalidArgument => Exit::Invalid,
            Code::Cancelled => Exit::Cancelled,
            _ => Exit::Failed,
        };
        let cause =
            if status.code() == Code::PermissionDenied { Cause::Denial } else { Cause::Other };
        Self { cause, ..Self::new(exit, message) }
    }
}

impl From<resmon_yaml::Error> for Failure {
    fn from(resmon_yaml::Error { message, hints }: resmon_yaml::Error) -> Self {
        Self { hints, ..Self::invalid(message) }
    }
}

impl From<resmon_model::NameError> for Failure {
    fn from(error: resmon_model::NameError) -> Self {
        Self::invalid(error)
    }
}
