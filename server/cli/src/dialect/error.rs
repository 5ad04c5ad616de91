//! Pulumi's exit codes, and the words by which its SDKs tell one error from another.

use std::process::ExitCode;

use resmon_proto::v1::Severity;

use crate::failure::{Cause, Exit, Failure};
use crate::hints::Hints;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
pub enum Code {
    Failed = 1,
    Usage = 2,
    Denied = 3,
    NoStack = 6,
    UnexpectedChanges = 7,
    Cancelled = 8,
}

pub struct Error {
    code: Code,
    failure: Failure,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, failure: Failure::failed(message.into()) }
    }

    /// `hints` are resmon's own for the same case.
    pub fn no_stack(name: &str, hints: Vec<String>) -> Self {
        let failure =
            Failure { hints, ..Failure::failed(format!("no stack named '{name}' found")) };
        Self { code: Code::NoStack, failure }
    }

    pub fn completed(self, hints: &Hints) -> Self {
        Self { failure: hints.complete_failure(self.failure), ..self }
    }

    pub fn report(self) -> ExitCode {
        self.failure.show(Severity::Error);
        ExitCode::from(self.code as u8)
    }
}

impl From<Failure> for Error {
    fn from(mut failure: Failure) -> Self {
        if failure.exit == Exit::Busy {
            failure.message =
                format!("the stack is currently locked by another run: {}", failure.message);
        }
        let code = match (failure.exit, failure.cause) {
            (_, Cause::Denial) => Code::Denied,
            (Exit::Cancelled, _) => Code::Cancelled,
            _ => Code::Failed,
        };
        Self { code, failure }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        Failure::from(status).into()
    }
}
