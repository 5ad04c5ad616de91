//! Declare resources to a resmon daemon from Rust.
//!
//! A program is a function that declares what should exist. Declaring never blocks, outputs are
//! symbolic, and the order does not matter. These two resources hold each other's id:
//!
//! ```no_run
//! use resmon_sdk::inputs;
//!
//! fn main() -> std::process::ExitCode {
//!     resmon_sdk::main(|stack| {
//!         let later = stack.reference("resmon:local:Value", "b");
//!         let a = stack.resource("resmon:local:Value", "a", inputs! { peer: later.id().deferred("") });
//!         stack.resource("resmon:local:Value", "b", inputs! { peer: a.id() });
//!         Ok(())
//!     })
//! }
//! ```
//!
//! `resmon up` launches a program like that one. With [`Run`], a program opens a run itself.
//! Either way, an error, a panic or an early exit fails the run, and nothing counts as dropped.

mod connect;
mod decode;
mod execution;
mod launched;
mod macros;
mod options;
mod output;
mod path;
mod resource;
mod run;
mod stack;
mod stream;
pub mod testing;

pub use connect::{Bearer, Channel, ConnectError, Connection, Endpoint};
pub use decode::{DecodeError, decode};
pub use launched::main;
pub use options::Options;
pub use output::{Inputs, Output};
pub use resmon_proto::v1 as proto;
pub use resource::Resource;
pub use run::{Report, Run, RunError};
pub use stack::Stack;

/// Any error: whatever a program passes on with `?`.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A function that declares a stack's resources.
pub trait Program: Fn(&Stack) -> Result + Send + Sync + 'static {}

impl<F: Fn(&Stack) -> Result + Send + Sync + 'static> Program for F {}
