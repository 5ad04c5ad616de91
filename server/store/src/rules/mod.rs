//! What every store does, whichever back end keeps its bytes.
//!
//! Each module imports only those after it: `store`, `lease`, then `term`, `late` and `ledger`,
//! then `stack_cipher` and `manifest`, then `key`, `cipher` and `format`.

mod cipher;
mod format;
mod key;
mod late;
mod lease;
mod ledger;
mod manifest;
mod stack_cipher;
mod store;
mod term;

pub use key::KeySource;
pub use store::open;
