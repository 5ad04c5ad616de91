//! The Provider trait, provider processes and the layers around calls.

mod components;
mod instance;
mod layers;
mod metered;
mod pool;
mod printed;
pub mod process;
mod provider;
mod refusal;
mod session;

pub use components::Components;
pub use layers::{Limit, Pacing, Turns};
pub use metered::Metered;
pub use pool::Pool;
pub use printed::shortened;
pub use provider::{Context, Host, LogLevel, LogLine, ProjectPlugin, Provider, Result};
pub use session::{Permission, Session, perform};
