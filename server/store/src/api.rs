//! What a store offers its users.

use std::fmt::Display;

use async_trait::async_trait;
use jiff::Timestamp;
use resmon_model::{Change, LateResults, Merged, StackName, State};

/// Where stacks live. Reading needs no lock and sees whole commits; writing needs a [`Lease`].
#[async_trait]
pub trait Store: Send + Sync {
    /// Makes an empty stack with a fresh salt.
    async fn create(&self, stack: &StackName) -> Result<(), StoreError>;
    /// The stacks of one project, or of all, sorted by name.
    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError>;
    /// The state as of the last commit. It is not checked: see [`State::violations`].
    async fn read(&self, stack: &StackName) -> Result<State, StoreError>;
    /// The stack's runs, the last to begin first, whatever the clocks said.
    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError>;
    /// Who holds the stack's lock, if anyone does. Asking keeps nobody from taking it.
    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError>;
    /// Takes the stack's lock without waiting. `holder` is shown to whoever finds it taken.
    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError>;
}

/// The sole right to change one stack. Dropping it gives the right up too, but maybe not at once.
#[async_trait]
pub trait Lease: Send + Sync {
    /// The state as of the last commit, once any late results have been merged and committed.
    async fn load(&self) -> Result<State, StoreError>;
    /// What the user should hear of the late results that `load` took in, which came from a holder
    /// that had lost its lease.
    fn warnings(&self) -> Vec<String>;
    /// Applies all of the changes or none, in order, and returns once they are on disk.
    ///
    /// After a takeover it fails with [`StoreError::LeaseLost`] or [`StoreError::Displaced`], but
    /// keeps any results among the changes for the next holder. So go on committing until no
    /// operation is in flight.
    async fn commit(&self, changes: Vec<Change>) -> Result<(), StoreError>;
    /// Swaps the whole state for another, atomically.
    async fn overwrite(&self, state: State) -> Result<(), StoreError>;
    /// Adds a run to the history, or replaces the record with the same id. The oldest runs go.
    async fn record_run(&self, record: RunRecord) -> Result<(), StoreError>;
    /// The same for a preview. No number of those pushes another run out of the history.
    async fn record_preview(&self, run: RunRecord) -> Result<(), StoreError>;
    /// False once another daemon may have taken over, after which no operation may start.
    fn is_held(&self) -> bool;
    /// Removes the stack and its history.
    async fn remove(self: Box<Self>) -> Result<(), StoreError>;
    async fn release(self: Box<Self>);
}

/// Decides what late results mean for a state. After a crash it is given results that it has merged
/// already, and must then change nothing.
pub type MergeLate = fn(State, &LateResults) -> Merged;

#[derive(Clone, Debug, PartialEq)]
pub struct StackSummary {
    pub name: StackName,
    pub entries: u64,
    pub updated: Timestamp,
    /// Why the stack cannot be read, in which case `entries` and `updated` mean nothing. It is
    /// listed all the same, so that it does not stand in the way of the others.
    pub problem: Option<String>,
    pub terraform_workspace: Option<String>,
}

impl StackSummary {
    pub(crate) fn unreadable(name: StackName, error: &StoreError) -> Self {
        let (updated, problem) = (Timestamp::UNIX_EPOCH, Some(error.to_string()));
        Self { name, entries: 0, updated, problem, terraform_workspace: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    pub id: String,
    pub started: Timestamp,
    /// The daemon's account of the run, opaque to the store and free of secrets.
    pub report: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("stack {0} does not exist")]
    NoStack(StackName),
    #[error("stack {0} already exists")]
    StackExists(StackName),
    #[error("stack {stack} is in use by {holder}")]
    Locked { stack: StackName, holder: String },
    #[error("another daemon has taken over stack {0}")]
    LeaseLost(StackName),
    /// A local stack is no longer as its holder left it. The text says how.
    #[error("stack {stack} is no longer this run's: {how}")]
    Displaced { stack: StackName, how: String },
    /// The key is missing, unreadable or not this store's. The text says which, and what to do.
    #[error("{0}")]
    Key(String),
    #[error(
        "the store has format {found}, but this resmon reads up to {supported}: upgrade resmon"
    )]
    TooNew { found: u32, supported: u32 },
    /// A record has a field or a kind that this build does not know, and would lose.
    #[error("stack {0} holds a record that only a newer resmon can read: upgrade resmon")]
    NewerRecord(StackName),
    #[error("the store is damaged, and was left as it is: {0}")]
    Damaged(String),
    #[error("the store cannot be used: {0}")]
    Unavailable(String),
}

impl StoreError {
    /// Whether the holder of a lock has lost its stack for good.
    pub(crate) fn is_takeover(&self) -> bool {
        matches!(self, Self::LeaseLost(_) | Self::Displaced { .. })
    }

    pub(crate) fn damaged(stack: &StackName, problem: impl Display) -> Self {
        Self::Damaged(format!("stack {stack}: {problem}"))
    }
}
