//! Durable, encrypted stack state, in a local folder or in PostgreSQL.
//!
//! [`rules`] holds all that a store promises, once. It stands on a [`backend`], which moves bytes
//! and cannot see into `rules`. The other modules are shared by both, and import neither.

mod api;
mod backend;
mod files;
mod rules;
mod system;
mod version;

use std::sync::Arc;

pub use api::{Lease, MergeLate, RunRecord, StackSummary, Store, StoreError};
pub use rules::KeySource;

use self::backend::postgres::Postgres;
use self::backend::sqlite::Sqlite;

/// Opens the store at `location`, a folder or a `postgres://` URL, and makes it if there is none.
pub async fn open(
    location: &str,
    key: KeySource,
    merge_late: MergeLate,
) -> Result<Arc<dyn Store>, StoreError> {
    if location.starts_with("postgres://") || location.starts_with("postgresql://") {
        return rules::open(Postgres::new(location).await?, key, merge_late).await;
    }
    // The location is not quoted, since it may hold a password.
    let refuse = |problem: &str| Err(StoreError::Unavailable(format!("its location {problem}")));
    let is_url = location.contains("://");
    if !is_url && location.starts_with('~') {
        return refuse("starts with a `~` that no shell has expanded: write the path out");
    }
    if is_url || location.is_empty() || is_keyword_list(location) {
        return refuse("must be a folder, or a URL that starts with postgres://");
    }
    rules::open(Sqlite::new(location.as_ref())?, key, merge_late).await
}

/// libpq's other way to name a database, `host=db user=me`, which must not become a folder's name.
fn is_keyword_list(location: &str) -> bool {
    location.split_once('=').is_some_and(|(keyword, _)| !keyword.contains('/'))
}
