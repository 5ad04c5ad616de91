//! A stack that was found in the database, and what can be done to it with no lock.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::StackName;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::Parameters;
use super::pool::{Patience, Pool, SYNCED, column};
use crate::backend::{Begin, LateRow, RunKey, Sink, Uid, Undo, View};
use crate::system::blocking;
use crate::version::{FORMAT, check_format};
use crate::{Lapse, StoreError};

pub struct Stack {
    pub pool: Arc<Pool>,
    pub name: StackName,
    pub id: i64,
    pub uid: Uid,
    pub patience: Patience,
}

impl Stack {
    pub async fn find(pool: &Arc<Pool>, name: &StackName) -> Result<Self, StoreError> {
        let statement =
            "SELECT id, format, uid FROM resmon_stacks WHERE project = $1 AND name = $2";
        let parameters = [(&name.project() as _, Type::TEXT), (&name.stack() as _, Type::TEXT)];
        let rows = pool.query(statement, &parameters, Patience::Usual).await?;
        let row = rows.first().ok_or_else(|| StoreError::NoStack(name.clone()))?;
        let (id, uid) = (column(row, "id")?, uid_in(row)?);
        Ok(Self { pool: pool.clone(), name: name.clone(), id, uid, patience: Patience::Usual })
    }

    pub async fn holder(&self) -> Result<Option<(String, Lapse)>, StoreError> {
        let statement = "SELECT holder, expires::text AS renewal,
                extract(epoch FROM least(expires, now() + '1 day') - now())::float8 AS seconds
            FROM resmon_stacks WHERE id = $1 AND expires > now()";
        let holder = |row: &Row| {
            let within = Duration::try_from_secs_f64(column(row, "seconds")?).unwrap_or_default();
            Ok((column(row, "holder")?, Lapse { renewal: column(row, "renewal")?, within }))
        };
        self.query(statement, &[]).await?.first().map(holder).transpose()
    }

    /// Runs a statement in which `$1` is the stack's id.
    pub async fn query(
        &self,
        statement: &str,
        more: Parameters<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        let own: Parameters<'_> = &[(&self.id, Type::INT8)];
        Ok(self.pool.query(statement, &[own, more].concat(), self.patience).await?)
    }
}

#[async_trait]
impl View for Stack {
    async fn uid(&self) -> Result<Uid, StoreError> {
        Ok(self.uid.clone())
    }

    async fn head(&self) -> Result<Vec<u8>, StoreError> {
        let rows = self.query("SELECT head FROM resmon_stacks WHERE id = $1", &[]).await?;
        column(rows.first().ok_or_else(|| StoreError::NoStack(self.name.clone()))?, "head")
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let statement = "SELECT NULL AS slot, head AS body FROM resmon_stacks WHERE id = $1
            UNION ALL SELECT slot, body FROM resmon_records WHERE stack = $1 AND slot > 0";
        let mut rows = self.query(statement, &[]).await?;
        let (name, uid) = (self.name.clone(), self.uid.clone());
        blocking(move || {
            let head = rows.iter().position(|row| matches!(column(row, "slot"), Ok(None::<i64>)));
            let head = rows.remove(head.ok_or(StoreError::NoStack(name))?);
            let mut sink = begin(&uid, column(&head, "body")?)?;
            for row in rows {
                sink.add(column(&row, "slot")?, column(&row, "body")?)?;
            }
            Ok(sink)
        })
        .await
    }

    async fn undos_after(&self, number: i64) -> Result<Vec<Undo>, StoreError> {
        let statement =
            "SELECT -slot AS number, body FROM resmon_records WHERE stack = $1 AND slot < -$2";
        let rows = self.query(statement, &[(&number, Type::INT8)]).await?;
        rows.into_iter().map(|row| Ok((column(&row, "number")?, column(&row, "body")?))).collect()
    }

    async fn runs(&self) -> Result<Vec<RunKey>, StoreError> {
        let statement =
            "SELECT id, started, length(body) AS bytes FROM resmon_runs WHERE stack = $1";
        let key = |row: &Row| {
            let bytes = column::<i32>(row, "bytes")?.unsigned_abs().into();
            Ok(RunKey { order: column(row, "started")?, id: column(row, "id")?, bytes })
        };
        self.query(statement, &[]).await?.iter().map(key).collect()
    }

    async fn run(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        let statement = "SELECT body FROM resmon_runs WHERE stack = $1 AND id = $2";
        let rows = self.query(statement, &[(&key.id, Type::TEXT)]).await?;
        rows.first().map(|row| column(row, "body")).transpose()
    }

    async fn put_run(&self, key: &RunKey, body: Vec<u8>) -> Result<(), StoreError> {
        let statement = raising_format(&format!(
            "INSERT INTO resmon_runs SELECT id, $2, $3, $4 FROM resmon_stacks
            WHERE id = $1 AND {SYNCED} ON CONFLICT (stack, id) DO UPDATE SET body = $4"
        ));
        let parameters: Parameters<'_> =
            &[(&key.id, Type::TEXT), (&key.order, Type::INT8), (&body, Type::BYTEA)];
        self.query(&statement, parameters).await.map(drop)
    }

    async fn drop_runs(&self, keys: &[RunKey]) -> Result<(), StoreError> {
        let ids = Vec::from_iter(keys.iter().map(|key| &key.id));
        let statement = "DELETE FROM resmon_runs WHERE stack = $1 AND id = ANY ($2)";
        self.query(statement, &[(&ids, Type::TEXT_ARRAY)]).await.map(drop)
    }

    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError> {
        let statement = "SELECT id, body FROM resmon_late_results
            WHERE stack = $1 AND note IS NULL ORDER BY received";
        let late = |row| {
            let uid = self.uid.as_bytes().into();
            Ok(LateRow { id: column(row, "id")?, uid, body: column(row, "body")? })
        };
        self.query(statement, &[]).await?.iter().map(late).collect()
    }
}

/// `row` is one of `resmon_stacks`.
pub fn uid_in(row: &Row) -> Result<Uid, StoreError> {
    let readable = check_format(column::<i64>(row, "format")?.try_into().unwrap_or(0))?;
    Ok(Uid::new(readable, column(row, "uid")?))
}

/// A statement that adds a row beside a commit, made to raise the stack's format as a commit does.
pub fn raising_format(insert: &str) -> String {
    format!(
        "WITH raised AS (
            UPDATE resmon_stacks SET format = {FORMAT} WHERE id = $1 AND format < {FORMAT}
        ) {insert}"
    )
}
