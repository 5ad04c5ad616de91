//! How much a file may hold. Aliases can make a few lines stand for billions of values.

pub const DEEPEST: usize = 64;
pub const MOST_BYTES: usize = 64 << 20;
pub(crate) const MOST_NODES: usize = 200_000;
pub(crate) const MOST_COPIED: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Limit {
    #[error("values are nested too deeply: the limit is {DEEPEST} levels")]
    Depth,
    #[error("it is too large: the limit is {} MiB", MOST_BYTES >> 20)]
    Bytes,
    #[error(
        "the file is too large: the limit is {MOST_NODES} keys and values, with aliases expanded"
    )]
    Nodes,
    #[error("what aliases repeat is too large: the limit is {} MiB", MOST_COPIED >> 20)]
    Copies,
}
