//! A local stack in the hands of its one writer.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::StackName;
use tokio::sync::Mutex;

use super::database::Database;
use super::folder::Folder;
use super::lock_file::LockFile;
use crate::StoreError;
use crate::backend::{Batch, Begin, ExpiringLock, Lock, RunRow, Sink, Uid};
use crate::system::blocking;

pub struct SqliteLock(Arc<Mutex<Locked>>);

struct Locked {
    folder: Arc<Folder>,
    stack: StackName,
    /// Opened on first use, so that a damaged stack can still be removed.
    database: Option<Database>,
    /// Last, so that it outlives the database.
    file: LockFile,
}

impl SqliteLock {
    pub fn take(folder: Arc<Folder>, stack: StackName, holder: &str) -> Result<Self, StoreError> {
        let file = folder.lock(&stack, holder)?;
        Ok(Self(Arc::new(Mutex::new(Locked { folder, stack, database: None, file }))))
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Locked) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut locked = self.0.clone().lock_owned().await;
        blocking(move || work(&mut locked)).await
    }
}

impl Locked {
    fn database(&mut self) -> Result<&mut Database, StoreError> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.folder.database(&self.stack)?,
        };
        Ok(self.database.insert(database))
    }
}

#[async_trait]
impl Lock for SqliteLock {
    async fn uid(&self) -> Result<Uid, StoreError> {
        self.with(|locked| Ok(locked.database()?.uid().clone())).await
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        self.with(|locked| {
            let sink = locked.database()?.read(begin)?;
            locked.folder.known_commits(&locked.stack).check(sink.commits())?;
            Ok(sink)
        })
        .await
    }

    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.with(move |locked| {
            let (batch, prepared) = prepare()?;
            locked.database()?.write(&batch)?;
            if let Err(error) = locked.file.note_commits(batch.number) {
                tracing::warn!(stack = %locked.stack, %error, "cannot write to the lock file");
            }
            Ok(prepared)
        })
        .await
    }

    async fn put_run(&self, run: RunRow) -> Result<(), StoreError> {
        self.with(move |locked| locked.database()?.put_run(&run)).await
    }

    async fn remove(&self) -> Result<(), StoreError> {
        self.with(|locked| {
            locked.database = None;
            locked.folder.remove(&locked.stack, &locked.file)
        })
        .await
    }

    /// Closing the database folds its log into it, which is blocking work. The file is unlocked
    /// when this is dropped.
    async fn release(&self) {
        let close = |locked: &mut Locked| {
            locked.database = None;
            Ok(())
        };
        _ = self.with(close).await;
    }

    fn expiring(self: Arc<Self>) -> Option<Arc<dyn ExpiringLock>> {
        None
    }
}
