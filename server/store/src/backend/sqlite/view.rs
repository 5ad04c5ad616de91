//! A local stack as its writer or a guest sees it. Each has its own way to the database.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::StackName;
use tokio::sync::Mutex;

use super::database::Database;
use super::folder::Folder;
use super::lock_file::KnownCommits;
use crate::StoreError;
use crate::backend::{Begin, LateRow, RunKey, Sink, Uid, Undo, View};
use crate::system::blocking;

pub trait Access: Send + 'static {
    fn place(&self) -> (&Folder, &StackName);
    fn database(&mut self) -> Result<&mut Database, StoreError>;
    fn database_to_change(&mut self) -> Result<&mut Database, StoreError> {
        self.database()
    }
    fn read<S: Sink>(&mut self, begin: impl Begin<S>) -> Result<S, StoreError>;
}

pub struct SqliteView<A>(Arc<Mutex<A>>);

impl<A: Access> SqliteView<A> {
    pub fn new(access: A) -> Self {
        Self(Arc::new(Mutex::new(access)))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut A) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut access = self.0.clone().lock_owned().await;
        blocking(move || work(&mut access)).await
    }
}

#[async_trait]
impl<A: Access> View for SqliteView<A> {
    async fn uid(&self) -> Result<Uid, StoreError> {
        self.with(|access| Ok(access.database()?.uid().clone())).await
    }

    async fn head(&self) -> Result<Vec<u8>, StoreError> {
        self.with(|access| access.database()?.head()).await
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        self.with(|access| access.read(begin)).await
    }

    async fn undos_after(&self, number: i64) -> Result<Vec<Undo>, StoreError> {
        self.with(move |access| access.database()?.undos_after(number)).await
    }

    async fn runs(&self) -> Result<Vec<RunKey>, StoreError> {
        self.with(|access| access.database()?.runs()).await
    }

    async fn run(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        let key = key.clone();
        self.with(move |access| access.database()?.run(&key)).await
    }

    async fn put_run(&self, key: &RunKey, body: Vec<u8>) -> Result<(), StoreError> {
        let key = key.clone();
        self.with(move |access| access.database_to_change()?.put_run(&key, &body)).await
    }

    async fn drop_runs(&self, keys: &[RunKey]) -> Result<(), StoreError> {
        let keys = keys.to_vec();
        self.with(move |access| access.database_to_change()?.drop_runs(&keys)).await
    }

    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError> {
        self.with(|access| {
            let (folder, stack) = access.place();
            folder.late(stack).waiting()
        })
        .await
    }
}

/// One who has no lock.
pub struct Guest {
    folder: Arc<Folder>,
    stack: StackName,
    /// From before the database was opened.
    known: KnownCommits,
    database: Database,
}

impl Guest {
    pub fn enter(folder: Arc<Folder>, stack: StackName) -> Result<Self, StoreError> {
        let known = folder.known_commits(&stack);
        let database = folder.database_to_read(&stack)?.into_guest()?;
        Ok(Self { folder, stack, known, database })
    }
}

impl Access for Guest {
    fn place(&self) -> (&Folder, &StackName) {
        (&self.folder, &self.stack)
    }

    fn database(&mut self) -> Result<&mut Database, StoreError> {
        Ok(&mut self.database)
    }

    fn read<S: Sink>(&mut self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let sink = self.database.read(begin)?;
        self.known.check(sink.commits())?;
        Ok(sink)
    }
}
