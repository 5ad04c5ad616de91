use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::{Change, StackName, State};
use tokio::sync::Mutex;

use super::database::Database;
use super::folder::Folder;
use super::lock::StackLock;
use crate::ledger::{Batch, Ledger};
use crate::{Lease, RunRecord, StoreError, blocking};

pub struct SqliteLease(Arc<Mutex<Writer>>);

struct Writer {
    folder: Arc<Folder>,
    stack: StackName,
    /// Opened on first use, so that a damaged stack can still be removed.
    database: Option<Database>,
    ledger: Option<Ledger>,
    /// Last, so that it outlives the database.
    lock: StackLock,
}

impl SqliteLease {
    pub fn take(folder: Arc<Folder>, stack: StackName, holder: &str) -> Result<Self, StoreError> {
        let lock = folder.lock(&stack, holder)?;
        Ok(Self(Arc::new(Mutex::new(Writer { folder, stack, database: None, ledger: None, lock }))))
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut writer = self.0.clone().lock_owned().await;
        blocking(move || work(&mut writer)).await
    }
}

impl Writer {
    fn database(&mut self) -> Result<&mut Database, StoreError> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.folder.database(&self.stack)?,
        };
        Ok(self.database.insert(database))
    }

    fn load(&mut self) -> Result<(State, Ledger), StoreError> {
        let (state, ledger) = self.database()?.load()?;
        self.folder.witness(&self.stack).check(ledger.commits())?;
        Ok((state, ledger))
    }

    fn write(
        &mut self,
        prepare: impl FnOnce(&mut Ledger) -> Result<Batch, StoreError>,
    ) -> Result<(), StoreError> {
        let mut ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => self.load()?.1,
        };
        self.database()?.write(&prepare(&mut ledger)?)?;
        if let Err(error) = self.lock.note_commits(ledger.commits()) {
            tracing::warn!(stack = %self.stack, %error, "cannot write to the lock file");
        }
        self.ledger = Some(ledger);
        Ok(())
    }
}

#[async_trait]
impl Lease for SqliteLease {
    async fn load(&self) -> Result<State, StoreError> {
        self.run(|writer| {
            let (state, ledger) = writer.load()?;
            writer.ledger = Some(ledger);
            Ok(state)
        })
        .await
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<(), StoreError> {
        self.run(move |writer| writer.write(|ledger| ledger.commit(&changes))).await
    }

    async fn overwrite(&self, state: State) -> Result<(), StoreError> {
        self.run(move |writer| writer.write(|ledger| ledger.overwrite(&state))).await
    }

    async fn record_run(&self, record: RunRecord) -> Result<(), StoreError> {
        self.run(move |writer| writer.database()?.record_run(&record)).await
    }

    fn is_held(&self) -> bool {
        true
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.run(|writer| {
            writer.database = None;
            writer.folder.remove(&writer.stack, &writer.lock)
        })
        .await
    }

    async fn release(self: Box<Self>) {
        // Closing the database folds its log into it, which is blocking work.
        let close = |writer: &mut Writer| {
            (writer.database, writer.ledger) = (None, None);
            Ok(())
        };
        _ = self.run(close).await;
    }
}
