//! Catches slips before they cost anything: a run from the wrong folder, into the wrong store, or
//! with a misspelt config key.

mod checkout;
mod gate;
mod owners;
mod second_copy;
mod unused;

pub use gate::Gate;
pub use owners::Ownership;
pub use second_copy::{SecondCopy, Whereabouts};
pub use unused::UnusedConfig;
