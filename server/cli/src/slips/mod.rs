//! Catches slips before they cost anything: a run from the wrong folder, into the wrong store, or
//! with a misspelt config key.

mod checkout;
mod gate;
mod new_project;
mod other_program;
mod other_store;
mod owners;
mod second_copy;
mod unguarded_destroy;
mod unused;

pub use gate::Gate;
pub use new_project::check_new_project;
pub use other_program::{built_by_another, passed_over, taken_for_root};
pub use other_store::check_store;
pub use owners::Ownership;
pub use second_copy::{SecondCopy, Whereabouts};
pub use unguarded_destroy::check_unguarded_destroy;
pub use unused::UnusedConfig;
