//! The local back end: a folder with one SQLite database for each stack, so that stacks never wait
//! for each other and damage to one spares the rest.

mod database;
mod flock;
mod folder;
mod late;
mod lock;
mod lock_file;
mod manifest;
mod scratch;
mod view;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::StackName;

use self::folder::Folder;
use self::lock::SqliteLock;
pub use self::manifest::is_store;
use self::view::{Guest, SqliteView};
use super::{Backend, Listed, Manifest};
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
    type View = SqliteView<Guest>;
    const IS_LOCAL: bool = true;

    async fn manifest(
        &self,
        make: impl Future<Output = Result<String, StoreError>> + Send,
    ) -> Result<Manifest, StoreError> {
        let folder = self.0.clone();
        if let Some(manifest) = blocking(move || folder.manifest.open()).await? {
            return Ok(manifest);
        }
        let (folder, document) = (self.0.clone(), make.await?);
        blocking(move || folder.manifest.initialize(&document)).await
    }

    async fn swap_manifest(&self, old: &[u8], new: String) -> Result<bool, StoreError> {
        let (folder, old) = (self.0.clone(), old.to_vec());
        blocking(move || folder.manifest.swap(&old, &new)).await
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

    async fn find(&self, stack: &StackName) -> Result<SqliteView<Guest>, StoreError> {
        self.with_stack(stack, |folder, stack| Guest::enter(folder, stack).map(SqliteView::new))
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
