//! Connections that come back after the server does.
//!
//! Every use is one statement, which is its own transaction. A daemon that freezes therefore holds
//! no row lock, and each statement is written so that it is safe to send twice.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::FromSql;

use super::address::{Address, SILENCE};
use super::connection::{Connection, Failure, Parameters, describe};
use crate::{OUTAGE, StoreError};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A condition that is true, and that every write has. It puts the transaction on disk before it
/// returns, as any setting but `off` does. Behind PgBouncer, a session's setting would not hold.
pub const SYNCED: &str = "(SELECT current_setting('synchronous_commit') <> 'off'
    OR set_config('synchronous_commit', 'on', true) = 'on')";

/// For how long a statement is tried again.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// A wrong address should be reported at once.
    None,
    Usual,
    /// The holder of a lock has results that exist nowhere else, and waits out a failover.
    Outage,
}

impl Patience {
    fn allows(self, failure: &Failure, spent: Duration) -> bool {
        let limit = match self {
            Self::None => Duration::ZERO,
            Self::Usual => Duration::from_secs(30),
            Self::Outage => OUTAGE,
        };
        // The classes: connection exception, transaction rollback, operator intervention.
        let may_pass = |state: &SqlState| {
            ["08", "40", "57"].iter().any(|class| state.code().starts_with(class))
                || *state == SqlState::TOO_MANY_CONNECTIONS
                || (*state == SqlState::READ_ONLY_SQL_TRANSACTION && self == Self::Outage)
        };
        spent < limit && failure.state.as_ref().is_none_or(may_pass)
    }
}

pub struct Pool {
    address: Arc<Address>,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

impl Pool {
    pub fn new(address: Arc<Address>, size: usize) -> Self {
        Self { address, idle: Mutex::default(), permits: Semaphore::new(size) }
    }

    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
        patience: Patience,
    ) -> Result<Vec<Row>, Failure> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            // A frozen server is soon given up for another, and a large statement still gets its time.
            let limit = SILENCE + Duration::from_secs(4 * start.elapsed().as_secs());
            let left = OUTAGE.saturating_sub(start.elapsed()).max(SILENCE);
            match self.attempt(statement, parameters, limit.min(left)).await {
                Err(failure) if patience.allows(&failure, start.elapsed()) => {
                    tracing::debug!(error = failure.message, "retrying a PostgreSQL statement");
                }
                done => return done,
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn attempt(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
        limit: Duration,
    ) -> Result<Vec<Row>, Failure> {
        let _permit = self.permits.acquire().await;
        let idle = std::iter::from_fn(|| self.idle().pop()).find(|idle| !idle.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => Connection::open(&self.address).await?,
        };
        let rows = connection.query(statement, parameters, limit).await;
        match rows {
            Ok(_) => self.idle().push(connection),
            // The others lead to the same server, which may be frozen or no longer the primary.
            Err(_) => self.idle().clear(),
        }
        rows
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, StoreError> {
    row.try_get(name).map_err(|error| StoreError::Damaged(describe(&error)))
}
