//! Pulumi's deployment JSON, in both directions, and its encryption.
//!
//! What Pulumi has no field for is kept under the key `resmon`, which Pulumi ignores, so a state
//! that resmon exports and imports again is the same state. Everything here blocks, and deriving a
//! key takes about a second.

mod cipher;
mod document;
mod export;
mod import;
mod values;
pub mod views;

pub use cipher::{Cipher, CipherError, Passphrase, WrappedKey};
pub use export::{ExportError, Secrets, export};
pub use import::{Import, ImportError, count_resources, import, needed_key};
