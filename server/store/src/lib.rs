//! Durable, encrypted stack state, in a local folder or in PostgreSQL.
//!
//! [`rules`] holds all that a store promises, once. It stands on a [`backend`], which moves bytes
//! and cannot see into `rules`. The other modules are shared by both, and import neither.

mod api;
mod backend;
mod files;
mod location;
mod name;
mod rules;
mod system;
mod version;

use std::sync::Arc;

pub use api::{Lease, MergeLate, RunRecord, StackSummary, Store, StoreError};
pub use name::name_of;
pub use rules::KeySource;

use self::backend::postgres::Postgres;
use self::backend::sqlite::Sqlite;
use self::location::Location;

/// Opens the store at `location`, a folder or a `postgres://` URL, and makes it if there is none.
pub async fn open(
    location: &str,
    key: KeySource,
    merge_late: MergeLate,
) -> Result<Arc<dyn Store>, StoreError> {
    match Location::parse(location)? {
        Location::Postgres(url) => rules::open(Postgres::new(url).await?, key, merge_late).await,
        Location::Folder(path) => rules::open(Sqlite::new(path)?, key, merge_late).await,
    }
}
