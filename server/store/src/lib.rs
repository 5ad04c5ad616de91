//! Durable, encrypted stack state, in a local folder, a bucket or PostgreSQL.
//!
//! [`rules`] holds all that a store promises, once. It stands on a [`backend`], which moves bytes
//! and cannot see into `rules`. The other modules are shared by both, and import neither.

// The rules have parts that only the remote back ends call for.
#![cfg_attr(not(feature = "remote"), allow(dead_code, unused_imports))]

mod api;
mod backend;
mod files;
mod location;
mod name;
mod rules;
mod system;
mod version;

use std::sync::Arc;

pub use api::{
    KeyInfo, Keys, Lapse, Lease, MergeLate, OUTAGE, RunRecord, StackSummary, Store, StoreError,
    new_header,
};
pub use name::{has_password, name_of};
pub use resmon_keys::KeySource;
pub use rules::make_key_file;

use self::backend::sqlite::Sqlite;
#[cfg(feature = "remote")]
use self::backend::{bucket::Bucket, postgres::Postgres};
use self::location::Location;

/// Opens the store at `location`, a folder or a URL, and makes it if there is none.
pub async fn open(
    location: &str,
    key: KeySource,
    merge_late: MergeLate,
) -> Result<Arc<dyn Store>, StoreError> {
    match Location::parse(location)? {
        #[cfg(feature = "remote")]
        Location::Postgres(url) => {
            rules::open(Postgres::new(url).await?, key, None, merge_late).await
        }
        #[cfg(feature = "remote")]
        Location::Bucket(address) => {
            let profile = address.parameter("profile").map(String::from);
            rules::open(Bucket::new(&address).await?, key, profile, merge_late).await
        }
        Location::Folder(path) => rules::open(Sqlite::new(path)?, key, None, merge_late).await,
    }
}
