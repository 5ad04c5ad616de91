//! What a store offers its users.

use std::fmt::Display;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use resmon_keys::{KeyError, KeySource};
use resmon_model::{Change, Header, LateResults, Merged, StackName, State};

/// For how long the holder of a lease waits for a store that does not answer.
pub const OUTAGE: Duration = Duration::from_secs(180);

/// Where stacks live. Reading needs no lock and sees whole commits; writing needs a [`Lease`].
#[async_trait]
pub trait Store: Send + Sync {
    /// Makes an empty stack with a fresh salt.
    async fn create(&self, stack: &StackName) -> Result<(), StoreError> {
        self.create_with(stack, new_header()?).await
    }
    async fn create_with(&self, stack: &StackName, header: Header) -> Result<(), StoreError>;
    /// Makes `to` with `header`, and gives it the records and history of `from`, which the caller
    /// has locked. The records keep their URNs.
    async fn copy(
        &self,
        from: &StackName,
        to: &StackName,
        header: Header,
        holder: &str,
    ) -> Result<Box<dyn Lease>, StoreError>;
    /// The stacks of one project, or of all, sorted by name.
    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError>;
    async fn summary(&self, stack: &StackName) -> Result<StackSummary, StoreError>;
    /// The state as of the last commit. It is not checked: see [`State::violations`].
    async fn read(&self, stack: &StackName) -> Result<State, StoreError>;
    /// What [`Lease::load`] would give now, and its warnings. Nothing is written.
    async fn foresee(&self, stack: &StackName) -> Result<(State, Vec<String>), StoreError>;
    /// The state as a run left it. Its URNs may be from before the stack was renamed.
    async fn read_at(&self, stack: &StackName, run: &str) -> Result<State, StoreError>;
    /// The stack's runs, the last to begin first, whatever the clocks said.
    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError>;
    async fn run(&self, stack: &StackName, id: &str) -> Result<RunRecord, StoreError>;
    /// Adds to the history with no lock. No number of previews pushes another run out of it. A
    /// stack of an older format is left as it is.
    async fn record_preview(&self, stack: &StackName, run: RunRecord) -> Result<(), StoreError>;
    /// Who holds the stack's lock, if anyone does. Asking keeps nobody from taking it.
    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError>;
    /// Takes the stack's lock without waiting. `holder` is shown to whoever finds it taken.
    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError>;
    fn keys(&self) -> &dyn Keys;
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
    /// What the daemon keeps beside the state, as of `load`. It is opaque to the store, belongs to
    /// no version, and is listed with the stack.
    fn notes(&self) -> Vec<u8>;

    /// The next commit writes them, even one with no changes.
    fn set_notes(&self, notes: Vec<u8>);

    /// Swaps the whole state for another, atomically.
    async fn overwrite(&self, state: State) -> Result<(), StoreError>;
    /// Call it after `load` when a run begins, and with the same id when it ends. The history keeps
    /// the state as it is each time, and the oldest runs go.
    async fn record_run(&self, record: RunRecord) -> Result<(), StoreError>;
    /// Sets how many runs the history keeps, from the next `record_run` on.
    async fn keep_runs(&self, count: u32) -> Result<(), StoreError>;
    /// False while another daemon may have taken over, when no operation may start.
    fn is_held(&self) -> bool;
    /// True once one is known to have.
    fn is_lost(&self) -> bool;
    /// Removes the stack and its history.
    async fn remove(self: Box<Self>) -> Result<(), StoreError>;
    async fn release(self: Box<Self>);
}

/// The keys that open a store. Each change is one atomic write, after which every key in it has
/// been seen to work.
#[async_trait]
pub trait Keys: Send + Sync {
    async fn list(&self) -> Result<Vec<KeyInfo>, StoreError>;
    /// Gives the key's name, which is made up unless `name` is given.
    async fn add(&self, key: &KeySource, name: Option<&str>) -> Result<String, StoreError>;
    /// Refuses the last key, and without `force` the one in use: no other is known to be at hand.
    async fn remove(&self, name: &str, force: bool) -> Result<(), StoreError>;
    /// Puts `key` in the place of the one with this name, or else of the one in use. With no
    /// `key`, a service encrypts anew with its latest version. Gives the name.
    async fn rotate(
        &self,
        name: Option<&str>,
        key: Option<&KeySource>,
    ) -> Result<String, StoreError>;
    /// A key for a stack's secure config. It stays the same for the life of the store.
    fn for_config(&self, stack: &StackName) -> [u8; 32];
}

/// Decides what late results mean for a state. After a crash it is given results that it has merged
/// already, and must then change nothing.
pub type MergeLate = fn(State, &LateResults) -> Merged;

/// That of a new stack.
pub fn new_header() -> Result<Header, StoreError> {
    Ok(Header { salt: crate::system::random()?, ..Header::default() })
}

#[derive(Clone, Debug, PartialEq)]
pub struct StackSummary {
    pub name: StackName,
    pub entries: u64,
    pub updated: Timestamp,
    /// Why the stack cannot be read, in which case the other fields mean nothing. It is listed all
    /// the same, so that it does not stand in the way of the others.
    pub problem: Option<String>,
    pub terraform_workspace: Option<String>,
    pub kept_runs: u32,
    /// See [`Lease::notes`].
    pub notes: Vec<u8>,
    pub former_names: Vec<String>,
}

impl StackSummary {
    pub(crate) fn unreadable(name: StackName, error: &StoreError) -> Self {
        let (updated, problem) = (Timestamp::UNIX_EPOCH, Some(error.to_string()));
        Self {
            name,
            entries: 0,
            updated,
            problem,
            terraform_workspace: None,
            kept_runs: 0,
            notes: Vec::new(),
            former_names: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    pub id: String,
    pub started: Timestamp,
    /// The daemon's account of the run, opaque to the store and free of secrets.
    pub report: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyInfo {
    pub name: String,
    /// `passphrase`, `file`, `command`, `kms` or `vault`.
    pub kind: &'static str,
    /// That of a key which a service keeps.
    pub url: Option<String>,
    pub added: Option<Timestamp>,
    /// Whether it is the one that opened the store.
    pub in_use: bool,
}

/// How a lease stands. One that is not renewed has a dead holder, and is worth waiting for.
#[derive(Clone, Debug, PartialEq)]
pub struct Lapse {
    /// Changes with each renewal.
    pub renewal: String,
    /// When it runs out if there is none.
    pub within: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("stack {0} does not exist")]
    NoStack(StackName),
    #[error("stack {0} already exists")]
    StackExists(StackName),
    #[error("stack {0} has no run {1:?}: see `resmon stack history`")]
    NoRun(StackName, String),
    #[error("the state as run {run} left it is not kept: {why}")]
    NoVersion { run: String, why: &'static str },
    /// `lapse` is `None` for a lock that ends with its holder.
    #[error("stack {stack} is in use by {holder}")]
    Locked { stack: StackName, holder: String, lapse: Option<Lapse> },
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
    /// As for a user who may only read.
    #[error("the store denies this access: {0}")]
    Denied(String),
    #[error("the store cannot be used: {0}")]
    Unavailable(String),
}

impl StoreError {
    /// Whether the holder of a lock has lost its stack for good.
    pub(crate) fn is_takeover(&self) -> bool {
        matches!(self, Self::LeaseLost(_) | Self::Displaced { .. })
    }

    pub(crate) fn locked(stack: &StackName, holder: String) -> Self {
        Self::Locked { stack: stack.clone(), holder, lapse: None }
    }

    pub(crate) fn damaged(stack: &StackName, problem: impl Display) -> Self {
        Self::Damaged(format!("stack {stack}: {problem}"))
    }

    pub(crate) fn altered(what: &str) -> Self {
        Self::Damaged(format!("{what} is not as resmon wrote it"))
    }
}

impl From<KeyError> for StoreError {
    fn from(KeyError(text): KeyError) -> Self {
        Self::Key(text)
    }
}
