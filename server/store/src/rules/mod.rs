//! What every store does, whichever back end keeps its bytes.
//!
//! Each module imports only those after it: `store`, `lease`, then `history`, `term` and `late`,
//! `ledger`, then `head` and `keys`, `stack_cipher`, then `cipher` and `format`.

mod cipher;
mod format;
mod head;
mod history;
mod keys;
mod late;
mod lease;
mod ledger;
mod stack_cipher;
mod store;
mod term;

pub use keys::make_key_file;
pub use store::open;
