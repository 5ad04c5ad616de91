//! When each operation of a run happened, and which of them set its length.

use std::collections::HashMap;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, Event, Step, StepStatus};

use crate::display::words;

type ByUrn<'a> = HashMap<&'a str, Vec<usize>>;

pub struct Operation<'a> {
    pub step: &'a Step,
    /// `Started` if the run was cut short first.
    pub status: StepStatus,
    pub start_ms: i64,
    pub end_ms: i64,
}

/// The provider operations, in the order in which they started.
pub fn operations(events: &[Event]) -> Vec<Operation<'_>> {
    let last_ms = events.last().map_or(0, |event| event.time_ms);
    let (mut operations, mut open) = (Vec::<Operation>::new(), HashMap::new());
    for event in events {
        let Some(Kind::Step(step)) = &event.kind else { continue };
        let status = step.status();
        if status == StepStatus::Started {
            open.insert(step.id, operations.len());
            operations.push(Operation { step, status, start_ms: event.time_ms, end_ms: last_ms });
        } else if let Some(index) = open.remove(&step.id) {
            (operations[index].status, operations[index].end_ms) = (status, event.time_ms);
        }
    }
    operations
}

/// Indices of the chain that ends with the last operation to finish, each preceded by the one
/// that it waited for longest.
pub fn critical_path(operations: &[Operation]) -> Vec<usize> {
    let (mut by_urn, mut by_dependency) = (ByUrn::new(), ByUrn::new());
    for (index, Operation { step, .. }) in operations.iter().enumerate() {
        by_urn.entry(&step.urn).or_default().push(index);
        for urn in &step.dependencies {
            by_dependency.entry(urn).or_default().push(index);
        }
    }
    let end = |index: &usize| operations[*index].end_ms;
    let awaited = |&index: &usize| {
        let Operation { step, start_ms, .. } = &operations[index];
        let earlier = |other: &usize| *other < index && end(other) <= *start_ms;
        let mut candidates: Vec<usize> = Vec::new();
        if words::deletes(step) {
            candidates.extend(by_dependency.get(&*step.urn).into_iter().flatten());
            // The last deletes also wait for every other step.
            if !step.early {
                candidates
                    .extend((0..index).filter(|other| !words::deletes(operations[*other].step)));
            }
        } else if matches!(step.action(), Action::Link | Action::Unlink) {
            // The edge that it waited for is the one that was cut, which no step lists.
            candidates.extend(0..index);
        } else {
            let urns = step.dependencies.iter().chain([&step.urn]);
            candidates.extend(urns.filter_map(|urn| by_urn.get(&**urn)).flatten());
        }
        candidates.into_iter().filter(earlier).max_by_key(end)
    };
    let last = (0..operations.len()).max_by_key(end);
    let mut path: Vec<_> = std::iter::successors(last, awaited).collect();
    path.reverse();
    path
}
