//! One connection, to the first server that answers and has the role that was asked for.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::address::{Address, Role, SILENCE, Server};
use crate::StoreError;

const GOODBYE: Duration = Duration::from_millis(500);

pub type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub struct Connection {
    client: Client,
    driver: AbortHandle,
    name: Arc<str>,
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Self, Failure> {
        let roles = match address.role {
            Role::PreferStandby => &[Role::Standby, Role::Any][..],
            _ => std::slice::from_ref(&address.role),
        };
        let mut failures = Vec::new();
        for role in roles {
            failures.clear();
            for server in &address.servers {
                match Self::open_as(*role, server, address).await {
                    Ok(connection) => return Ok(connection),
                    Err(failure) => failures.push(failure),
                }
            }
        }
        let message = Vec::from_iter(failures.iter().map(|it| &*it.message)).join("; ");
        // One that has no state may pass, and then all are worth another try.
        let state = failures.into_iter().map(|it| it.state).reduce(|a, b| b.and(a)).flatten();
        Err(Failure { state, message })
    }

    async fn open_as(role: Role, server: &Server, address: &Address) -> Result<Self, Failure> {
        let Server { config, name } = server;
        let limit = config.get_connect_timeout().copied().unwrap_or(SILENCE);
        let (client, driver) = within(limit, name, config.connect(address.tls.clone())).await?;
        let driver = tokio::spawn(driver).abort_handle();
        let connection = Self { client, driver, name: name.as_str().into() };
        let (test, otherwise) = match role {
            Role::Any | Role::PreferStandby => return Ok(connection),
            Role::Primary => ("NOT pg_is_in_recovery()", "a standby"),
            Role::Standby => ("pg_is_in_recovery()", "not a standby"),
            Role::ReadWrite => ("current_setting('transaction_read_only') = 'off'", "read-only"),
            Role::ReadOnly => ("current_setting('transaction_read_only') = 'on'", "not read-only"),
        };
        if connection.query(&format!("SELECT WHERE {test}"), &[], limit).await?.is_empty() {
            return Err(Failure { state: None, message: format!("{name}: it is {otherwise}") });
        }
        Ok(connection)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
        limit: Duration,
    ) -> Result<Vec<Row>, Failure> {
        within(limit, &self.name, self.client.query_typed(statement, parameters)).await
    }
}

impl Drop for Connection {
    /// Left alone, the driver says goodbye, but only after a reply that may never come.
    fn drop(&mut self) {
        let driver = self.driver.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                sleep(GOODBYE).await;
                driver.abort();
            });
        }
    }
}

async fn within<T>(
    limit: Duration,
    server: &str,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Failure> {
    let (state, problem) = match timeout(limit, work).await {
        Ok(Ok(done)) => return Ok(done),
        Ok(Err(error)) => (error.code().cloned(), describe(&error)),
        Err(_) => (None, format!("no answer in {limit:?}")),
    };
    let way_out = match problem.ends_with("password missing") {
        true => ". Give it in PGPASSWORD or ~/.pgpass",
        false => "",
    };
    Err(Failure { state, message: format!("{server}: {problem}{way_out}") })
}

pub struct Failure {
    /// `None` unless a server has refused.
    pub state: Option<SqlState>,
    pub message: String,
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
            Some(SqlState::INSUFFICIENT_PRIVILEGE | SqlState::READ_ONLY_SQL_TRANSACTION) => {
                Self::Denied(message)
            }
            _ => Self::Unavailable(message),
        }
    }
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
