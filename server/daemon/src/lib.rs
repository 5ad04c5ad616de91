//! The daemon: `resmon_service` behind the `resmon.v1` protocol.
//!
//! `server` is the process and its sockets, and `grpc` translates calls. [`serve`] is `resmon serve`.
//! [`Embedded`] is the same server inside another command's process.

mod grpc;
mod server;

pub use grpc::compat::{PLUGINS_VARIABLE, STORE_HEADER};
pub use resmon_service::VariablePatterns;
pub use resmon_service::machine::{host, largest_document, user};
pub use resmon_store::{
    KeyInfo, KeySource, Keys, has_password, make_key_file, name_of as store_name,
};
pub use server::settings::{Settings, default_socket, home, seconds};
pub use server::storage::Storage;
pub use server::{Embedded, TestEngine, log_for_command, serve};

/// The stack that each of the runtime's threads needs, since code recurses on a value's depth.
pub const STACK_SIZE: usize = 32 << 20;

/// Why a daemon cannot start or go on. The text is for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<resmon_store::StoreError> for Error {
    fn from(error: resmon_store::StoreError) -> Self {
        Self(error.to_string())
    }
}
