//! Declare resources to a resmon daemon from Rust.
