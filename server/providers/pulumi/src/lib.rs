//! Hosts Pulumi provider plugins, and converts values to and from the form that Pulumi sends.

pub mod assets;
mod error;
#[cfg(test)]
mod testing;
pub mod wire;
