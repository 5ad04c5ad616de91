//! Opening a store, and all that needs no lease.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::{StackName, State};

use super::cipher::{Context, KeyMaterial};
use super::key::KeySource;
use super::lease::StackLease;
use super::ledger::{self, Loader};
use super::manifest;
use super::stack_cipher::StackCipher;
use crate::backend::{Backend, Listed, Manifest};
use crate::system::blocking;
use crate::{Lease, MergeLate, RunRecord, StackSummary, Store, StoreError};

struct EncryptedStore<B> {
    backend: B,
    data_key: KeyMaterial,
    merge_late: MergeLate,
}

pub async fn open<B: Backend>(
    backend: B,
    key: KeySource,
    merge_late: MergeLate,
) -> Result<Arc<dyn Store>, StoreError> {
    let new_key = key.clone();
    let make = move || {
        // Other machines would not have a key that was made here unasked.
        if B::IS_LOCAL {
            new_key.provide_default()?;
        }
        manifest::create(&new_key)
    };
    let Manifest { document, origin } = backend.manifest(make).await?;
    let data_key = blocking(move || manifest::data_key(&document, &key, &origin)).await?;
    backend.check_layout().await?;
    Ok(Arc::new(EncryptedStore { backend, data_key, merge_late }))
}

#[async_trait]
impl<B: Backend> Store for EncryptedStore<B> {
    async fn create(&self, stack: &StackName) -> Result<(), StoreError> {
        let (uid, head) = ledger::new_stack(&self.data_key, stack)?;
        self.backend.create(stack, uid, head).await
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError> {
        let summarize = |Listed { name, head }| {
            let summary = head.and_then(|(uid, head)| {
                ledger::summary(&StackCipher::new(&self.data_key, &name, uid.as_bytes()), &head)
            });
            summary.unwrap_or_else(|error| StackSummary::unreadable(name, &error))
        };
        Ok(self.backend.list(project).await?.into_iter().map(summarize).collect())
    }

    async fn read(&self, stack: &StackName) -> Result<State, StoreError> {
        let loader = self.backend.read(stack, Loader::begin(&self.data_key, stack)).await?;
        // Freeing a large ledger takes a while.
        blocking(move || Ok(loader.finish()?.0)).await
    }

    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError> {
        let (uid, runs) = self.backend.runs(stack, limit).await?;
        let cipher = StackCipher::new(&self.data_key, stack, uid.as_bytes());
        blocking(move || runs.into_iter().map(|run| cipher.decrypt(Context::Run, &run)).collect())
            .await
    }

    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        self.backend.holder(stack).await
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError> {
        let lock = self.backend.lock(stack, holder).await?;
        Ok(Box::new(StackLease::new(lock, stack.clone(), self.data_key.clone(), self.merge_late)))
    }
}
