//! Changes to a state that need no provider: the `state` commands.

use resmon_model::{Change, State, Urn};

#[derive(Clone, Debug)]
pub enum Edit {
    PendDelete { with_dependents: bool },
    Unpend { with_dependents: bool },
    Forget { with_dependents: bool, force: bool },
    Unprotect { all: bool },
    Rename { name: String },
    Taint { undo: bool },
}

#[derive(Debug)]
pub struct Edited {
    /// One commit.
    pub changes: Vec<Change>,
    pub urns: Vec<Urn>,
}

/// The text names the cause and the way out.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    NotFound(String),
    Unsafe(String),
}

/// `resource` is a URN, an address, or a name that only one resource has.
pub fn apply(_state: State, _resource: &str, _edit: &Edit) -> Result<Edited, Refusal> {
    Err(Refusal::Unsafe("the engine is being written".into()))
}
