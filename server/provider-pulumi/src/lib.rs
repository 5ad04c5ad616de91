//! Hosts Pulumi provider plugins, and converts values to and from the form that Pulumi sends.

pub mod assets;
mod autonaming;
mod components;
mod diff;
mod discovery;
mod engine;
mod error;
mod host;
mod plugin;
mod provider;
mod secrets;
mod settings;
#[cfg(test)]
mod testing;
mod views;
pub mod wire;

pub use host::PulumiHost;
pub use settings::plugin_name;
