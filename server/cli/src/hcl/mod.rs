//! Terraform and OpenTofu configurations. `resmon-hcl` is their program: this side reads no HCL.

mod evaluator;
mod folder;
mod guard;
pub mod import;
mod install;
mod modules;
mod run;
mod stack;
mod variables;
pub mod workspace;

pub use folder::{has_files, plugin_path};
pub use guard::Evidence;
pub use install::install;
pub use modules::called_modules;
pub use run::{Run, Start};
pub use stack::Stack;
