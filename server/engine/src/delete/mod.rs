//! Deleting.
//!
//! [`early`], [`last`], [`awaited`], [`conflict`] and [`delete_first`] choose what is to go. Each
//! has [`approve`] judge its choice, and hands the whole batch to [`removals`]. [`driver`] then
//! takes each removal through [`order`], [`last_look`], [`read_back`], [`unlink`] and [`execute`].
//!
//! A batch never holds an entry that has to wait for one that stays to move, so deletes cannot
//! deadlock with the steps that wait for them.

pub mod approve;
pub mod awaited;
pub mod barrier;
pub mod conflict;
pub mod delete_first;
pub mod driver;
pub mod early;
mod events;
mod execute;
pub mod harm;
mod hints;
pub mod last;
mod last_look;
pub mod likeness;
pub mod order;
pub mod read_back;
pub mod removals;
pub mod state;
mod unlink;
mod unused;
