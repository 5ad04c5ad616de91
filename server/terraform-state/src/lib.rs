//! The state file of Terraform and OpenTofu, version 4, in both directions. Everything here blocks.
//!
//! The file groups objects by *block*: a resource of the configuration, whatever the keys of its
//! instances and modules. Its dependencies are between blocks, where resmon's are between objects.

mod addresses;
mod dependencies;
mod document;
mod edges;
mod export;
mod file;
mod graph;
mod import;
mod lineage;
mod provider;

pub use export::{Export, ExportError, Exported, KnownProvider, export};
pub use file::is_state_file;
pub use import::{Import, ImportError, import};
pub use lineage::{NotNewer, check_newer};
