//! What a node waits for: to find out whether it may start, and to say why a pass is stuck.

use std::sync::Arc;

use resmon_model::EntryId;
use resmon_problem::{Label, Wait, WaitsFor};

use crate::base::scheduler::{Scheduler, Signal};
use crate::cycles::rounds::{Cycles, Unsettled};
use crate::declared::graph::Graph;
use crate::delete::approve::DeleteStatus;
use crate::delete::removals::Removals;
use crate::delete::state::RemovalState;
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::steps::state::{Asked, StepState};
use crate::steps::table::Steps;

const MEMBERS_NAMED: usize = 4;

pub(super) enum Needs {
    Met,
    Pending(Signal),
    Failed(Label),
    /// One is a function that may fail, and has.
    Excused(Arc<String>),
}

/// Goes through a node's needs as far as they are met.
pub(super) fn check_needs(graph: &mut Graph, cycles: &Cycles, id: NodeId) -> Needs {
    while graph[id].met < graph[id].needs.len() {
        let index = graph[id].met;
        let target = graph.resolve_need(id, index);
        if !graph[id].needs[index].cut {
            let target = match target {
                Ok(target) => target,
                Err(missing) => return Needs::Pending(Signal::Node(missing)),
            };
            let (node, cycle) = (&graph[target], cycles.unsettled(target, id));
            if let Some(cause) = node.excused_failure() {
                return Needs::Excused(cause.clone());
            }
            if node.has_failed() || matches!(cycle, Some(Unsettled::Failed)) {
                return Needs::Failed(node.label());
            }
            if node.outputs().is_none() {
                return Needs::Pending(Signal::Node(node.urn().clone()));
            }
            if let Some(Unsettled::Pending(signal)) = cycle {
                return Needs::Pending(signal);
            }
        }
        graph[id].met += 1;
    }
    Needs::Met
}

/// All that an account of the waits reads.
pub struct Waits<'a> {
    pub journal: &'a Journal,
    pub scheduler: &'a Scheduler,
    pub graph: &'a Graph,
    pub steps: &'a Steps,
    pub cycles: &'a Cycles,
    pub removals: &'a Removals,
}

impl Waits<'_> {
    /// Every step and removal that has not ended.
    pub fn all(&self) -> Vec<Wait> {
        let steps = self.graph.iter().filter_map(|(id, _)| self.of_step(id));
        let removals = self.removals.scheduled().into_iter().filter_map(|id| self.of_removal(id));
        steps.chain(removals).collect()
    }

    fn of_step(&self, id: NodeId) -> Option<Wait> {
        let (node, state) = (&self.graph[id], self.steps.state(id));
        let what = match state {
            StepState::Done | StepState::LeftAlone | StepState::Failed => return None,
            StepState::Running => WaitsFor::Turn,
            StepState::AwaitingParent => match &node.registration.parent {
                Some(parent) => self.signal(&Signal::Node(parent.clone())),
                None => WaitsFor::Turn,
            },
            StepState::AwaitingNeeds | StepState::Deadlocked => self.next_need(id),
            StepState::Parked(signal) => self.signal(signal),
            StepState::AwaitingDeletes(targets) => self.signal(&Signal::Entry(*targets.last()?)),
            StepState::Conflicted => WaitsFor::AllOtherWork,
            StepState::BackingOff => WaitsFor::Timer,
            StepState::Asking(Asked::AfterCreate(_)) => WaitsFor::Callback,
            StepState::Asking(_) => WaitsFor::Provider,
        };
        Some(Wait { who: node.label(), state: state.name(), what })
    }

    fn next_need(&self, id: NodeId) -> WaitsFor {
        let node = &self.graph[id];
        let Some(need) = node.needs.get(node.met) else { return WaitsFor::Turn };
        let done = self.graph.id(&need.urn).filter(|it| self.graph[*it].outputs().is_some());
        match done.and_then(|target| self.cycles.unsettled(target, id)) {
            Some(Unsettled::Pending(signal)) => self.signal(&signal),
            _ => self.signal(&Signal::Node(need.urn.clone())),
        }
    }

    fn of_removal(&self, id: EntryId) -> Option<Wait> {
        let state = self.removals.state(id)?;
        let urn = self.journal.entry(id)?.urn.clone();
        let what = match state {
            RemovalState::AwaitingDependents(_) | RemovalState::GoingWith(_)
                if self.scheduler.is_locked(id) =>
            {
                WaitsFor::WorkOn(urn.clone())
            }
            RemovalState::AwaitingDependents(blockers) => match blockers.last() {
                Some(blocker) => self.signal(&Signal::Entry(*blocker)),
                None => WaitsFor::Turn,
            },
            RemovalState::GoingWith(other) | RemovalState::AwaitingHolder(other) => {
                self.signal(&Signal::Entry(*other))
            }
            RemovalState::AwaitingSignal(signal) => self.signal(signal),
            RemovalState::BeforeDelete | RemovalState::RunningHooks(_) => WaitsFor::Callback,
            _ => WaitsFor::Provider,
        };
        Some(Wait { who: Label::DeleteOf(urn), state: state.into(), what })
    }

    fn signal(&self, signal: &Signal) -> WaitsFor {
        let urn_of = |id: &EntryId| self.journal.entry(*id).map(|entry| entry.urn.clone());
        match signal {
            Signal::Node(urn) => match self.graph.find(urn) {
                Some(node) => WaitsFor::Resource(node.label()),
                None => WaitsFor::Unregistered(urn.clone()),
            },
            Signal::Entry(id) if self.removals.is_scheduled(*id) => {
                urn_of(id).map_or(WaitsFor::Turn, |urn| WaitsFor::Resource(Label::DeleteOf(urn)))
            }
            Signal::Entry(id) => urn_of(id).map_or(WaitsFor::Turn, WaitsFor::WorkOn),
            Signal::Place(provider) => urn_of(provider).map_or(WaitsFor::Turn, WaitsFor::Place),
            Signal::Cycle(cycle) => {
                let members = self.cycles.members_of(*cycle);
                let some = members.iter().take(MEMBERS_NAMED).map(|id| self.graph[*id].label());
                WaitsFor::Cycle { some: some.collect(), size: members.len() }
            }
            Signal::Computed(_) => WaitsFor::Callback,
            Signal::Baselines => WaitsFor::Baselines,
            Signal::Barrier => WaitsFor::EarlyDeletes,
            Signal::Room => WaitsFor::Turn,
            Signal::Program => WaitsFor::Program,
            Signal::Quiet => WaitsFor::AllOtherWork,
        }
    }
}
