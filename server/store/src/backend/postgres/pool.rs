//! Connections that come back after the server does.
//!
//! Every use is one statement, which is its own transaction. A daemon that freezes therefore holds
//! no row lock, and each statement is written so that it is safe to send twice.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Row};

use super::address::Address;
use crate::StoreError;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A commit must be on disk when it returns. Any setting but `off` sees to that.
const INSIST_ON_SYNC: &str = "SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

/// How long a statement may take, and how much of that may go on retries.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    pub total: Duration,
    pub retrying: Duration,
}

impl TimeLimit {
    /// A wrong address should be reported at once.
    pub const OPENING: Self = Self { total: Duration::from_secs(60), retrying: Duration::ZERO };
    pub const USUAL: Self =
        Self { total: Duration::from_secs(120), retrying: Duration::from_secs(30) };
    /// Results that exist nowhere else are worth waiting out a failover for.
    pub const RESULTS: Self =
        Self { total: Duration::from_secs(300), retrying: Duration::from_secs(120) };
}

pub struct Pool {
    address: Arc<Address>,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

struct Connection {
    client: Client,
    driver: AbortHandle,
}

impl Drop for Connection {
    /// Left alone, the driver says goodbye, but only after a reply that may never come.
    fn drop(&mut self) {
        let driver = self.driver.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                sleep(LONGEST_PAUSE).await;
                driver.abort();
            });
        }
    }
}

pub struct Failure {
    pub state: Option<SqlState>,
    message: String,
}

impl From<Failure> for StoreError {
    fn from(Failure { state, message }: Failure) -> Self {
        match state {
            Some(
                SqlState::UNDEFINED_TABLE
                | SqlState::UNDEFINED_COLUMN
                | SqlState::DATA_CORRUPTED
                | SqlState::INDEX_CORRUPTED,
            ) => Self::Damaged(message),
            _ => Self::Unavailable(message),
        }
    }
}

impl Pool {
    pub fn new(address: Arc<Address>, size: usize) -> Self {
        Self { address, idle: Mutex::default(), permits: Semaphore::new(size) }
    }

    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
        limit: TimeLimit,
    ) -> Result<Vec<Row>, Failure> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let attempt = timeout_at(start + limit.total, self.attempt(statement, parameters));
            match attempt.await {
                Ok(Ok(rows)) => return Ok(rows),
                Ok(Err(error)) if may_pass(&error) && start.elapsed() < limit.retrying => {
                    tracing::debug!(error = describe(&error), "retrying a PostgreSQL statement");
                }
                Ok(Err(error)) => return Err(self.failure(error.code(), &describe(&error))),
                Err(_) => {
                    return Err(self.failure(None, &format!("no answer in {:?}", limit.total)));
                }
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// A connection goes back to the pool only after a success.
    async fn attempt(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let _permit = self.permits.acquire().await;
        let idle = std::iter::from_fn(|| self.idle().pop()).find(|idle| !idle.client.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let rows = connection.client.query_typed(statement, parameters).await?;
        self.idle().push(connection);
        Ok(rows)
    }

    async fn connect(&self) -> Result<Connection, tokio_postgres::Error> {
        let (client, driver) = self.address.config.connect(self.address.tls.clone()).await?;
        let connection = Connection { client, driver: tokio::spawn(driver).abort_handle() };
        connection.client.batch_execute(INSIST_ON_SYNC).await?;
        Ok(connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failure(&self, state: Option<&SqlState>, problem: &str) -> Failure {
        Failure { state: state.cloned(), message: format!("{}: {problem}", self.address.name()) }
    }
}

/// Whether the error may be that of a restart, a failover or a busy moment.
fn may_pass(error: &tokio_postgres::Error) -> bool {
    error.code().is_none_or(|state| {
        // The classes: connection exception, transaction rollback, operator intervention.
        ["08", "40", "57"].iter().any(|class| state.code().starts_with(class))
            || matches!(
                *state,
                SqlState::TOO_MANY_CONNECTIONS | SqlState::READ_ONLY_SQL_TRANSACTION
            )
    })
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, StoreError> {
    row.try_get(name).map_err(|error| StoreError::Damaged(describe(&error)))
}
