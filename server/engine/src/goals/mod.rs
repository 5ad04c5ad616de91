//! Work of a pass that is no node's step and no removal.

mod predecessors;
pub mod refresh;
pub mod renames;
pub mod take_in;
