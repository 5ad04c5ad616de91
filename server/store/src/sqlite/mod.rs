//! The local store: a folder with one SQLite database for each stack, so that stacks never wait
//! for each other and damage to one spares the rest.

mod database;
mod folder;
mod lease;
mod lock;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::{StackName, State};

use self::folder::Folder;
use self::lease::SqliteLease;
use crate::{KeySource, Lease, RunRecord, StackSummary, Store, StoreError, blocking};

pub struct SqliteStore(Arc<Folder>);

impl SqliteStore {
    pub async fn open(root: PathBuf, key: KeySource) -> Result<Self, StoreError> {
        blocking(move || Ok(Self(Arc::new(Folder::open(&root, &key)?)))).await
    }

    async fn with_stack<T: Send + 'static>(
        &self,
        stack: &StackName,
        work: impl FnOnce(Arc<Folder>, StackName) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (folder, stack) = (self.0.clone(), stack.clone());
        blocking(move || work(folder, stack)).await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn create(&self, stack: &StackName) -> Result<(), StoreError> {
        self.with_stack(stack, |folder, stack| folder.create(&stack)).await
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError> {
        let (folder, project) = (self.0.clone(), project.map(String::from));
        blocking(move || {
            let summary = |stack| match folder.database(&stack).and_then(|it| it.summary()) {
                Ok(summary) => Some(summary),
                Err(StoreError::NoStack(_)) => None,
                Err(error) => Some(StackSummary::unreadable(stack, &error)),
            };
            Ok(folder.stacks(project.as_deref())?.into_iter().filter_map(summary).collect())
        })
        .await
    }

    async fn read(&self, stack: &StackName) -> Result<State, StoreError> {
        self.with_stack(stack, |folder, stack| {
            let witness = folder.witness(&stack);
            let (state, ledger) = folder.database(&stack)?.load()?;
            witness.check(ledger.commits())?;
            Ok(state)
        })
        .await
    }

    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError> {
        self.with_stack(stack, move |folder, stack| folder.database(&stack)?.history(limit)).await
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError> {
        let holder = holder.to_owned();
        let take = move |folder, stack| SqliteLease::take(folder, stack, &holder);
        Ok(Box::new(self.with_stack(stack, take).await?))
    }
}
