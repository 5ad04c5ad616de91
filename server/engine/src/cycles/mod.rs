//! Cycles between resources.
//!
//! [`find`] finds them, and [`cut`] orders each one's members by cutting edges. A member takes its
//! first step with a value from [`links`] for what it was cut from. Once all have, [`rounds`] has
//! each take its step again until nothing changes. Only then does anything outside the cycle see
//! their outputs. A program that awaits each resource does its own cutting, through [`slots`],
//! and [`readers`] holds back what is outside.

mod cut;
mod find;
pub mod links;
pub mod readers;
pub mod report;
pub mod rounds;
pub mod slots;
mod tokens;
