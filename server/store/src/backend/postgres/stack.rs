//! A stack that was found in the database, and what can be read of it with no lock.

use std::sync::Arc;

use resmon_model::StackName;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::pool::{Pool, TimeLimit, column};
use crate::StoreError;
use crate::backend::{Begin, Sink, Uid};
use crate::system::blocking;
use crate::version::check_format;

pub struct Stack {
    pub pool: Arc<Pool>,
    pub name: StackName,
    pub id: i64,
    pub uid: Uid,
}

impl Stack {
    pub async fn find(pool: &Arc<Pool>, name: &StackName) -> Result<Self, StoreError> {
        let statement =
            "SELECT id, format, uid FROM resmon_stacks WHERE project = $1 AND name = $2";
        let parameters = [(&name.project() as _, Type::TEXT), (&name.stack() as _, Type::TEXT)];
        let rows = pool.query(statement, &parameters, TimeLimit::USUAL).await?;
        let row = rows.first().ok_or_else(|| StoreError::NoStack(name.clone()))?;
        let uid = uid_in(row)?;
        Ok(Self { pool: pool.clone(), name: name.clone(), id: column(row, "id")?, uid })
    }

    pub async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let statement = "SELECT NULL AS slot, head AS body FROM resmon_stacks WHERE id = $1
            UNION ALL SELECT slot, body FROM resmon_records WHERE stack = $1";
        let parameters = [(&self.id as _, Type::INT8)];
        let mut rows = self.pool.query(statement, &parameters, TimeLimit::USUAL).await?;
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

    pub async fn holder(&self) -> Result<Option<String>, StoreError> {
        let statement = "SELECT holder FROM resmon_stacks WHERE id = $1 AND expires > now()";
        let rows = self.pool.query(statement, &[(&self.id, Type::INT8)], TimeLimit::USUAL).await?;
        rows.first().map(|row| column(row, "holder")).transpose()
    }

    pub async fn runs(&self, limit: usize) -> Result<Vec<Vec<u8>>, StoreError> {
        let statement =
            "SELECT body FROM resmon_runs WHERE stack = $1 ORDER BY started DESC, id DESC LIMIT $2";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let parameters = [(&self.id as _, Type::INT8), (&limit as _, Type::INT8)];
        let rows = self.pool.query(statement, &parameters, TimeLimit::USUAL).await?;
        rows.into_iter().map(|row| column(&row, "body")).collect()
    }
}

/// `row` is one of `resmon_stacks`.
pub fn uid_in(row: &Row) -> Result<Uid, StoreError> {
    let readable = check_format(column::<i64>(row, "format")?.try_into().unwrap_or(0))?;
    Ok(Uid::new(readable, column(row, "uid")?))
}
