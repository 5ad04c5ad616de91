//! One stack's SQLite database.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use resmon_model::StackName;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, TransactionBehavior, params};

use crate::StoreError;
use crate::backend::{Batch, Begin, RunKey, Sink, Uid, Undo};
use crate::files::{self, failed};
use crate::version::{FORMAT, check_format};

/// `slot` is a record's row id, or an undo's number with a minus sign.
const SCHEMA: &str = "
    CREATE TABLE stack (format INTEGER NOT NULL, uid BLOB NOT NULL, head BLOB NOT NULL) STRICT;
    CREATE TABLE records (slot INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;
    CREATE TABLE runs (id TEXT PRIMARY KEY, started INTEGER NOT NULL, body BLOB NOT NULL) STRICT;
    CREATE INDEX runs_by_start ON runs (started);
";

/// A stack has one writer, so the only waits are for another connection's recovery or closing, or
/// for a preview's line of history.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Database {
    connection: Connection,
    stack: StackName,
    uid: Uid,
    path: PathBuf,
    /// These two are as this connection found them, or as its last write left them.
    last_head: Vec<u8>,
    last_files: Files,
}

/// What is at a database's path.
#[derive(PartialEq)]
struct Files {
    main: Option<(u64, u64)>,
    log: Option<(u64, u64)>,
    /// Of the main file, which keeps its identity if a backup is copied over it.
    modified: Option<SystemTime>,
}

impl Files {
    fn at(path: &Path) -> Self {
        let (main, log) = (path.metadata().ok(), log_of(path).metadata().ok());
        Self {
            main: main.as_ref().map(files::identity),
            log: log.as_ref().map(files::identity),
            modified: main.and_then(|file| file.modified().ok()),
        }
    }
}

impl Database {
    pub fn create(
        path: &Path,
        stack: &StackName,
        uid: &[u8],
        head: &[u8],
    ) -> Result<(), StoreError> {
        create_private(path)?;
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
        Self::open_with(connect, path, stack)
    }

    /// Opens one that has no writer, and writes no file to do so.
    pub fn open_at_rest(path: &Path, stack: &StackName) -> Result<Self, StoreError> {
        Self::open_with(connect_at_rest, path, stack)
    }

    fn open_with(
        connect: fn(&Path) -> rusqlite::Result<Connection>,
        path: &Path,
        stack: &StackName,
    ) -> Result<Self, StoreError> {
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
        let last_head = single(&connection, "SELECT head FROM stack").map_err(&explain)?;
        Ok(Self {
            connection,
            stack: stack.clone(),
            uid: Uid::new(readable, uid),
            path: path.into(),
            last_head,
            last_files: Files::at(path),
        })
    }

    /// Whether its path still leads to it, and to a file that only this connection has changed.
    pub fn is_in_place(&self) -> bool {
        Files::at(&self.path) == self.last_files
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn uid(&self) -> &Uid {
        &self.uid
    }

    pub fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let explain = self.explain();
        let snapshot = self.connection.unchecked_transaction().map_err(&explain)?;
        let mut sink = begin(&self.uid, &self.head()?)?;
        let mut statement =
            snapshot.prepare("SELECT slot, body FROM records WHERE slot > 0").map_err(&explain)?;
        let mut rows = statement.query([]).map_err(&explain)?;
        while let Some(row) = rows.next().map_err(&explain)? {
            let body = row.get_ref(1).and_then(|body| Ok(body.as_blob()?)).map_err(&explain)?;
            sink.add(row.get(0).map_err(&explain)?, body)?;
        }
        Ok(sink)
    }

    /// False, with nothing written, if the last commit is not this connection's.
    pub fn write(&mut self, batch: Batch) -> Result<bool, StoreError> {
        let written = write(&mut self.connection, &self.last_head, &batch);
        self.last_files.modified = Files::at(&self.path).modified;
        let written = written.map_err(self.explain())?;
        if written {
            self.last_head = batch.head;
        }
        Ok(written)
    }

    pub fn put_run(&mut self, key: &RunKey, body: &[u8]) -> Result<(), StoreError> {
        self.change(|transaction| {
            let put = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?)";
            transaction.execute(put, params![key.id, key.order, body])?;
            transaction.execute("UPDATE stack SET format = ?1 WHERE format < ?1", [FORMAT])
        })
    }

    pub fn drop_runs(&mut self, keys: &[RunKey]) -> Result<(), StoreError> {
        self.change(|transaction| {
            let mut delete = transaction.prepare("DELETE FROM runs WHERE id = ?")?;
            keys.iter().map(|key| delete.execute([&key.id])).sum()
        })
    }

    pub fn drop_undos_through(&mut self, number: i64) -> Result<(), StoreError> {
        self.change(|it| it.execute("DELETE FROM records WHERE slot BETWEEN -? AND -1", [number]))
    }

    fn change(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<usize>,
    ) -> Result<(), StoreError> {
        let changed = (self.connection.transaction_with_behavior(TransactionBehavior::Immediate))
            .and_then(|transaction| work(&transaction).and_then(|_| transaction.commit()));
        self.last_files.modified = Files::at(&self.path).modified;
        changed.map_err(self.explain())
    }

    /// For a connection that has no lock. It writes only to the log, since the lock's holder would
    /// take a change to the main file for damage. Nor does it keep that waiting for the disk.
    pub fn into_guest(self) -> Result<Self, StoreError> {
        let settings = "PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = NORMAL";
        self.connection.execute_batch(settings).map_err(self.explain())?;
        Ok(self)
    }

    /// It reads through the open files, so it works when their names are gone.
    pub fn copy_to(&self, path: &Path) -> Result<(), StoreError> {
        let file = create_private(path)?;
        let copy = || {
            self.connection.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
            connect(path)?.pragma_update(None, "journal_mode", "WAL")
        };
        copy().map_err(explain(path, &self.stack))?;
        file.sync_all().map_err(failed(path))
    }

    pub fn runs(&self) -> Result<Vec<RunKey>, StoreError> {
        self.select("SELECT started, id, length(body) FROM runs", [], |row| {
            Ok(RunKey { order: row.get(0)?, id: row.get(1)?, bytes: row.get::<_, u32>(2)?.into() })
        })
    }

    pub fn run(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.select("SELECT body FROM runs WHERE id = ?", [&key.id], |row| row.get(0))?.pop())
    }

    pub fn undos_after(&self, number: i64) -> Result<Vec<Undo>, StoreError> {
        let query = "SELECT -slot, body FROM records WHERE slot < -?";
        self.select(query, [number], |row| row.try_into())
    }

    fn select<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = || self.connection.prepare_cached(query)?.query_map(parameters, read)?.collect();
        let rows: rusqlite::Result<_> = rows();
        rows.map_err(self.explain())
    }

    pub fn head(&self) -> Result<Vec<u8>, StoreError> {
        single(&self.connection, "SELECT head FROM stack").map_err(self.explain())
    }

    fn explain(&self) -> impl Fn(rusqlite::Error) -> StoreError + '_ {
        explain(&self.path, &self.stack)
    }
}

fn log_of(path: &Path) -> PathBuf {
    path.with_extension("db-wal")
}

/// SQLite gives its other files the mode of this one.
fn create_private(path: &Path) -> Result<File, StoreError> {
    File::options().write(true).create_new(true).mode(0o600).open(path).map_err(failed(path))
}

/// Takes no lock. If a writer comes meanwhile, the check of the records fails the read.
fn connect_at_rest(path: &Path) -> rusqlite::Result<Connection> {
    let has_log = log_of(path).metadata().is_ok_and(|log| log.len() > 0);
    let uri = format!(
        "file:{}?{}",
        percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC),
        if has_log { "vfs=unix-none" } else { "immutable=1" },
    );
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // In this mode the log's index is kept in memory.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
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

fn write(connection: &mut Connection, last_head: &[u8], batch: &Batch) -> rusqlite::Result<bool> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    {
        let advance = "UPDATE stack SET head = ?, format = ? WHERE head = ?";
        let heads = params![batch.head, FORMAT, last_head];
        if transaction.prepare_cached(advance)?.execute(heads)? == 0 {
            return Ok(false);
        }
        let mut remove = transaction.prepare_cached("DELETE FROM records WHERE slot = ?")?;
        for row_id in &batch.removed {
            remove.execute([row_id])?;
        }
        let mut add = transaction.prepare_cached("INSERT INTO records VALUES (?, ?)")?;
        for (row_id, body) in &batch.added {
            add.execute(params![row_id, body])?;
        }
        for (number, body) in &batch.undos {
            add.execute(params![-number, body])?;
        }
    }
    transaction.commit().map(|()| true)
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
            Some(PermissionDenied | ReadOnly) => StoreError::Denied(problem),
            Some(
                CannotOpen
                | DatabaseBusy
                | DatabaseLocked
                | DiskFull
                | FileLockingProtocolFailed
                | OutOfMemory
                | SystemIoFailure
                | TooBig,
            ) => StoreError::Unavailable(problem),
            _ => StoreError::damaged(stack, problem),
        }
    }
}
