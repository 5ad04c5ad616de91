//! One holder's time with a stack.
//!
//! The database's clock decides when a lease may be taken over, and its fence decides whose commits
//! count. The holder's own clock only makes it stop early, so no two clocks need agree on the time.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use tokio::time::sleep;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::Stack;
use super::pool::{Parameters, Patience, Pool, column};
use crate::StoreError;
use crate::cipher::random;

/// The share of a lease that its holder relies on. The rest covers drift between clocks, and the
/// moment between asking and acting.
const RELIED_ON: f64 = 0.8;
const RENEWALS_PER_LEASE: u32 = 5;

/// The condition that the stack is still this holder's. See [`Tenure::query`].
pub const HELD: &str = "id = $1 AND fence = $2 AND token = $3";
pub const EXTEND: &str = "expires = clock_timestamp() + make_interval(secs => $4)";

pub struct Tenure {
    pub stack: Stack,
    pub fence: i64,
    /// Lets a retry recognize its own lock, and keeps holders apart if a restore rewinds the fence.
    token: Vec<u8>,
    /// When the last renewal that succeeded was sent; `None` once the stack is someone else's.
    renewed: Mutex<Option<Moment>>,
}

/// The monotonic clock stands still while the machine sleeps, and the wall clock can be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

impl Tenure {
    pub async fn begin(stack: Stack, holder: &str) -> Result<Self, StoreError> {
        let statement = format!(
            "WITH taken AS (
                UPDATE resmon_stacks SET fence = fence + 1, holder = $2, token = $3, {EXTEND}
                WHERE id = $1 AND (expires < clock_timestamp() OR token = $3) RETURNING fence
            )
            SELECT (SELECT fence FROM taken), CASE WHEN expires > now() THEN holder END AS holder
            FROM resmon_stacks WHERE id = $1"
        );
        let (token, sent) = (Vec::from(random::<16>()?), Moment::now());
        let parameters = [
            (&stack.id as _, Type::INT8),
            (&holder.replace('\0', " ") as _, Type::TEXT),
            (&token as _, Type::BYTEA),
            (&stack.server.lease.as_secs_f64() as _, Type::FLOAT8),
        ];
        let rows = stack.server.pool.query(&statement, &parameters, Patience::USUAL).await?;
        let row = rows.first().ok_or_else(|| StoreError::NoStack(stack.name().clone()))?;
        let Some(fence) = column(row, "fence")? else {
            // The statement cannot see the name of one who won the race while it ran.
            let holder = column::<Option<_>>(row, "holder")?.unwrap_or("another daemon").into();
            return Err(StoreError::Locked { stack: stack.name().clone(), holder });
        };
        Ok(Self { stack, fence, token, renewed: Mutex::new(Some(sent)) })
    }

    /// A lease that lapsed is held again if a renewal finds that nobody took it meanwhile.
    pub fn is_held(&self) -> bool {
        self.renewed().is_some_and(|sent| sent.age() < self.stack.server.lease.mul_f64(RELIED_ON))
    }

    pub fn is_lost(&self) -> bool {
        self.renewed().is_none()
    }

    pub fn note_renewal(&self, sent: Moment) {
        if let Some(last) = self.renewed().as_mut().filter(|last| last.0 < sent.0) {
            *last = sent;
        }
    }

    pub fn note_loss(&self) -> StoreError {
        *self.renewed() = None;
        StoreError::LeaseLost(self.stack.name().clone())
    }

    /// Renews the lease for as long as it is ours.
    pub async fn keep(&self) {
        let statement = format!("UPDATE resmon_stacks SET {EXTEND} WHERE {HELD} RETURNING id");
        let (server, stack) = (&self.stack.server, self.stack.name());
        let patience = Patience { total: server.lease, retrying: Duration::ZERO };
        while !self.is_lost() {
            sleep(server.lease / RENEWALS_PER_LEASE).await;
            let sent = Moment::now();
            match self.query_on(&server.renewals, &statement, &[], patience).await {
                Ok(rows) if rows.is_empty() => tracing::warn!("{}", self.note_loss()),
                Ok(_) => self.note_renewal(sent),
                Err(error) => tracing::warn!(%stack, %error, "cannot renew a lease"),
            }
        }
    }

    /// If this fails the lease runs out by itself, so it is tried for no longer than that takes.
    pub async fn end(&self) {
        let statement =
            format!("UPDATE resmon_stacks SET expires = '-infinity', token = NULL WHERE {HELD}");
        let lease = self.stack.server.lease;
        if let Err(error) =
            self.query(&statement, &[], Patience { total: lease, retrying: lease }).await
        {
            tracing::warn!(stack = %self.stack.name(), %error, "cannot release a lease");
        }
    }

    /// Runs a statement in which `$1` to `$4` are those of [`HELD`] and [`EXTEND`].
    pub async fn query(
        &self,
        statement: &str,
        more: Parameters<'_>,
        patience: Patience,
    ) -> Result<Vec<Row>, StoreError> {
        self.query_on(&self.stack.server.pool, statement, more, patience).await
    }

    async fn query_on(
        &self,
        pool: &Pool,
        statement: &str,
        more: Parameters<'_>,
        patience: Patience,
    ) -> Result<Vec<Row>, StoreError> {
        let seconds = self.stack.server.lease.as_secs_f64();
        let own: Parameters<'_> = &[
            (&self.stack.id, Type::INT8),
            (&self.fence, Type::INT8),
            (&self.token, Type::BYTEA),
            (&seconds, Type::FLOAT8),
        ];
        Ok(pool.query(statement, &[own, more].concat(), patience).await?)
    }

    fn renewed(&self) -> MutexGuard<'_, Option<Moment>> {
        self.renewed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
