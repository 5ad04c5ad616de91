//! What a pass holds in all. Each of a thousand copies of a large value is within its own limit.

use std::collections::HashMap;

use resmon_model::{Limits, Urn};

#[derive(Default)]
pub struct StackSize {
    /// The most that each large resource has had, as inputs or as outputs.
    large: HashMap<Urn, usize>,
    total: usize,
}

impl StackSize {
    /// Returns the new total, if this has made it grow.
    pub fn note(&mut self, urn: &Urn, bytes: usize) -> Option<usize> {
        let counted = bytes.checked_sub(Limits::STACK_ALLOWANCE)?;
        let before = self.large.entry(urn.clone()).or_default();
        let growth = counted.checked_sub(*before).filter(|growth| *growth > 0)?;
        *before = counted;
        self.total += growth;
        Some(self.total)
    }
}
