//! What a pass holds in all. Each of a thousand copies of a large value is within its own limit.

use std::collections::HashMap;

use resmon_model::{Limits, Urn};
use resmon_problem::Problem;

/// The limit on the number of resources is enough of a bound for smaller ones.
const SMALLEST_COUNTED: usize = 2 << 10;

#[derive(Default)]
pub struct StackSize {
    /// The most that each resource has had, as inputs or as outputs.
    counted: HashMap<Urn, usize>,
    total: usize,
    beyond_allowance: usize,
}

impl StackSize {
    /// Fails if this makes the stack grow, and it is then beyond a limit.
    pub fn note(&mut self, urn: &Urn, bytes: usize, limits: &Limits) -> Result<(), Problem> {
        let before = self.counted.get(urn).copied().unwrap_or(0);
        if bytes <= before.max(SMALLEST_COUNTED) {
            return Ok(());
        }
        self.counted.insert(urn.clone(), bytes);
        let excess = |bytes: usize| bytes.saturating_sub(Limits::STACK_ALLOWANCE);
        self.total += bytes - before;
        self.beyond_allowance += excess(bytes) - excess(before);
        if excess(bytes) > 0 && self.beyond_allowance > limits.max_stack_bytes {
            return Err(Problem::StackTooLarge { limit: limits.max_stack_bytes });
        }
        // Inputs and outputs may be two copies, and a commit makes more.
        let limit = limits.memory / 3;
        if self.total > limit { Err(Problem::OutOfMemory { limit }) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modest_resources_count_once_each_and_only_against_memory() {
        let limits = Limits { max_stack_bytes: 1, memory: 300_000, ..Limits::DEFAULT };
        let mut size = StackSize::default();
        let mut note = |number: usize| {
            let urn = Urn::parse(&format!("urn:pulumi:dev::shop::a:index:B::r{number}")).unwrap();
            size.note(&urn, 10_000, &limits)
        };
        assert!((0..10).chain(0..10).all(|number| note(number).is_ok()));
        assert!(matches!(note(10), Err(Problem::OutOfMemory { limit: 100_000 })));
    }
}
