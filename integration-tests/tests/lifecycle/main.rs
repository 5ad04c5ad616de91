//! Whole runs from the Rust SDK, on the built-in provider and on a cloud that is strict about order.

mod cloud;
mod cycles;
mod deleting;
mod interruption;
mod quickstart;
mod sdk;

const VALUE: &str = "resmon:local:Value";
const RANDOM: &str = "resmon:local:Random";
const COMMAND: &str = "resmon:local:Command";
