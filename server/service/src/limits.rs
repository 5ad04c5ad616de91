//! How much a daemon takes on. Each limit has a flag of the same name.

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_resource_bytes: usize,
    pub max_depth: u16,
    pub max_resources: usize,
    pub max_runs: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        max_resource_bytes: 64 << 20,
        max_depth: 128,
        max_resources: 1_000_000,
        max_runs: 256,
    };
}
