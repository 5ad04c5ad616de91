//! The shared store. Any number of daemons use one database, which does all the coordinating.

mod address;
mod late;
mod lease;
mod pool;
mod tenure;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::{StackName, State};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use self::address::Address;
use self::lease::PostgresLease;
use self::pool::{Patience, Pool, column};
use crate::cipher::{Place, Secret};
use crate::format::{FORMAT, check_format};
use crate::ledger::{Ledger, Loader, StackCipher, new_stack};
use crate::{KeySource, Lease, RunRecord, StackSummary, Store, StoreError, blocking, manifest};

const CONNECTIONS: usize = 8;
const RENEWAL_CONNECTIONS: usize = 2;

pub struct PostgresStore {
    server: Arc<Server>,
    secret: Secret,
}

struct Server {
    pool: Pool,
    /// Apart from the rest, so that a queue of large loads cannot cost a lease.
    renewals: Pool,
    lease: Duration,
}

/// A stack that was found in the database.
#[derive(Clone)]
struct Stack {
    server: Arc<Server>,
    id: i64,
    cipher: StackCipher,
}

impl PostgresStore {
    pub async fn open(url: &str, key: KeySource) -> Result<Self, StoreError> {
        let url = url.to_owned();
        let address = Arc::new(blocking(move || Address::parse(&url)).await?);
        let pool = Pool::new(address.clone(), CONNECTIONS);
        let secret = unlock(&pool, key).await?;
        let renewals = Pool::new(address.clone(), RENEWAL_CONNECTIONS);
        Ok(Self { server: Arc::new(Server { pool, renewals, lease: address.lease }), secret })
    }

    async fn find(&self, name: &StackName) -> Result<Stack, StoreError> {
        let statement =
            "SELECT id, format, uid FROM resmon_stacks WHERE project = $1 AND name = $2";
        let parameters = [(&name.project() as _, Type::TEXT), (&name.stack() as _, Type::TEXT)];
        let rows = self.server.pool.query(statement, &parameters, Patience::USUAL).await?;
        let row = rows.first().ok_or_else(|| StoreError::NoStack(name.clone()))?;
        let cipher = self.cipher(name, row)?;
        Ok(Stack { server: self.server.clone(), id: column(row, "id")?, cipher })
    }

    fn cipher(&self, name: &StackName, row: &Row) -> Result<StackCipher, StoreError> {
        check_format(column::<i64>(row, "format")?.try_into().unwrap_or(0))?;
        Ok(StackCipher::new(&self.secret, name, column(row, "uid")?))
    }

    fn summary(&self, row: &Row) -> Result<StackSummary, StoreError> {
        let name = StackName::new(column(row, "project")?, column(row, "name")?)
            .map_err(|error| StoreError::Damaged(error.to_string()))?;
        let summary = self.cipher(&name, row).and_then(|it| it.summary(column(row, "head")?));
        Ok(summary.unwrap_or_else(|error| StackSummary::unreadable(name, &error)))
    }
}

async fn unlock(pool: &Pool, key: KeySource) -> Result<Secret, StoreError> {
    let read = || pool.query("SELECT manifest FROM resmon_store", &[], Patience::OPENING);
    let rows = match read().await {
        Err(failure) if failure.state == Some(SqlState::UNDEFINED_TABLE) => {
            initialize(pool, key.clone()).await?;
            read().await?
        }
        rows => rows?,
    };
    let [row] = &rows[..] else {
        return Err(StoreError::Damaged("the table resmon_store should have one row".into()));
    };
    let document: String = column(row, "manifest")?;
    blocking(move || manifest::unlock(document.as_bytes(), &key, "the table resmon_store")).await
}

/// Makes all the tables or none. Of daemons that race to, one wins and the others find its tables.
async fn initialize(pool: &Pool, key: KeySource) -> Result<(), StoreError> {
    let (document, _) = blocking(move || manifest::create(&key)).await?;
    // A block takes no parameters. The manifest holds only our own words, numbers and hex.
    let schema = include_str!("schema.sql");
    let block =
        format!("DO $$ BEGIN {schema} INSERT INTO resmon_store VALUES ('{document}'); END $$");
    let lost_race =
        [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
    match pool.query(&block, &[], Patience::OPENING).await {
        Err(failure) if !failure.state.as_ref().is_some_and(|state| lost_race.contains(state)) => {
            Err(failure.into())
        }
        _ => Ok(()),
    }
}

impl Stack {
    fn name(&self) -> &StackName {
        &self.cipher.stack
    }

    async fn load(&self) -> Result<(State, Ledger), StoreError> {
        let statement = "SELECT NULL AS slot, head AS body FROM resmon_stacks WHERE id = $1
            UNION ALL SELECT slot, body FROM resmon_records WHERE stack = $1";
        let parameters = [(&self.id as _, Type::INT8)];
        let mut rows = self.server.pool.query(statement, &parameters, Patience::USUAL).await?;
        let cipher = self.cipher.clone();
        blocking(move || {
            let head = rows.iter().position(|row| matches!(column(row, "slot"), Ok(None::<i64>)));
            let head = rows.remove(head.ok_or_else(|| StoreError::NoStack(cipher.stack.clone()))?);
            let mut loader = Loader::new(cipher, column(&head, "body")?)?;
            for row in rows {
                loader.add(column(&row, "slot")?, column(&row, "body")?)?;
            }
            loader.finish()
        })
        .await
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn create(&self, stack: &StackName) -> Result<(), StoreError> {
        // The update that changes nothing gives back the row, so a retry can recognize its own.
        let statement = "INSERT INTO resmon_stacks (project, name, format, uid, head)
            VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (project, name) DO UPDATE SET format = resmon_stacks.format RETURNING uid";
        let (uid, head) = new_stack(&self.secret, stack)?;
        let parameters = [
            (&stack.project() as _, Type::TEXT),
            (&stack.stack() as _, Type::TEXT),
            (&i64::from(FORMAT) as _, Type::INT8),
            (&uid as _, Type::BYTEA),
            (&head as _, Type::BYTEA),
        ];
        match self.server.pool.query(statement, &parameters, Patience::USUAL).await?.first() {
            Some(row) if column::<&[u8]>(row, "uid")? == uid => Ok(()),
            _ => Err(StoreError::StackExists(stack.clone())),
        }
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>, StoreError> {
        let statement = r#"SELECT project, name, format, uid, head FROM resmon_stacks
            WHERE $1 IS NULL OR project = $1 ORDER BY project COLLATE "C", name COLLATE "C""#;
        let parameters = [(&project as _, Type::TEXT)];
        let rows = self.server.pool.query(statement, &parameters, Patience::USUAL).await?;
        rows.iter().map(|row| self.summary(row)).collect()
    }

    async fn read(&self, stack: &StackName) -> Result<State, StoreError> {
        Ok(self.find(stack).await?.load().await?.0)
    }

    async fn history(&self, stack: &StackName, limit: usize) -> Result<Vec<RunRecord>, StoreError> {
        let statement =
            "SELECT body FROM resmon_runs WHERE stack = $1 ORDER BY started DESC, id DESC LIMIT $2";
        let (stack, limit) = (self.find(stack).await?, i64::try_from(limit).unwrap_or(i64::MAX));
        let parameters = [(&stack.id as _, Type::INT8), (&limit as _, Type::INT8)];
        let rows = self.server.pool.query(statement, &parameters, Patience::USUAL).await?;
        rows.iter().map(|row| stack.cipher.open(Place::Run, column(row, "body")?)).collect()
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<Box<dyn Lease>, StoreError> {
        Ok(Box::new(PostgresLease::take(self.find(stack).await?, holder).await?))
    }
}
