//! Who is asking.

use std::fmt;

/// Made by whatever authenticated the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The user that the daemon runs as, on the daemon's machine.
    Owner,
    /// Whoever has the daemon's token, wherever they are.
    TokenHolder,
}

impl Caller {
    /// Whether the daemon's files are the caller's own, and the caller's paths mean something here.
    pub fn is_local(&self) -> bool {
        *self == Self::Owner
    }

    /// Every call of the service begins with this.
    pub(crate) fn log_call(&self, call: &'static str) {
        tracing::debug!(caller = %self, call, "called");
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Owner => "owner",
            Self::TokenHolder => "token",
        })
    }
}
