//! The state of every node's step.

use crate::base::cx::Cx;
use crate::base::scheduler::EntryLock;
use crate::declared::graph::Graph;
use crate::delete::removals::Removals;
use crate::event::StepStatus;
use crate::ids::NodeId;
use crate::steps::state::{EarlierAttempts, StepState};

#[derive(Default)]
pub struct Steps {
    /// By node. One that has had no turn may lack its record.
    records: Vec<Record>,
    /// Holds every node that has not started, and maybe some that have.
    unstarted: Vec<NodeId>,
}

#[derive(Default)]
pub(super) struct Record {
    pub state: StepState,
    /// On its own entry, or on that of a member that it reads ahead.
    pub lock: Option<EntryLock>,
    pub earlier: EarlierAttempts,
}

impl Steps {
    fn grow(&mut self, length: usize) {
        for index in self.records.len()..length {
            self.records.push(Record::default());
            self.unstarted.push(NodeId(index));
        }
    }

    pub(super) fn record(&mut self, id: NodeId) -> &mut Record {
        self.grow(id.0 + 1);
        &mut self.records[id.0]
    }

    pub(super) fn state(&self, id: NodeId) -> &StepState {
        self.records.get(id.0).map_or(&StepState::AwaitingParent, |record| &record.state)
    }

    /// Returns the state that it had.
    pub(super) fn set_state(&mut self, id: NodeId, state: StepState) -> StepState {
        std::mem::replace(&mut self.record(id).state, state)
    }

    pub(super) fn await_needs_again(&mut self, graph: &Graph, id: NodeId) {
        self.grow(graph.len());
        self.set_state(id, StepState::AwaitingNeeds);
        self.unstarted.push(id);
    }

    pub fn is_under_way(&self, id: NodeId) -> bool {
        self.state(id).is_under_way()
    }

    pub fn is_unstarted(&self, id: NodeId) -> bool {
        self.state(id).is_unstarted()
    }

    pub fn unstarted(&mut self, graph: &Graph) -> Vec<NodeId> {
        self.grow(graph.len());
        self.unstarted.retain(|id| self.records[id.0].state.is_unstarted());
        self.unstarted.clone()
    }

    pub fn mark_deadlocked(&mut self, members: &[NodeId]) {
        for id in members {
            self.set_state(*id, StepState::Deadlocked);
        }
    }

    /// The creates that were still waiting for another try have failed.
    pub fn close_conflicts(&mut self, cx: &mut Cx, removals: &Removals) {
        for conflict in self.records.iter_mut().filter_map(|it| it.earlier.conflict.as_mut()) {
            if let Some(step) = conflict.take_step(removals) {
                cx.report.step(step, StepStatus::Failed);
            }
        }
    }
}
