//! The Provider trait, provider processes and the layers around calls.

mod provider;

pub use provider::{Context, Host, LogLevel, LogLine, Provider, Result};
