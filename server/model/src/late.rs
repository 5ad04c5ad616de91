//! Results of operations that finished after their daemon had lost its lease. A store keeps them,
//! and the engine merges them into the state.

use std::sync::Arc;

use crate::{Change, Entry, EntryId, Operation, State};

/// What one refused commit had to say of operations that ran.
#[derive(Debug)]
pub struct LateResults {
    /// Ids from here up were never committed, and may mean something else by now.
    pub next_entry: u64,
    pub results: Vec<LateResult>,
    /// The entries that became the old half of a replacement.
    pub replaced: Vec<EntryId>,
}

#[derive(Debug)]
pub struct LateResult {
    pub id: EntryId,
    pub operation: Operation,
    /// The entry as the operation left it.
    pub entry: Option<Arc<Entry>>,
}

/// A state that has taken in late results.
#[derive(Debug)]
pub struct Merged {
    pub state: State,
    /// One commit, which `state` has had already. Empty if no result fitted.
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}
