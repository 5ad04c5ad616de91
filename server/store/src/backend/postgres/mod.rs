//! The shared back end. Any number of daemons use one database, which does all the coordinating.

mod address;
mod certificate;
mod connection;
mod lock;
mod password;
mod pool;
mod stack;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::StackName;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use self::address::Address;
use self::lock::PostgresLock;
use self::pool::{Patience, Pool, SYNCED, column};
use self::stack::{Stack, uid_in};
use super::{Backend, Listed, Manifest};
use crate::StoreError;
use crate::system::blocking;
use crate::version::FORMAT;

const CONNECTIONS: usize = 8;
const RENEWAL_CONNECTIONS: usize = 2;

pub struct Postgres {
    pool: Arc<Pool>,
    /// Apart from the rest, so that a queue of large loads cannot cost a lease.
    renewals: Arc<Pool>,
    term: Duration,
}

impl Postgres {
    pub async fn new(url: &str) -> Result<Self, StoreError> {
        let url = url.to_owned();
        let address = Arc::new(blocking(move || Address::parse(&url)).await?);
        let pool = |size| Arc::new(Pool::new(address.clone(), size));
        Ok(Self {
            pool: pool(CONNECTIONS),
            renewals: pool(RENEWAL_CONNECTIONS),
            term: address.term,
        })
    }

    /// Makes all the tables or none. Of daemons that race to, one wins and the others find its tables.
    async fn initialize(&self, manifest: &str) -> Result<(), StoreError> {
        // A block takes no parameters, and hex needs no quoting.
        let (schema, manifest) = (include_str!("schema.sql"), hex::encode(manifest));
        let block = format!(
            "DO $$ BEGIN {schema} INSERT INTO resmon_store
            SELECT convert_from(decode('{manifest}', 'hex'), 'UTF8') WHERE {SYNCED}; END $$"
        );
        let Err(failure) = self.pool.query(&block, &[], Patience::None).await else {
            return Ok(());
        };
        let lost_race = matches!(
            failure.state,
            Some(
                SqlState::DUPLICATE_TABLE | SqlState::DUPLICATE_OBJECT | SqlState::UNIQUE_VIOLATION
            )
        );
        if lost_race { Ok(()) } else { Err(failure.into()) }
    }
}

fn listed(row: &Row) -> Result<Listed, StoreError> {
    let name = StackName::new(column(row, "project")?, column(row, "name")?)
        .map_err(|error| StoreError::Damaged(error.to_string()))?;
    Ok(Listed { name, head: uid_in(row).and_then(|uid| Ok((uid, column(row, "head")?))) })
}

#[async_trait]
impl Backend for Postgres {
    type Lock = PostgresLock;
    type View = Stack;
    const IS_LOCAL: bool = false;

    async fn manifest(
        &self,
        make: impl Future<Output = Result<String, StoreError>> + Send,
    ) -> Result<Manifest, StoreError> {
        let read = || self.pool.query("SELECT manifest FROM resmon_store", &[], Patience::None);
        let rows = match read().await {
            Err(failure) if failure.state == Some(SqlState::UNDEFINED_TABLE) => {
                self.initialize(&make.await?).await?;
                read().await?
            }
            rows => rows?,
        };
        let [row] = &rows[..] else {
            return Err(StoreError::Damaged("the table resmon_store should have one row".into()));
        };
        let document = column::<String>(row, "manifest")?.into();
        Ok(Manifest { document, origin: "the table resmon_store".into() })
    }

    async fn swap_manifest(&self, old: &[u8], new: String) -> Result<bool, StoreError> {
        // A retry finds its own.
        let statement = format!(
            "UPDATE resmon_store SET manifest = $2 WHERE manifest IN ($1, $2) AND {SYNCED} RETURNING 1"
        );
        let old = String::from_utf8_lossy(old);
        let parameters = [(&old as _, Type::TEXT), (&new as _, Type::TEXT)];
        Ok(!self.pool.query(&statement, &parameters, Patience::Usual).await?.is_empty())
    }

    async fn create(
        &self,
        stack: &StackName,
        uid: Vec<u8>,
        head: Vec<u8>,
    ) -> Result<(), StoreError> {
        // The update that changes nothing gives back the row, so a retry can recognize its own.
        let statement = &format!(
            "INSERT INTO resmon_stacks (project, name, format, uid, head)
            SELECT $1, $2, $3, $4, $5 WHERE {SYNCED}
            ON CONFLICT (project, name) DO UPDATE SET format = resmon_stacks.format RETURNING uid"
        );
        let parameters = [
            (&stack.project() as _, Type::TEXT),
            (&stack.stack() as _, Type::TEXT),
            (&i64::from(FORMAT) as _, Type::INT8),
            (&uid as _, Type::BYTEA),
            (&head as _, Type::BYTEA),
        ];
        match self.pool.query(statement, &parameters, Patience::Usual).await?.first() {
            Some(row) if column::<&[u8]>(row, "uid")? == uid => Ok(()),
            _ => Err(StoreError::StackExists(stack.clone())),
        }
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, StoreError> {
        let statement = r#"SELECT project, name, format, uid, head FROM resmon_stacks
            WHERE $1 IS NULL OR project = $1 ORDER BY project COLLATE "C", name COLLATE "C""#;
        let parameters = [(&project as _, Type::TEXT)];
        let rows = self.pool.query(statement, &parameters, Patience::Usual).await?;
        rows.iter().map(listed).collect()
    }

    async fn find(&self, stack: &StackName) -> Result<Stack, StoreError> {
        Stack::find(&self.pool, stack).await
    }

    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        Ok(self.find(stack).await?.holder().await?.map(|(holder, _)| holder))
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<PostgresLock, StoreError> {
        let stack = Stack::find(&self.pool, stack).await?;
        PostgresLock::take(stack, holder, self.term, self.renewals.clone()).await
    }
}
