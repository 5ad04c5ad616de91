//! What keeps a store's bytes. A back end makes writes atomic and durable, and lets one writer in
//! at a time. Every body that it is given is encrypted already.
//!
//! A stack is a format number, a uid, a head, numbered records and runs. Whatever adds a row to it
//! raises its format number to [`FORMAT`](crate::version::FORMAT) in the same transaction, which
//! keeps an older resmon out.

pub mod postgres;
pub mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::StackName;

use crate::StoreError;
use crate::system::Moment;
use crate::version::Readable;

#[async_trait]
pub trait Backend: Send + Sync + 'static {
    type Lock: Lock;
    /// Whether only this machine can reach the bytes.
    const IS_LOCAL: bool;

    /// Where there is no store, first makes one with the document from `make`, which may block.
    /// All who race to do so get the winner's manifest.
    async fn manifest(
        &self,
        make: impl FnOnce() -> Result<String, StoreError> + Send + 'static,
    ) -> Result<Manifest, StoreError>;
    /// Looks for missing parts, once the manifest has shown a layout that this build knows.
    async fn check_layout(&self) -> Result<(), StoreError> {
        Ok(())
    }
    async fn create(
        &self,
        stack: &StackName,
        uid: Vec<u8>,
        head: Vec<u8>,
    ) -> Result<(), StoreError>;
    /// The stacks of one project, or of all, sorted by name.
    async fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, StoreError>;
    /// Gives `begin` a commit's head, and its sink that commit's records. Both may block.
    async fn read<S: Sink>(&self, stack: &StackName, begin: impl Begin<S>)
    -> Result<S, StoreError>;
    /// The bodies of the stack's runs, by `started` and then id, both descending.
    async fn runs(
        &self,
        stack: &StackName,
        limit: usize,
    ) -> Result<(Uid, Vec<Vec<u8>>), StoreError>;
    /// Changes nothing, and makes no [`Backend::lock`] fail.
    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError>;
    /// Does not wait. `holder` is shown to whoever finds the lock taken.
    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Self::Lock, StoreError>;
}

/// A stack that a back end has locked. After a takeover, `commit` and `remove` do nothing and fail
/// with [`StoreError::LeaseLost`] or [`StoreError::Displaced`].
#[async_trait]
pub trait Lock: Send + Sync + 'static {
    async fn uid(&self) -> Result<Uid, StoreError>;
    /// As [`Backend::read`].
    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError>;
    /// Applies all of a batch or none, once, and gives back what came with it when it is durable.
    /// `prepare` may block: a back end that blocks too can do both on one thread.
    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError>;
    /// Adds a run after all the others, or replaces the one with its id in its place. Then drops
    /// the oldest beyond `kept`, counting apart those whose id starts with "preview ". It works
    /// after a takeover too. An id with no space is of format 1, which promised to keep every run.
    async fn put_run(&self, run: RunRow, kept: Kept) -> Result<(), StoreError>;
    /// Leaves a body for later holders. It works after a takeover.
    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError>;
    /// Those that have no note yet, oldest first.
    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError>;
    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError>;
    async fn remove(&self) -> Result<(), StoreError>;
    async fn release(&self);
    /// `None` if the lock ends only with its holder.
    fn expiring(self: Arc<Self>) -> Option<Arc<dyn ExpiringLock>>;
}

/// A lock that another may take once a term has passed with no renewal. A commit renews it too.
#[async_trait]
pub trait ExpiringLock: Send + Sync {
    fn term(&self) -> Duration;
    /// No later than the start of the first term.
    fn requested(&self) -> Moment;
    /// Tries once. After a takeover it fails with [`StoreError::LeaseLost`].
    async fn renew(&self) -> Result<(), StoreError>;
}

/// Takes a stack's records one at a time, in any order, so that they need not all be in memory.
pub trait Sink: Send + 'static {
    /// The number of the commit that wrote the head.
    fn commits(&self) -> u64;
    fn add(&mut self, row_id: i64, body: &[u8]) -> Result<(), StoreError>;
}

/// Makes a [`Sink`] from a stack's uid and head.
pub trait Begin<S>: FnOnce(&Uid, &[u8]) -> Result<S, StoreError> + Send + 'static {}

impl<S, F: FnOnce(&Uid, &[u8]) -> Result<S, StoreError> + Send + 'static> Begin<S> for F {}

pub struct Manifest {
    pub document: Vec<u8>,
    /// Where it was read, for messages.
    pub origin: String,
}

/// Tells a stored stack from any earlier one of the same name. Nothing of the stack can be read or
/// written without it, so no back end can skip the check of the stack's format.
#[derive(Clone)]
pub struct Uid(Vec<u8>);

impl Uid {
    pub fn new(_: Readable, bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

pub struct Listed {
    pub name: StackName,
    pub head: Result<(Uid, Vec<u8>), StoreError>,
}

/// One commit. No row id is ever added twice.
#[derive(Default)]
pub struct Batch {
    /// One more than that of the commit before.
    pub number: u64,
    pub removed: Vec<i64>,
    pub added: Vec<(i64, Vec<u8>)>,
    pub head: Vec<u8>,
}

pub struct RunRow {
    pub id: String,
    /// In microseconds since 1970. It only orders runs, and is raised above every earlier run's.
    pub started: i64,
    pub body: Vec<u8>,
}

/// How much of a history stays: the latest runs that are within both figures.
#[derive(Clone, Copy)]
pub struct Kept {
    pub runs: i64,
    pub bytes: i64,
}

pub struct LateRow {
    pub id: Vec<u8>,
    /// That of the stack which it was left for, which may be an earlier one of the same name.
    pub uid: Vec<u8>,
    pub body: Vec<u8>,
}
