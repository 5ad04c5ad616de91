//! A stack's lock. The database's clock decides when it may be taken over, and its fence decides
//! whose commits count.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::pool::{Parameters, Pool, TimeLimit, column};
use super::stack::Stack;
use crate::StoreError;
use crate::backend::{Batch, Begin, ExpiringLock, Kept, LateRow, Lock, RunRow, Sink, Uid};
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
            "WITH taken AS (
                UPDATE resmon_stacks SET fence = fence + 1, holder = $2, token = $3, {EXTEND}
                WHERE id = $1 AND (expires < clock_timestamp() OR token = $3) RETURNING fence
            )
            SELECT (SELECT fence FROM taken), CASE WHEN expires > now() THEN holder END AS holder
            FROM resmon_stacks WHERE id = $1"
        );
        let (token, requested) = (Vec::from(random::<16>()?), Moment::now());
        let parameters = [
            (&stack.id as _, Type::INT8),
            (&as_text(holder) as _, Type::TEXT),
            (&token as _, Type::BYTEA),
            (&term.as_secs_f64() as _, Type::FLOAT8),
        ];
        let rows = stack.pool.query(&statement, &parameters, TimeLimit::USUAL).await?;
        let row = rows.first().ok_or_else(|| StoreError::NoStack(stack.name.clone()))?;
        let Some(fence) = column(row, "fence")? else {
            // The statement cannot see the name of one who won the race while it ran.
            let holder = column::<Option<_>>(row, "holder")?.unwrap_or("another daemon").into();
            return Err(StoreError::Locked { stack: stack.name.clone(), holder });
        };
        Ok(Self { stack, fence, token, term, requested, renewals })
    }

    /// Succeeds if the commit that wrote `head` was applied by an attempt whose answer was lost.
    async fn explain_refusal(&self, head: &[u8]) -> Result<(), StoreError> {
        let statement = format!("SELECT head FROM resmon_stacks WHERE {HELD}");
        let rows = self.query(&statement, &[], TimeLimit::RESULTS).await?;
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
    async fn query(
        &self,
        statement: &str,
        more: Parameters<'_>,
        limit: TimeLimit,
    ) -> Result<Vec<Row>, StoreError> {
        self.query_on(&self.stack.pool, statement, more, limit).await
    }

    async fn query_on(
        &self,
        pool: &Pool,
        statement: &str,
        more: Parameters<'_>,
        limit: TimeLimit,
    ) -> Result<Vec<Row>, StoreError> {
        let seconds = self.term.as_secs_f64();
        let own: Parameters<'_> = &[
            (&self.stack.id, Type::INT8),
            (&self.fence, Type::INT8),
            (&self.token, Type::BYTEA),
            (&seconds, Type::FLOAT8),
        ];
        Ok(pool.query(statement, &[own, more].concat(), limit).await?)
    }
}

#[async_trait]
impl Lock for PostgresLock {
    async fn uid(&self) -> Result<Uid, StoreError> {
        Ok(self.stack.uid.clone())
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
                WHERE {HELD} AND commits = $5 - 1 RETURNING id
            ), removed AS (
                DELETE FROM resmon_records WHERE stack = (SELECT id FROM held) AND slot = ANY($7)
            ), added AS (
                INSERT INTO resmon_records SELECT id, slot, body FROM held, unnest($8, $9) AS new (slot, body)
            )
            SELECT id FROM held"
        );
        let (batch, prepared) = blocking(prepare).await?;
        let (row_ids, bodies): (Vec<_>, Vec<_>) = batch.added.into_iter().unzip();
        let parameters: Parameters<'_> = &[
            (&batch.number.cast_signed(), Type::INT8),
            (&batch.head, Type::BYTEA),
            (&batch.removed, Type::INT8_ARRAY),
            (&row_ids, Type::INT8_ARRAY),
            (&bodies, Type::BYTEA_ARRAY),
        ];
        if self.query(&statement, parameters, TimeLimit::RESULTS).await?.is_empty() {
            self.explain_refusal(&batch.head).await?;
        }
        Ok(prepared)
    }

    async fn put_run(&self, run: RunRow, kept: Kept) -> Result<(), StoreError> {
        let statement = raising_format(
            "INSERT INTO resmon_runs SELECT id, $5,
                greatest($6, (SELECT max(started) + 1 FROM resmon_runs WHERE stack = $1)), $7
            FROM resmon_stacks WHERE id = $1 ON CONFLICT (stack, id) DO UPDATE SET body = $7",
        );
        let parameters: Parameters<'_> =
            &[(&run.id, Type::TEXT), (&run.started, Type::INT8), (&run.body, Type::BYTEA)];
        self.query(&statement, parameters, TimeLimit::USUAL).await?;

        // With IN and stale statistics, as after a restore, the ranking is redone for each row.
        let prune = "DELETE FROM resmon_runs WHERE stack = $1 AND id = ANY (ARRAY(
            SELECT id FROM (
                SELECT id, count(*) OVER newer AS runs, sum(length(body)) OVER newer AS bytes
                FROM resmon_runs WHERE stack = $1 AND id LIKE '% %'
                WINDOW newer AS (PARTITION BY id LIKE 'preview %' ORDER BY started DESC, id DESC)
            ) AS ranked WHERE runs > $5 OR bytes > $6
        ))";
        let parameters: Parameters<'_> = &[(&kept.runs, Type::INT8), (&kept.bytes, Type::INT8)];
        self.query(prune, parameters, TimeLimit::USUAL).await.map(drop)
    }

    async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError> {
        let statement = raising_format(
            "INSERT INTO resmon_late_results (stack, fence, id, body)
            SELECT id, $2, $5, $6 FROM resmon_stacks WHERE id = $1 ON CONFLICT DO NOTHING",
        );
        let id = Vec::from(random::<16>()?);
        let parameters: Parameters<'_> = &[(&id, Type::BYTEA), (&body, Type::BYTEA)];
        self.query(&statement, parameters, TimeLimit::RESULTS).await.map(drop)
    }

    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError> {
        let statement = "SELECT id, body FROM resmon_late_results
            WHERE stack = $1 AND note IS NULL ORDER BY received";
        let rows = self.query(statement, &[], TimeLimit::USUAL).await?;
        let late = |row| {
            let uid = self.stack.uid.as_bytes().into();
            Ok(LateRow { id: column(row, "id")?, uid, body: column(row, "body")? })
        };
        rows.iter().map(late).collect()
    }

    async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError> {
        let statement = "UPDATE resmon_late_results SET note = $6 WHERE stack = $1 AND id = $5";
        let parameters: Parameters<'_> = &[(&id, Type::BYTEA), (&as_text(note), Type::TEXT)];
        self.query(statement, parameters, TimeLimit::USUAL).await.map(drop)
    }

    async fn remove(&self) -> Result<(), StoreError> {
        // Gives a row only if the stack is there and is someone else's.
        let statement = format!(
            "WITH held AS (DELETE FROM resmon_stacks WHERE {HELD} RETURNING id),
            removed AS (DELETE FROM resmon_records WHERE stack = (SELECT id FROM held))
            SELECT id FROM resmon_stacks WHERE id = $1 EXCEPT SELECT id FROM held"
        );
        let rows = self.query(&statement, &[], TimeLimit::USUAL).await?;
        if rows.is_empty() { Ok(()) } else { Err(self.lost()) }
    }

    /// If this fails the lock runs out by itself, so it is tried for no longer than that takes.
    async fn release(&self) {
        let statement =
            format!("UPDATE resmon_stacks SET expires = '-infinity', token = NULL WHERE {HELD}");
        let limit = TimeLimit { total: self.term, retrying: self.term };
        if let Err(error) = self.query(&statement, &[], limit).await {
            tracing::warn!(stack = %self.stack.name, %error, "cannot release a lease");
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
        let limit = TimeLimit { total: self.term, retrying: Duration::ZERO };
        let rows = self.query_on(&self.renewals, &statement, &[], limit).await?;
        if rows.is_empty() { Err(self.lost()) } else { Ok(()) }
    }
}

/// A statement that adds a row beside a commit, made to raise the stack's format as a commit does.
fn raising_format(insert: &str) -> String {
    format!(
        "WITH raised AS (
            UPDATE resmon_stacks SET format = {FORMAT} WHERE id = $1 AND format < {FORMAT}
        ) {insert}"
    )
}

/// PostgreSQL's text cannot hold a NUL.
fn as_text(text: &str) -> String {
    text.replace('\0', " ")
}
