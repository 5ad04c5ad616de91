//! A stack's lock. The database's clock decides when it may be taken over, and its fence decides
//! whose commits count.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::Parameters;
use super::pool::{Patience, Pool, SYNCED, column};
use super::stack::{Stack, raising_format};
use crate::StoreError;
use crate::backend::{Batch, Begin, ExpiringLock, Lock, Sink, View};
use crate::system::{Moment, blocking, random};
use crate::version::FORMAT;

/// The condition that the stack is still this holder's. See [`PostgresLock::query`].
const HELD: &str = "id = $1 AND fence = $2 AND token = $3";
const EXTEND: &str = "expires = clock_timestamp() + make_interval(secs => $4)";

pub struct PostgresLock {
    stack: Stack,
    fence: i64,
    /// Lets a retry recognize its own lock, and keeps holders apart if a restore rewinds the fence.
    token: Vec<u8>,
    term: Duration,
    requested: Moment,
    renewals: Arc<Pool>,
}

impl PostgresLock {
    pub async fn take(
        stack: Stack,
        holder: &str,
        term: Duration,
        renewals: Arc<Pool>,
    ) -> Result<Self, StoreError> {
        let statement = format!(
            "UPDATE resmon_stacks SET fence = fence + 1, holder = $2, token = $3, {EXTEND}
            WHERE id = $1 AND (expires < clock_timestamp() OR token = $3) AND {SYNCED}
            RETURNING fence"
        );
        let (token, requested) = (Vec::from(random::<16>()?), Moment::now());
        let parameters: Parameters<'_> = &[
            (&as_text(holder), Type::TEXT),
            (&token, Type::BYTEA),
            (&term.as_secs_f64(), Type::FLOAT8),
        ];
        let Some(row) = stack.query(&statement, parameters).await?.pop() else {
            let Some((holder, lapse)) = stack.holder().await? else {
                // It was released or removed just now.
                Stack::find(&stack.pool, &stack.name).await?;
                return Err(StoreError::locked(&stack.name, "another daemon".into()));
            };
            return Err(StoreError::Locked { stack: stack.name, holder, lapse: Some(lapse) });
        };
        let (stack, fence) =
            (Stack { patience: Patience::Outage, ..stack }, column(&row, "fence")?);
        Ok(Self { stack, fence, token, term, requested, renewals })
    }

    /// Succeeds if the commit that wrote `head` was applied by an attempt whose answer was lost.
    async fn explain_refusal(&self, head: &[u8]) -> Result<(), StoreError> {
        let rows = self.query(&format!("SELECT head FROM resmon_stacks WHERE {HELD}"), &[]).await?;
        let row = rows.first().ok_or_else(|| self.lost())?;
        if column::<&[u8]>(row, "head")? == head {
            return Ok(());
        }
        Err(StoreError::damaged(
            &self.stack.name,
            "its last commit is not this run's, as after a failover to a replica that lagged",
        ))
    }

    fn lost(&self) -> StoreError {
        StoreError::LeaseLost(self.stack.name.clone())
    }

    /// Runs a statement in which `$1` to `$4` are those of [`HELD`] and [`EXTEND`].
    async fn query(&self, statement: &str, more: Parameters<'_>) -> Result<Vec<Row>, StoreError> {
        self.query_on(&self.stack.pool, statement, more, Patience::Outage).await
    }

    async fn query_on(
        &self,
        pool: &Pool,
        statement: &str,
        more: Parameters<'_>,
        patience: Patience,
    ) -> Result<Vec<Row>, StoreError> {
        let seconds = self.term.as_secs_f64();
        let own: Parameters<'_> = &[
            (&self.stack.id, Type::INT8),
            (&self.fence, Type::INT8),
            (&self.token, Type::BYTEA),
            (&seconds, Type::FLOAT8),
        ];
        Ok(pool.query(statement, &[own, more].concat(), patience).await?)
    }
}

#[async_trait]
impl Lock for PostgresLock {
    type View = Stack;

    fn view(&self) -> &Stack {
        &self.stack
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        self.stack.read(begin).await
    }

    async fn commit<T: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<(Batch, T), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let statement = format!(
            "WITH held AS (
                UPDATE resmon_stacks
                SET commits = $5, head = $6, format = greatest(format, {FORMAT}), {EXTEND}
                WHERE {HELD} AND commits = $5 - 1 AND {SYNCED} RETURNING id
            ), removed AS (
                DELETE FROM resmon_records WHERE stack = (SELECT id FROM held) AND slot = ANY($7)
            ), added AS (
                INSERT INTO resmon_records SELECT id, slot, body FROM held, unnest($8, $9) AS new (slot, body)
            )
            SELECT id FROM held"
        );
        let (batch, prepared) = blocking(prepare).await?;
        let undos = batch.undos.into_iter().map(|(number, body)| (-number, body));
        let (slots, bodies): (Vec<_>, Vec<_>) = batch.added.into_iter().chain(undos).unzip();
        let parameters: Parameters<'_> = &[
            (&batch.number.cast_signed(), Type::INT8),
            (&batch.head, Type::BYTEA),
            (&batch.removed, Type::INT8_ARRAY),
            (&slots, Type::INT8_ARRAY),
            (&bodies, Type::BYTEA_ARRAY),
        ];
        if self.query(&statement, parameters).await?.is_empty() {
            self.explain_refusal(&batch.head).await?;
        }
        Ok(prepared)
    }

    async fn drop_undos_through(&self, number: i64) -> Result<(), StoreError> {
        let statement = "DELETE FROM resmon_records WHERE stack = $1 AND slot BETWEEN -$2 AND -1";
        self.stack.query(statement, &[(&number, Type::INT8)]).await.map(drop)
    }

    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError> {
        let statement = raising_format(&format!(
            "INSERT INTO resmon_late_results (stack, fence, id, body)
            SELECT id, $2, $5, $6 FROM resmon_stacks WHERE id = $1 AND {SYNCED}
            ON CONFLICT DO NOTHING"
        ));
        let id = Vec::from(random::<16>()?);
        self.query(&statement, &[(&id, Type::BYTEA), (&body, Type::BYTEA)]).await.map(drop)
    }

    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError> {
        let statement = "UPDATE resmon_late_results SET note = $3 WHERE stack = $1 AND id = $2";
        let parameters: Parameters<'_> = &[(&id, Type::BYTEA), (&as_text(note), Type::TEXT)];
        self.stack.query(statement, parameters).await.map(drop)
    }

    async fn remove(&self) -> Result<(), StoreError> {
        // Gives a row only if the stack is there and is someone else's.
        let statement = format!(
            "WITH held AS (DELETE FROM resmon_stacks WHERE {HELD} AND {SYNCED} RETURNING id),
            removed AS (DELETE FROM resmon_records WHERE stack = (SELECT id FROM held))
            SELECT id FROM resmon_stacks WHERE id = $1 EXCEPT SELECT id FROM held"
        );
        if self.query(&statement, &[]).await?.is_empty() { Ok(()) } else { Err(self.lost()) }
    }

    /// If this fails the lock runs out by itself, so it is tried for no longer than that takes.
    async fn release(&self) {
        let statement =
            format!("UPDATE resmon_stacks SET expires = '-infinity', token = NULL WHERE {HELD}");
        let released = tokio::time::timeout(self.term, self.query(&statement, &[])).await;
        if !matches!(released, Ok(Ok(_))) {
            tracing::warn!(stack = %self.stack.name, "cannot release a lease");
        }
    }

    fn expiring(self: Arc<Self>) -> Option<Arc<dyn ExpiringLock>> {
        Some(self)
    }
}

#[async_trait]
impl ExpiringLock for PostgresLock {
    fn term(&self) -> Duration {
        self.term
    }

    fn requested(&self) -> Moment {
        self.requested
    }

    async fn renew(&self) -> Result<(), StoreError> {
        let statement = format!("UPDATE resmon_stacks SET {EXTEND} WHERE {HELD} RETURNING id");
        let rows = self.query_on(&self.renewals, &statement, &[], Patience::None).await?;
        if rows.is_empty() { Err(self.lost()) } else { Ok(()) }
    }
}

/// PostgreSQL's text cannot hold a NUL.
fn as_text(text: &str) -> String {
    text.replace('\0', " ")
}
