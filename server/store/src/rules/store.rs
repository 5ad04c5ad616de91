//! Opening a store, and all that needs no lease.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_keys::KeySource;
use resmon_model::{Header, StackName, State};

use super::cipher::{Context, KeyMaterial};
use super::head::Head;
use super::history::{History, Kind, Run};
use super::keys::KeyRing;
use super::late::Merger;
use super::lease::StackLease;
use super::ledger::{self, Ledger, Loader};
use super::stack_cipher::StackCipher;
use crate::backend::{Backend, Listed, Lock, Uid, View};
use crate::system::blocking;
use crate::version::FORMAT;
use crate::{Keys, Lease, MergeLate, RunRecord, StackSummary, Store, StoreError};

struct EncryptedStore<B> {
    backend: Arc<B>,
    keys: KeyRing<B>,
    data_key: KeyMaterial,
    merge_late: MergeLate,
}

/// `profile` is the AWS profile that the store is reached with, if its location names one.
pub async fn open<B: Backend>(
    backend: B,
    key: KeySource,
    profile: Option<String>,
    merge_late: MergeLate,
) -> Result<Arc<dyn Store>, StoreError> {
    let backend = Arc::new(backend);
    let keys = KeyRing::open(backend.clone(), key, profile).await?;
    backend.check_layout().await?;
    Ok(Arc::new(EncryptedStore { backend, data_key: keys.data_key(), keys, merge_late }))
}

impl<B: Backend> EncryptedStore<B> {
    fn cipher(&self, stack: &StackName, uid: &Uid) -> StackCipher {
        StackCipher::new(&self.data_key, stack, uid.as_bytes())
    }

    async fn head(&self, stack: &StackName, view: &B::View) -> Result<Head, StoreError> {
        self.cipher(stack, &view.uid().await?).decrypt(Context::Head, &view.head().await?)
    }

    async fn load(&self, stack: &StackName, view: &B::View) -> Result<(State, Ledger), StoreError> {
        view.read(Loader::begin(&self.data_key, stack)).await?.finish()
    }

    async fn state(&self, stack: &StackName, view: &B::View) -> Result<State, StoreError> {
        let loader = view.read(Loader::begin(&self.data_key, stack)).await?;
        // Freeing a large ledger takes a while.
        blocking(move || Ok(loader.finish()?.0)).await
    }

    async fn with_history(&self, stack: &StackName) -> Result<(B::View, History), StoreError> {
        let view = self.backend.find(stack).await?;
        let history = History::list(&view, &self.data_key, stack).await?;
        Ok((view, history))
    }

    fn lease(&self, stack: &StackName, lock: B::Lock) -> StackLease<B::Lock> {
        StackLease::new(lock, stack.clone(), self.data_key.clone(), self.merge_late)
    }
}

#[async_trait]
impl<B: Backend> Store for EncryptedStore<B> {
    async fn create_with(&self, stack: &StackName, header: Header) -> Result<(), StoreError> {
        let (uid, head) = ledger::new_stack(&self.data_key, stack, header)?;
        self.backend.create(stack, uid, head).await
    }

    async fn copy(
        &self,
        from: &StackName,
        to: &StackName,
        header: Header,
        holder: &str,
    ) -> Result<Box<dyn Lease>, StoreError> {
        let (source, history) = self.with_history(from).await?;
        let (ledger, undos) = (self.load(from, &source).await?.1, source.undos_after(0).await?);
        self.create_with(to, header).await?;
        let lease = self.lease(to, self.backend.lock(to, holder).await?);
        let target = lease.lock().view();
        history.copy_to(&source, target, &self.cipher(to, &target.uid().await?)).await?;
        lease.change(move |empty| empty.adopt(ledger, undos)).await?;
        Ok(Box::new(lease))
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError> {
        let summarize = |Listed { name, head }| {
            let decrypt =
                |(uid, head): (_, Vec<u8>)| self.cipher(&name, &uid).decrypt(Context::Head, &head);
            match head.and_then(decrypt) {
                Ok::<Head, _>(head) => head.summary(name),
                Err(error) => StackSummary::unreadable(name, &error),
            }
        };
        Ok(self.backend.list(project).await?.into_iter().map(summarize).collect())
    }

    async fn summary(&self, stack: &StackName) -> Result<StackSummary, StoreError> {
        Ok(self.head(stack, &self.backend.find(stack).await?).await?.summary(stack.clone()))
    }

    async fn read(&self, stack: &StackName) -> Result<State, StoreError> {
        self.state(stack, &self.backend.find(stack).await?).await
    }

    async fn foresee(&self, stack: &StackName) -> Result<(State, Vec<String>), StoreError> {
        let view = self.backend.find(stack).await?;
        // These first: merging one that has been taken in meanwhile changes nothing.
        let (late, uid) = (view.waiting_late().await?, view.uid().await?);
        let merger = Merger { data_key: &self.data_key, stack, uid, merge: self.merge_late };
        let (mut state, mut warnings) = (self.state(stack, &view).await?, Vec::new());
        for row in late {
            let merged = merger.merge(state, &row).await?;
            state = merged.state;
            warnings.extend(merged.warnings);
        }
        Ok((state, warnings))
    }

    async fn read_at(&self, stack: &StackName, run: &str) -> Result<State, StoreError> {
        let head = {
            let (view, history) = self.with_history(stack).await?;
            history.left_by(&view, run).await?
        };
        // Found again, since the state must be no older than the run.
        let view = self.backend.find(stack).await?;
        let Some(head) = head else { return self.state(stack, &view).await };
        let ledger = self.load(stack, &view).await?.1;
        let undos = view.undos_after(head.undos).await?;
        blocking(move || ledger.version(&head, undos)).await?.ok_or_else(|| {
            let why = "records that have changed since were pruned, or are missing";
            StoreError::NoVersion { run: run.into(), why }
        })
    }

    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError> {
        let (view, history) = self.with_history(stack).await?;
        Ok(history.latest(&view, limit).await?.into_iter().map(|run| run.record).collect())
    }

    async fn run(&self, stack: &StackName, id: &str) -> Result<RunRecord, StoreError> {
        let (view, history) = self.with_history(stack).await?;
        Ok(history.find(&view, id).await?.record)
    }

    async fn record_preview(&self, stack: &StackName, record: RunRecord) -> Result<(), StoreError> {
        let (view, mut history) = self.with_history(stack).await?;
        // Looking must not lock an older resmon out.
        if view.uid().await?.format() < FORMAT {
            return Ok(());
        }
        history
            .put(
                &view,
                Kind::Preview,
                Run { record, found: None, left: None, follows: String::new() },
            )
            .await?;
        let kept = self.head(stack, &view).await?.kept_runs();
        history.prune(&view, Kind::Preview, kept).await.map(drop)
    }

    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        self.backend.holder(stack).await
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(self.lease(stack, self.backend.lock(stack, holder).await?)))
    }

    fn keys(&self) -> &dyn Keys {
        &self.keys
    }
}
