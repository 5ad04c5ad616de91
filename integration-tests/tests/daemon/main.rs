//! The daemon's own promises: its protocol, its guards, and what it keeps when things die.

mod connections;
mod crashes;
mod decoding;
mod evaluators;
mod full_disk;
mod groups;
mod growing_values;
mod grpcurl;
mod history;
mod interruption;
mod issuers;
mod launched;
mod limits;
mod log;
mod protocol;
mod providers;
mod roles;
mod secrets;
mod sidecar;
mod soak;
mod stacks;
mod support;
mod traces;
mod withheld;
