//! A local stack in the hands of its one writer.

use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::StackName;

use super::database::Database;
use super::flock::Flock;
use super::folder::Folder;
use super::lock_file::LockFile;
use super::view::{Access, SqliteView};
use crate::StoreError;
use crate::backend::{Batch, Begin, ExpiringLock, Lock, Sink, View};

pub type SqliteLock = SqliteView<Locked>;

pub struct Locked {
    folder: Arc<Folder>,
    stack: StackName,
    /// Opened on first use, so that a damaged stack can still be removed.
    database: Option<Database>,
    holder: String,
    /// How the stack was taken from this writer, after which it writes nothing to it.
    displaced: Option<String>,
    /// These two come last, so that they outlive the database.
    file: LockFile,
    _on_folder: Flock,
}

impl SqliteLock {
    pub fn take(folder: Arc<Folder>, stack: StackName, holder: &str) -> Result<Self, StoreError> {
        let (_on_folder, file) = folder.lock(&stack, holder)?;
        let holder = holder.into();
        let locked =
            Locked { folder, stack, database: None, holder, displaced: None, file, _on_folder };
        Ok(Self::new(locked))
    }
}

impl Access for Locked {
    fn place(&self) -> (&Folder, &StackName) {
        (&self.folder, &self.stack)
    }

    fn database(&mut self) -> Result<&mut Database, StoreError> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.folder.database(&self.stack)?,
        };
        Ok(self.database.insert(database))
    }

    fn database_to_change(&mut self) -> Result<&mut Database, StoreError> {
        let confirmed = self.confirm();
        let database = self.database()?;
        if database.is_in_place() { Ok(database) } else { confirmed.map(|()| database) }
    }

    fn read<S: Sink>(&mut self, begin: impl Begin<S>) -> Result<S, StoreError> {
        self.confirm()?;
        let sink = self.database()?.read(begin)?;
        self.folder.known_commits(&self.stack).check(sink.commits())?;
        Ok(sink)
    }
}

impl Locked {
    /// Fails unless the stack's files are still this writer's.
    fn confirm(&mut self) -> Result<(), StoreError> {
        if self.displaced.is_none() {
            self.displaced = self.lost_database().or_else(|| self.lost_lock_file());
        }
        match self.displaced.clone() {
            Some(how) => Err(StoreError::Displaced { stack: self.stack.clone(), how }),
            None => Ok(()),
        }
    }

    fn lost_database(&self) -> Option<String> {
        let database = self.database.as_ref().filter(|database| !database.is_in_place())?;
        let path = database.path().display();
        if !self.folder.manifest.is_same_store() {
            return Some(format!("the whole store around {path} was removed or replaced"));
        }
        let copy = match self.folder.rescue(&self.stack, database) {
            Ok(folder) => format!(
                "The state as this run last wrote it is in {}: to go on from that, put that \
                 folder in the place of the stack's",
                folder.display()
            ),
            Err(error) => format!("No copy of it could be made: {error}"),
        };
        Some(format!("{path} or its log was removed, replaced or written to. {copy}"))
    }

    /// Makes the file again if it has gone. Only an older resmon, which does not lock the stack's
    /// folder, can have got there first.
    fn lost_lock_file(&mut self) -> Option<String> {
        if self.file.is_in_place() {
            return None;
        }
        match self.folder.lock_file(&self.stack, &self.holder) {
            Ok(file) => self.file = file,
            Err(StoreError::Locked { holder, .. }) => {
                return Some(format!("its lock file was removed, and {holder} has a new one"));
            }
            Err(error) => tracing::warn!(stack = %self.stack, %error, "cannot make the lock file"),
        }
        None
    }
}

#[async_trait]
impl Lock for SqliteLock {
    type View = Self;

    fn view(&self) -> &Self {
        self
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        View::read(self, begin).await
    }

    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.with(move |locked| {
            let (batch, prepared) = prepare()?;
            let number = batch.number;
            locked.confirm()?;
            if !locked.database()?.write(batch)? {
                locked.displaced = Some("another process has committed to it".into());
                locked.confirm()?;
            }
            if let Err(error) = locked.file.note_commits(number) {
                tracing::warn!(stack = %locked.stack, %error, "cannot write to the lock file");
            }
            Ok(prepared)
        })
        .await
    }

    async fn drop_undos_through(&self, number: i64) -> Result<(), StoreError> {
        self.with(move |locked| locked.database_to_change()?.drop_undos_through(number)).await
    }

    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError> {
        self.with(move |locked| {
            // No other store has the key to it.
            if !locked.folder.manifest.is_same_store() {
                return locked.confirm();
            }
            locked.folder.late(&locked.stack).add(locked.database()?.uid(), &body)
        })
        .await
    }

    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError> {
        let (id, note) = (String::from_utf8_lossy(id).into_owned(), note.to_owned());
        self.with(move |locked| locked.folder.late(&locked.stack).note(&id, &note)).await
    }

    async fn remove(&self) -> Result<(), StoreError> {
        self.with(|locked| {
            locked.confirm()?;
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
