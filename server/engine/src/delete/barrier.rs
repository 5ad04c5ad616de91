//! Holds back every create until the deletes that go before any are done.

use std::collections::HashSet;

use resmon_model::EntryId;

use crate::base::scheduler::{Scheduler, Signal};
use crate::ids::NodeId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hold {
    Removal(EntryId),
    Marker(NodeId),
}

#[derive(Default)]
pub struct CreateBarrier {
    holds: HashSet<Hold>,
    /// The name of what should have been deleted, and was not.
    failure: Option<String>,
}

impl CreateBarrier {
    pub fn hold(&mut self, hold: Hold) {
        self.holds.insert(hold);
    }

    /// Does nothing unless it is held so.
    pub fn release(&mut self, scheduler: &mut Scheduler, hold: Hold) {
        if self.holds.remove(&hold) && self.holds.is_empty() {
            scheduler.wake(&Signal::Barrier);
        }
    }

    /// The same, for a delete that has failed. No create goes ahead after that.
    pub fn fail(&mut self, scheduler: &mut Scheduler, hold: Hold, name: Option<String>) {
        if self.holds.contains(&hold) {
            self.failure = name;
        }
        self.release(scheduler, hold);
    }

    pub fn is_closed(&self) -> bool {
        !self.holds.is_empty()
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
