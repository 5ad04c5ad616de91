//! Who is asking, and the one check of whether they may.

use std::fmt;
use std::sync::Arc;

use resmon_identity::{Identity, Role};
use resmon_model::StackName;

use crate::{Error, ErrorKind, Result};

/// Made by whatever authenticated the call.
#[derive(Clone, Debug)]
pub enum Caller {
    /// The user that the daemon runs as, on the daemon's machine.
    Owner,
    /// Whoever has the daemon's token, wherever they are.
    TokenHolder,
    /// Someone in the access file.
    Named(Arc<Identity>),
}

impl Caller {
    /// Whether the daemon's files are the caller's own, and the caller's paths mean something here.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Owner)
    }

    /// Every call of the service begins with this. With no stack, the role on any is enough.
    pub(crate) fn authorize(
        &self,
        call: &str,
        role: Role,
        stack: Option<&StackName>,
    ) -> Result<()> {
        tracing::debug!(caller = %self, call, "called");
        let held = self.role(stack);
        if held >= Some(role) {
            return Ok(());
        }
        let place = stack.map_or("some stack".into(), ToString::to_string);
        tracing::warn!(caller = %self, call, stack = place, "denied");
        let held = held.map_or("none".into(), |role| format!("only `{role}`"));
        Err(Error::new(
            ErrorKind::Denied,
            format!(
                "`{call}` needs the role `{role}` on {place}, and {self} has {held}. Roles are \
                 given in the daemon's access file"
            ),
        ))
    }

    pub(crate) fn may_read(&self, stack: &StackName) -> bool {
        self.role(Some(stack)).is_some()
    }

    pub(crate) fn may_have_secrets(&self, stack: &StackName) -> bool {
        self.role(Some(stack)) >= Some(Role::Deploy)
    }

    fn role(&self, stack: Option<&StackName>) -> Option<Role> {
        match self {
            Self::Owner | Self::TokenHolder => Some(Role::Admin),
            Self::Named(identity) => identity.role(stack),
        }
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Owner => "owner",
            Self::TokenHolder => "token",
            Self::Named(identity) => &identity.name,
        })
    }
}
