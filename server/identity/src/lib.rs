//! Who a token stands for, and what they may do.
//!
//! [`AccessFile`] has the rules, and follows the file as it changes. Whoever holds an [`Identity`]
//! decides what each [`Role`] allows.

mod file;
mod issuer;
mod role;
mod rules;
mod signature;

pub use file::AccessFile;
pub use role::{Identity, Role};

/// Why a token is not accepted. The text is for its holder, and has no part of it.
#[derive(Debug, PartialEq)]
pub enum Rejection {
    /// It is nobody's that the file knows.
    Unknown,
    Invalid(String),
    /// It is genuine, but no caller has its claims.
    NoRole(String),
    /// Its issuer's keys cannot be had.
    Unavailable(String),
}
