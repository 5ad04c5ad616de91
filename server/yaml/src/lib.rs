//! YAML as project and config files need it: scalars keep their text, every node knows its place,
//! and a file can be changed without losing its comments. Nothing here does I/O.

mod document;
mod edit;
mod error;
mod field;
mod limits;
mod node;
mod parse;
#[cfg(test)]
mod tests;

pub use document::{Document, Unwritable};
pub use error::{Error, Result};
pub use field::Field;
pub use limits::{DEEPEST, Limit, MOST_BYTES};
pub use node::{Data, Entry, Node, Scalar};
