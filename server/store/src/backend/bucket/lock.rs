//! A stack's one writer. The lease in the root keeps others waiting, and the seal on a log decides
//! whose commits count, so no clock can cost a commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::delta::Delta;
use super::log::{Log, is_seal};
use super::root::Root;
use super::stack::Stack;
use super::tenure::Tenure;
use super::{packs, undos};
use crate::backend::{Batch, Begin, ExpiringLock, Lock, Sink};
use crate::system::{Moment, blocking};
use crate::{OUTAGE, StoreError};

/// A log is packed when it has so many commits, or weighs this much.
const LONGEST_LOG: usize = 200;
const HEAVIEST_LOG: u64 = 128 << 20;

pub struct BucketLock {
    stack: Stack,
    tenure: Tenure,
    /// `None` if the log that the root names may hold commits that are not known here: it is
    /// another holder's, or a write to it got no answer.
    tail: Mutex<Option<Tail>>,
    /// The number of the last commit that is known to be there.
    commits: AtomicU64,
    term: Duration,
    requested: Moment,
}

/// The commits that follow a root's packs.
struct Tail {
    root: Root,
    commits: Vec<Delta>,
    weight: u64,
}

impl Tail {
    fn after(root: Root) -> Self {
        Self { root, commits: Vec::new(), weight: 0 }
    }

    fn last(&self) -> u64 {
        self.root.commits + self.commits.len() as u64
    }
}

impl BucketLock {
    pub async fn take(stack: Stack, holder: &str, term: Duration) -> Result<Self, StoreError> {
        let requested = Moment::now();
        let (tenure, stack, is_new) = Tenure::begin(stack, holder, term).await?;
        let tail = is_new.then_some(Tail::after(tenure.root().await?)).into();
        Ok(Self { stack, tenure, tail, commits: AtomicU64::new(0), term, requested })
    }

    fn log<'a>(&'a self, root: &'a Root) -> Result<Log<'a>, StoreError> {
        let name = root.log.as_ref().ok_or_else(|| self.tenure.lost())?;
        Ok(Log { data: &self.stack.data, name })
    }

    /// A tail that is not known is sealed and packed, and a new log begins. Until the caller puts
    /// the tail back it counts as not known, so a write that fails or is dropped is safe.
    async fn take_tail(&self, slot: &mut Option<Tail>) -> Result<Tail, StoreError> {
        if let Some(tail) = slot.take() {
            return Ok(tail);
        }
        let root = self.tenure.root().await?;
        let settle = async {
            let log = self.log(&root)?;
            let last = log.seal(root.commits).await?;
            self.stack.check_known(&root, last)?;
            let commits = packs::read(&self.stack.data, log.keys(root.commits + 1..=last)).await?;
            let sealed = Tail { commits, ..Tail::after(root.clone()) };
            self.pack(&sealed, Some(packs::new_name(root.epoch)?)).await
        };
        self.unless_lost(settle.await).await.map(Tail::after)
    }

    /// What is missing may have been swept by a later holder.
    async fn unless_lost<T>(&self, result: Result<T, StoreError>) -> Result<T, StoreError> {
        if matches!(result, Err(StoreError::Damaged(_))) {
            self.renew().await?;
        }
        result
    }

    /// Moves a tail into the packs. With no `log` to go on in, the stack is released.
    async fn pack(&self, tail: &Tail, log: Option<String>) -> Result<Root, StoreError> {
        let (data, old) = (&self.stack.data, &tail.root);
        let (mut head, mut packs) = (old.head.clone(), old.packs.clone());
        if !tail.commits.is_empty() {
            let Delta { removed, added, undos, head: last } = Delta::merge(tail.commits.clone());
            let newest = Delta { removed, added, ..Delta::default() };
            (packs, ()) = tokio::try_join!(packs::add(data, old, newest), undos::put(data, undos))?;
            head = last.into();
        }
        let edit = |root: &mut Root| {
            (root.head, root.packs, root.log) = (head.clone(), packs.clone(), log.clone());
            (root.commits, root.known_commits) = (tail.last(), tail.last());
            root.lease.take_if(|_| log.is_none());
        };
        let root = self.tenure.update(edit).await?;
        if !tail.commits.is_empty()
            && let Err(error) = packs::sweep(data, &root).await
        {
            tracing::warn!(stack = %self.stack.name(), %error, "cannot remove old objects");
        }
        Ok(root)
    }
}

#[async_trait]
impl Lock for BucketLock {
    type View = Stack;

    fn view(&self) -> &Stack {
        &self.stack
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let mut slot = self.tail.lock().await;
        let tail = self.take_tail(&mut slot).await?;
        let tail = slot.insert(tail);
        let packed = packs::read(&self.stack.data, packs::keys(&tail.root.packs)).await;
        let head = Delta { head: tail.root.head.clone().into(), ..Delta::default() };
        let all = self.unless_lost(packed).await?.into_iter().chain([head]);
        self.stack.load(Delta::merge(all.chain(tail.commits.clone())), tail.last(), begin).await
    }

    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (batch, prepared) = blocking(prepare).await?;
        let mut slot = self.tail.lock().await;
        let mut tail = self.take_tail(&mut slot).await?;
        let (number, commit) = (batch.number, Delta::of(batch));
        if number != tail.last() + 1 {
            return Err(StoreError::damaged(
                self.stack.name(),
                "its last commit is not this run's",
            ));
        }
        if !self.log(&tail.root)?.append(number, &commit).await? {
            return Err(self.tenure.lost());
        }
        self.commits.store(number, Relaxed);
        tail.weight += commit.weight();
        tail.commits.push(commit);
        if tail.commits.len() % LONGEST_LOG == 0 || tail.weight > HEAVIEST_LOG {
            match self.pack(&tail, tail.root.log.clone()).await {
                Ok(root) => tail = Tail::after(root),
                Err(error) => {
                    tracing::warn!(stack = %self.stack.name(), %error, "cannot pack a log")
                }
            }
        }
        *slot = Some(tail);
        Ok(prepared)
    }

    async fn drop_undos_through(&self, number: i64) -> Result<(), StoreError> {
        undos::drop_through(&self.stack.data, number).await
    }

    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError> {
        self.stack.add_late(body).await
    }

    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError> {
        self.stack.note_late(id, note).await
    }

    async fn remove(&self) -> Result<(), StoreError> {
        let mut slot = self.tail.lock().await;
        if slot.take().is_none() {
            let root = self.tenure.root().await?;
            self.log(&root)?.seal(root.commits).await?;
        }
        self.tenure.remove().await?;
        let data = &self.stack.data;
        let all_but_seals = data.list("").await?.into_iter().filter(|item| !is_seal(item));
        data.delete(all_but_seals.map(|item| item.key).collect()).await
    }

    /// If the log cannot be packed now, the next holder sees to it. If the root cannot be written,
    /// the lease runs out by itself.
    async fn release(&self) {
        let mut slot = self.tail.lock().await;
        if let Some(tail) = slot.take() {
            let patience = if tail.commits.is_empty() { self.term } else { OUTAGE };
            if let Ok(Ok(_)) = timeout(patience, self.pack(&tail, None)).await {
                return;
            }
        }
        let released = timeout(self.term, self.tenure.update(|root| root.lease = None)).await;
        if !matches!(released, Ok(Ok(_) | Err(StoreError::LeaseLost(_)))) {
            tracing::warn!(stack = %self.stack.name(), "cannot release a lease");
        }
    }

    fn expiring(self: Arc<Self>) -> Option<Arc<dyn ExpiringLock>> {
        Some(self)
    }
}

#[async_trait]
impl ExpiringLock for BucketLock {
    fn term(&self) -> Duration {
        self.term
    }

    fn requested(&self) -> Moment {
        self.requested
    }

    async fn renew(&self) -> Result<(), StoreError> {
        let commits = self.commits.load(Relaxed);
        let note = |root: &mut Root| root.known_commits = root.known_commits.max(commits);
        self.tenure.update(note).await.map(drop)
    }
}
