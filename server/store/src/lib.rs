//! Durable, encrypted stack state, in a local folder or in PostgreSQL.

mod cipher;
mod files;
mod format;
mod key;
mod ledger;
mod manifest;
mod postgres;
mod sqlite;
mod store;

use std::sync::Arc;

pub use key::KeySource;
pub use store::{Lease, RunRecord, StackSummary, Store, StoreError};

/// Opens the store at `location`, a folder or a `postgres://` URL, and makes it if there is none.
pub async fn open(location: &str, key: KeySource) -> Result<Arc<dyn Store>, StoreError> {
    match location.split_once("://") {
        Some(("postgres" | "postgresql", _)) => {
            Ok(Arc::new(postgres::PostgresStore::open(location, key).await?))
        }
        None if !location.is_empty() => {
            Ok(Arc::new(sqlite::SqliteStore::open(location.into(), key).await?))
        }
        // The location is not quoted, since it may hold a password.
        _ => Err(StoreError::Unavailable(
            "its location must be a folder, or a URL that starts with postgres://".into(),
        )),
    }
}

/// Keeps disk and processor work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    (tokio::task::spawn_blocking(work).await)
        .unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string())))
}
