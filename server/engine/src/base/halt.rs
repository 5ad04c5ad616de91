//! What may still start once something has gone wrong.

use std::collections::HashSet;

use resmon_model::Urn;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Halt {
    /// Nothing starts, but the second half of a replacement whose old object is already gone.
    Failed,
    /// Nothing starts.
    Cancelled,
}

#[derive(Default)]
pub struct HaltState {
    level: Option<Halt>,
    /// The resources whose objects have been deleted in order to be created again.
    half_replaced: HashSet<Urn>,
}

impl HaltState {
    /// Returns whether that is stricter than before.
    pub fn raise(&mut self, halt: Halt) -> bool {
        let stricter = self.level < Some(halt);
        self.level = self.level.max(Some(halt));
        stricter
    }

    pub fn is_halted(&self) -> bool {
        self.level.is_some()
    }

    pub fn is_cancelled(&self) -> bool {
        self.level == Some(Halt::Cancelled)
    }

    /// Whether work on this resource, or on none, may start.
    pub fn allows(&self, urn: Option<&Urn>) -> bool {
        match self.level {
            None => true,
            Some(Halt::Failed) => urn.is_some_and(|urn| self.is_half_replaced(urn)),
            Some(Halt::Cancelled) => false,
        }
    }

    pub fn is_half_replaced(&self, urn: &Urn) -> bool {
        self.half_replaced.contains(urn)
    }

    pub fn old_half_deleted(&mut self, urn: &Urn) {
        self.half_replaced.insert(urn.clone());
    }

    pub fn object_recorded(&mut self, urn: &Urn) {
        self.half_replaced.remove(urn);
    }
}
