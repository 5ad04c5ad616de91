//! The daemon: the `resmon.v1` services, and the loop that drives the engine.
//!
//! [`serve`] is `resmon serve`. [`Embedded`] is the same server inside another command's process.

mod access;
mod auth;
mod crash;
mod daemon;
mod history;
mod hosts;
mod listener;
mod locking;
mod logging;
mod metrics;
mod monitor;
mod outbox;
mod pulumi_package;
mod random;
mod run;
mod server;
mod settings;
mod stacks;
mod traces;
mod wire;

pub use server::{Embedded, serve};
pub use settings::{STORE_HEADER, Settings, Storage, default_socket, home};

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
