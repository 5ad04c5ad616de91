//! One stack's SQLite database.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use resmon_model::StackName;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params};

use crate::StoreError;
use crate::backend::{Batch, Begin, RunRow, Sink, Uid};
use crate::files::failed;
use crate::version::{FORMAT, check_format};

/// `slot` is the row id.
const SCHEMA: &str = "
    CREATE TABLE stack (format INTEGER NOT NULL, uid BLOB NOT NULL, head BLOB NOT NULL) STRICT;
    CREATE TABLE records (slot INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;
    CREATE TABLE runs (id TEXT PRIMARY KEY, started INTEGER NOT NULL, body BLOB NOT NULL) STRICT;
    CREATE INDEX runs_by_start ON runs (started);
";

/// A stack has one writer, so the only waits are for another connection's recovery or closing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Database {
    connection: Connection,
    stack: StackName,
    uid: Uid,
    path: PathBuf,
}

impl Database {
    pub fn create(
        path: &Path,
        stack: &StackName,
        uid: &[u8],
        head: &[u8],
    ) -> Result<(), StoreError> {
        // SQLite gives its other files the mode of this one.
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .map_err(failed(path))?;
        let create = || {
            let mut connection = connect(path)?;
            let transaction = connection.transaction()?;
            transaction.execute_batch(SCHEMA)?;
            transaction
                .execute("INSERT INTO stack VALUES (?, ?, ?)", params![FORMAT, uid, head])?;
            transaction.commit()?;
            connection.pragma_update(None, "journal_mode", "WAL")
        };
        create().map_err(explain(path, stack))
    }

    pub fn open(path: &Path, stack: &StackName) -> Result<Self, StoreError> {
        // SQLite would take an empty file for a new database, and delete the log beside it.
        if path.metadata().map_or(!path.exists(), |file| file.len() == 0) {
            return Err(StoreError::damaged(
                stack,
                format!("{} is missing or empty", path.display()),
            ));
        }
        let explain = explain(path, stack);
        let connection = connect(path).map_err(&explain)?;
        let readable =
            check_format(single(&connection, "SELECT format FROM stack").map_err(&explain)?)?;
        let uid = single(&connection, "SELECT uid FROM stack").map_err(&explain)?;
        Ok(Self {
            connection,
            stack: stack.clone(),
            uid: Uid::new(readable, uid),
            path: path.into(),
        })
    }

    pub fn uid(&self) -> &Uid {
        &self.uid
    }

    pub fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let explain = self.explain();
        let snapshot = self.connection.unchecked_transaction().map_err(&explain)?;
        let mut sink = begin(&self.uid, &self.head()?)?;
        let mut statement = snapshot.prepare("SELECT slot, body FROM records").map_err(&explain)?;
        let mut rows = statement.query([]).map_err(&explain)?;
        while let Some(row) = rows.next().map_err(&explain)? {
            let body = row.get_ref(1).and_then(|body| Ok(body.as_blob()?)).map_err(&explain)?;
            sink.add(row.get(0).map_err(&explain)?, body)?;
        }
        Ok(sink)
    }

    pub fn write(&mut self, batch: &Batch) -> Result<(), StoreError> {
        write(&mut self.connection, batch).map_err(self.explain())
    }

    pub fn put_run(&mut self, run: &RunRow) -> Result<(), StoreError> {
        let row = params![run.id, run.started, run.body];
        let mut record = || {
            let transaction =
                self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute("REPLACE INTO runs VALUES (?, ?, ?)", row)?;
            transaction.execute("UPDATE stack SET format = ?1 WHERE format < ?1", [FORMAT])?;
            transaction.commit()
        };
        record().map_err(self.explain())
    }

    pub fn runs(&self, limit: usize) -> Result<Vec<Vec<u8>>, StoreError> {
        let explain = self.explain();
        let query = "SELECT body FROM runs ORDER BY started DESC, id DESC LIMIT ?";
        let mut statement = self.connection.prepare(query).map_err(&explain)?;
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let bodies = statement.query_map([limit], |row| row.get::<_, Vec<u8>>(0));
        bodies.and_then(Iterator::collect).map_err(&explain)
    }

    pub fn head(&self) -> Result<Vec<u8>, StoreError> {
        single(&self.connection, "SELECT head FROM stack").map_err(self.explain())
    }

    fn explain(&self) -> impl Fn(rusqlite::Error) -> StoreError + '_ {
        explain(&self.path, &self.stack)
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // On macOS only `fullfsync` gets past the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

fn single<T: rusqlite::types::FromSql>(from: &Connection, query: &str) -> rusqlite::Result<T> {
    from.query_one(query, [], |row| row.get(0))
}

fn write(connection: &mut Connection, batch: &Batch) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    {
        let mut remove = transaction.prepare_cached("DELETE FROM records WHERE slot = ?")?;
        for row_id in &batch.removed {
            remove.execute([row_id])?;
        }
        let mut add = transaction.prepare_cached("INSERT INTO records VALUES (?, ?)")?;
        for (row_id, body) in &batch.added {
            add.execute(params![row_id, body])?;
        }
        let mut finish = transaction.prepare_cached("UPDATE stack SET head = ?, format = ?")?;
        finish.execute(params![batch.head, FORMAT])?;
    }
    transaction.commit()
}

/// The statements are fixed, so any failure that is not the machine's is the file's.
fn explain<'a>(
    path: &'a Path,
    stack: &'a StackName,
) -> impl Fn(rusqlite::Error) -> StoreError + 'a {
    use ErrorCode::*;
    move |error| {
        let problem = format!("{}: {error}", path.display());
        match error.sqlite_error_code() {
            Some(
                CannotOpen
                | DatabaseBusy
                | DatabaseLocked
                | DiskFull
                | FileLockingProtocolFailed
                | OutOfMemory
                | PermissionDenied
                | ReadOnly
                | SystemIoFailure
                | TooBig,
            ) => StoreError::Unavailable(problem),
            _ => StoreError::damaged(stack, problem),
        }
    }
}
