//! Durable, encrypted stack state.

mod store;

pub use store::{Lease, RunRecord, StackSummary, Store, StoreError};
