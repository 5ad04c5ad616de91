//! What the integration tests share: the real binary, real daemons and real servers.
//!
//! ```no_run
//! use resmon_integration_tests::Daemon;
//! use resmon_sdk::inputs;
//!
//! # async fn test() {
//! let daemon = Daemon::start();
//! let shop = daemon.stack("shop");
//! let report = shop.up(|stack| {
//!     stack.resource("resmon:local:Value", "a", inputs! { n: 1 });
//!     Ok(())
//! });
//! report.await.changed(["create a"]);
//! # }
//! ```
//!
//! Everything here panics with what it saw when it cannot do its job, listens on loopback only,
//! and ends with the test binary, even a killed one. Starting things and running commands block,
//! so a test that keeps a run going meanwhile needs a multi-threaded runtime.

mod daemon;
mod home;
mod http_proxy;
mod process;
mod raw;
mod report;
mod scratch;
mod servers;
mod stack;
mod tools;
mod wait;

pub use daemon::Daemon;
pub use home::Home;
pub use http_proxy::{Fate, http_proxy};
pub use process::{Exit, Service, free_port, run, run_with_input};
pub use raw::RawRun;
pub use report::Report;
pub use scratch::temp_dir;
pub use servers::{Garage, Kubernetes, Moto, Postgres, Prefix, Seaweed, Vault};
pub use stack::TestStack;
pub use tools::{Missing, plugin_path, provider, repository, resmon_bin, tool, tools_dir};
pub use wait::{PATIENCE, eventually, patiently, wait_until};
