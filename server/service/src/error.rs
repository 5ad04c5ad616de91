//! Why a call fails.

use std::fmt::Display;

use resmon_engine::edit::Refusal;
use resmon_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// For the user: the cause and the way out.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is malformed or out of order.
    Invalid,
    NotFound,
    AlreadyExists,
    /// Someone else holds the stack's lock.
    Busy,
    /// It cannot be done as things stand, and nothing was changed.
    Refused,
    OverLimit,
    /// The caller may not do this.
    Denied,
    Cancelled,
    /// The daemon is draining, or cannot reach its store.
    Unavailable,
    /// The store is damaged.
    Damaged,
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn over_limit(message: impl Display) -> Self {
        Self::new(ErrorKind::OverLimit, message)
    }

    pub(crate) fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn call_panicked() -> Self {
        Self::new(ErrorKind::Internal, "the call failed inside resmon: see the daemon's log")
    }

    pub fn run_panicked() -> Self {
        Self::new(ErrorKind::Internal, "the run ended unexpectedly: see the daemon's log")
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = match error {
            StoreError::NoStack(_) | StoreError::NoRun(..) => ErrorKind::NotFound,
            StoreError::StackExists(_) => ErrorKind::AlreadyExists,
            StoreError::Locked { .. } => {
                return Self::new(ErrorKind::Busy, format!("{error}. Wait for it to end"));
            }
            StoreError::LeaseLost(_) | StoreError::Displaced { .. } => ErrorKind::Busy,
            StoreError::Key(_)
            | StoreError::NoVersion { .. }
            | StoreError::Denied(_)
            | StoreError::TooNew { .. }
            | StoreError::NewerRecord(_) => ErrorKind::Refused,
            StoreError::Damaged(_) => ErrorKind::Damaged,
            StoreError::Unavailable(_) => ErrorKind::Unavailable,
        };
        Self::new(kind, error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(why) => Self::not_found(why),
            Refusal::Unsafe(why) => Self::refused(why),
        }
    }
}
