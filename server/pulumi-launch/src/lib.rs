//! Builds the commands that run Pulumi programs and plugins, in place of Pulumi's language hosts.
//!
//! [`Program::find`] locates the language's tools, [`Program::prepare`] compiles once for the run,
//! and [`Program::execution`] gives the command for each pass.

mod compiled;
mod execution;
mod node;
mod plugin;
mod program;
mod python;
mod runtime;
mod tool;
mod version;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

pub use execution::{ConfigValue, Execution, Invocation};
pub use plugin::{PluginCommand, dynamic_provider, source_plugin};
pub use program::{Layout, Program};
pub use runtime::Runtime;
pub use version::{PULUMI_VERSION, check_version, is_in_range};

/// A process's environment variables.
pub type Environment = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(
        "the `{0}` runtime needs its language host, and `pulumi-language-{0}` is not on PATH: add the \
         folder that has it. resmon itself runs python, nodejs, go, java and dotnet"
    )]
    UnknownRuntime(String),
    #[error("resmon cannot run a plugin from source in the `{0}` runtime")]
    HostedPlugin(String),
    #[error("{0}")]
    Version(String),
    #[error("the runtime option `{name}` cannot be {value:?}: {expected}")]
    BadOption { name: &'static str, value: String, expected: &'static str },
    #[error("`{0}` is not on PATH: install it, or add its folder")]
    MissingTool(String),
    #[error("{what} is missing from {}: {remedy}", place.display())]
    Missing { what: String, place: PathBuf, remedy: &'static str },
    #[error("`{command}` failed ({status}):\n{output}")]
    ToolFailed { command: String, status: String, output: String },
    #[error(transparent)]
    Manifest(#[from] resmon_yaml::Error),
    #[error(
        "the stack's config takes {0} bytes, and this runtime reads it from one environment \
         variable, which holds 128 KiB: move large values into files"
    )]
    ConfigTooLarge(usize),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

impl LaunchError {
    fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: action.into(), cause }
    }
}

type Result<T> = std::result::Result<T, LaunchError>;
