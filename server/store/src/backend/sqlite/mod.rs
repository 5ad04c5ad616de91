//! The local back end: a folder with one SQLite database for each stack, so that stacks never wait
//! for each other and damage to one spares the rest.

mod database;
mod flock;
mod folder;
mod late;
mod lock;
mod lock_file;
mod scratch;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::StackName;

use self::folder::Folder;
pub use self::folder::is_store;
use self::lock::SqliteLock;
use super::{Backend, Begin, Listed, Manifest, Sink, Uid};
use crate::StoreError;
use crate::system::blocking;

pub struct Sqlite(Arc<Folder>);

impl Sqlite {
    pub fn new(root: &Path) -> Result<Self, StoreError> {
        Ok(Self(Arc::new(Folder::new(root)?)))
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
impl Backend for Sqlite {
    type Lock = SqliteLock;
    const IS_LOCAL: bool = true;

    async fn manifest(
        &self,
        make: impl FnOnce() -> Result<String, StoreError> + Send + 'static,
    ) -> Result<Manifest, StoreError> {
        let folder = self.0.clone();
        blocking(move || folder.manifest(make)).await
    }

    async fn check_layout(&self) -> Result<(), StoreError> {
        let folder = self.0.clone();
        blocking(move || folder.check_layout()).await
    }

    async fn create(
        &self,
        stack: &StackName,
        uid: Vec<u8>,
        head: Vec<u8>,
    ) -> Result<(), StoreError> {
        self.with_stack(stack, move |folder, stack| folder.create(&stack, &uid, &head)).await
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, StoreError> {
        let (folder, project) = (self.0.clone(), project.map(String::from));
        blocking(move || {
            let mut listed = Vec::new();
            for name in folder.stacks(project.as_deref())? {
                let head = folder
                    .database_to_read(&name)
                    .and_then(|it| Ok((it.uid().clone(), it.head()?)));
                if !matches!(head, Err(StoreError::NoStack(_))) {
                    listed.push(Listed { name, head });
                }
            }
            Ok(listed)
        })
        .await
    }

    async fn read<S: Sink>(
        &self,
        stack: &StackName,
        begin: impl Begin<S>,
    ) -> Result<S, StoreError> {
        self.with_stack(stack, |folder, stack| {
            let known = folder.known_commits(&stack);
            let sink = folder.database_to_read(&stack)?.read(begin)?;
            known.check(sink.commits())?;
            Ok(sink)
        })
        .await
    }

    async fn runs(
        &self,
        stack: &StackName,
        limit: usize,
    ) -> Result<(Uid, Vec<Vec<u8>>), StoreError> {
        self.with_stack(stack, move |folder, stack| {
            let database = folder.database_to_read(&stack)?;
            Ok((database.uid().clone(), database.runs(limit)?))
        })
        .await
    }

    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        self.with_stack(stack, |folder, stack| folder.holder(&stack)).await
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<SqliteLock, StoreError> {
        let holder = holder.to_owned();
        self.with_stack(stack, move |folder, stack| SqliteLock::take(folder, stack, &holder)).await
    }
}
