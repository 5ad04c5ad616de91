//! The service's errors as gRPC statuses.

use resmon_service::{Error, ErrorKind};
use tonic::{Code, Status};

/// A status travels in a header, and clients refuse headers of more than 8 KiB.
const LONGEST_MESSAGE: usize = 2000;

pub fn from_error(Error { kind, message }: Error) -> Status {
    let code = match kind {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::AlreadyExists => Code::AlreadyExists,
        ErrorKind::Busy => Code::Aborted,
        ErrorKind::Refused => Code::FailedPrecondition,
        ErrorKind::OverLimit => Code::ResourceExhausted,
        ErrorKind::Denied => Code::PermissionDenied,
        ErrorKind::Cancelled => Code::Cancelled,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::Damaged => Code::DataLoss,
        ErrorKind::Internal => Code::Internal,
    };
    Status::new(code, message)
}

/// For an error that may quote a client or a provider at any length.
pub fn shortened(mut error: Error) -> Error {
    error.message.truncate(error.message.floor_char_boundary(LONGEST_MESSAGE));
    error
}

/// Why a client's stream could not be read.
pub fn unreadable(status: Status) -> Error {
    let kind = match status.code() {
        Code::InvalidArgument => ErrorKind::Invalid,
        Code::ResourceExhausted => ErrorKind::OverLimit,
        Code::Cancelled => ErrorKind::Cancelled,
        Code::Unavailable => ErrorKind::Unavailable,
        _ => ErrorKind::Internal,
    };
    Error::new(kind, status.message())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let status = from_error(shortened(Error::new(ErrorKind::Busy, "é".repeat(5000))));
        assert_eq!((status.code(), status.message().len()), (Code::Aborted, LONGEST_MESSAGE));
    }
}
