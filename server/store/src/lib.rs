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
        None if location.starts_with('~') => Err(StoreError::Unavailable(
            "its location starts with a `~` that no shell has expanded: write the path out".into(),
        )),
        None if !location.is_empty() && !is_keyword_list(location) => {
            Ok(Arc::new(sqlite::SqliteStore::open(location.into(), key).await?))
        }
        // The location is not quoted, since it may hold a password.
        _ => Err(StoreError::Unavailable(
            "its location must be a folder, or a URL that starts with postgres://".into(),
        )),
    }
}

/// libpq's other way to name a database, `host=db user=me`, which must not become a folder's name.
fn is_keyword_list(location: &str) -> bool {
    location.split_once('=').is_some_and(|(keyword, _)| !keyword.contains('/'))
}

/// Keeps disk and processor work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    (tokio::task::spawn_blocking(work).await)
        .unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string())))
}
