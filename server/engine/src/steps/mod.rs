//! A node's step, from its registration to its outputs.
//!
//! [`state`] has the one enum that says how far a step has got, and [`driver`] takes it from state
//! to state. Each other module is one stretch of the way, and is handed only the parts that it
//! works on.
//!
//! A step that has to wait half-way unlocks its entry and begins again from the top, so there is no
//! half-made decision to go stale.

mod adopt;
mod ahead;
mod attempt;
mod create;
mod decide;
mod desired;
pub mod driver;
mod dropped_users;
mod ending;
mod existing;
mod gone;
mod harmed;
mod import;
mod make_room;
mod prepare;
mod relink;
mod replace;
mod simple;
mod state;
pub mod table;
mod typos;
pub mod waits;
