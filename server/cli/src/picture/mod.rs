//! Pictures of a stack and of its runs.

pub mod graph;
pub mod report;
#[cfg(test)]
mod tests;
mod timeline;
