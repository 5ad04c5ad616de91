//! What keeps a store's bytes. A back end makes writes atomic and durable, and lets one writer in
//! at a time. Every body that it is given is encrypted already.
//!
//! A stack is a format number, a uid, a head, numbered records, undos and runs. Whatever adds a row to it
//! raises its format number to [`FORMAT`](crate::version::FORMAT) in the same transaction, which
//! keeps an older resmon out.

#[cfg(feature = "remote")]
pub mod bucket;
#[cfg(feature = "remote")]
pub mod postgres;
pub mod sqlite;
#[cfg(feature = "remote")]
mod url;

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
    type View: View;
    /// Whether only this machine can reach the bytes.
    const IS_LOCAL: bool;

    /// Where there is no store, first makes one with the document from `make`. All who race to do
    /// so get the winner's manifest.
    async fn manifest(
        &self,
        make: impl Future<Output = Result<String, StoreError>> + Send,
    ) -> Result<Manifest, StoreError>;
    /// Atomic. False, with nothing written, if the manifest is no longer `old`.
    async fn swap_manifest(&self, old: &[u8], new: String) -> Result<bool, StoreError>;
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
    async fn find(&self, stack: &StackName) -> Result<Self::View, StoreError>;
    /// Changes nothing, and makes no [`Backend::lock`] fail.
    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError>;
    /// Does not wait. `holder` is shown to whoever finds the lock taken.
    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Self::Lock, StoreError>;
}

/// What can be done to a stack with no lock, or after losing it. None of it holds up a writer.
#[async_trait]
pub trait View: Send + Sync + 'static {
    async fn uid(&self) -> Result<Uid, StoreError>;
    async fn head(&self) -> Result<Vec<u8>, StoreError>;
    /// Gives `begin` a commit's head, and its sink that commit's records. Both may block.
    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError>;
    /// In any order, and maybe with others.
    async fn undos_after(&self, number: i64) -> Result<Vec<Undo>, StoreError>;
    /// In any order.
    async fn runs(&self) -> Result<Vec<RunKey>, StoreError>;
    /// `None` if it has been dropped.
    async fn run(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError>;
    /// Adds a run, or replaces the one with the same id and order.
    async fn put_run(&self, key: &RunKey, body: Vec<u8>) -> Result<(), StoreError>;
    async fn drop_runs(&self, keys: &[RunKey]) -> Result<(), StoreError>;
    /// The late results that have no note yet, oldest first.
    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError>;
}

/// A stack that a back end has locked. After a takeover, `commit` and `remove` do nothing and fail
/// with [`StoreError::LeaseLost`] or [`StoreError::Displaced`].
#[async_trait]
pub trait Lock: Send + Sync + 'static {
    type View: View;

    fn view(&self) -> &Self::View;
    /// As [`View::read`]. The next commit follows what it gives.
    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError>;
    /// Applies all of a batch or none, once, and gives back what came with it when it is durable.
    /// `prepare` may block: a back end that blocks too can do both on one thread.
    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError>;
    /// It may keep some for now.
    async fn drop_undos_through(&self, number: i64) -> Result<(), StoreError>;
    /// Leaves a body for later holders. It works after a takeover.
    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError>;
    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError>;
    async fn remove(&self) -> Result<(), StoreError>;
    async fn release(&self);
    /// `None` if the lock ends only with its holder.
    fn expiring(self: Arc<Self>) -> Option<Arc<dyn ExpiringLock>>;
}

/// A lock that another may take once a term has passed with no renewal.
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
pub struct Uid(Vec<u8>, Readable);

impl Uid {
    pub fn new(format: Readable, bytes: Vec<u8>) -> Self {
        Self(bytes, format)
    }

    /// The stack's, when it was found.
    pub fn format(&self) -> u32 {
        self.1.number()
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
    pub undos: Vec<Undo>,
    pub head: Vec<u8>,
}

/// A number from 1 up, and a body with the records that one commit removed.
pub type Undo = (i64, Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunKey {
    /// Not negative.
    pub order: i64,
    pub id: String,
    /// Of its body.
    pub bytes: u64,
}

pub struct LateRow {
    pub id: Vec<u8>,
    /// That of the stack which it was left for, which may be an earlier one of the same name.
    pub uid: Vec<u8>,
    pub body: Vec<u8>,
}
