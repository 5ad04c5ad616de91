//! A pass: one execution of the program against one state.
//!
//! It holds the parts and decides nothing about any resource. [`routing`] gives each task and each
//! response to the part that it is for, and [`stages`] says what comes next when no task is left.
//! A dry pass runs the same code on a copy of the state, and its calls change nothing.

pub mod ended;
pub mod routing;
mod stages;
