//! What the program declares, and how much of that is known.

pub mod admit;
pub mod aliases;
pub mod data_reads;
pub mod declarations;
pub mod graph;
pub mod intake;
pub mod joins;
pub mod missing;
pub mod needs;
pub mod node;
pub mod program_status;
pub mod selection;
pub mod survey;
